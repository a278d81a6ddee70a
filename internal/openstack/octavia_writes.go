package openstack

import (
	"context"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
)

// Each write in this file locks the whole load balancer until Octavia has carried
// it out. Meanwhile any other write to it fails as Busy.

type sdkClient = *gophercloud.ServiceClient

// CreateLoadBalancer makes a load balancer.
func (c *Client) CreateLoadBalancer(ctx context.Context, opts loadbalancers.CreateOpts) (loadbalancers.LoadBalancer, error) {
	return create(ctx, c, "loadbalancer_create", octavia, func(ctx context.Context, client sdkClient) (*loadbalancers.LoadBalancer, error) {
		return loadbalancers.Create(ctx, client, opts).Extract()
	})
}

// UpdateLoadBalancer changes a load balancer.
func (c *Client) UpdateLoadBalancer(ctx context.Context, id string, opts loadbalancers.UpdateOpts) error {
	return c.write(ctx, "loadbalancer_update", octavia, func(ctx context.Context, client sdkClient) error {
		return loadbalancers.Update(ctx, client, id, opts).Err
	})
}

// DeleteLoadBalancer deletes a load balancer, and with cascade what is in it.
func (c *Client) DeleteLoadBalancer(ctx context.Context, id string, cascade bool) error {
	return c.remove(ctx, "loadbalancer_delete", octavia, func(ctx context.Context, client sdkClient) error {
		return loadbalancers.Delete(ctx, client, id, loadbalancers.DeleteOpts{Cascade: cascade}).Err
	})
}

// CreateListener makes a listener.
func (c *Client) CreateListener(ctx context.Context, opts listeners.CreateOpts) (listeners.Listener, error) {
	return create(ctx, c, "loadbalancer_listener_create", octavia, func(ctx context.Context, client sdkClient) (*listeners.Listener, error) {
		return listeners.Create(ctx, client, opts).Extract()
	})
}

// UpdateListener changes a listener.
func (c *Client) UpdateListener(ctx context.Context, id string, opts listeners.UpdateOpts) error {
	return c.write(ctx, "loadbalancer_listener_update", octavia, func(ctx context.Context, client sdkClient) error {
		return listeners.Update(ctx, client, id, opts).Err
	})
}

// DeleteListener deletes a listener.
func (c *Client) DeleteListener(ctx context.Context, id string) error {
	return c.remove(ctx, "loadbalancer_listener_delete", octavia, func(ctx context.Context, client sdkClient) error {
		return listeners.Delete(ctx, client, id).Err
	})
}

// CreatePool makes a pool.
func (c *Client) CreatePool(ctx context.Context, opts pools.CreateOpts) (pools.Pool, error) {
	return create(ctx, c, "loadbalancer_pool_create", octavia, func(ctx context.Context, client sdkClient) (*pools.Pool, error) {
		return pools.Create(ctx, client, opts).Extract()
	})
}

// UpdatePool changes a pool.
func (c *Client) UpdatePool(ctx context.Context, id string, opts pools.UpdateOpts) error {
	return c.write(ctx, "loadbalancer_pool_update", octavia, func(ctx context.Context, client sdkClient) error {
		return pools.Update(ctx, client, id, opts).Err
	})
}

// DeletePool deletes a pool, with its members and its monitor.
func (c *Client) DeletePool(ctx context.Context, id string) error {
	return c.remove(ctx, "loadbalancer_pool_delete", octavia, func(ctx context.Context, client sdkClient) error {
		return pools.Delete(ctx, client, id).Err
	})
}

// CreateMonitor makes a health monitor.
func (c *Client) CreateMonitor(ctx context.Context, opts monitors.CreateOpts) (monitors.Monitor, error) {
	return create(ctx, c, "loadbalancer_healthmonitor_create", octavia, func(ctx context.Context, client sdkClient) (*monitors.Monitor, error) {
		return monitors.Create(ctx, client, opts).Extract()
	})
}

// UpdateMonitor changes a health monitor.
func (c *Client) UpdateMonitor(ctx context.Context, id string, opts monitors.UpdateOpts) error {
	return c.write(ctx, "loadbalancer_healthmonitor_update", octavia, func(ctx context.Context, client sdkClient) error {
		return monitors.Update(ctx, client, id, opts).Err
	})
}

// DeleteMonitor deletes a health monitor.
func (c *Client) DeleteMonitor(ctx context.Context, id string) error {
	return c.remove(ctx, "loadbalancer_healthmonitor_delete", octavia, func(ctx context.Context, client sdkClient) error {
		return monitors.Delete(ctx, client, id).Err
	})
}

// SetMembers replaces the members of a pool.
func (c *Client) SetMembers(ctx context.Context, poolID string, members []pools.BatchUpdateMemberOpts) error {
	return c.writeMembers(ctx, "loadbalancer_members_update", func(ctx context.Context, client sdkClient) error {
		return pools.BatchUpdateMembers(ctx, client, poolID, members).Err
	})
}

// CreateMember adds one member.
func (c *Client) CreateMember(ctx context.Context, poolID string, opts pools.CreateMemberOpts) error {
	return c.writeMembers(ctx, "loadbalancer_member_create", func(ctx context.Context, client sdkClient) error {
		return pools.CreateMember(ctx, client, poolID, opts).Err
	})
}

// MemberRole is an update of a member. The SDK's type cannot clear a monitor port.
type MemberRole struct {
	Name         string `json:"name"`
	Backup       bool   `json:"backup"`
	MonitorPort  *int   `json:"monitor_port"`
	AdminStateUp bool   `json:"admin_state_up"`
}

// ToMemberUpdateMap is for the SDK.
func (r MemberRole) ToMemberUpdateMap() (map[string]any, error) {
	return gophercloud.BuildRequestBody(r, "member")
}

// SetMemberRole makes one member active or backup.
func (c *Client) SetMemberRole(ctx context.Context, poolID, id string, role MemberRole) error {
	return c.writeMembers(ctx, "loadbalancer_member_update", func(ctx context.Context, client sdkClient) error {
		return pools.UpdateMember(ctx, client, poolID, id, role).Err
	})
}

// DeleteMember removes one member.
func (c *Client) DeleteMember(ctx context.Context, poolID, id string) error {
	err := c.writeMembers(ctx, "loadbalancer_member_delete", func(ctx context.Context, client sdkClient) error {
		return pools.DeleteMember(ctx, client, poolID, id).Err
	})
	return ignoreNotFound(err)
}
