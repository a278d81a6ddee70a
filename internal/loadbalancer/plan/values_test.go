package plan

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// assertHaveValues holds for every step of every table.
func assertHaveValues(t *testing.T, steps []Step) {
	t.Helper()
	for _, s := range steps {
		assert.NotEmpty(t, s.Values, s.What)
		for _, v := range s.Values {
			assert.NotEqual(t, v.Old, v.New, "%s: %s", s.What, v.Name)
		}
	}
}

func TestAStepHasItsOldAndNewValuesAndSaysIfItOpensAccess(t *testing.T) {
	ranges := func(have, want []string) func(*fixture) {
		return func(f *fixture) {
			f.listeners[0].AllowedCIDRs = have
			f.wantedListener().AllowedCIDRs = want
		}
	}
	narrow, wide, other := []string{"192.0.2.0/25"}, []string{"192.0.2.0/24"}, []string{"198.51.100.0/24"}
	for _, tc := range []struct {
		name  string
		given func(*fixture)
		want  string
		opens bool
	}{
		{"ranges that were set by hand go", ranges(narrow, nil), "[{allowed_cidrs 192.0.2.0/25 everyone}]", true},
		{"ranges widen", ranges(narrow, wide), "[{allowed_cidrs 192.0.2.0/25 192.0.2.0/24}]", true},
		{"ranges move", ranges(wide, other), "[{allowed_cidrs 192.0.2.0/24 198.51.100.0/24}]", true},
		{"ranges narrow", ranges(wide, narrow), "[{allowed_cidrs 192.0.2.0/24 192.0.2.0/25}]", false},
		{"ranges come", ranges(nil, narrow), "[{allowed_cidrs everyone 192.0.2.0/25}]", false},
		{"a limit", func(f *fixture) { f.wantedListener().ConnectionLimit = 600 }, "[{connection_limit -1 600}]", false},
		{"a listener is off", func(f *fixture) { f.listeners[0].AdminStateUp = false }, "[{admin_state_up false true}]", true},
		{"a pool is off", func(f *fixture) { f.pools[0].AdminStateUp = false }, "[{admin_state_up false true}]", true},
		{"the load balancer is off", func(f *fixture) { f.lb.AdminStateUp = false }, "[{admin_state_up false true}]", true},
		{"a member is off", func(f *fixture) { f.pools[0].Members[0].AdminStateUp = false }, "[{admin_state_up of 10.0.0.1:30080 false true}]", true},
		{"the floating IP was detached", withIP(detached), "[{port_id  vip-port}]", true},
		{"the pool was emptied", func(f *fixture) { f.pools[0].Members = nil }, "[{members  10.0.0.1:30080, 10.0.0.2:30080}]", true},
		{"a Node is replaced", func(f *fixture) { f.wantNodes(1, 3) }, "[{members 10.0.0.2:30080 10.0.0.3:30080}]", false},
		{"a member stands back", func(f *fixture) { f.wantedPool().Members[1].Role = model.Backup }, "[{members 10.0.0.2:30080 10.0.0.2:30080 (backup)}]", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f)
			steps := f.plan(t, Use).Steps()
			if assert.Len(t, steps, 1) {
				assert.Equal(t, tc.want, fmt.Sprint(steps[0].Values))
				assert.Equal(t, tc.opens, steps[0].OpensAccess)
			}
		})
	}
}

func TestRemakingAPoolOpensAccess(t *testing.T) {
	f := served()
	f.pools = nil
	f.listeners[0].DefaultPoolID = ""
	first := f.plan(t, Use).Steps()[0]
	assert.Equal(t, "create the TCP pool of port 80/TCP", first.What)
	assert.True(t, first.OpensAccess)
}
