package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// read is one GET request.
type read struct {
	service      service
	lane         lane
	path         string
	query        url.Values
	microversion string
}

// sender makes one request through the SDK.
type sender func(context.Context, *gophercloud.ServiceClient) error

// send runs a sender. If a new token or catalog could cure its error, as after a
// 401, it logs in again and repeats it once.
func (c *Client) send(ctx context.Context, svc service, p purpose, fn sender) error {
	try := func(s *session) error {
		base, err := s.endpoint(svc)
		if err != nil {
			return err
		}
		ctx := context.WithValue(ctx, purposeKey{}, p)
		client := &gophercloud.ServiceClient{ProviderClient: s.provider, Type: svc.catalogType, Endpoint: base}
		if err := fn(ctx, client); err != nil {
			return c.classify(ctx, svc, base, err, s.provider.Token())
		}
		return nil
	}
	s, err := c.session(ctx, nil)
	if err != nil {
		return err
	}
	err = try(s)
	cause, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if cause.Status == http.StatusUnauthorized {
		s.isRevoked.Store(true)
	}
	if !s.isOutdatedBy(cause, p) {
		return err
	}
	s, err = c.session(ctx, s)
	if err != nil {
		return err
	}
	return try(s)
}

// get decodes the answer to a read into out.
func (c *Client) get(ctx context.Context, r read, out any) error {
	return c.send(ctx, r.service, purpose{lane: r.lane}, func(ctx context.Context, client *gophercloud.ServiceClient) error {
		target := client.Endpoint + r.path
		if len(r.query) > 0 {
			target += "?" + r.query.Encode()
		}
		client.Microversion = r.microversion
		resp, err := client.Get(ctx, target, out, nil) //nolint:bodyclose // The SDK closes it.
		if err == nil && r.service == nova {
			c.readClock(resp.Header)
		}
		return err
	})
}

// show reads one Neutron or Octavia object, which comes under a key.
func show[T any](ctx context.Context, c *Client, metric string, svc service, collection, key, id string) (object T, err error) {
	defer c.observe(metric, time.Now(), &err)
	var (
		answer   map[string]json.RawMessage
		identity struct{ ID string }
	)
	if err := c.get(ctx, read{service: svc, lane: networkLane, path: collection + "/" + url.PathEscape(id)}, &answer); err != nil {
		return object, err
	}
	if json.Unmarshal(answer[key], &identity) != nil || identity.ID == "" || json.Unmarshal(answer[key], &object) != nil {
		return object, malformed(svc, "a "+key)
	}
	return object, nil
}

// write makes a request that changes something.
func (c *Client) write(ctx context.Context, metric string, svc service, fn sender) (err error) {
	defer c.observe(metric, time.Now(), &err)
	return c.send(ctx, svc, purpose{lane: networkLane, isWrite: true}, fn)
}

// writeMembers is write for a change that traffic is waiting for.
func (c *Client) writeMembers(ctx context.Context, metric string, fn sender) (err error) {
	defer c.observe(metric, time.Now(), &err)
	return c.send(ctx, octavia, purpose{lane: networkLane, isWrite: true, isUrgent: true}, fn)
}

// remove is write for a deletion, which has worked if the object is gone.
func (c *Client) remove(ctx context.Context, metric string, svc service, fn sender) error {
	err := c.write(ctx, metric, svc, fn)
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if Is(err, NotFound) {
		return nil
	}
	return err
}

// create is write for a request that answers with an object.
func create[T any](ctx context.Context, c *Client, metric string, svc service, fn func(context.Context, *gophercloud.ServiceClient) (*T, error)) (object T, err error) {
	err = c.write(ctx, metric, svc, func(ctx context.Context, client *gophercloud.ServiceClient) error {
		created, err := fn(ctx, client)
		switch {
		case err != nil:
			return err
		case created == nil:
			return malformed(svc, "the object that it made")
		}
		object = *created
		return nil
	})
	return object, err
}

// inProject returns a read of a collection that stays inside our project, which
// an administrator's would not.
func (c *Client) inProject(ctx context.Context, svc service, collection string) (read, error) {
	location, err := c.Location(ctx)
	return read{service: svc, lane: networkLane, path: collection, query: url.Values{"project_id": {location.ProjectID}}}, err
}
