package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func nodeNumbered(n int) model.Member {
	return model.Member{NodeName: fmt.Sprint("n", n), Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(n)})}
}

func chooseAmong(uid string, pool model.Pool, present []int, limit int) []string {
	var current []pools.Member
	for _, n := range present {
		current = append(current, pools.Member{Name: nodeNumbered(n).NodeName, Address: nodeNumbered(n).Address.String()})
	}
	c := chooser{order: orderFor(model.Owner{UID: uid}, pool.Members), inAnyPool: addressesOf(current)}
	return sets.List(c.choose(pool, current, limit))
}

func TestWhoIsAMemberUnderACap(t *testing.T) {
	const active, backup, absent = model.Active, model.Backup, model.Absent
	for name, c := range map[string]struct {
		roles         []model.Role
		present, kept []int
		want          []string
	}{
		"those that are members stay":          {[]model.Role{active, active, active, active}, []int{1, 3}, nil, []string{"n1", "n3"}},
		"one that is off is replaced":          {[]model.Role{absent, active, active}, []int{0, 1}, nil, []string{"n1", "n2"}},
		"a Node with a pod displaces a backup": {[]model.Role{backup, active, active}, []int{0, 1}, nil, []string{"n1", "n2"}},
		"a backup that is a member stays":      {[]model.Role{backup, backup, backup, active}, []int{1}, nil, []string{"n1", "n3"}},
		"one that is being drained takes room": {[]model.Role{active, active}, []int{1, 9}, []int{9}, []string{"n1"}},
		"but never all of it":                  {[]model.Role{active}, []int{8, 9}, []int{8, 9}, []string{"n0"}},
	} {
		var pool model.Pool
		for n, role := range c.roles {
			m := nodeNumbered(n)
			m.Role = role
			pool.Members = append(pool.Members, m)
		}
		for _, n := range c.kept {
			pool.Kept = append(pool.Kept, model.Node{Name: nodeNumbered(n).NodeName})
		}
		for uid := range 5 {
			assert.Equal(t, c.want, chooseAmong(fmt.Sprint(uid), pool, c.present, 2), name)
		}
	}
}

func TestMembersAreSpreadAndServicesChooseDifferently(t *testing.T) {
	// Zone a has 80 Nodes, of which 60 are on one hypervisor and the rest on four. Zone b has 20, on two.
	var pool model.Pool
	for n := range 100 {
		m := nodeNumbered(n)
		switch {
		case n < 60:
			m.Zone, m.HostID = "a", "crowded"
		case n < 80:
			m.Zone, m.HostID = "a", fmt.Sprint("a", n%4)
		default:
			m.Zone, m.HostID = "b", fmt.Sprint("b", n%2)
		}
		pool.Members = append(pool.Members, m)
	}
	choices := sets.New[string]()
	for uid := range 20 {
		chosen := chooseAmong(fmt.Sprint(uid), pool, []int{0}, 8)
		choices.Insert(fmt.Sprint(chosen))
		counts := map[string]int{}
		for _, m := range pool.Members {
			if slices.Contains(chosen, m.NodeName) {
				counts[m.Zone]++
				counts[m.HostID]++
			}
		}
		assert.Subset(t, counts, map[string]int{"a": 4, "b": 4, "crowded": 1, "b0": 2, "b1": 2})
	}
	assert.Len(t, choices, 20)
}
