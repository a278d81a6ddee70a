package openstack

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
)

// OctaviaVersion returns the n of the newest API version 2.n.
func (c *Client) OctaviaVersion(ctx context.Context) (newest int, err error) {
	defer c.observe("version_list", time.Now(), &err)
	var answer struct{ Versions []struct{ ID string } }
	err = c.send(ctx, octavia, purpose{lane: networkLane}, func(ctx context.Context, client *gophercloud.ServiceClient) error {
		_, err := client.Get(ctx, strings.TrimSuffix(client.Endpoint, "v2.0/"), &answer, nil) //nolint:bodyclose // The SDK closes it.
		return err
	})
	if err != nil {
		return 0, err
	}
	newest = -1
	for _, version := range answer.Versions {
		if minor, err := strconv.Atoi(strings.TrimPrefix(version.ID, "v2.")); err == nil {
			newest = max(newest, minor)
		}
	}
	if newest < 0 {
		return 0, malformed(octavia, "a list of versions")
	}
	return newest, nil
}

// LoadBalancer reads one load balancer.
func (c *Client) LoadBalancer(ctx context.Context, id string) (loadbalancers.LoadBalancer, error) {
	return show[loadbalancers.LoadBalancer](ctx, c, "loadbalancer_get", octavia, "lbaas/loadbalancers", "loadbalancer", id)
}

// LoadBalancers lists the project's load balancers, or those that have any of some tags.
func (c *Client) LoadBalancers(ctx context.Context, tags ...string) ([]loadbalancers.LoadBalancer, error) {
	r, err := c.inProject(ctx, octavia, "lbaas/loadbalancers")
	switch {
	case err != nil:
		return nil, err
	case len(tags) > 0:
		return listAny[loadbalancers.LoadBalancer](ctx, c, "loadbalancer_list", r, "tags-any", tags)
	}
	return list[loadbalancers.LoadBalancer](ctx, c, "loadbalancer_list", r)
}

// LoadBalancersNamed lists the project's load balancers that have a name.
func (c *Client) LoadBalancersNamed(ctx context.Context, name string) ([]loadbalancers.LoadBalancer, error) {
	r, err := c.inProject(ctx, octavia, "lbaas/loadbalancers")
	if err != nil {
		return nil, err
	}
	r.query.Set("name", name)
	return list[loadbalancers.LoadBalancer](ctx, c, "loadbalancer_list", r)
}

// listChildren lists a collection for one load balancer, or with no ID for the project.
func listChildren[T any](ctx context.Context, c *Client, metric, collection, loadBalancerID string) ([]T, error) {
	r, err := c.inProject(ctx, octavia, "lbaas/"+collection)
	if err != nil {
		return nil, err
	}
	if loadBalancerID != "" {
		r.query.Set("loadbalancer_id", loadBalancerID)
	}
	return list[T](ctx, c, metric, r)
}

// Listeners lists those of one load balancer, or with no ID those of the project.
func (c *Client) Listeners(ctx context.Context, loadBalancerID string) ([]listeners.Listener, error) {
	return listChildren[listeners.Listener](ctx, c, "loadbalancer_listener_list", "listeners", loadBalancerID)
}

// Pools lists those of one load balancer, or with no ID those of the project.
func (c *Client) Pools(ctx context.Context, loadBalancerID string) ([]pools.Pool, error) {
	return listChildren[pools.Pool](ctx, c, "loadbalancer_pool_list", "pools", loadBalancerID)
}

// Monitors lists the project's health monitors.
func (c *Client) Monitors(ctx context.Context) ([]monitors.Monitor, error) {
	return listChildren[monitors.Monitor](ctx, c, "loadbalancer_healthmonitor_list", "healthmonitors", "")
}

// Monitor reads one health monitor.
func (c *Client) Monitor(ctx context.Context, id string) (monitors.Monitor, error) {
	return show[monitors.Monitor](ctx, c, "loadbalancer_healthmonitor_get", octavia, "lbaas/healthmonitors", "healthmonitor", id)
}

// Members lists those of a pool.
func (c *Client) Members(ctx context.Context, poolID string) ([]pools.Member, error) {
	return list[pools.Member](ctx, c, "loadbalancer_member_list", read{service: octavia, lane: networkLane, path: "lbaas/pools/" + url.PathEscape(poolID) + "/members"})
}

// CheckCertificate returns nil if Barbican has a container or a secret. kind is
// "containers" or "secrets".
func (c *Client) CheckCertificate(ctx context.Context, kind, id string) (err error) {
	defer c.observe("secret_get", time.Now(), &err)
	return c.get(ctx, read{service: barbican, lane: networkLane, path: kind + "/" + url.PathEscape(id)}, &struct{}{})
}
