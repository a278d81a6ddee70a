package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

func TestWhichUIDsCouldBeAServicesFormerSelf(t *testing.T) {
	owned := func(tags ...string) func(*fixture) {
		return func(f *fixture) {
			f.pointAt(loadBalancer(ownName, append(tags, ownName, formerTag, formerOwnerTag)...))
		}
	}
	shared := func(port int, name string) func(*fixture) {
		return func(f *fixture) {
			f.pointAt(loadBalancer(otherName, otherName, otherTag, otherOwnerTag, ownName, formerTag))
			f.addListener(port, name, formerTag)
		}
	}
	for name, c := range map[string]struct {
		given func(*fixture)
		isIt  bool
	}{
		"an owner in this cluster":     {owned(clusterTag), true},
		"an owner in another cluster":  {owned("openstack-ccm_cluster_other"), false},
		"an owner in no known cluster": {owned(), false},
		"an owner that has a port of its own": {func(f *fixture) {
			owned(clusterTag)(f)
			f.addListener(443, ownName, formerTag)
		}, false},
		"the Service has no address": {func(f *fixture) {
			owned(clusterTag)(f)
			f.request.IsPublished = false
		}, false},
		"a sharer on the Service's port": {shared(80, ownName), true},
		"a sharer on another port":       {shared(81, ownName), false},
		"a sharer of another name":       {shared(80, stagingName+"2"), false},
		"a sharer that took over from the Service": {func(f *fixture) {
			shared(80, ownName)(f)
			for _, l := range f.listeners {
				l.Tags = ownership.Former.Set(l.Tags, f.request.Owner.UID)
			}
		}, false},
	} {
		f := served()
		f.request.IsPublished = true
		c.given(f)
		found := model.Find(StaleUIDs(f.request, f.lb), func(uid string) bool { return IsFormerSelf(f.request, f.lb, f.listeners, uid) })
		assert.Equal(t, c.isIt, found == "former-uid", name)
	}
}

func TestTheLastSharerDeletesWhatAnOwnerLeftUnderOCCM(t *testing.T) {
	for name, c := range map[string]struct {
		edit      func(*fixture)
		isDeleted bool
	}{
		"the owner is gone":        {func(*fixture) {}, true},
		"the owner is live":        {func(f *fixture) { f.others = otherService("", "") }, false},
		"it is in another cluster": {func(f *fixture) { f.lb.Tags = without(f.lb.Tags, clusterTag) }, false},
	} {
		f := served()
		f.request.LoadBalancerID = "lb"
		f.lb = loadBalancer(otherName, otherTag, otherOwnerTag, clusterTag, ownName, ownTag)
		f.ips[0].Tags = []string{otherTag}
		c.edit(f)
		f.apply(t, f.plan(t, release).Steps())
		assert.Equal(t, c.isDeleted, f.lb == nil, name)
		assert.Equal(t, c.isDeleted, len(f.ips) == 0, name)
	}
}
