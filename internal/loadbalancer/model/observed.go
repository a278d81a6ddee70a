package model

import (
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The cloud's own types, under names that the planner can use without importing the client.
type (
	// LoadBalancer is Octavia's.
	LoadBalancer = loadbalancers.LoadBalancer
	// HealthMonitor is Octavia's.
	HealthMonitor = monitors.Monitor
	// FloatingIP is Neutron's.
	FloatingIP = floatingips.FloatingIP
	// Subnet is Neutron's.
	Subnet = openstack.Subnet
	// NeutronPort is a port of a server or of a load balancer.
	NeutronPort = openstack.PortSettings
	// Location is a project in a region.
	Location = openstack.Location
	// MemberRole is the update that makes a member active or backup.
	MemberRole = openstack.MemberRole
)

// Octavia's provisioning statuses, apart from the PENDING ones.
const (
	StatusActive  = "ACTIVE"
	StatusError   = "ERROR"
	StatusDeleted = "DELETED"
)

// StatusOnline is the operating status of a member that its monitor finds well. A pool's is StatusError if all its members are down.
const StatusOnline = "ONLINE"

// Relation is what ties a Service to a load balancer. A name alone does only if it holds the UID.
type Relation struct {
	// IsTagged is set if the load balancer has the Service's UID.
	IsTagged bool
	// IsAnnotated is set if the Service has the load balancer's ID.
	IsAnnotated bool
	// IsPublished is set if the Service's status has the load balancer's address.
	// It is looked into only where the tags leave the matter open.
	IsPublished bool
	// IsOwner allows renaming and deleting. Any other user is a sharer, and owns only its listeners.
	IsOwner bool
}

// Candidate is a load balancer that a Service has a Relation to.
type Candidate struct {
	LoadBalancer *LoadBalancer
	Relation
}

// Observed is what the cloud has for one Service on one load balancer. Nothing in it may be changed.
type Observed struct {
	Version APIVersion
	// Candidate has no load balancer when only what a Service left outside one is observed.
	Candidate

	// Listeners are the Service's, and OtherListeners the rest.
	Listeners, OtherListeners []*listeners.Listener
	// Pools are all of the load balancer's.
	Pools []*pools.Pool
	// Members and Monitors are those of the Service's pools, by pool ID.
	Members  map[string][]pools.Member
	Monitors map[string]*monitors.Monitor

	// FloatingIPs are those on the VIP's port or on that in port-id, those that the Service
	// names or has published, and those that are tagged or described for it.
	FloatingIPs []*FloatingIP
	// FloatingIPSource is looked up only if a floating IP has to be allocated.
	FloatingIPSource FloatingIPSource
	// RefusedIP is a loadBalancerIP that Neutron would not attach at an earlier try.
	RefusedIP RefusedIP

	// OtherServices are those that the load balancer's tags name, or that have a claim to one of FloatingIPs.
	OtherServices []OtherService

	// Groups are the Service's security groups.
	Groups []*groups.SecGroup
	// OtherGroups are the rest of those on the members' ports. They are read only where groups enforce source ranges.
	OtherGroups []*groups.SecGroup
	// Ports are those that have one of the groups, or a member's address.
	Ports []*NeutronPort
}

// FloatingIPSource is where a new floating IP comes from.
type FloatingIPSource struct {
	// NetworkID is empty if the cloud offers no external network.
	NetworkID string
	// SubnetIDs are tried in order. An empty ID leaves the choice to Neutron.
	SubnetIDs []string
	// Err is why the source could not be found.
	Err error
}

// RefusedIP is an address, and Neutron's reason for not attaching it.
type RefusedIP struct {
	Address netip.Addr
	Problem *report.Problem
}

// PoolOf returns a listener's pool, or nil.
func (o Observed) PoolOf(l *listeners.Listener) *pools.Pool {
	return Find(o.Pools, func(p *pools.Pool) bool { return p.ID == l.DefaultPoolID })
}

// ListenerOn returns the Service's listener on a port, or nil.
func (o Observed) ListenerOn(port Port) *listeners.Listener { return Find(o.Listeners, port.IsHeldBy) }

// AttachedIP returns the floating IP on the load balancer's port, or nil.
func (o Observed) AttachedIP() *FloatingIP {
	return Find(o.FloatingIPs, func(ip *FloatingIP) bool { return ip.PortID != "" && ip.PortID == o.LoadBalancer.VipPortID })
}

// VIPv4 returns the VIP that a floating IP can lead to, or the zero address.
func (o Observed) VIPv4() netip.Addr { return IPv4.FirstOf(VIPsOf(o.LoadBalancer)) }

// VIPsOf returns a load balancer's own addresses, the primary first.
func VIPsOf(lb *LoadBalancer) []netip.Addr {
	vips := []netip.Addr{ParseIP(lb.VipAddress)}
	for _, vip := range lb.AdditionalVips {
		vips = append(vips, ParseIP(vip.IPAddress))
	}
	return slices.DeleteFunc(vips, func(ip netip.Addr) bool { return !ip.IsValid() })
}

// HasHealthPort reports whether a member is probed on another port than its own.
func HasHealthPort(m pools.Member) bool { return m.MonitorPort != 0 && m.MonitorPort != m.ProtocolPort }

// PortsOf returns the port of each member, or nil where it is not among some ports.
func PortsOf(members []Member, among []*NeutronPort) []*NeutronPort {
	byAddress := openstack.PortsByAddress(among)
	found := make([]*NeutronPort, len(members))
	for i, member := range members {
		found[i] = Find(byAddress[member.Address], member.hasPort)
	}
	return found
}

// Find returns the first item that is wanted, or the zero value.
func Find[T any](items []T, isWanted func(T) bool) T {
	for _, item := range items {
		if isWanted(item) {
			return item
		}
	}
	var none T
	return none
}
