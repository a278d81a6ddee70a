package model

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"
)

func TestHasAllowedCIDRs(t *testing.T) {
	assert.False(t, Spec{Listeners: []Listener{{}, {}}}.HasAllowedCIDRs())
	assert.True(t, Spec{Listeners: []Listener{{}, {AllowedCIDRs: []string{"10.0.0.0/8"}}}}.HasAllowedCIDRs())
}

func TestAddressIn(t *testing.T) {
	node := Node{Addresses: addresses("fd00::1", "10.0.0.1", "10.1.0.1")}
	assert.Equal(t, ParseIP("10.1.0.1"), node.AddressIn(netip.MustParsePrefix("10.1.0.0/24"), IPv4), "on the subnet")
	assert.Equal(t, ParseIP("10.0.0.1"), node.AddressIn(netip.MustParsePrefix("10.2.0.0/24"), IPv4), "behind a router")
	assert.Equal(t, ParseIP("fd00::1"), node.AddressIn(netip.Prefix{}, IPv6), "the subnet is unknown")
	assert.Zero(t, Node{Addresses: addresses("10.0.0.1")}.AddressIn(netip.Prefix{}, IPv6))
}

func TestRuleOf(t *testing.T) {
	type rule = rules.SecGroupRule
	from := func(source string) Rule {
		return Rule{Protocol: "tcp", Port: 30080, Source: netip.MustParsePrefix(source)}
	}
	for _, tc := range []struct {
		name string
		edit func(*rule)
		want Rule
	}{
		{"upper case", func(r *rule) { r.Protocol = "TCP" }, from("10.0.0.0/24")},
		{"host bits", func(r *rule) { r.RemoteIPPrefix = "10.0.0.7/24" }, from("10.0.0.0/24")},
		{"no source is everyone", func(r *rule) { r.RemoteIPPrefix = "" }, from("0.0.0.0/0")},
		{"no source, IPv6", func(r *rule) {
			r.RemoteIPPrefix = ""
			r.EtherType = "IPv6"
		}, from("::/0")},
		{"egress", func(r *rule) { r.Direction = "egress" }, Rule{}},
		{"a range of ports", func(r *rule) { r.PortRangeMax++ }, Rule{}},
		{"a remote group", func(r *rule) { r.RemoteGroupID = "group" }, Rule{}},
		{"an address group", func(r *rule) { r.RemoteAddressGroupID = "group" }, Rule{}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := rule{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", PortRangeMin: 30080, PortRangeMax: 30080, RemoteIPPrefix: "10.0.0.0/24"}
			tc.edit(&r)
			assert.Equal(t, tc.want, RuleOf(r))
		})
	}
}
