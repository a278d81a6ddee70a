package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const markLB = "mark load balancer lb"

func TestJoiningALoadBalancer(t *testing.T) {
	joining := func(edit func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			f.pointAt(loadBalancer(otherName, otherName, otherTag, otherOwnerTag))
			edit(f)
		}
	}
	join := []string{markLB, "create the TCP listener on port 80", "create the TCP pool of port 80/TCP", fillPool80}
	const refused = model.ReasonNotShareable
	testPlans(t, Use, []planCase{
		{name: "there is room", given: joining(func(*fixture) {}), want: join, then: func(t *testing.T, f *fixture) {
			assert.Equal(t, loadBalancer(otherName, otherName, otherTag, otherOwnerTag, ownName, ownTag), f.lb)
		}},
		{name: "one made by hand", given: func(f *fixture) { f.pointAt(loadBalancer("handmade")) }, want: join, then: hasTags(ownName, ownTag)},
		{name: "it is full", given: joining(func(f *fixture) { f.lb.Tags = append(f.lb.Tags, "kube_service_prod_shop_db") }), failure: refused},
		{name: "Octavia has no tags", given: joining(func(f *fixture) { f.version = 4 }), failure: refused},
		{name: "the Service is internal", given: joining(func(f *fixture) { f.request.IsInternal = true }), failure: refused},
		{name: "it has no floating IP", given: joining(func(f *fixture) { f.ips = nil }), failure: refused},
		{name: "the port is taken", given: joining(func(f *fixture) { f.addListener(80, otherName, otherTag) }), failure: model.ReasonNotOurs},
		{name: "the Service has a fault", given: joining((*fixture).addFault), failure: model.ReasonInvalidSetting},
	})
}

func (f *fixture) addFault() {
	f.spec.Faults = append(f.spec.Faults, model.InvalidSetting("bad value"))
}

func TestASharerHasNoSayInTheAddress(t *testing.T) {
	shared := func(edit func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			f.share()
			edit(f)
		}
	}
	testPlans(t, Use, []planCase{
		{name: "it allocates none", failure: model.ReasonNotShareable, given: shared(func(f *fixture) {
			f.ips = nil
			f.request.IsPublished = true
		})},
		{name: "with no address yet, it gets the VIP", given: shared(withIP(lost)), notices: []report.Reason{model.ReasonFloatingIPSkipped}},
		{name: "it may be internal where there is none", given: shared(withIP(lost, internal))},
		{name: "it cannot make it internal", given: shared(withIP(internal)), failure: model.ReasonNotShareable},
		{name: "it cannot replace it", given: shared(withIP(askingForAnother, anotherOn("")))},
	})
}

func TestALowerLimitPutsNoSharerOut(t *testing.T) {
	f := sharing()
	f.request.MaxSharedServices = 1
	assert.NoError(t, f.plan(t, Use).Failure)

	f.lb.Tags = without(f.lb.Tags, ownTag)
	assert.NoError(t, f.plan(t, Use).Failure, "one that joined under OCCM")
}

func TestARestoredServiceIsToldHowToTakeOver(t *testing.T) {
	const hint = "restored copy of Service former-uid"
	for _, tc := range []struct {
		name    string
		given   func(*fixture)
		hasHint bool
	}{
		{"its port is taken", func(f *fixture) { f.addListener(80, ownName, formerTag) }, true},
		{"it is internal", func(f *fixture) { f.request.IsInternal = true }, true},
		{"by a Service of another name", func(f *fixture) { f.addListener(80, otherName, formerTag) }, false},
		{"by one without a UID", func(f *fixture) { f.addListener(80, ownName) }, false},
		{"by one whose UID is not an ID", func(f *fixture) { f.addListener(80, ownName, formerTag+"\n") }, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			f.pointAt(loadBalancer(ownName, ownName, formerTag, formerOwnerTag))
			tc.given(f)
			failure := f.plan(t, Use).Failure
			require.Error(t, failure)
			if tc.hasHint {
				assert.Contains(t, failure.Error(), hint)
			} else {
				assert.NotContains(t, failure.Error(), model.TakeOverAnnotation)
			}
		})
	}
}
