package plan

import (
	"cmp"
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

// backupSuffix ends the name of a backup member. See withRole.
const backupSuffix = "_backup"

// withRole returns a member as it is written, active or backup.
//
// OCCM and format version 1 never look at the backup flag, and clear it whenever they
// rewrite a pool. A backup member therefore differs in what they do compare, so that they
// rewrite the pool after a rollback: in its name, and in a monitor port that changes
// nothing, since it is the one that would be probed anyway.
func withRole(m pools.Member, isBackup bool, pool model.Pool) pools.Member {
	m.Name = strings.TrimSuffix(m.Name, backupSuffix)
	m.ProtocolPort = pool.MemberPort
	m.MonitorPort = pool.MonitorPort
	m.Backup = isBackup
	m.AdminStateUp = true
	if isBackup {
		m.Name = model.Truncate(m.Name + backupSuffix)
		m.MonitorPort = cmp.Or(pool.MonitorPort, pool.MemberPort)
	}
	return m
}

// wantedMembers returns the members that a port should have. It takes the first of these that will do:
//
//  1. The Spec's members in their roles, if one of them is active.
//  2. The same with those that have KeepsRole made active, if that leaves any member.
//  3. The members that the port has now, in whichever pool.
func wantedMembers(o model.Observed, want model.Listener) []pools.Member {
	if want.Pool.MemberPort == 0 {
		return nil
	}
	var current []pools.Member
	if l := o.ListenerOn(want.Port); l != nil {
		current = o.Members[l.DefaultPoolID]
	}
	members := resolveMembers(want.Pool, current)
	if slices.ContainsFunc(members, func(m pools.Member) bool { return !m.Backup }) {
		return members
	}

	pool := want.Pool
	pool.Members = slices.Clone(pool.Members)
	for i, m := range pool.Members {
		if m.KeepsRole {
			pool.Members[i].Role = model.Active
			pool.Members[i].KeepsRole = false
		}
	}
	if members = resolveMembers(pool, current); len(members) > 0 {
		return members
	}
	pool.Members = nil // With none, the current ones all stay.
	return resolveMembers(pool, current)
}

// resolveMembers returns a pool's Members in their roles, and those of the current members that stay.
func resolveMembers(pool model.Pool, current []pools.Member) []pools.Member {
	currentRoles := make(map[netip.Addr]model.Role, len(current))
	for _, m := range current {
		currentRoles[keyOf(m).address] = roleOf(m)
	}
	members := make([]pools.Member, 0, len(pool.Members))
	taken := sets.New[netip.Addr]()
	add := func(name string, address netip.Addr, subnetID string, role model.Role) {
		if role != model.Absent && !taken.Has(address) {
			taken.Insert(address)
			members = append(members, withRole(pools.Member{Name: name, Address: address.String(), SubnetID: subnetID}, role == model.Backup, pool))
		}
	}
	for _, m := range pool.Members {
		role := m.Role
		if currentRole, isThere := currentRoles[m.Address]; isThere && m.KeepsRole {
			role = currentRole
		}
		add(m.NodeName, m.Address, cmp.Or(m.SubnetID, pool.SubnetID), role)
	}

	if len(pool.Members) > 0 {
		current = keptMembers(pool, current)
	}
	for _, m := range current {
		add(m.Name, keyOf(m).address, m.SubnetID, roleOf(m))
	}
	return members
}

// keptMembers returns those of a pool's current members that are of its Kept Nodes.
func keptMembers(pool model.Pool, current []pools.Member) (kept []pools.Member) {
	names := sets.New[string]()
	for _, node := range pool.Kept {
		names.Insert(node.Name)
	}
	for _, m := range current {
		// Every provider has put the Node's name in the member's, between underscores.
		if names.HasAny(strings.Split(strings.TrimSuffix(m.Name, backupSuffix), "_")...) {
			kept = append(kept, m)
		}
	}
	return kept
}

// CurrentMemberSubnet returns the subnet that the Service's members are reached on now.
func CurrentMemberSubnet(o model.Observed) string {
	for _, l := range o.Listeners {
		for _, m := range o.Members[l.DefaultPoolID] {
			if m.SubnetID != "" {
				return m.SubnetID
			}
		}
	}
	return o.LoadBalancer.VipSubnetID
}

func roleOf(m pools.Member) model.Role {
	if m.Backup {
		return model.Backup
	}
	return model.Active
}
