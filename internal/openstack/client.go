// Package openstack is the boundary to the cloud: an authenticated client with
// timeouts, retries, a rate limit and metrics, whose errors are classified.
package openstack

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/flight"
	"github.com/openstack-ccm/openstack-ccm/internal/version"
)

// Options are the settings that do not come from the configuration file.
type Options struct {
	// UserAgents are put before our own, the last one first.
	UserAgents []string
	// Transport replaces the network. Tests use it with a fake clock.
	Transport http.RoundTripper
}

// Client talks to one region of one cloud. It logs in on first use, so that a
// cloud which is down stops nothing from starting. It is safe for concurrent use.
type Client struct {
	cfg       config.Cloud
	http      http.Client
	userAgent []string

	latestLogin atomic.Pointer[loginResult]
	logins      flight.Group[*session]
	hasLoggedIn atomic.Bool
	novaClock   atomic.Pointer[clockReading]
}

// NewClient returns a client for the cloud. It sends no request.
func NewClient(cfg config.Cloud, opts Options) *Client {
	registerMetrics()
	next := opts.Transport
	if next == nil {
		next = newNetworkTransport(cfg.TLS)
	}
	agents := slices.Clone(opts.UserAgents)
	slices.Reverse(agents)
	return &Client{
		cfg:       cfg,
		http:      http.Client{Transport: newTransport(next, cfg.RequestTimeout)},
		userAgent: append(agents, "openstack-cloud-controller-manager/"+version.String()),
	}
}

// Location is the project and region that a client works in.
type Location struct {
	ProjectID string
	// Region is the configured one, or else that of the compute endpoint.
	Region string
}

// Location logs in if need be and says where that led.
func (c *Client) Location(ctx context.Context) (Location, error) {
	s, err := c.session(ctx, nil)
	if err != nil {
		return Location{}, err
	}
	return s.Location, nil
}

// Check logs in and makes a request that lists nothing of each service.
func (c *Client) Check(ctx context.Context) error {
	if err := c.ListServers(ctx, ServerFilter{NamePattern: "^$"}, func([]Server) {}); err != nil {
		return err
	}
	_, err := c.Ports(ctx, []string{"00000000-0000-0000-0000-000000000000"})
	return err
}

// HasLoggedIn reports whether the credentials have ever worked.
func (c *Client) HasLoggedIn() bool { return c.hasLoggedIn.Load() }

// LoginError returns why the latest login failed, if it did.
func (c *Client) LoginError() error {
	if last := c.latestLogin.Load(); last != nil {
		return last.err
	}
	return nil
}

// read is one GET request.
type read struct {
	service      service
	path         string
	query        url.Values
	microversion string
}

// get decodes the answer to a read into out. After a 401 it logs in again, once.
func (c *Client) get(ctx context.Context, r read, out any) error {
	s, err := c.session(ctx, nil)
	if err != nil {
		return err
	}
	err = c.getWith(ctx, s, r, out)
	if cause, ok := errors.AsType[*Error](err); !ok || !s.isOutdatedBy(cause) {
		return err
	}
	if s, err = c.session(ctx, s); err != nil {
		return err
	}
	return c.getWith(ctx, s, r, out)
}

func (c *Client) getWith(ctx context.Context, s *session, r read, out any) error {
	base, err := s.endpoint(r.service)
	if err != nil {
		return err
	}
	target := base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	client := gophercloud.ServiceClient{ProviderClient: s.provider, Type: r.service.catalogType, Microversion: r.microversion}
	resp, err := client.Get(ctx, target, out, nil) //nolint:bodyclose // The SDK closes it.
	if err != nil {
		return c.classify(ctx, r.service, base, err, s.provider.Token())
	}
	if r.service == nova {
		c.readClock(resp.Header)
	}
	return nil
}

// clockReading pairs Nova's clock with ours.
type clockReading struct{ nova, local time.Time }

func (c *Client) readClock(header http.Header) {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		c.novaClock.Store(&clockReading{nova: date, local: time.Now()})
	}
}

// novaTime converts a local time to Nova's clock. It errs on the early side:
// a Date header is rounded down, and is written before it arrives.
func (c *Client) novaTime(local time.Time) time.Time {
	reading := c.novaClock.Load()
	if reading == nil {
		return local
	}
	return reading.nova.Add(local.Sub(reading.local))
}
