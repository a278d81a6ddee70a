package model

import (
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
	Index       int
	Protocol    listeners.Protocol
	TLSRef      string
	ForwardsFor bool
	// ForwardsProto and ForwardsPort are nil if the Service does not say. A header that was set by hand then stays.
	ForwardsProto, ForwardsPort *bool
	// Tags are those that the Service asks for.
	Tags            []string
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
	// Tags are those that the Service asks for.
	Tags []string
	// Monitor is nil if there is to be none.
	Monitor *Monitor

	Membership
	// MaxMembers is 0 for any number, and is the same in all of a Spec's pools. plan.WithMaxMembers applies it.
	MaxMembers int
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
	// ExpectedCodes is empty unless the application is probed. A new monitor then expects 200, and one that exists is left as it is.
	ExpectedCodes string
}

// SecurityGroup is the group that lets a load balancer reach the Nodes.
type SecurityGroup struct {
	// IsManaged is manage-security-groups. Without it, the Service has no group.
	IsManaged bool
	Rules     []Rule
	// Membership is the Nodes whose ports get the group.
	Membership
	// MemberSubnet is the one that they are reached on.
	MemberSubnet netip.Prefix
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
	return Rule{Protocol: strings.ToLower(r.Protocol), Port: r.PortRangeMin, Source: SourceOf(r)}
}

// SourceOf returns the addresses that a rule names. One that names none means everyone.
func SourceOf(r rules.SecGroupRule) netip.Prefix {
	source, err := netip.ParsePrefix(r.RemoteIPPrefix)
	if err != nil {
		return Family(r.EtherType).Everyone()
	}
	return source.Masked()
}
