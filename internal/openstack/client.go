// Package openstack is the boundary to the cloud: an authenticated client with
// timeouts, retries, a rate limit and metrics, whose errors are classified.
package openstack

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/version"
)

// Options are the settings that do not come from the configuration file.
type Options struct {
	// UserAgents are put before our own, the last one first.
	UserAgents []string
	// Transport replaces the network. Tests use it with a fake clock.
	Transport http.RoundTripper
	// GuardWrites, if set, wraps the transport of the requests that change something.
	GuardWrites func(http.RoundTripper) http.RoundTripper
}

// Client talks to one region of one cloud. It logs in on first use, so that a
// cloud which is down stops nothing from starting. It is safe for concurrent use.
type Client struct {
	cfg  config.Cloud
	http http.Client
	// nodeLimiter is the transport's.
	nodeLimiter *rate.Limiter
	userAgent   []string

	latestLogin atomic.Pointer[loginResult]
	logins      coalesce.Group[*session]
	firstRegion atomic.Pointer[string]
	location    atomic.Pointer[Location]
	novaClock   atomic.Pointer[clockReading]
	portLocks   coalesce.Locks
	// lacksSpecsInFlavors is set once Nova has refused specsInFlavorMicroversion.
	lacksSpecsInFlavors atomic.Bool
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
	paced := newTransport(next, opts.GuardWrites, cfg.RequestTimeout)
	return &Client{
		cfg:         cfg,
		http:        http.Client{Transport: paced},
		nodeLimiter: paced.limiters[nodeLane],
		userAgent:   append(agents, "openstack-cloud-controller-manager/"+version.String()),
	}
}

// SpareRequests returns how many requests about Nodes could be sent now without waiting for
// the rate limit. It is negative while some are waiting.
func (c *Client) SpareRequests() float64 { return c.nodeLimiter.Tokens() }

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

// KnownLocation says where the last login that worked has led. It calls nothing.
func (c *Client) KnownLocation() (_ Location, isKnown bool) {
	if location := c.location.Load(); location != nil {
		return *location, true
	}
	return Location{}, false
}

// Roles logs in if need be and returns the roles of the login. Keystone v2's are left out.
func (c *Client) Roles(ctx context.Context) ([]string, error) {
	s, err := c.session(ctx, nil)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(s.roles)), nil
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
func (c *Client) HasLoggedIn() bool { return c.location.Load() != nil }

// LoginError returns why the latest login failed, if it did.
func (c *Client) LoginError() error {
	if last := c.latestLogin.Load(); last != nil {
		return last.err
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

// NovaTime converts a local time to Nova's clock. It errs on the early side:
// a Date header is rounded down, and is written before it arrives.
func (c *Client) NovaTime(local time.Time) time.Time {
	reading := c.novaClock.Load()
	if reading == nil {
		return local
	}
	return reading.nova.Add(local.Sub(reading.local))
}
