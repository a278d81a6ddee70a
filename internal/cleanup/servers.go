package cleanup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// Server is one that was a member of the cluster, and that still has its port.
type Server struct {
	// ID is that of the port for a trunk's subport, which does not name its server.
	ID, Address string
}

// servers are by their ID.
type servers map[string]Server

func (s servers) add(port *model.NeutronPort) {
	isServers := strings.HasPrefix(port.DeviceOwner, "compute:") || strings.HasPrefix(port.DeviceOwner, "baremetal:") || port.DeviceOwner == "trunk:subport"
	if !isServers {
		return
	}
	server := Server{ID: cmp.Or(port.DeviceID, port.ID)}
	if len(port.FixedIPs) > 0 {
		server.Address = port.FixedIPs[0].Address.String()
	}
	s[server.ID] = server
}

func (s servers) sorted() []Server {
	return slices.SortedFunc(maps.Values(s), func(a, b Server) int { return cmp.Compare(a.ID, b.ID) })
}

// clustersServers returns those that have a marked port, or are behind a listener that is proven to be the cluster's.
func (d *details) clustersServers() servers {
	found := servers{}
	for _, port := range d.markedPorts {
		found.add(port)
	}
	for _, all := range d.listeners {
		for _, l := range all {
			if d.isProven(l) {
				maps.Copy(found, d.serversBehind(l))
			}
		}
	}
	return found
}

func (d *details) serversBehind(l *listeners.Listener) servers {
	found := servers{}
	for _, m := range d.members[l.DefaultPoolID] {
		for _, port := range d.portsByAddress[model.ParseIP(m.Address)] {
			if d.mayBePortOf(m, port) {
				found.add(port)
			}
		}
	}
	return found
}

// mayBePortOf reports whether a port with a member's address can be that member's. Many networks have the same addresses.
func (d *details) mayBePortOf(m pools.Member, port *model.NeutronPort) bool {
	address := model.ParseIP(m.Address)
	subnet, exists := d.memberSubnets[m.SubnetID]
	isReachedThroughRouter := m.SubnetID == "" || exists && !subnet.Contains(address)
	return isReachedThroughRouter || port.SubnetOf(address) == m.SubnetID
}
