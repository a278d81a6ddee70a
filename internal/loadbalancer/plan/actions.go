package plan

import (
	"net/netip"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// Action is a write as plain data: one of the types in this file.
//
// An Action that makes an object gives it a Placeholder. Later Actions of the same
// Plan use that for the object's ID, and the engine puts the real one in its place.
type Action interface {
	// LocksLoadBalancer reports whether Octavia refuses other writes until this one is done.
	LocksLoadBalancer() bool
}

type (
	inOctavia struct{}
	inNeutron struct{}
)

func (inOctavia) LocksLoadBalancer() bool { return true }
func (inNeutron) LocksLoadBalancer() bool { return false }

// CreateLoadBalancer makes a load balancer with nothing in it.
type CreateLoadBalancer struct {
	inOctavia
	Opts loadbalancers.CreateOpts
	// MayUseAnyProvider has it made with the cloud's default provider, if the cloud lacks the one in Opts.
	MayUseAnyProvider bool
	// IsNotAwaited is set if the step ends once Octavia has accepted it.
	IsNotAwaited bool
}

// SwitchOnLoadBalancer sets admin_state_up.
type SwitchOnLoadBalancer struct {
	inOctavia
}

// RetagLoadBalancer edits the tags as they are at the time of the write, since a
// Service in another cluster may have added its own. See Opts.
type RetagLoadBalancer struct {
	inOctavia
	Add, Remove []string
	// Name is empty if the name stays.
	Name string
}

// DeleteLoadBalancer deletes the Plan's load balancer.
type DeleteLoadBalancer struct {
	inOctavia
	Cascade bool
}

// CreateListener makes a listener.
type CreateListener struct {
	inOctavia
	Placeholder string
	Opts        listeners.CreateOpts
}

// UpdateListener changes a listener.
type UpdateListener struct {
	inOctavia
	ID   string
	Opts listeners.UpdateOpts
}

// DeleteListener deletes a listener.
type DeleteListener struct {
	inOctavia
	ID string
}

// CreatePool makes a pool.
type CreatePool struct {
	inOctavia
	Placeholder string
	Opts        pools.CreateOpts
}

// UpdatePool changes a pool.
type UpdatePool struct {
	inOctavia
	ID   string
	Opts pools.UpdateOpts
}

// DeletePool deletes a pool, with its members and its monitor.
type DeletePool struct {
	inOctavia
	ID string
}

// CreateMonitor makes a health monitor.
type CreateMonitor struct {
	inOctavia
	Opts monitors.CreateOpts
}

// UpdateMonitor changes a health monitor.
type UpdateMonitor struct {
	inOctavia
	ID   string
	Opts monitors.UpdateOpts
}

// DeleteMonitor deletes a health monitor.
type DeleteMonitor struct {
	inOctavia
	ID string
}

// SetMembers replaces the members of a pool.
type SetMembers struct {
	inOctavia
	PoolID  string
	Members []pools.BatchUpdateMemberOpts
}

// CreateMember adds one member to a pool.
type CreateMember struct {
	inOctavia
	PoolID string
	Opts   pools.CreateMemberOpts
}

// SetMemberRole makes one member active or backup.
type SetMemberRole struct {
	inOctavia
	PoolID, ID string
	Role       model.MemberRole
}

// DeleteMember removes one member from a pool.
type DeleteMember struct {
	inOctavia
	PoolID, ID string
}

// AllocateFloatingIP allocates from the first of some subnets that Neutron accepts.
type AllocateFloatingIP struct {
	inNeutron
	Placeholder string
	Opts        floatingips.CreateOpts
	SubnetIDs   []string
}

// AttachFloatingIP attaches a floating IP to a VIP.
type AttachFloatingIP struct {
	inNeutron
	ID, PortID string
	VIP        netip.Addr
	// FallbackID, if it is set, is the floating IP that the Service had. It is put back if
	// Neutron refuses the new one, as it does one from a network that the router does not reach.
	FallbackID string
}

// DetachFloatingIP takes a floating IP off its port, and leaves it in the project.
type DetachFloatingIP struct {
	inNeutron
	ID string
}

// ReleaseFloatingIP gives a floating IP back to the cloud, for good.
type ReleaseFloatingIP struct {
	inNeutron
	ID string
}

// RetagFloatingIP edits a floating IP's tags, if the cloud has tags.
type RetagFloatingIP struct {
	inNeutron
	ID          string
	Add, Remove []string
}

// CreateGroup makes a security group, which starts with Neutron's default rules.
type CreateGroup struct {
	inNeutron
	Placeholder string
	Opts        groups.CreateOpts
}

// RetagGroup edits a security group's tags, if the cloud has tags.
type RetagGroup struct {
	inNeutron
	ID          string
	Add, Remove []string
}

// DeleteGroup deletes a security group.
type DeleteGroup struct {
	inNeutron
	ID string
}

// CreateRule adds a rule to a security group.
type CreateRule struct {
	inNeutron
	Opts rules.CreateOpts
}

// DeleteOtherRules deletes the rules that a group was observed or created with, but for some.
type DeleteOtherRules struct {
	inNeutron
	GroupID string
	Keep    []model.Rule
}

// AddGroupToPort puts a security group on a port.
type AddGroupToPort struct {
	inNeutron
	GroupID, PortID string
}

// RemoveGroupFromPort takes a security group off a port.
type RemoveGroupFromPort struct {
	inNeutron
	GroupID, PortID string
}

// UntagPort removes one tag from a port.
type UntagPort struct {
	inNeutron
	PortID, Tag string
}

// PartOf returns what an Action asks the cloud for, if its request carries any of the Service's settings.
func PartOf(action Action) model.Part {
	switch action.(type) {
	case CreateLoadBalancer:
		return model.PartLoadBalancer
	case CreateListener, UpdateListener:
		return model.PartListener
	case CreatePool, UpdatePool:
		return model.PartPool
	case SetMembers, CreateMember, SetMemberRole:
		return model.PartMembers
	case CreateMonitor, UpdateMonitor:
		return model.PartMonitor
	case AllocateFloatingIP, AttachFloatingIP:
		return model.PartFloatingIP
	case CreateGroup, CreateRule, AddGroupToPort:
		return model.PartSecurityGroup
	}
	return 0
}
