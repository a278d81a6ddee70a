package openstack

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunk_details"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

// MaxIDsPerQuery keeps a request line well under the 8 KiB that Neutron takes.
const MaxIDsPerQuery = 100

// Port is the part of a Neutron port that the controller uses.
type Port struct {
	ID        string
	DeviceID  string
	NetworkID string
	IsActive  bool
	IPs       []netip.Addr
	// SubportIDs are the subports of the trunk that this port is the parent of.
	SubportIDs []string
}

// Clone returns a copy that shares no memory with p.
func (p Port) Clone() Port {
	p.IPs = slices.Clone(p.IPs)
	p.SubportIDs = slices.Clone(p.SubportIDs)
	return p
}

// PortsOfServers lists the ports of up to MaxIDsPerQuery servers.
func (c *Client) PortsOfServers(ctx context.Context, serverIDs []string) ([]Port, error) {
	return c.listPorts(ctx, "device_id", serverIDs)
}

// Ports lists up to MaxIDsPerQuery ports, leaving out those it cannot see.
func (c *Client) Ports(ctx context.Context, ids []string) ([]Port, error) {
	return c.listPorts(ctx, "id", ids)
}

type portRecord struct {
	trunk_details.TrunkDetailsExt

	ID        string     `json:"id"`
	DeviceID  string     `json:"device_id"`
	NetworkID string     `json:"network_id"`
	Status    string     `json:"status"`
	FixedIPs  []ports.IP `json:"fixed_ips"`
}

func (r *portRecord) port() Port {
	p := Port{ID: r.ID, DeviceID: r.DeviceID, NetworkID: r.NetworkID, IsActive: r.Status == "ACTIVE"}
	for _, fixed := range r.FixedIPs {
		if ip, err := netip.ParseAddr(fixed.IPAddress); err == nil {
			p.IPs = append(p.IPs, ip)
		}
	}
	for _, subport := range r.SubPorts {
		p.SubportIDs = append(p.SubportIDs, subport.PortID)
	}
	return p
}

func (c *Client) listPorts(ctx context.Context, filter string, ids []string) ([]Port, error) {
	if len(ids) == 0 {
		return nil, nil // With no filter, Neutron would list every port.
	}
	query := url.Values{filter: ids, "fields": {"id", "device_id", "network_id", "status", "fixed_ips", "trunk_details"}}
	records, err := list[portRecord](ctx, c, "port_list", read{service: neutron, path: "ports", query: query})
	found := make([]Port, len(records))
	for i := range records {
		found[i] = records[i].port()
	}
	return found, err
}

// NetworkNames maps up to MaxIDsPerQuery network IDs to names, leaving out
// the networks it cannot see.
func (c *Client) NetworkNames(ctx context.Context, ids []string) (map[string]string, error) {
	names := map[string]string{}
	if len(ids) == 0 {
		return names, nil
	}
	query := url.Values{"id": ids, "fields": {"id", "name"}}
	found, err := list[struct{ ID, Name string }](ctx, c, "network_list", read{service: neutron, path: "networks", query: query})
	for _, network := range found {
		names[network.ID] = network.Name
	}
	return names, err
}
