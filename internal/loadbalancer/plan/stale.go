package plan

import (
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// This file finds a Service's former self in tags that have gone stale. During a stay under OCCM, a Service
// can be deleted and made anew on the same load balancer, and OCCM leaves our tags as they were.

// StaleUIDs returns the UIDs on a load balancer that could be those of the Service's former self. The engine
// rules out those of live Services, and takes one only if IsFormerSelf and the load balancer serves the Service.
func StaleUIDs(r model.Request, lb *model.LoadBalancer) []string {
	tags := model.TagsOf(lb)
	if !r.IsPublished || lb.ID != r.LoadBalancerID || slices.Contains(ownership.Owner.In(tags), r.Owner.UID) {
		return nil
	}
	if r.Owner.IsNamedBy(lb.Name) {
		// An owner in another cluster may well be alive. An Octavia without tags does not say which cluster it is in.
		if len(lb.Tags) > 0 && !r.Owner.IsOfCluster(tags) {
			return nil
		}
		return ownership.Owner.In(tags)
	}
	return slices.DeleteFunc(ownership.Service.In(tags), func(uid string) bool {
		return uid == r.Owner.UID || slices.Contains(ownership.Owner.In(tags), uid)
	})
}

// IsFormerSelf reports whether all that a UID has on a load balancer has the Service's name, and is on the Service's ports.
// A UID that has taken over from the Service came after it, and so is not its former self.
func IsFormerSelf(r model.Request, lb *model.LoadBalancer, all []*listeners.Listener, uid string) bool {
	hasAny := slices.Contains(ownership.Owner.In(model.TagsOf(lb)), uid)
	for _, l := range all {
		if !slices.Contains(ownership.Service.In(l.Tags), uid) {
			continue
		}
		hasTakenOver := slices.Contains(ownership.Former.In(l.Tags), r.Owner.UID)
		if hasTakenOver || !slices.ContainsFunc(l.Tags, r.Owner.IsNamedBy) || !IsOnServicePort(r, l) {
			return false
		}
		hasAny = true
	}
	return hasAny
}

// IsOnServicePort reports whether a listener occupies one of the Service's ports.
func IsOnServicePort(r model.Request, l *listeners.Listener) bool {
	return slices.ContainsFunc(r.Ports, func(p model.Port) bool { return p.IsHeldBy(l) })
}
