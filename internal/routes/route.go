package routes

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
)

// route is a parsed routers.Route. Neutron keeps an IPv6 address as it was spelt,
// so routes are compared in this form, and removed in Neutron's own.
type route struct {
	destination netip.Prefix
	hop         netip.Addr
}

func (r route) String() string { return r.destination.String() + " via " + r.hop.String() }

func (r route) toNeutron() routers.Route {
	return routers.Route{DestinationCIDR: r.destination.String(), NextHop: r.hop.String()}
}

// parseRoute leaves a part that it cannot parse at its zero value, which is in no range.
func parseRoute(r routers.Route) route {
	hop, _ := netip.ParseAddr(r.NextHop)
	return route{destination: parsePrefix(r.DestinationCIDR), hop: hop}
}

// parsePrefix returns the zero Prefix for text that is not a CIDR.
func parsePrefix(text string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}

// ParseCIDRs reads --cluster-cidr.
func ParseCIDRs(list string) ([]netip.Prefix, error) {
	var cidrs []netip.Prefix
	for text := range strings.SplitSeq(list, ",") {
		cidr := parsePrefix(strings.TrimSpace(text))
		if !cidr.IsValid() {
			return nil, fmt.Errorf("--cluster-cidr must be CIDRs such as 10.244.0.0/16, and has %q", text)
		}
		cidrs = append(cidrs, cidr)
	}
	return cidrs, nil
}

// enclosingCIDR returns the first of some CIDRs that holds all of inner.
func enclosingCIDR(cidrs []netip.Prefix, inner netip.Prefix) (_ netip.Prefix, isFound bool) {
	for _, cidr := range cidrs {
		if inner.IsValid() && cidr.Contains(inner.Addr()) && cidr.Bits() <= inner.Bits() {
			return cidr, true
		}
	}
	return netip.Prefix{}, false
}
