package loadbalancer

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// mayDelete reports whether a load balancer goes with the Service: it is the
// last to use it, and is either its owner or follows one that has left.
func (j *job) mayDelete(o *observed) bool {
	rest := j.withoutOwnTags(o, tagsOf(o.lb))
	isOthers := func(l *listeners.Listener) bool {
		return !o.isOwner || slices.ContainsFunc(l.Tags, isServiceTag) || len(ownership.Service.In(l.Tags)) > 0
	}
	if slices.ContainsFunc(rest, isServiceTag) || slices.ContainsFunc(o.others, isOthers) {
		return false
	}
	hasJoined := o.isMarked || j.isTaggedAsSharer(o.lb)
	return o.isOwner || hasJoined && isServiceTag(o.lb.Name) && len(ownership.Owner.In(rest)) == 0
}

// planRelease returns the steps that end a Service's use of a load balancer. It calls nothing.
func (j *job) planRelease(o *observed) *plan {
	p, ip := &plan{}, o.attachedIP()
	mayRelease := ip != nil && !j.set.keepsFloatingIP &&
		(j.wasAllocatedForService(ip, o) || slices.Contains(o.lb.Tags, ownership.Release.Tag(ip.ID)) && parseIP(ip.FloatingIP) != j.set.ip)
	goes, isBroken := j.mayDelete(o), o.lb.ProvisioningStatus == statusError

	var parts []step
	for _, l := range o.mine {
		parts = append(parts, j.planListenerRemoval(o, l)...)
	}
	for _, pool := range j.loosePools(o) {
		parts = append(parts, j.deletePool(pool))
	}
	if !goes {
		p.addVital(append(parts, j.planLeaving(o, ip, mayRelease)...)...)
		if isBroken && len(p.changes()) > 0 {
			return &plan{failure: inError(o.lb)}
		}
		return p
	}

	// Where the floating IP is all that leads to the load balancer, it goes last, as a leftover.
	if mayRelease && !o.isByAddressAlone() {
		p.addVital(j.releaseIP(ip))
	}
	cascade := j.set.CascadeDelete || isBroken || len(o.others) > 0 || len(o.pools) > len(o.mine)
	if !cascade {
		p.addVital(parts...)
	}
	p.addVital(j.deleteLoadBalancer(o, cascade))
	return p
}

func (j *job) deleteLoadBalancer(o *observed, cascade bool) step {
	s := octaviaStep(func(ctx context.Context) error { return j.cloud.DeleteLoadBalancer(ctx, o.lb.ID, cascade) }, "delete load balancer %s", o.lb.ID)
	s.isDeletion = true
	return s.disruptive()
}

// planLeaving takes the Service's tags off. An owner leaves word of its floating
// IP, which the others still need, for the last of them to release.
func (j *job) planLeaving(o *observed, ip *floatingIP, mayRelease bool) []step {
	if !o.isOwner && !o.isMarked && !j.isTaggedAsSharer(o.lb) {
		return nil
	}
	return j.planTags(o, "leave", func(tags []string) []string {
		if tags = j.withoutOwnTags(o, tags); !o.isOwner {
			return tags
		}
		if tags = ownership.Owner.Set(tags, ""); mayRelease {
			return ownership.Release.Set(tags, ip.ID)
		}
		return tags
	}, "")
}

// planLeftovers removes what a Service has apart from load balancers. hasShared
// is set if one of those stays.
func (j *job) planLeftovers(o *observed, hasShared bool) *plan {
	p := &plan{}
	for _, ip := range o.floatingIPs {
		// Anywhere else, someone has put it to another use.
		isIdle := ip.PortID == "" || ip.PortID == j.set.portID && !hasShared
		if isIdle && !j.set.keepsFloatingIP && j.wasAllocatedForService(ip, nil) {
			p.add(j.releaseIP(ip))
		}
	}
	for _, group := range o.groups {
		p.add(j.planGroupRemoval(o, group)...)
	}
	return p
}

func isGone(err error) bool { return openstack.Is(err, openstack.NotFound) }
