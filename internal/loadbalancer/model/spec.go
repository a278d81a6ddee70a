package model

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Spec is what a Service's load balancer should hold.
type Spec struct {
	// Listeners has one for each of the Service's ports.
	Listeners     []Listener
	SecurityGroup SecurityGroup
	// ServedFamilies are those whose VIPs lead to the members.
	ServedFamilies []Family

	// Faults are why the Service cannot be served as it asks. With any, only members change.
	Faults []*report.Problem
	// Notices become Events, and stop nothing.
	Notices []*report.Problem
}

// HasAllowedCIDRs reports whether any listener is closed to some clients.
func (s Spec) HasAllowedCIDRs() bool {
	return slices.ContainsFunc(s.Listeners, func(l Listener) bool { return len(l.AllowedCIDRs) > 0 })
}

// Listener is how one port is served.
type Listener struct {
	Port Port
	// Index is the port's position in the Service, which OCCM puts in names.
	Index           int
	Protocol        listeners.Protocol
	TLSRef          string
	ForwardsFor     bool
	ConnectionLimit int
	// Timeouts is nil on a load balancer that has none.
	Timeouts *Timeouts
	// AllowedCIDRs is empty if everyone may connect.
	AllowedCIDRs []string
	Pool         Pool
}

// Timeouts are in milliseconds.
type Timeouts struct {
	ClientData, MemberConnect, MemberData, TCPInspect int
}

// Pool is where one listener's traffic goes.
type Pool struct {
	Protocol pools.Protocol
	Method   pools.LBMethod
	IsSticky bool
	// Monitor is nil if there is to be none.
	Monitor *Monitor

	Membership
	// SubnetID is where the members are reached. It is empty if that is unknown.
	SubnetID string
	// MemberPort is 0 if the Service has no node port. Then the pool has no members.
	MemberPort int
	// MonitorPort is 0 if the monitor probes MemberPort.
	MonitorPort int
}

// Monitor is a health monitor. Its times are in seconds.
type Monitor struct {
	Type                       string
	Delay, Timeout             int
	MaxRetries, MaxRetriesDown int
	// URLPath is empty unless the type is HTTP.
	URLPath string
}

// Membership is the Nodes that traffic goes to. With no Members it is in doubt,
// and whatever is there stays.
type Membership struct {
	Members []Member
	// Unaddressed are the Nodes that have no address just now. What they have stays.
	Unaddressed []Node
}

// Node is a Node that may get a Service's traffic.
type Node struct {
	Name, ServerID string
	// Addresses are the internal ones and then the external. There are none until the Node is initialized.
	Addresses []netip.Addr
}

// AddressIn returns the Node's address in a subnet or, for a Node that is reached
// through a router, its first of a family. It is the zero address if there is none.
func (n Node) AddressIn(subnet netip.Prefix, family Family) netip.Addr {
	return cmp.Or(Find(n.Addresses, subnet.Contains), family.FirstOf(n.Addresses))
}

// Member is a Node, and the address that it is reached at.
type Member struct {
	NodeName, ServerID string
	Address            netip.Addr
}

// SecurityGroup is the group that lets a load balancer reach the Nodes.
type SecurityGroup struct {
	// IsManaged is manage-security-groups. Without it, the Service has no group.
	IsManaged bool
	Rules     []Rule
	// Membership is the Nodes whose ports get the group.
	Membership
	// EnforcesSourceRanges is set on ovn, whose listeners have no allowed CIDRs.
	EnforcesSourceRanges bool
	// Fault is set if the rules cannot be worked out.
	Fault *report.Problem
}

// Rule lets one source reach one port of the Nodes.
type Rule struct {
	// Protocol is in lower case, as in Neutron.
	Protocol string
	Port     int
	Source   netip.Prefix
}

func (r Rule) String() string { return fmt.Sprintf("%d/%s from %s", r.Port, r.Protocol, r.Source) }

// RuleOf returns what a rule in Neutron allows, or the zero Rule for one of another shape.
func RuleOf(r rules.SecGroupRule) Rule {
	if r.Direction != string(rules.DirIngress) || r.PortRangeMin != r.PortRangeMax || r.RemoteGroupID != "" || r.RemoteAddressGroupID != "" {
		return Rule{}
	}
	source, err := netip.ParsePrefix(r.RemoteIPPrefix)
	if err != nil {
		source = Family(r.EtherType).Everyone()
	}
	return Rule{Protocol: strings.ToLower(r.Protocol), Port: r.PortRangeMin, Source: source.Masked()}
}
