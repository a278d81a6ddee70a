package openstack

import (
	"context"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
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
	p.IPs, p.SubportIDs = slices.Clone(p.IPs), slices.Clone(p.SubportIDs)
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

func (c *Client) listPorts(ctx context.Context, filter string, ids []string) (found []Port, err error) {
	if len(ids) == 0 {
		return nil, nil // With no filter, Neutron would list every port.
	}
	defer observe("port_list", time.Now(), &err)
	query := url.Values{filter: ids, "fields": {"id", "device_id", "network_id", "status", "fixed_ips", "trunk_details"}}
	err = paginate(neutron, query, func() (string, error) {
		var page struct {
			Ports []portRecord       `json:"ports"`
			Links []gophercloud.Link `json:"ports_links"`
		}
		if err := c.get(ctx, read{service: neutron, path: "ports", query: query}, &page); err != nil {
			return "", err
		}
		if page.Ports == nil {
			return "", malformed(neutron, "a list of ports")
		}
		for i := range page.Ports {
			found = append(found, page.Ports[i].port())
		}
		if len(page.Ports) == 0 || !hasNext(page.Links) {
			return "", nil
		}
		return found[len(found)-1].ID, nil
	})
	return found, err
}

// NetworkNames maps up to MaxIDsPerQuery network IDs to names, leaving out
// the networks it cannot see.
func (c *Client) NetworkNames(ctx context.Context, ids []string) (_ map[string]string, err error) {
	names := map[string]string{}
	if len(ids) == 0 {
		return names, nil
	}
	defer observe("network_list", time.Now(), &err)
	query := url.Values{"id": ids, "fields": {"id", "name"}}
	return names, paginate(neutron, query, func() (marker string, _ error) {
		var page struct {
			Networks []struct {
				ID   string `json:"id"`
				Name string `json:"name"`
			} `json:"networks"`
			Links []gophercloud.Link `json:"networks_links"`
		}
		if err := c.get(ctx, read{service: neutron, path: "networks", query: query}, &page); err != nil {
			return "", err
		}
		if page.Networks == nil {
			return "", malformed(neutron, "a list of networks")
		}
		for _, network := range page.Networks {
			names[network.ID], marker = network.Name, network.ID
		}
		if !hasNext(page.Links) {
			return "", nil
		}
		return marker, nil
	})
}
