package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func monitored() *fixture {
	f := served()
	f.wantedPool().Monitor = monitor("TCP")
	f.pools[0].Monitor = existingMonitor("TCP")
	return f
}

func TestAPartInErrorIsReportedAndSentAgain(t *testing.T) {
	for part, statusOf := range map[string]func(*fixture) *string{
		"listener listener-80": func(f *fixture) *string { return &f.listeners[0].ProvisioningStatus },
		"pool pool-80":         func(f *fixture) *string { return &f.pools[0].ProvisioningStatus },
		"monitor monitor":      func(f *fixture) *string { return &f.pools[0].Monitor.ProvisioningStatus },
		"members of pool":      func(f *fixture) *string { return &f.pools[0].Members[1].ProvisioningStatus },
	} {
		f := monitored()
		*statusOf(f) = model.StatusError
		problem := CheckParts(f.observe())
		require.NotNil(t, problem, part)
		assert.Contains(t, problem.Cause, part)

		steps := f.plan(t, Use).Steps()
		assert.Len(t, steps, 1, part)
		f.apply(t, steps)
		assert.Nil(t, CheckParts(f.observe()), part)
	}
}

func TestAPartThatIsSwitchedOffIsSwitchedOn(t *testing.T) {
	for part, switchOf := range map[string]func(*fixture) *bool{
		"load balancer": func(f *fixture) *bool { return &f.lb.AdminStateUp },
		"listener":      func(f *fixture) *bool { return &f.listeners[0].AdminStateUp },
		"pool":          func(f *fixture) *bool { return &f.pools[0].AdminStateUp },
		"monitor":       func(f *fixture) *bool { return &f.pools[0].Monitor.AdminStateUp },
		"member":        func(f *fixture) *bool { return &f.pools[0].Members[1].AdminStateUp },
	} {
		for _, isSerial := range []bool{false, true} {
			f := monitored()
			f.request.SerialAPICalls = isSerial
			*switchOf(f) = false
			f.apply(t, f.plan(t, Use).Steps())
			assert.True(t, *switchOf(f), part)
			assert.Empty(t, f.plan(t, Use).Steps(), part)
		}
	}
}

func TestOnlyItsOwnerSwitchesALoadBalancerOn(t *testing.T) {
	f := sharing()
	f.lb.AdminStateUp = false
	p := f.plan(t, Use)
	assert.Empty(t, p.Steps())
	assert.Contains(t, reasonsOf(p.Notices), model.ReasonSwitchedOff)
}

func TestWhatOctaviaLeftOutIsReported(t *testing.T) {
	f := served()
	assert.Nil(t, CheckNothingIsLeft(f.request, f.spec, f.observe()))
	f.wantNodes(1, 2, 3)
	assert.ErrorContains(t, CheckNothingIsLeft(f.request, f.spec, f.observe()), "accepted the request to set the members of port 80/TCP (1 added")
}
