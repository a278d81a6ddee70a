package service

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestSourceRangesGoOnTheListeners(t *testing.T) {
	annotation := func(g *given) {
		g.service.Annotations[v1.AnnotationLoadBalancerSourceRangesKey] = "198.51.100.0/24, 192.0.2.0/24"
	}
	for name, c := range map[string]struct {
		changes []change
		cidrs   []string
	}{
		"none":                           {},
		"masked, sorted and once each":   {[]change{sourceRanges(" 198.51.100.7/24", "192.0.2.0/24", "192.0.2.9/24")}, []string{"192.0.2.0/24", "198.51.100.0/24"}},
		"from the annotation":            {[]change{annotation}, []string{"192.0.2.0/24", "198.51.100.0/24"}},
		"the spec wins over it":          {[]change{annotation, sourceRanges("203.0.113.0/24")}, []string{"203.0.113.0/24"}},
		"only those of the VIP's family": {[]change{sourceRanges("192.0.2.0/24", "2001:db8::/32")}, []string{"192.0.2.0/24"}},
		"everyone needs no list":         {[]change{sourceRanges("0.0.0.0/0", "192.0.2.0/24"), version(5)}, nil},
		"everyone of one family of two":  {[]change{sourceRanges("0.0.0.0/0"), twoVIPs}, []string{"0.0.0.0/0"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := givenWith(c.changes...).spec()
			assert.Empty(t, spec.Faults)
			assert.Equal(t, c.cidrs, spec.Listeners[0].AllowedCIDRs)
		})
	}
}

func TestSourceRangesThatCannotBeEnforcedAreAFault(t *testing.T) {
	ranges := sourceRanges("192.0.2.0/24")
	for cause, changes := range map[string][]change{
		"none is IPv4":             {sourceRanges("2001:db8::/32")},
		"ovn has no allowed CIDRs": {ranges, onOVN},
		"Octavia 2.12":             {ranges, version(11)},
		"Octavia 2.28":             {ranges, twoVIPs, version(27)},
	} {
		t.Run(cause, func(t *testing.T) {
			faults := givenWith(changes...).spec().Faults
			require.Len(t, faults, 1)
			assert.Equal(t, model.ReasonSourceRangesIgnored, faults[0].Reason)
			assert.Contains(t, faults[0].Cause, cause)
		})
	}
}

func TestSecurityGroupRules(t *testing.T) {
	ranges := sourceRanges("192.0.2.0/24", "198.51.100.0/24")
	for name, c := range map[string]struct {
		changes        []change
		rules          string
		enforcesRanges bool
	}{
		"amphora comes from the subnet":  {changes: []change{ranges}, rules: "[30080/tcp from 10.0.0.0/24]"},
		"Local opens the health port":    {changes: []change{local, transport(v1.ProtocolUDP)}, rules: "[30080/udp from 10.0.0.0/24 32000/tcp from 10.0.0.0/24]"},
		"ovn keeps the client's address": {changes: []change{onOVN}, rules: "[30080/tcp from 0.0.0.0/0]"},
		"ovn with source ranges":         {changes: []change{onOVN, ranges}, rules: "[30080/tcp from 192.0.2.0/24 30080/tcp from 198.51.100.0/24]", enforcesRanges: true},
		"no node port, no rule":          {changes: []change{func(g *given) { g.service.Spec.Ports[0].NodePort = 0 }}, rules: "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := givenWith(append(c.changes, managedGroups)...).spec()
			assert.Empty(t, spec.Faults)
			assert.Nil(t, spec.SecurityGroup.Fault)
			assert.Len(t, spec.SecurityGroup.Members, 2)
			assert.Equal(t, c.rules, fmt.Sprint(spec.SecurityGroup.Rules))
			assert.Equal(t, c.enforcesRanges, spec.SecurityGroup.EnforcesSourceRanges)
		})
	}
}

func TestASecurityGroupTakesAMemberSubnet(t *testing.T) {
	group := givenWith(managedGroups, func(g *given) { g.site.MemberSubnet = model.Subnet{} }).spec().SecurityGroup
	require.NotNil(t, group.Fault)
	assert.Contains(t, group.Fault.Cause, "takes an IPv4 member-subnet-id")
}
