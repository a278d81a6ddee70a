package loadbalancer

import (
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// These are the keyFuncs of the reader's shared reads.

func loadBalancerByID(lb *model.LoadBalancer) (string, []string) { return lb.ID, []string{lb.ID} }

func loadBalancerByTag(lb *model.LoadBalancer) (string, []string) { return lb.ID, lb.Tags }

func listenerByLoadBalancer(l *listeners.Listener) (_ string, keys []string) {
	for _, lb := range l.Loadbalancers {
		keys = append(keys, lb.ID)
	}
	return l.ID, keys
}

func poolByLoadBalancer(p *pools.Pool) (_ string, keys []string) {
	for _, lb := range p.Loadbalancers {
		keys = append(keys, lb.ID)
	}
	return p.ID, keys
}

func monitorByID(m *model.HealthMonitor) (string, []string) { return m.ID, []string{m.ID} }

func networkByID(n *networks.Network) (string, []string) { return n.ID, []string{n.ID} }

func subnetByNetwork(s *model.Subnet) (string, []string) { return s.ID, []string{s.NetworkID} }

func groupByName(g *groups.SecGroup) (string, []string) { return g.ID, []string{g.Name} }

func groupByID(g *groups.SecGroup) (string, []string) { return g.ID, []string{g.ID} }

func portByAddress(p *model.NeutronPort) (_ string, keys []string) {
	for _, fixed := range p.FixedIPs {
		keys = append(keys, fixed.Address.String())
	}
	return p.ID, keys
}

func portByGroup(p *model.NeutronPort) (string, []string) { return p.ID, p.SecurityGroups }
