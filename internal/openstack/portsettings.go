package openstack

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

// PortSettings is a port as load balancers and routes see it. The SDK's type
// cannot tell a missing extension from a setting that is off.
type PortSettings struct {
	ID          string    `json:"id"`
	NetworkID   string    `json:"network_id"`
	DeviceID    string    `json:"device_id"`
	DeviceOwner string    `json:"device_owner"`
	FixedIPs    []FixedIP `json:"fixed_ips"`
	Revision    int       `json:"revision_number"`

	// Each of these is nil on a cloud without its extension.
	PortSecurity   *bool               `json:"port_security_enabled"`
	SecurityGroups []string            `json:"security_groups"`
	AddressPairs   []ports.AddressPair `json:"allowed_address_pairs"`
	Tags           []string            `json:"tags"`
}

// FixedIP is an address of a port.
type FixedIP struct {
	SubnetID string     `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address"`
}

// IsFiltered reports whether security groups and address pairs apply to the port.
func (p PortSettings) IsFiltered() bool { return p.PortSecurity == nil || *p.PortSecurity }

// SubnetOf returns the subnet that the port has an address on, or "".
func (p PortSettings) SubnetOf(address netip.Addr) string {
	for _, fixed := range p.FixedIPs {
		if fixed.Address == address {
			return fixed.SubnetID
		}
	}
	return ""
}

// IsAttachedTo reports whether the port can be a server's. A trunk's subport
// does not name its server.
func (p PortSettings) IsAttachedTo(serverID string) bool {
	return p.DeviceID == serverID || p.DeviceOwner == "trunk:subport"
}

// PortFilter is a way to select ports by any of several values.
type PortFilter string

// The filters. A value for ByAddress is an IP address.
const (
	ByAddress       PortFilter = "fixed_ips"
	ByDevice        PortFilter = "device_id"
	ByDeviceOwner   PortFilter = "device_owner"
	ByNetwork       PortFilter = "network_id"
	BySecurityGroup PortFilter = "security_groups"
	ByTag           PortFilter = "tags-any"
)

// FindPorts lists the ports that have any of the values. One may be listed twice.
func (c *Client) FindPorts(ctx context.Context, filter PortFilter, values ...string) ([]PortSettings, error) {
	if filter == ByAddress {
		values = slices.Clone(values)
		for i := range values {
			values[i] = "ip_address=" + values[i]
		}
	}
	return listAny[PortSettings](ctx, c, "port_list", read{service: neutron, lane: networkLane, path: "ports"}, string(filter), values)
}

// PortSettings reads one port.
func (c *Client) PortSettings(ctx context.Context, id string) (PortSettings, error) {
	return show[PortSettings](ctx, c, "port_get", neutron, "ports", "port", id)
}

// EditPort reads a port and writes what edit makes of it, if that is anything. A
// write replaces a whole list, so it starts over if someone else got in between.
func (c *Client) EditPort(ctx context.Context, id string, edit func(PortSettings) *ports.UpdateOpts) error {
	unlock, err := c.portLocks.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	return untilUncontended(ctx, func() error {
		port, err := c.PortSettings(ctx, id)
		if err != nil {
			return err
		}
		opts := edit(port)
		if opts == nil {
			return nil
		}
		opts.RevisionNumber = &port.Revision
		return c.write(ctx, "port_update", neutron, func(ctx context.Context, client sdkClient) error {
			return ports.Update(ctx, client, id, opts).Err
		})
	})
}

const maxContendedTries = 8

// untilUncontended repeats a read and a revision-checked write while someone else
// changes the object in between, up to maxContendedTries times.
func untilUncontended(ctx context.Context, attempt func() error) error {
	for tries := 1; ; tries++ {
		err := attempt()
		if !Is(err, Busy) || tries == maxContendedTries {
			return err
		}
		if err := coalesce.Sleep(ctx, rand.N(time.Duration(tries)*200*time.Millisecond)); err != nil { //nolint:gosec // Jitter needs no secrecy.
			return err
		}
	}
}

// PortsByAddress indexes ports. An address can recur on several networks.
func PortsByAddress(all []*PortSettings) map[netip.Addr][]*PortSettings {
	index := map[netip.Addr][]*PortSettings{}
	for _, port := range all {
		for _, fixed := range port.FixedIPs {
			index[fixed.Address] = append(index[fixed.Address], port)
		}
	}
	return index
}
