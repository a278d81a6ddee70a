// Package model is the vocabulary that the Service controller, the planner and the
// engine share. A Request is what a Service asks for before its load balancer is
// known. A Site is what that load balancer can do, a Spec is what it should hold,
// and Observed is what it holds now.
package model

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Request is what it takes to find, place and release a Service's load balancer.
type Request struct {
	Owner Owner
	// CreatedAt is when the Service was created.
	CreatedAt time.Time

	// LoadBalancerID is the annotation load-balancer-id.
	LoadBalancerID string
	// TakeOverFrom is the annotation take-over-from. It counts only once the engine
	// has checked it, and has copied it to Owner.FormerUID.
	TakeOverFrom string
	// RecordedAddress is the annotation load-balancer-address.
	RecordedAddress netip.Addr
	// RecordedLocation is where the Service's load balancer was last seen. It is the zero Location if that is unknown.
	RecordedLocation Location
	// IsPublished is set if the Service's status has an address or a host name.
	IsPublished bool
	// PublishedIPs are the addresses in that status.
	PublishedIPs []netip.Addr
	// PublishesHostname is set if those were read from a host name, in which the Service's author can spell any address.
	PublishesHostname bool
	// OnlyTagsAreProof is set if another controller serves the Service now. Names, annotations
	// and addresses could be that controller's, so only our tags show what is ours.
	OnlyTagsAreProof bool

	Ports []Port
	// Families has one or two, the primary first.
	Families        []Family
	IsInternal      bool
	HasSourceRanges bool
	// LoadBalancerIP is spec.loadBalancerIP or, if IsIPAnnotated, the annotation ip. See WantsVIP.
	LoadBalancerIP netip.Addr
	IsIPAnnotated  bool
	// SecondIP is the IPv6 VIP that the annotation asks for beside an IPv4 address.
	SecondIP netip.Addr
	// Tags are those that the Service asks for on the load balancer.
	Tags []string

	Provider, FlavorID, AvailabilityZone string
	VIP                                  VIPRequest
	FloatingIP                           FloatingIPRequest
	MemberSubnetID                       string
	// MayUseAnyProvider is set if Provider is only our default, so that the cloud's default will do too.
	MayUseAnyProvider bool
	// BarbicanRefs are the URLs of the ports' certificates, if they are to be checked with Barbican.
	BarbicanRefs []string

	// FollowsEndpoints is set if the members can change as often as pods do. The
	// engine then remembers the pools, so that it can write to them with no reads.
	FollowsEndpoints bool

	// AllowsReplacement is the annotation allow-replace.
	AllowsReplacement bool

	MaxSharedServices int
	CascadeDelete     bool
	SerialAPICalls    bool

	// Faults are the settings that could not be read. With any, only members change.
	Faults []*report.Problem
	// AreMembersInDoubt is set if one of those settings chooses the Nodes. Then nothing changes.
	AreMembersInDoubt bool
	// IsMemberSubnetInDoubt is set if one of them chooses the member subnet. Then the members stay on the one that they are on.
	IsMemberSubnetInDoubt bool

	Restrictions Restrictions
}

// Restrictions are the values that isolate-namespaces does not let a Service name, each with its refusal. A field is
// nil if the value is allowed. The planner still lets through what the Service's namespace made, and what is in effect.
type Restrictions struct {
	// IsIsolated is set if isolate-namespaces applies to the Service.
	IsIsolated bool

	LoadBalancerID, TakeOverFrom, LoadBalancerIP *report.Problem
	// VIP is for the port, the network and the subnet, and FloatingIPSource for the external network and its subnet.
	VIP, FloatingIPSource *report.Problem
	MemberSubnet, TLSRef  *report.Problem
}

// OtherService is another Service of the cluster that wants a load balancer.
type OtherService struct {
	Namespace, Name, UID string
	IsInternal           bool
	// PublishedIP is the IPv4 address in its status, and LoadBalancerIP the address in its spec. Either may be the zero address.
	PublishedIP, LoadBalancerIP netip.Addr
	// RecordedAddress is its annotation load-balancer-address. Its author can write that too, so it counts only beside a tag.
	RecordedAddress netip.Addr
}

// HasAddress reports whether the Service's status has an address, as only a controller can have put it there.
func (r Request) HasAddress(ip netip.Addr) bool {
	return !r.PublishesHostname && slices.Contains(r.PublishedIPs, ip)
}

// VIPRequest says where the load balancer's own address goes. Any field may be empty.
type VIPRequest struct {
	PortID, NetworkID, SubnetID string
}

// FloatingIPRequest says where a floating IP comes from. Any field may be empty.
type FloatingIPRequest struct {
	NetworkID, SubnetID string
	// SubnetPattern is for SubnetMatcher, and SubnetTags is for HasSubnetTags.
	SubnetPattern, SubnetTags string
	// Keep is the annotation keep-floatingip.
	Keep bool
}

// IPSetting returns what to call LoadBalancerIP in a message.
func (r Request) IPSetting() string {
	if r.IsIPAnnotated {
		return "the annotation " + IPAnnotation
	}
	return "spec.loadBalancerIP"
}

// WantsVIP reports whether LoadBalancerIP names the VIP, and not a floating IP.
func (r Request) WantsVIP() bool {
	return r.LoadBalancerIP.IsValid() && (r.IsInternal || r.LoadBalancerIP.Is6())
}

// CanCrossFamilies reports whether clients of one IP family can reach members of
// the other. That takes a proxy, which only amphora is, and only for TCP.
func (r Request) CanCrossFamilies(isOVN bool) bool {
	return !isOVN && !slices.ContainsFunc(r.Ports, func(p Port) bool { return p.Transport != TCP })
}

// Transport is the protocol of a Service's port.
type Transport string

// The transports.
const (
	TCP  Transport = "TCP"
	UDP  Transport = "UDP"
	SCTP Transport = "SCTP"
)

// Port is one port of a Service.
type Port struct {
	Number    int
	Transport Transport
	// NodePort is 0 if the Service has none.
	NodePort int
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Transport) }

// IsHeldBy reports whether a listener occupies the port, whatever it speaks on it.
func (p Port) IsHeldBy(l *listeners.Listener) bool {
	return l.ProtocolPort == p.Number && TransportOf(l) == p.Transport
}

// TransportOf returns what a listener's protocol runs on.
func TransportOf(l *listeners.Listener) Transport {
	if transport := Transport(l.Protocol); transport == UDP || transport == SCTP {
		return transport
	}
	return TCP
}
