package model

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

// protocolNumbers are Neutron's other way to name a transport.
var protocolNumbers = map[Transport]string{TCP: "6", UDP: "17", SCTP: "132"}

// OpensPort reports whether a security group rule lets anyone reach a port.
func OpensPort(rule rules.SecGroupRule, transport Transport, port int) bool {
	hasProtocol := slices.Contains([]string{"", "any", "0", strings.ToLower(string(transport)), protocolNumbers[transport]}, strings.ToLower(rule.Protocol))
	hasPort := rule.PortRangeMax == 0 || rule.PortRangeMin <= port && port <= rule.PortRangeMax
	return rule.Direction == string(rules.DirIngress) && hasProtocol && hasPort && port != 0
}

// Covers reports whether all of inner is in outer.
func Covers(outer, inner netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
}
