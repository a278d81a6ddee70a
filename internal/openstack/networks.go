package openstack

import (
	"context"
	"net/netip"
	"net/url"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
)

// Subnet is the part of a Neutron subnet that the controller uses.
type Subnet struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	NetworkID string       `json:"network_id"`
	CIDR      netip.Prefix `json:"cidr"`
	Tags      []string     `json:"tags"`
}

// Subnet reads one subnet.
func (c *Client) Subnet(ctx context.Context, id string) (Subnet, error) {
	return show[Subnet](ctx, c, "subnet_get", neutron, "subnets", "subnet", id)
}

// SubnetsOf lists the subnets of some networks, leaving out those it cannot see.
func (c *Client) SubnetsOf(ctx context.Context, networkIDs ...string) ([]Subnet, error) {
	return listAny[Subnet](ctx, c, "subnet_list", read{service: neutron, lane: networkLane, path: "subnets"}, "network_id", networkIDs)
}

// ExternalNetworks lists the networks that floating IPs can come from.
func (c *Client) ExternalNetworks(ctx context.Context) ([]networks.Network, error) {
	return list[networks.Network](ctx, c, "network_list", read{service: neutron, lane: networkLane, path: "networks", query: url.Values{"router:external": {"true"}}})
}

// IsPrivateNetwork reports whether a network is our project's, and no other may have ports on it.
func (c *Client) IsPrivateNetwork(ctx context.Context, id string) (bool, error) {
	location, err := c.Location(ctx)
	if err != nil {
		return false, err
	}
	network, err := show[networks.Network](ctx, c, "network_get", neutron, "networks", "network", id)
	if err != nil || network.Shared || network.ProjectID != location.ProjectID {
		return false, err
	}
	// Sharing with one project does not show in the network.
	shares, err := list[struct{}](ctx, c, "rbac_policy_list", read{service: neutron, lane: networkLane, path: "rbac-policies", query: url.Values{"object_id": {id}}})
	if Is(err, Rejected) || Is(err, Refused) {
		return true, nil // A project that may not read shares has made none.
	}
	return err == nil && len(shares) == 0, err
}

// Extensions returns the aliases of Neutron's extensions.
func (c *Client) Extensions(ctx context.Context) (aliases []string, err error) {
	found, err := list[struct{ Alias string }](ctx, c, "network_extension_list", read{service: neutron, lane: networkLane, path: "extensions"})
	for _, extension := range found {
		aliases = append(aliases, extension.Alias)
	}
	return aliases, err
}

// FloatingIPs lists the project's floating IPs.
func (c *Client) FloatingIPs(ctx context.Context) ([]floatingips.FloatingIP, error) {
	r, err := c.inProject(ctx, neutron, "floatingips")
	if err != nil {
		return nil, err
	}
	return list[floatingips.FloatingIP](ctx, c, "floating_ip_list", r)
}

// FloatingIPFilters select the floating IPs that have any of their values.
type FloatingIPFilters struct {
	PortIDs, Addresses, Tags []string
}

// FindFloatingIPs lists some of the project's floating IPs. One may be listed more than once.
func (c *Client) FindFloatingIPs(ctx context.Context, filters FloatingIPFilters) (all []floatingips.FloatingIP, _ error) {
	r, err := c.inProject(ctx, neutron, "floatingips")
	if err != nil {
		return nil, err
	}
	// Neutron would take several filters in one request to mean all of them.
	for _, filter := range []struct {
		name   string
		values []string
	}{{"tags-any", filters.Tags}, {"floating_ip_address", filters.Addresses}, {"port_id", filters.PortIDs}} {
		found, err := listAny[floatingips.FloatingIP](ctx, c, "floating_ip_list", r, filter.name, filter.values)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// CreateFloatingIP allocates a floating IP.
func (c *Client) CreateFloatingIP(ctx context.Context, opts floatingips.CreateOpts) (floatingips.FloatingIP, error) {
	return create(ctx, c, "floating_ip_create", neutron, func(ctx context.Context, client sdkClient) (*floatingips.FloatingIP, error) {
		return floatingips.Create(ctx, client, opts).Extract()
	})
}

// MoveFloatingIP attaches a floating IP to an address of a port, or with neither
// detaches it. It is Busy if someone has changed the floating IP since it was read.
func (c *Client) MoveFloatingIP(ctx context.Context, ip *floatingips.FloatingIP, portID, address string) error {
	moved, err := create(ctx, c, "floating_ip_update", neutron, func(ctx context.Context, client sdkClient) (*floatingips.FloatingIP, error) {
		return floatingips.Update(ctx, client, ip.ID, floatingips.UpdateOpts{PortID: &portID, FixedIP: address, RevisionNumber: &ip.RevisionNumber}).Extract()
	})
	if err == nil {
		*ip = moved
	}
	return err
}

// DeleteFloatingIP releases a floating IP.
func (c *Client) DeleteFloatingIP(ctx context.Context, id string) error {
	return c.remove(ctx, "floating_ip_delete", neutron, func(ctx context.Context, client sdkClient) error {
		return floatingips.Delete(ctx, client, id).Err
	})
}

// Taggable is a kind of Neutron object that takes tags.
type Taggable struct{ collection, metric string }

// The kinds that the controller tags.
var (
	FloatingIPTags    = Taggable{"floatingips", "floating_ip_tag"}
	PortTags          = Taggable{"ports", "port_tag"}
	RouterTags        = Taggable{"routers", "router_tag"}
	SecurityGroupTags = Taggable{"security-groups", "security_group_tag"}
)

// Retag adds tags and then removes some, one at a time so that others' stay.
func (c *Client) Retag(ctx context.Context, kind Taggable, id string, add, remove []string) error {
	for _, tag := range add {
		err := c.write(ctx, kind.metric+"_create", neutron, func(ctx context.Context, client sdkClient) error {
			return attributestags.Add(ctx, client, kind.collection, id, tag).Err
		})
		if err != nil {
			return err
		}
	}
	for _, tag := range remove {
		err := c.remove(ctx, kind.metric+"_delete", neutron, func(ctx context.Context, client sdkClient) error {
			return attributestags.Delete(ctx, client, kind.collection, id, tag).Err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
