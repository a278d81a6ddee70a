package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// describeChains returns a line for each chain: its flags, and then its steps.
func describeChains(p Plan) (lines []string) {
	for _, chain := range p.Chains {
		var flags string
		if chain.IsVital {
			flags += "[vital] "
		}
		if chain.NeedsAll {
			flags += "[needs all] "
		}
		if chain.OpensAddress {
			flags += "[opens] "
		}
		lines = append(lines, flags+strings.Join(describe(chain.Steps), "; "))
	}
	return lines
}

func TestTheAddressOpensOnlyIfAllElseWorked(t *testing.T) {
	f := served()
	f.leftByOCCM(stagingName)
	f.wantGroup()
	f.addGroup()
	f.want(tcp(80), tcp(81))
	f.wantNodes(2, 3)
	f.wantedPool().IsSticky = true
	f.ips = nil
	assert.Equal(t, []string{
		"[vital] " + markLB,
		groupOnto3,
		tagListener,
		"! set the members of port 80/TCP (1 added, 1 removed)",
		"set the session affinity of port 80/TCP",
		"create the TCP listener on port 81; create the TCP pool of port 81/TCP; set the members of port 81/TCP (2 added, 0 removed)",
		"[needs all] [opens] " + allocateIP + "; " + tagIP,
		"[needs all] " + groupOff1,
		"[needs all] " + tidyLB,
	}, describeChains(f.plan(t, Use)))
}

func TestAnInternalServiceIsClosedBeforeAPortOpens(t *testing.T) {
	f := served()
	f.request.IsInternal = true
	f.want(tcp(80), tcp(81))
	p := f.plan(t, Use)
	assert.Equal(t, "[vital] "+releaseOwnIP, describeChains(p)[0])
	assert.Empty(t, p.FloatingIPID)
}

func TestSourceRangesThatCannotBeEnforcedOpenNothing(t *testing.T) {
	refuse := func(f *fixture) {
		f.spec.Faults = []*report.Problem{{Reason: model.ReasonSourceRangesIgnored}}
	}
	testPlans(t, Use, []planCase{
		{name: "no listener and no floating IP", failure: model.ReasonSourceRangesIgnored, given: func(f *fixture) {
			*f = *bare()
			refuse(f)
		}},
		{name: "the ranges in force stay", failure: model.ReasonSourceRangesIgnored, given: func(f *fixture) {
			f.listeners[0].AllowedCIDRs = []string{"192.0.2.0/24"}
			refuse(f)
		}},
	})
}

func TestWithAFaultOnlyMembersChange(t *testing.T) {
	faulty := func(edit func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			f.addFault()
			f.wantNodes(1, 2, 3)
			edit(f)
		}
	}
	const invalid = model.ReasonInvalidSetting
	testPlans(t, Use, []planCase{
		{name: "ports and addresses stay", failure: invalid, want: []string{addMember}, given: faulty(func(f *fixture) {
			f.addListener(81, ownName, ownTag)
			f.wantedListener().ConnectionLimit = 5
			f.request.IsInternal = true
		})},
		{
			name: "members are probed as before",
			given: faulty(func(f *fixture) {
				f.pools[0].Members[0].MonitorPort = 32000
				f.pools[0].Members[1].MonitorPort = 32000
				f.wantedPool().MonitorPort = 32001
			}),
			failure: invalid,
			want:    []string{addMember},
			then:    hasMembers("10.0.0.1:30080/32000", "10.0.0.2:30080/32000", "10.0.0.3:30080/32000"),
		},
		{name: "a new member gets the group", given: withGroup(faulty(func(*fixture) {})), failure: invalid, want: []string{groupOnto3, addMember}},
		{name: "a lost pool is not made", given: faulty(func(f *fixture) { f.pools = nil }), failure: invalid},
		{name: "the load balancer is still adopted", given: faulty(func(f *fixture) { f.leftByOCCM(stagingName) }), failure: invalid, want: []string{markLB, addMember}},
		{name: "the fault is in the choice of members", given: faulty(func(f *fixture) { f.request.AreMembersInDoubt = true }), failure: invalid},
	})
}
