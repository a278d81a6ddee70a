package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// memberKey is what Octavia tells the members of a pool apart by.
type memberKey struct {
	address netip.Addr
	port    int
}

func keyOf(m pools.Member) memberKey {
	return memberKey{address: model.ParseIP(m.Address), port: m.ProtocolPort}
}

// missingFrom returns those of some members that a pool lacks, or probes on another
// port. Names are not compared, so that adoption rewrites no member.
func missingFrom(pool, members []pools.Member) (missing []pools.Member) {
	monitorPorts := make(map[memberKey]int, len(pool))
	for _, m := range pool {
		monitorPorts[keyOf(m)] = m.MonitorPort
	}
	for _, m := range members {
		if monitorPort, isThere := monitorPorts[keyOf(m)]; !isThere || monitorPort != m.MonitorPort {
			missing = append(missing, m)
		}
	}
	return missing
}

// wantedMembers returns the members that a port should have. Where that is in
// doubt, it keeps those that the port has now, in whichever pool.
func wantedMembers(o model.Observed, want model.Listener) []pools.Member {
	pool := want.Pool
	if pool.MemberPort == 0 {
		return nil
	}
	members := make([]pools.Member, 0, len(pool.Members))
	taken := sets.New[netip.Addr]()
	add := func(name string, address netip.Addr, subnetID string) {
		if !taken.Has(address) {
			taken.Insert(address)
			members = append(members, pools.Member{Name: name, Address: address.String(), SubnetID: subnetID, ProtocolPort: pool.MemberPort, MonitorPort: pool.MonitorPort})
		}
	}
	for _, m := range pool.Members {
		add(m.NodeName, m.Address, pool.SubnetID)
	}

	l := o.ListenerOn(want.Port)
	if l == nil {
		return members
	}
	unaddressed := sets.New[string]()
	for _, node := range pool.Unaddressed {
		unaddressed.Insert(node.Name)
	}
	for _, m := range o.Members[l.DefaultPoolID] {
		// Every provider has put the Node's name in the member's, between underscores.
		if len(pool.Members) == 0 || unaddressed.HasAny(strings.Split(m.Name, "_")...) {
			add(m.Name, model.ParseIP(m.Address), m.SubnetID)
		}
	}
	return members
}

// updateCurrentPoolMembers changes the members of the pool that a port has now, and not how they are probed.
func updateCurrentPoolMembers(r model.Request, o model.Observed, want model.Listener) []Step {
	l := o.ListenerOn(want.Port)
	if l == nil || o.PoolOf(l) == nil {
		return nil
	}
	probed := model.Find(o.Members[l.DefaultPoolID], func(m pools.Member) bool { return m.MonitorPort != 0 })
	want.Pool.MonitorPort = probed.MonitorPort
	return updateMembers(r, o, want, l.DefaultPoolID)
}

func updateMembers(r model.Request, o model.Observed, want model.Listener, poolID string) []Step {
	have := o.Members[poolID]
	wanted := wantedMembers(o, want)
	added := missingFrom(have, wanted)
	removed := missingFrom(wanted, have)
	if len(added) == 0 && len(removed) == 0 {
		return nil
	}
	if r.SerialAPICalls {
		return updateMembersOneByOne(want.Port, poolID, added, removed)
	}
	s := step(SetMembers{PoolID: poolID, Members: batchOf(wanted, have)}, "set the members of port %s (%d added, %d removed)", want.Port, len(added), len(removed))
	s.IsDisruptive = len(removed) > 0
	return []Step{s}
}

// batchOf returns the request for some members. One that stays keeps its subnet,
// since Octavia would change that in its records and not on the wire.
func batchOf(wanted, have []pools.Member) []pools.BatchUpdateMemberOpts {
	subnetIDs := make(map[memberKey]string, len(have))
	for _, m := range have {
		subnetIDs[keyOf(m)] = m.SubnetID
	}
	batch := make([]pools.BatchUpdateMemberOpts, len(wanted))
	for i, m := range wanted {
		subnetID, stays := subnetIDs[keyOf(m)]
		if !stays {
			subnetID = m.SubnetID
		}
		batch[i] = pools.BatchUpdateMemberOpts{
			Name:         new(m.Name),
			Address:      m.Address,
			ProtocolPort: m.ProtocolPort,
			SubnetID:     nilIfZero(subnetID),
			MonitorPort:  nilIfZero(m.MonitorPort),
		}
	}
	return batch
}

// updateMembersOneByOne adds before it removes, unless the two have the same key.
func updateMembersOneByOne(port model.Port, poolID string, added, removed []pools.Member) (steps []Step) {
	for _, m := range added {
		if i := slices.IndexFunc(removed, func(old pools.Member) bool { return keyOf(old) == keyOf(m) }); i >= 0 {
			steps = append(steps, deleteMember(port, poolID, removed[i]))
			removed = slices.Delete(removed, i, i+1)
		}
		steps = append(steps, createMember(port, poolID, m))
	}
	for _, m := range removed {
		steps = append(steps, deleteMember(port, poolID, m))
	}
	return steps
}

func createMember(port model.Port, poolID string, m pools.Member) Step {
	opts := pools.CreateMemberOpts{Name: m.Name, Address: m.Address, ProtocolPort: m.ProtocolPort, SubnetID: m.SubnetID, MonitorPort: nilIfZero(m.MonitorPort)}
	if !strings.HasPrefix(m.Name, "member_") {
		opts.Name = model.Truncate(fmt.Sprintf("member_%s_%s_%d", m.Name, m.Address, m.ProtocolPort))
	}
	return step(CreateMember{PoolID: poolID, Opts: opts}, "add %s to the members of port %s", m.Address, port)
}

func deleteMember(port model.Port, poolID string, m pools.Member) Step {
	return disruptiveStep(DeleteMember{PoolID: poolID, ID: m.ID}, "remove %s from the members of port %s", model.ParseIP(m.Address), port)
}
