package plan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// WithMaxMembers returns a Spec in which the members past max-members are Absent. It needs the pools' members in o.
func WithMaxMembers(r model.Request, s model.Spec, o model.Observed) model.Spec {
	if len(s.Listeners) == 0 || s.Listeners[0].Pool.MaxMembers == 0 {
		return s
	}
	c := chooser{order: orderFor(r.Owner, s.Listeners[0].Pool.Members), inAnyPool: sets.New[netip.Addr]()}
	for _, l := range o.Listeners {
		c.inAnyPool = c.inAnyPool.Union(addressesOf(o.Members[l.DefaultPoolID]))
	}
	chosen := sets.New[string]()
	s.Listeners = slices.Clone(s.Listeners)
	for i, want := range s.Listeners {
		var current []pools.Member
		if l := o.ListenerOn(want.Port); l != nil {
			current = o.Members[l.DefaultPoolID]
		}
		staying := c.choose(want.Pool, current, want.Pool.MaxMembers)
		members := slices.Clone(want.Pool.Members)
		for j, m := range members {
			if !staying.Has(m.NodeName) {
				members[j].CouldServe = m.Role == model.Active
				members[j].Role = model.Absent
				members[j].KeepsRole = false
				members[j].Because = cmp.Or(m.Because, "is past max-members")
			}
		}
		s.Listeners[i].Pool.Members = members
		chosen = chosen.Union(staying)
	}
	// A shift can make any Node a member, and has no time to give it the group.
	if !r.FollowsEndpoints && len(chosen) > 0 {
		s.SecurityGroup.Members = slices.DeleteFunc(slices.Clone(s.SecurityGroup.Members), func(m model.Member) bool { return !chosen.Has(m.NodeName) })
	}
	return s
}

func addressesOf(members []pools.Member) sets.Set[netip.Addr] {
	addresses := sets.New[netip.Addr]()
	for _, m := range members {
		addresses.Insert(keyOf(m).address)
	}
	return addresses
}

// orderFor ranks Nodes by name in a way that is the same at every pass, and differs between Services.
func orderFor(owner model.Owner, members []model.Member) map[string][sha256.Size]byte {
	order := make(map[string][sha256.Size]byte, len(members))
	for _, m := range members {
		order[m.NodeName] = sha256.Sum256([]byte(owner.UID + "/" + m.NodeName))
	}
	return order
}

// chooser chooses the members of each of one Service's pools.
type chooser struct {
	order     map[string][sha256.Size]byte
	inAnyPool sets.Set[netip.Addr]
}

// priority is how much a Node should be a member. The lowest comes first.
type priority int

const (
	priorityServesAndIsMember priority = iota
	// priorityServesAnotherPort keeps all the ports on the same Nodes.
	priorityServesAnotherPort
	priorityServes
	priorityStandsByAsMember
	priorityStandsBy
	noPriority
)

func (c chooser) priorityOf(m model.Member, inPool sets.Set[netip.Addr]) priority {
	isMember := inPool.Has(m.Address)
	switch {
	case isMember && (m.Role == model.Active || m.KeepsRole):
		return priorityServesAndIsMember
	case m.Role == model.Active && c.inAnyPool.Has(m.Address):
		return priorityServesAnotherPort
	case m.Role == model.Active:
		return priorityServes
	case m.Role == model.Backup && isMember:
		return priorityStandsByAsMember
	case m.Role == model.Backup, m.KeepsRole:
		return priorityStandsBy
	}
	return noPriority
}

// choose returns the names of the Nodes that a pool is to have.
func (c chooser) choose(pool model.Pool, current []pools.Member, limit int) sets.Set[string] {
	inPool := addressesOf(current)
	var byPriority [noPriority + 1][]model.Member
	for _, m := range pool.Members {
		priority := c.priorityOf(m, inPool)
		byPriority[priority] = append(byPriority[priority], m)
	}
	// Members that are kept take up room, but never all of it.
	limit = max(1, limit-len(keptMembers(pool, current)))
	var chosen []model.Member
	for _, candidates := range byPriority[:noPriority] {
		room := limit - len(chosen)
		if room > 0 && len(candidates) > room {
			candidates = c.spread(candidates, chosen)
		}
		chosen = append(chosen, candidates[:min(room, len(candidates))]...)
	}
	names := sets.New[string]()
	for _, m := range chosen {
		names.Insert(m.NodeName)
	}
	return names
}

// spread orders candidates so that, after those already chosen, they take turns by zone, and within a zone by hypervisor.
func (c chooser) spread(candidates, chosen []model.Member) []model.Member {
	slices.SortFunc(candidates, func(a, b model.Member) int {
		first, second := c.order[a.NodeName], c.order[b.NodeName]
		return bytes.Compare(first[:], second[:])
	})
	takeTurns(candidates, chosen, func(m model.Member) string { return cmp.Or(m.HostID, m.NodeName) })
	takeTurns(candidates, chosen, func(m model.Member) string { return m.Zone })
	return candidates
}

// takeTurns puts the first candidate of each group before the second of any, and so on. Otherwise it keeps their order.
func takeTurns(candidates, chosen []model.Member, groupOf func(model.Member) string) {
	counts := map[string]int{}
	turns := make(map[string]int, len(candidates))
	for _, m := range slices.Concat(chosen, candidates) {
		turns[m.NodeName] = counts[groupOf(m)]
		counts[groupOf(m)]++
	}
	slices.SortStableFunc(candidates, func(a, b model.Member) int { return cmp.Compare(turns[a.NodeName], turns[b.NodeName]) })
}
