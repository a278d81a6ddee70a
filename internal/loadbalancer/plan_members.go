package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
)

// endpoint is what makes a member. Its name is not compared, so that adoption rewrites none.
type endpoint struct {
	address           netip.Addr
	port, monitorPort int
}

func endpointOf(m pools.Member) endpoint {
	return endpoint{parseIP(m.Address), m.ProtocolPort, m.MonitorPort}
}

// place is what Octavia tells members apart by.
func (e endpoint) place() endpoint { return endpoint{address: e.address, port: e.port} }

// wantedMembers returns the members that a port should have. Where it is in
// doubt, it keeps those that the port has now, in whichever pool.
func wantedMembers(o *observed, d *desired, port desiredPort) (want []pools.Member) {
	if port.NodePort == 0 {
		return nil
	}
	var current []pools.Member
	if l := o.listenerFor(port); l != nil {
		current = o.members[l.DefaultPoolID]
	}
	isTaken := map[netip.Addr]bool{}
	add := func(name string, address netip.Addr, subnetID string) {
		if !isTaken[address] {
			isTaken[address] = true
			want = append(want, pools.Member{Name: name, Address: address.String(), SubnetID: subnetID, ProtocolPort: int(port.NodePort), MonitorPort: port.monitorPort})
		}
	}
	for _, m := range d.members {
		add(m.name, m.address, d.subnet.ID)
	}
	isUnaddressed := func(word string) bool {
		return slices.ContainsFunc(d.unaddressed, func(b backend) bool { return b.name == word })
	}
	for _, m := range current {
		// Every provider has put the Node's name in the member's, between underscores.
		if len(d.members) == 0 || slices.ContainsFunc(strings.Split(m.Name, "_"), isUnaddressed) {
			add(m.Name, parseIP(m.Address), m.SubnetID)
		}
	}
	return want
}

// missingFrom returns the members of a that b lacks.
func missingFrom(b, a []pools.Member) []pools.Member {
	has := map[endpoint]bool{}
	for _, m := range b {
		has[endpointOf(m)] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(m pools.Member) bool { return has[endpointOf(m)] })
}

func memberStep(run func(context.Context) error, format string, args ...any) step {
	s := octaviaStep(run, format, args...)
	s.changesMembers = true
	return s
}

func (j *job) planMembers(o *observed, d *desired, port desiredPort, pool *pools.Pool) []step {
	have, want := o.members[pool.ID], wantedMembers(o, d, port)
	added, removed := missingFrom(have, want), missingFrom(want, have)
	if len(added) == 0 && len(removed) == 0 {
		return nil
	}
	if j.set.SerialAPICalls {
		return j.planMembersOneByOne(port, pool, added, removed)
	}

	// Octavia would change the subnet of a member that stays in its records, and not on the wire.
	subnets := map[endpoint]string{}
	for _, m := range have {
		subnets[endpointOf(m).place()] = m.SubnetID
	}
	batch := make([]pools.BatchUpdateMemberOpts, len(want))
	for i, m := range want {
		if subnetID, stays := subnets[endpointOf(m).place()]; stays {
			m.SubnetID = subnetID
		}
		batch[i] = pools.BatchUpdateMemberOpts{Name: &m.Name, Address: m.Address, ProtocolPort: m.ProtocolPort, SubnetID: unlessZero(m.SubnetID), MonitorPort: unlessZero(m.MonitorPort)}
	}
	s := memberStep(func(ctx context.Context) error {
		return j.cloud.SetMembers(ctx, pool.ID, batch)
	}, "set the members of port %s (%d added, %d removed)", port, len(added), len(removed))
	s.IsDisruptive = len(removed) > 0
	return []step{s}
}

// planMembersOneByOne adds before it removes, unless the two would collide.
func (j *job) planMembersOneByOne(port desiredPort, pool *pools.Pool, added, removed []pools.Member) (steps []step) {
	remove := func(m pools.Member) step {
		return memberStep(func(ctx context.Context) error {
			return j.cloud.DeleteMember(ctx, pool.ID, m.ID)
		}, "remove %s from the members of port %s", parseIP(m.Address), port).disruptive()
	}
	for _, m := range added {
		if i := slices.IndexFunc(removed, func(old pools.Member) bool { return endpointOf(old).place() == endpointOf(m).place() }); i >= 0 {
			steps, removed = append(steps, remove(removed[i])), slices.Delete(removed, i, i+1)
		}
		if !strings.HasPrefix(m.Name, "member_") {
			m.Name = limited(fmt.Sprintf("member_%s_%s_%d", m.Name, m.Address, m.ProtocolPort))
		}
		steps = append(steps, memberStep(func(ctx context.Context) error {
			return j.cloud.CreateMember(ctx, pool.ID, pools.CreateMemberOpts{
				Name: m.Name, Address: m.Address, ProtocolPort: m.ProtocolPort, SubnetID: m.SubnetID, MonitorPort: unlessZero(m.MonitorPort),
			})
		}, "add %s to the members of port %s", m.Address, port))
	}
	for _, m := range removed {
		steps = append(steps, remove(m))
	}
	return steps
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
