package model

// APIVersion is the n of Octavia's API version 2.n.
type APIVersion int

// The version that each feature came with.
const (
	SinceTimeouts       APIVersion = 1
	SinceTags           APIVersion = 5
	SinceFlavors        APIVersion = 6
	SinceSourceRanges   APIVersion = 12
	SinceZones          APIVersion = 14
	SinceUDPHTTPMonitor APIVersion = 16
	SinceDualStack      APIVersion = 26
	// At 2.26, source ranges on a load balancer with two VIPs break its listeners.
	SinceDualStackSourceRanges APIVersion = 28
)

// HasTags reports whether Octavia's objects take tags.
func (v APIVersion) HasTags() bool { return v >= SinceTags }

// ProviderOVN is the name of Octavia's ovn provider.
const ProviderOVN = "ovn"

// Site is what cannot be changed about the load balancer that a Service is on, or
// would be on. It decides what a Spec can hold.
type Site struct {
	Version APIVersion
	IsOVN   bool
	// Families are those of the VIPs.
	Families []Family
	// IsCreatedByUs is false for a load balancer that was adopted.
	IsCreatedByUs bool
	// OtherTransports has that of each listener that is not the Service's.
	OtherTransports []Transport
	// MemberSubnet is where the Nodes are reached. It is the zero Subnet if that is unknown.
	MemberSubnet Subnet
}

// Supports reports whether the load balancer has a feature that came with a
// version. It is for the features that ovn lacks at any version.
func (s Site) Supports(since APIVersion) bool { return s.Version >= since && !s.IsOVN }

// Placement is where the VIPs of a new load balancer go. With only a network,
// Octavia chooses an IPv4 subnet.
type Placement struct {
	PortID, NetworkID string
	Subnets           []Subnet
	// FoundIPID is a floating IP that is on the port already, and is not the Service's.
	FoundIPID string
}

// Families returns the family of each VIP.
func (p Placement) Families() []Family {
	if len(p.Subnets) == 0 {
		return []Family{IPv4}
	}
	var families []Family
	for _, subnet := range p.Subnets {
		families = append(families, FamilyOf(subnet.CIDR.Addr()))
	}
	return families
}
