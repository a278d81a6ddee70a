package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// ownerLeaves takes the other Service off the load balancer that the Service shares.
func (f *fixture) ownerLeaves() {
	f.lb.Tags = without(f.lb.Tags, otherName, otherTag, otherOwnerTag)
	f.listeners = f.listeners[:1]
	f.pools = f.pools[:1]
}

func TestASharedLoadBalancerIsNotDeleted(t *testing.T) {
	for _, tc := range []struct {
		name     string
		given    func(*fixture)
		want     verdict
		mayGoNow bool
	}{
		{"the owner alone", func(*fixture) {}, ownerIsLastUser, true},
		{"the owner, under a former cluster name", func(f *fixture) { f.leftByOCCM(stagingName) }, ownerIsLastUser, true},
		{"the owner and a handmade listener", func(f *fixture) { f.addHandmadeListener(22) }, ownerIsLastUser, true},
		{"a sharer that has no listener yet", func(f *fixture) { f.lb.Tags = append(f.lb.Tags, otherName) }, taggedForAnotherService, false},
		{"a namesake in another cluster", func(f *fixture) { f.addListener(443, ownName, otherTag) }, taggedForAnotherService, false},
		{"a listener with another Service's name", func(f *fixture) { f.addListener(443, otherName) }, anotherServicesListener, false},
		{"a listener with another Service's UID", func(f *fixture) { f.addListener(443, otherTag) }, anotherServicesListener, false},
		{"a sharer and its owner", (*fixture).share, taggedForAnotherService, false},
		{"the last sharer", func(f *fixture) {
			f.share()
			f.ownerLeaves()
		}, lastSharerAfterOwnerLeft, true},
		{"the last sharer and a handmade listener", func(f *fixture) {
			f.share()
			f.ownerLeaves()
			f.addHandmadeListener(22)
		}, listenerOfSomeoneElse, false},
		{"a sharer, and an owner that has only its owner tag", func(f *fixture) {
			f.lb = loadBalancer(otherName, otherOwnerTag, ownName, ownTag)
		}, ownerIsStillThere, false},
		{"a sharer of a handmade load balancer", func(f *fixture) { f.lb = loadBalancer("handmade", ownName, ownTag) }, madeOutsideKubernetes, false},
		{"only the annotation", func(f *fixture) {
			f.request.LoadBalancerID = "lb"
			f.lb = loadBalancer(otherName)
			f.listeners = nil
		}, neverJoined, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f)
			assert.Equal(t, tc.want.reason, mayDeleteOnRelease(f.request, f.observe()).reason)
			assert.Equal(t, !tc.mayGoNow, StaysAfterRelease(f.request, f.observe()))
		})
	}
}

func TestABrokenLoadBalancerIsDeletedOnlyIfItNeverServed(t *testing.T) {
	for _, tc := range []struct {
		name  string
		given func(*fixture)
		want  verdict
	}{
		{"new", func(*fixture) {}, neverServed},
		{"another's", func(f *fixture) { f.lb = loadBalancer(otherName, otherOwnerTag, ownTag, ownership.Created) }, notTheOwner},
		{"adopted", func(f *fixture) { f.lb.Tags = without(f.lb.Tags, ownership.Created) }, wasAdopted},
		{"with a listener", func(f *fixture) { f.addHandmadeListener(22) }, mayHaveServed},
		{"with a floating IP", func(f *fixture) { f.ips = append(f.ips, ownIP()) }, mayHaveServed},
		{"in the annotation", func(f *fixture) { f.request.LoadBalancerID = "lb" }, mayHaveServed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := bare()
			tc.given(f)
			got := mayDeleteBroken(f.observe())
			assert.Equal(t, tc.want.reason, got.reason)
			assert.Equal(t, tc.want == neverServed, got.isYes)
		})
	}
}
