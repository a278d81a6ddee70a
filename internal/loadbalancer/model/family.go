package model

import (
	"net/netip"
)

// Family is IPv4 or IPv6, as both Kubernetes and Neutron spell them.
type Family string

// The families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// FamilyOf returns the family of an address.
func FamilyOf(ip netip.Addr) Family {
	if ip.Is6() {
		return IPv6
	}
	return IPv4
}

// Has reports whether an address is valid, and of the family.
func (f Family) Has(ip netip.Addr) bool { return ip.IsValid() && FamilyOf(ip) == f }

// Everyone returns 0.0.0.0/0 or ::/0.
func (f Family) Everyone() netip.Prefix {
	if f == IPv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

// FirstOf returns the first address of the family, or the zero address.
func (f Family) FirstOf(ips []netip.Addr) netip.Addr { return Find(ips, f.Has) }

// ParseIP returns the zero address for text that is not an address.
func ParseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip
}
