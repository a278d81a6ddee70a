package cleanup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"k8s.io/apimachinery/pkg/util/sets"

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

// memberKey is a member's address, and the subnet that gives that its meaning.
type memberKey struct{ address, subnetID string }

// nodes are what is proven of the cluster's Nodes.
type nodes struct {
	// servers are those that have a marked port, or are behind a listener that is proven to be the cluster's.
	servers servers
	// members are those behind such listeners, whether their servers exist or not.
	members sets.Set[memberKey]
}

func (d *details) provenNodes() nodes {
	found := nodes{servers: servers{}, members: sets.New[memberKey]()}
	for _, port := range d.markedPorts {
		found.servers.add(port)
	}
	for _, all := range d.listeners {
		for _, l := range all {
			if !d.isProven(l) {
				continue
			}
			maps.Copy(found.servers, d.serversAt(d.members[l.DefaultPoolID]...))
			for _, m := range d.members[l.DefaultPoolID] {
				found.members.Insert(memberKey{m.Address, m.SubnetID})
			}
		}
	}
	return found
}

// isOursOrGone reports whether a member is shown to be one of the cluster's Nodes, or to have no server.
func (d *details) isOursOrGone(m pools.Member, ours nodes) bool {
	if ours.members.Has(memberKey{m.Address, m.SubnetID}) {
		return true
	}
	found := d.serversAt(m)
	for id := range found {
		if _, isOurs := ours.servers[id]; !isOurs {
			return false
		}
	}
	subnet := d.memberSubnets[m.SubnetID]
	return len(found) > 0 || subnet.isPrivate && subnet.cidr.Contains(model.ParseIP(m.Address))
}

func (d *details) serversAt(members ...pools.Member) servers {
	found := servers{}
	for _, m := range members {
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
	isReachedThroughRouter := m.SubnetID == "" || exists && !subnet.cidr.Contains(address)
	return isReachedThroughRouter || port.SubnetOf(address) == m.SubnetID
}
