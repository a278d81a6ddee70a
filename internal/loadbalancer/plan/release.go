package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// Release returns the Plan that ends a Service's use of a load balancer.
func Release(r model.Request, o model.Observed) Plan {
	var p Plan
	ip := o.AttachedIP()
	var ipVerdict verdict
	if ip != nil {
		ipVerdict = mayReleaseWithLoadBalancer(r, o, ip)
		if !ipVerdict.isYes {
			p.add(recordKeep(r, ip)...)
			p.Kept = append(p.Kept, fmt.Sprintf("floating IP %s: %s", ip.FloatingIP, ipVerdict.reason))
		}
	}
	isBroken := o.LoadBalancer.ProvisioningStatus == model.StatusError

	lbVerdict := mayDeleteOnRelease(r, o)
	if !lbVerdict.isYes {
		steps := slices.Concat(deleteOwnParts(r, o), untagLoadBalancer(r, o, ipVerdict.isYes))
		if isBroken && len(steps) > 0 {
			return Plan{Failure: model.InError(o.LoadBalancer)}
		}
		p.Kept = append(p.Kept, fmt.Sprintf("load balancer %s: %s", o.LoadBalancer.ID, lbVerdict.reason))
		p.addVital(steps...)
		return p
	}

	// Where the floating IP is all that leads to the load balancer, it goes last, with the Leftovers.
	if ipVerdict.isYes && !isByAddressAlone(o.Candidate) {
		p.addVital(releaseFloatingIP(ip, ipVerdict))
	}
	hasOtherParts := len(o.OtherListeners) > 0 || len(o.Pools) > len(o.Listeners)
	cascade := r.CascadeDelete || isBroken || hasOtherParts
	if !cascade {
		p.addVital(deleteOwnParts(r, o)...)
	}
	p.addVital(deleteLoadBalancer(o, cascade, lbVerdict))
	return p
}

// StaysAfterRelease reports whether Release leaves the load balancer, for others.
func StaysAfterRelease(r model.Request, o model.Observed) bool {
	return !mayDeleteOnRelease(r, o).isYes
}

func deleteOwnParts(r model.Request, o model.Observed) (steps []Step) {
	for _, l := range o.Listeners {
		steps = append(steps, deleteListener(r, o, l)...)
	}
	for _, pool := range UnusedPools(r, o) {
		steps = append(steps, deletePool(r, o, pool)...)
	}
	return steps
}

func deleteLoadBalancer(o model.Observed, cascade bool, permit verdict) Step {
	s := disruptiveStep(DeleteLoadBalancer{Cascade: cascade}, "delete load balancer %s", o.LoadBalancer.ID).removes("load balancer", cmp.Or(o.LoadBalancer.Name, o.LoadBalancer.ID))
	s.Because = permit.reason
	return s
}

// untagLoadBalancer takes the Service's tags off. The sharers still need an owner's
// floating IP, so the owner leaves a tag that lets the last of them release it.
func untagLoadBalancer(r model.Request, o model.Observed, mayReleaseIP bool) []Step {
	if !isUser(r, o) {
		return nil
	}
	before := model.TagsOf(o.LoadBalancer)
	after := withoutOwnTags(r, o, before)
	if o.IsOwner {
		after = ownership.WithUserTags(ownership.Owner.Set(after, ""), nil)
		if mayReleaseIP {
			after = ownership.Release.Set(after, o.AttachedIP().ID)
		}
	}
	return retagLoadBalancer(o, "leave", before, after, "")
}

// Leftovers returns the Plan that removes what a Service has outside load balancers,
// once it has left them all. hasKeptLoadBalancer is set if one of those stays, for others.
func Leftovers(r model.Request, o model.Observed, hasKeptLoadBalancer bool) Plan {
	var p Plan
	for _, ip := range o.FloatingIPs {
		permit := mayReleaseLeftover(r, o.OtherServices, ip, hasKeptLoadBalancer)
		if permit.isYes {
			p.add(releaseFloatingIP(ip, permit))
			continue
		}
		p.add(untagAsUser(r, ip)...)
		if r.Owner.IsIn(ownership.Service, ip.Tags) {
			p.add(recordKeep(r, ip)...)
		}
		if looksLikeTheServices(r, ip) {
			p.Kept = append(p.Kept, fmt.Sprintf("floating IP %s: %s", ip.FloatingIP, permit.reason))
		}
	}
	// A group's name holds the Service's UID, which is proof unless another controller serves the Service.
	for _, group := range o.Groups {
		if !r.OnlyTagsAreProof || r.Owner.IsIn(ownership.Service, group.Tags) {
			p.add(deleteGroup(o, group.ID)...)
		}
	}
	return p
}

// looksLikeTheServices reports whether an operator would expect a floating IP to go with the Service.
func looksLikeTheServices(r model.Request, ip *model.FloatingIP) bool {
	isPublished := slices.Contains(r.PublishedIPs, model.ParseIP(ip.FloatingIP))
	return isPublished || r.Owner.IsIn(ownership.Service, ip.Tags) || r.Owner.IsDescribedBy(ip.Description)
}
