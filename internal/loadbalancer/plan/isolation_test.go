package plan

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

var restriction = report.Problemf(model.ReasonNotAllowed, "it is not allowed").WithRemedy("Ask")

func TestWhichLoadBalancerAnIsolatedServiceMayJoin(t *testing.T) {
	for name, c := range map[string]struct {
		lb        *model.LoadBalancer
		isAllowed bool
	}{
		"its namespace's":                       {loadBalancer(otherName, otherOwnerTag, clusterTag), true},
		"one that it is on already":             {loadBalancer("handmade", ownTag), true},
		"its own in-tree one":                   {loadBalancer(inTreeName), true},
		"another namespace's":                   {loadBalancer("kube_service_prod_shop-admin_api", clusterTag), false},
		"its namespace's in another cluster":    {loadBalancer(otherName, "openstack-ccm_cluster_other"), false},
		"its namesake's under another provider": {loadBalancer(ownName, ownName), false},
		"one made by hand":                      {loadBalancer("handmade"), false},
	} {
		r := newRequest()
		r.LoadBalancerID = "lb"
		r.Restrictions.LoadBalancerID = restriction
		candidate, _ := Relate(r, c.lb, false)
		assert.Equal(t, c.isAllowed, RestrictionOnUse(r, candidate) == nil, name)
	}
}

func TestIsolationRefusesOnlyWhatIsNotInEffect(t *testing.T) {
	const notAllowed = model.ReasonNotAllowed
	tolerated := []report.Reason{notAllowed}
	asking := func(ip *model.FloatingIP) func(*fixture) {
		return func(f *fixture) {
			f.ips = []*model.FloatingIP{ip}
			f.wantIP(ip.FloatingIP)
			f.request.Restrictions.LoadBalancerIP = restriction
		}
	}
	kept := func(description string) *model.FloatingIP {
		ip := foreignIP("")
		ip.Tags = []string{otherTag, clusterTag}
		ip.Description = model.FloatingIPDescriptionPrefix + description
		return ip
	}
	sharer := func(f *fixture) {
		f.share()
		f.request.Restrictions.LoadBalancerID = restriction
	}
	testPlans(t, Use, []planCase{
		{name: "a new address", given: asking(foreignIP("")), failure: notAllowed},
		{name: "the address that it has", given: asking(foreignIP("vip-port")), want: []string{useOtherIP}, notices: tolerated},
		{name: "the one that was allocated for it", given: asking(ownIP())},
		{name: "one that its namespace kept", given: asking(kept("shop/api from cluster prod")), want: []string{attachOtherIP, useOtherIP}},
		{name: "one that another namespace kept", given: asking(kept("shop-admin/api from cluster prod")), failure: notAllowed},
		{name: "the subnet that it is on", given: func(f *fixture) { f.request.Restrictions.VIP = restriction }, notices: tolerated},
		{name: "the load balancer that it owns", given: func(f *fixture) {
			f.request.LoadBalancerID = "lb"
			f.request.Restrictions.LoadBalancerID = restriction
		}},
		{name: "one that it shares", given: sharer, notices: tolerated},
		{name: "one more port there", failure: notAllowed, given: func(f *fixture) {
			sharer(f)
			f.want(tcp(80), tcp(22))
		}},
	})
}

func TestAHostNameIsNoWayRoundIsolation(t *testing.T) {
	f := served()
	f.ips = []*model.FloatingIP{foreignIP("")}
	f.request.PublishedIPs = []netip.Addr{netip.MustParseAddr(otherAddress)}
	f.request.PublishesHostname = true
	assert.False(t, NeedsNewFloatingIP(f.request, f.observe()))
	f.request.Restrictions.IsIsolated = true
	assert.True(t, NeedsNewFloatingIP(f.request, f.observe()))
}

func TestAMemberSubnetThatTheLoadBalancerIsOnIsNoNewReach(t *testing.T) {
	o := model.Observed{
		Candidate: model.Candidate{LoadBalancer: &model.LoadBalancer{VipSubnetID: "of-vip"}},
		Members:   map[string][]pools.Member{"pool": {{SubnetID: "old"}, {SubnetID: "half-moved"}}},
	}
	refusal := &report.Problem{Reason: model.ReasonNotAllowed}
	for subnetID, want := range map[string]*report.Problem{"of-vip": nil, "old": nil, "half-moved": nil, "new": refusal} {
		r := model.Request{MemberSubnetID: subnetID, Restrictions: model.Restrictions{MemberSubnet: refusal}}
		assert.Equal(t, want, RestrictionOnMemberSubnet(r, o), subnetID)
	}
}
