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

// memberDiff is how the wanted members differ from a pool's. Names are not compared,
// so that adoption rewrites no member. One that is to be probed on another port is both added and removed.
type memberDiff struct {
	added, removed []pools.Member
	// activated and demoted change their role. They have the IDs of the members that they update.
	activated, demoted []pools.Member
}

func diffMembers(have, wanted []pools.Member) memberDiff {
	var d memberDiff
	existing := make(map[memberKey]pools.Member, len(have))
	for _, m := range have {
		existing[keyOf(m)] = m
	}
	staying := sets.New[memberKey]()
	for _, m := range wanted {
		old, isThere := existing[keyOf(m)]
		m.ID = old.ID
		switch {
		case isThere && old.Backup && !m.Backup:
			d.activated = append(d.activated, m)
		case isThere && !old.Backup && m.Backup:
			d.demoted = append(d.demoted, m)
		case !isThere || old.MonitorPort != m.MonitorPort:
			d.added = append(d.added, m)
			continue
		}
		staying.Insert(keyOf(m))
	}
	for _, m := range have {
		if !staying.Has(keyOf(m)) {
			d.removed = append(d.removed, m)
		}
	}
	return d
}

// withFailed turns an empty diff into one that gives the members that are in ERROR or switched off their roles again.
func (d memberDiff) withFailed(have, wanted []pools.Member) memberDiff {
	if !d.isEmpty() {
		return d
	}
	// To take a failed member for one in the other role is what has it written.
	have = slices.Clone(have)
	for i, m := range have {
		have[i].Backup = m.Backup != needsRepair(m)
	}
	return diffMembers(have, wanted)
}

func (d memberDiff) isEmpty() bool {
	return len(d.added)+len(d.removed)+len(d.activated)+len(d.demoted) == 0
}

func (d memberDiff) String() string {
	text := fmt.Sprintf("%d added, %d removed", len(d.added), len(d.removed))
	if len(d.activated) > 0 {
		text += fmt.Sprintf(", %d made active", len(d.activated))
	}
	if len(d.demoted) > 0 {
		text += fmt.Sprintf(", %d made backup", len(d.demoted))
	}
	return text
}

// updateCurrentPoolMembers changes the members of the pool that a port has now, and not how they are probed.
func updateCurrentPoolMembers(r model.Request, o model.Observed, want model.Listener) []Step {
	l := o.ListenerOn(want.Port)
	if l == nil || o.PoolOf(l) == nil {
		return nil
	}
	want.Pool.MonitorPort = model.Find(o.Members[l.DefaultPoolID], model.HasHealthPort).MonitorPort
	return updateMembers(r, o, want, l.DefaultPoolID)
}

func updateMembers(r model.Request, o model.Observed, want model.Listener, poolID string) []Step {
	want = withPortSubnets(want, o)
	wanted := wantedMembers(o, want)
	steps, have := remakeMisplacedMembers(o, want, poolID, wanted)
	d := diffMembers(have, wanted)
	cutsTraffic := removalCutsTraffic(want.Pool)
	_, poolExists := o.Members[poolID]
	wasEmpty := poolExists && len(have) == 0
	batch := SetMembers{PoolID: poolID, Members: batchOf(wanted, have)}
	again := step(batch, "send the members of port %s again", want.Port)
	switch {
	case r.SerialAPICalls:
		for _, s := range updateMembersOneByOne(want, poolID, have, d.withFailed(have, wanted), cutsTraffic) {
			s.Because = whyStoodBack(want.Pool, d)
			s.OpensAccess = s.OpensAccess || wasEmpty
			steps = append(steps, s)
		}
		return steps
	case d.isEmpty() && slices.ContainsFunc(have, needsRepair):
		// A batch that fails is in Octavia's records, and not on the wire. To send it again heals it, and switches its members on.
		again.OpensAccess = slices.ContainsFunc(have, isSwitchedOff)
		return append(steps, again.sets(resentMemberValues(have)...))
	case d.isEmpty():
		return steps
	}

	s := step(batch, "set the members of port %s (%s)", want.Port, d).sets(memberValue(have, d))
	s.IsDisruptive = slices.ContainsFunc(d.removed, cutsTraffic)
	s.OpensAccess = wasEmpty || slices.ContainsFunc(have, isSwitchedOff)
	s.Because = whyStoodBack(want.Pool, d)
	steps = append(steps, s)
	if needsSecondBatch(o, poolID, d) {
		steps = append(steps, again.adds("probes", describeMembers(d.added)))
	}
	return steps
}

func hasFailed(m pools.Member) bool { return m.ProvisioningStatus == model.StatusError }

func isSwitchedOff(m pools.Member) bool { return !m.AdminStateUp }

func needsRepair(m pools.Member) bool { return hasFailed(m) || isSwitchedOff(m) }

// whyStoodBack says why the first few of the members that a change takes traffic from are to get none.
func whyStoodBack(pool model.Pool, d memberDiff) string {
	const most = 3
	losing := sets.New[netip.Addr]()
	for _, m := range slices.Concat(d.demoted, d.removed) {
		losing.Insert(keyOf(m).address)
	}
	var reasons []string
	for _, m := range pool.Members {
		if m.Because != "" && losing.Has(m.Address) && len(reasons) < most {
			reasons = append(reasons, "Node "+m.NodeName+" "+m.Because)
		}
	}
	return strings.Join(reasons, ", ")
}

// removalCutsTraffic returns a test of the members that a pool loses. One that is Absent could not serve anyway.
func removalCutsTraffic(pool model.Pool) func(pools.Member) bool {
	absent := sets.New[netip.Addr]()
	for _, m := range pool.Members {
		if m.Role == model.Absent && !m.CouldServe {
			absent.Insert(m.Address)
		}
	}
	return func(m pools.Member) bool { return !absent.Has(keyOf(m).address) }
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
			// Octavia clears the flag of a member that is sent without it.
			Backup: nilIfZero(m.Backup),
		}
	}
	return batch
}

// updateMembersOneByOne gives traffic to members before it takes it from others.
// It removes first only where the old member and the new have the same key, or the pool is at max-members.
func updateMembersOneByOne(want model.Listener, poolID string, have []pools.Member, d memberDiff, cutsTraffic func(pools.Member) bool) (steps []Step) {
	port := want.Port
	size := len(have)
	byID := make(map[string]pools.Member, len(have))
	for _, m := range have {
		byID[m.ID] = m
	}
	for _, m := range d.activated {
		steps = append(steps, changeRole(port, poolID, byID[m.ID], m))
	}
	removed := slices.Clone(d.removed)
	for _, m := range d.added {
		if i := slices.IndexFunc(removed, func(old pools.Member) bool { return keyOf(old) == keyOf(m) }); i >= 0 {
			steps = append(steps, deleteMember(port, poolID, removed[i]))
			removed = slices.Delete(removed, i, i+1)
			size--
		}
		for want.Pool.MaxMembers > 0 && size >= want.Pool.MaxMembers && len(removed) > 0 {
			steps = append(steps, deleteMember(port, poolID, removed[0]))
			removed = removed[1:]
			size--
		}
		size++
		steps = append(steps, createMember(port, poolID, m))
	}
	for _, m := range d.demoted {
		steps = append(steps, changeRole(port, poolID, byID[m.ID], m))
	}
	for _, m := range removed {
		s := deleteMember(port, poolID, m)
		s.IsDisruptive = cutsTraffic(m)
		steps = append(steps, s)
	}
	return steps
}

// serialName returns the name that OCCM gives a member when it makes them one by one.
func serialName(m pools.Member) string {
	name := strings.TrimSuffix(m.Name, backupSuffix)
	if strings.HasPrefix(name, "member_") {
		return name
	}
	return model.Truncate(fmt.Sprintf("member_%s_%s_%d", name, m.Address, m.ProtocolPort))
}

func createMember(port model.Port, poolID string, m pools.Member) Step {
	opts := pools.CreateMemberOpts{
		Name:         serialName(m),
		Address:      m.Address,
		ProtocolPort: m.ProtocolPort,
		SubnetID:     m.SubnetID,
		MonitorPort:  nilIfZero(m.MonitorPort),
		Backup:       nilIfZero(m.Backup),
	}
	return step(CreateMember{PoolID: poolID, Opts: opts}, "add %s to the members of port %s", m.Address, port).adds("member", model.DescribeMember(m))
}

func changeRole(port model.Port, poolID string, old, m pools.Member) Step {
	action := SetMemberRole{PoolID: poolID, ID: m.ID, Role: model.MemberRole{Name: serialName(m), Backup: m.Backup, MonitorPort: nilIfZero(m.MonitorPort), AdminStateUp: true}}
	role := "an active"
	if m.Backup {
		role = "a backup"
	}
	s := step(action, "make %s %s member of port %s", m.Address, role, port).
		sets(ifChanged("backup", old.Backup, m.Backup)...).sets(repairValues(old.AdminStateUp, old.ProvisioningStatus)...)
	s.OpensAccess = isSwitchedOff(old)
	return s
}

func deleteMember(port model.Port, poolID string, m pools.Member) Step {
	return disruptiveStep(DeleteMember{PoolID: poolID, ID: m.ID}, "remove %s from the members of port %s", model.ParseIP(m.Address), port).
		removes("member", model.DescribeMember(m))
}
