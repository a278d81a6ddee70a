package service

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// The messages are Octavia's and Neutron's.
func TestARefusalNamesThePlaceThatTheValueCameFrom(t *testing.T) {
	const (
		noSubnet  = "Subnet subnet-of-choice not found"
		tooQuick  = "Validation failure: The request delay value 1 should be larger than 3 for UDP-CONNECT health monitor type"
		inSection = " under [LoadBalancer] in the cloud config"
	)
	chosen := config.LoadBalancerNetworks{SubnetID: "subnet-of-choice"}
	for _, c := range []struct {
		given         change
		part          model.Part
		message, want string
	}{
		{configured(chosen), model.PartLoadBalancer, noSubnet, "subnet-id" + inSection},
		{inClass(chosen), model.PartLoadBalancer, noSubnet, `subnet-id under [LoadBalancerClass "gold"] in the cloud config`},
		{annotated("subnet-id", chosen.SubnetID), model.PartLoadBalancer, noSubnet, "the annotation " + ownPrefix + "subnet-id"},
		{annotated("member-subnet-id", chosen.SubnetID), model.PartMembers, noSubnet, "the annotation " + ownPrefix + "member-subnet-id"},
		{configured(chosen), model.PartMembers, noSubnet, "subnet-id" + inSection},
		{annotated("flavor-id", "big"), model.PartLoadBalancer, "Validation failure: Invalid flavor_id", "the annotation " + ownPrefix + "flavor-id"},
		{func(*given) {}, model.PartMonitor, tooQuick, "monitor-delay" + inSection},
		{annotated("health-monitor-delay", "1"), model.PartMonitor, tooQuick, "the annotation " + ownPrefix + "health-monitor-delay"},
		{annotated("proxy-protocol", "v2"), model.PartPool, "Invalid input for field/attribute protocol. Value: 'PROXYV2'", "the annotation " + proxyAnnotation},
		{sourceRanges("192.0.2.0/24"), model.PartListener, "CIDR 192.0.2.0/24 IP version incompatible with VIP", "spec.loadBalancerSourceRanges"},
		{func(*given) {}, model.PartFloatingIP, "External network a is not reachable from subnet b", "floating-network-id" + inSection},
	} {
		g := givenWith(c.given)
		remedy := originsOf(g.service, g.settings(), g.request()).Remedy(c.part, c.message)
		assert.Contains(t, remedy, "Change "+c.want+" (now ")
		assert.NotContains(t, remedy, " or ")
	}
}
