package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const newFloatingIPID = "(new floating IP)"

// ignoresLoadBalancerIP reports whether spec.loadBalancerIP is one that the provider before
// us never applied. To apply it now would make a change of provider a change of address.
func ignoresLoadBalancerIP(r model.Request, o model.Observed) bool {
	if !r.LoadBalancerIP.IsValid() {
		return false
	}
	tags := model.TagsOf(o.LoadBalancer)
	if hasOwnerTag(tags) {
		return slices.Contains(tags, ownership.IgnoredIP.Tag(r.LoadBalancerIP.String()))
	}
	if r.WantsVIP() {
		return !slices.Contains(model.VIPsOf(o.LoadBalancer), r.LoadBalancerIP)
	}
	attached := o.AttachedIP()
	return attached != nil && model.ParseIP(attached.FloatingIP) != r.LoadBalancerIP
}

// RequestedFloatingIP returns the address that the floating IP must have, or the zero address for any.
func RequestedFloatingIP(r model.Request, o model.Observed) netip.Addr {
	if r.LoadBalancerIP.Is4() && !ignoresLoadBalancerIP(r, o) {
		return r.LoadBalancerIP
	}
	return netip.Addr{}
}

// NeedsNewFloatingIP reports whether Use would allocate one, and so needs Observed.FloatingIPSource.
func NeedsNewFloatingIP(r model.Request, o model.Observed) bool {
	return o.IsOwner && !r.IsInternal && o.VIPv4().IsValid() && chooseFloatingIP(r, o) == nil
}

// chooseFloatingIP returns the floating IP that the load balancer should have, or nil if there is none yet.
func chooseFloatingIP(r model.Request, o model.Observed) *model.FloatingIP {
	if requested := RequestedFloatingIP(r, o); requested.IsValid() {
		return model.Find(o.FloatingIPs, func(ip *model.FloatingIP) bool { return model.ParseIP(ip.FloatingIP) == requested })
	}
	return currentFloatingIP(r, o)
}

// currentFloatingIP returns the Service's present address, or nil. In order of preference that is:
//
//  1. the floating IP on the load balancer
//  2. a detached one that the Service is still the user of
//  3. a detached one that the Service publishes, unless it is tagged for another Service
//  4. a detached one that is tagged for the Service
//
// A detached one that the tags show to be another Service's address now is none of these.
func currentFloatingIP(r model.Request, o model.Observed) *model.FloatingIP {
	detached := slices.DeleteFunc(slices.Clone(o.FloatingIPs), func(ip *model.FloatingIP) bool {
		return ip.PortID != "" || holderByTags(o.OtherServices, ip) != nil
	})
	isTagged := func(ip *model.FloatingIP) bool { return r.Owner.IsIn(ownership.Service, ip.Tags) }
	isInUse := func(ip *model.FloatingIP) bool { return isStillUser(r, ip) }
	isPublished := func(ip *model.FloatingIP) bool {
		isAnothers := hasAnyServiceTag(ip.Tags) && !isTagged(ip)
		// A host name must be no way round the restriction on loadBalancerIP.
		isInDoubt := r.PublishesHostname && r.Restrictions.IsIsolated && !r.Owner.IsDescribedBy(ip.Description)
		return !isAnothers && !isInDoubt && slices.Contains(r.PublishedIPs, model.ParseIP(ip.FloatingIP))
	}
	return cmp.Or(o.AttachedIP(), model.Find(detached, isInUse), model.Find(detached, isPublished), model.Find(detached, isTagged))
}

// isStillUser reports whether the Service is tagged as the user of a floating IP, and has it on record as its address.
func isStillUser(r model.Request, ip *model.FloatingIP) bool {
	return r.Owner.IsIn(ownership.User, ip.Tags) && r.RecordedAddress == model.ParseIP(ip.FloatingIP)
}

// takeOffFloatingIP returns the steps that make the load balancer of an internal Service unreachable from outside.
func takeOffFloatingIP(r model.Request, o model.Observed) []Step {
	ip := o.AttachedIP()
	if ip == nil || !r.IsInternal {
		return nil
	}
	if permit := mayReleaseForInternal(r, o, ip); permit.isYes {
		return []Step{releaseFloatingIP(ip, permit)}
	}
	steps := []Step{detachFloatingIP(ip)}
	if wasAllocatedForService(r, o, ip).isYes {
		// Once it is detached, only the tag shows that it is the Service's.
		return append(steps, tagFloatingIP(r, ip, "floating IP "+ip.FloatingIP)...)
	}
	return append(steps, untagAsUser(r, ip)...)
}

// addFloatingIP adds the chain that opens the address, and sets the floating IP to publish.
func addFloatingIP(p *Plan, r model.Request, o model.Observed) {
	lb := o.LoadBalancer
	if ignoresLoadBalancerIP(r, o) {
		p.notice(report.Problemf(model.ReasonIPNotApplied, "%s %s was not in effect when load balancer %s was adopted, so its address is kept", r.IPSetting(), r.LoadBalancerIP, lb.ID).
			WithRemedy("To apply it, remove the field and set it again"))
	}
	chain := Chain{NeedsAll: true, OpensAddress: true}
	attached := o.AttachedIP()
	switch {
	case r.IsInternal:
	case !o.VIPv4().IsValid():
		p.notice(report.Problemf(model.ReasonFloatingIPSkipped, "load balancer %s has no IPv4 address, and so no floating IP", lb.ID).
			WithRemedy("Its own address is published"))
	case !o.IsOwner && attached == nil && neverHadFloatingIP(r, o):
		p.notice(report.Problemf(model.ReasonFloatingIPSkipped, "load balancer %s has no floating IP, and only its owner attaches one", lb.ID).
			WithRemedy("Its own address is published"))
	case !o.IsOwner && attached == nil:
		p.Failure = checkSharedAddress(o)
	case !o.IsOwner:
		p.FloatingIPID = attached.ID
	case isForcedInternal(r, o):
		p.notice(report.Problemf(model.ReasonForcedInternal, "the cloud shows no external network, so the load balancer's own address is published").
			WithRemedy("Set floating-network-id in the cloud config, or mark the Service internal"))
	default:
		p.Failure = cmp.Or(checkNoInternalSharer(r, o), checkFloatingIP(r, o))
		if p.Failure == nil {
			p.FloatingIPID, chain.Steps = provideFloatingIP(r, o)
		}
	}
	p.Chains = append(p.Chains, chain)
}

// neverHadFloatingIP reports whether the Service's last address was the VIP, or it has had none.
// A sharer that was public is not moved to the VIP in silence.
func neverHadFloatingIP(r model.Request, o model.Observed) bool {
	hasHadAddress := r.IsPublished || r.RecordedAddress.IsValid()
	return !hasHadAddress || publishesVIP(r, o)
}

func publishesVIP(r model.Request, o model.Observed) bool {
	return slices.Contains(r.PublishedIPs, o.VIPv4()) || r.RecordedAddress == o.VIPv4()
}

// isForcedInternal reports whether any floating IP would do, and the cloud has none to give.
func isForcedInternal(r model.Request, o model.Observed) bool {
	hasNoExternalNetwork := o.FloatingIPSource.Err == nil && o.FloatingIPSource.NetworkID == ""
	return hasNoExternalNetwork && chooseFloatingIP(r, o) == nil && !RequestedFloatingIP(r, o).IsValid()
}

// checkFloatingIP returns why the owner of a load balancer cannot have the floating IP that it asks for.
func checkFloatingIP(r model.Request, o model.Observed) error {
	chosen := chooseFloatingIP(r, o)
	attached := o.AttachedIP()
	requested := RequestedFloatingIP(r, o)
	switch {
	case attached != nil && chosen == attached:
		return nil
	case requested.IsValid() && restrictionOnFloatingIP(r, chosen) != nil:
		return r.Restrictions.LoadBalancerIP
	case attached != nil && requested == o.RefusedIP.Address:
		return o.RefusedIP.Problem // Each try would interrupt the traffic.
	case chosen == nil && o.FloatingIPSource.Err != nil:
		return o.FloatingIPSource.Err
	case chosen == nil && o.FloatingIPSource.NetworkID == "":
		return report.Problemf(model.ReasonIPNotApplied, "%s %s is not a floating IP of this project", r.IPSetting(), requested).WithRemedy("Correct it")
	case chosen != nil && chosen.PortID != "":
		return report.Problemf(model.ReasonIPNotApplied, "%s %s is in use on port %s", r.IPSetting(), requested, chosen.PortID).WithRemedy("Detach it, or choose another")
	case chosen != nil:
		return cmp.Or(checkNotHeld(r, o, chosen), checkMayDetach(r, o))
	}
	return checkMayDetach(r, o)
}

// provideFloatingIP returns the floating IP that the owner of a load balancer is to have, and the steps that put it there.
func provideFloatingIP(r model.Request, o model.Observed) (id string, steps []Step) {
	ip := chooseFloatingIP(r, o)
	attached := o.AttachedIP()
	requested := RequestedFloatingIP(r, o)

	isNew := ip == nil
	if isNew {
		ip = &model.FloatingIP{ID: newFloatingIPID, FloatingIP: requested.String(), Tags: []string{}}
		steps = append(steps, allocateFloatingIP(r, o, requested))
	}
	switch {
	case ip == attached:
	case attached != nil:
		steps = append(steps, detachFloatingIP(attached), attachFloatingIP(r, o, ip))
	case !isNew:
		steps = append(steps, attachFloatingIP(r, o, ip))
	}
	if ip != attached {
		steps = append(steps, recordKeep(r, ip)...)
	}
	if isNew || wasAllocatedForService(r, o, ip).isYes {
		steps = append(steps, tagFloatingIP(r, ip, "the floating IP")...)
	} else {
		steps = append(steps, retagFloatingIP(ip, ownership.User.Set(ip.Tags, r.Owner.UID), "floating IP "+ip.FloatingIP+" as in use")...)
	}

	// The address that loadBalancerIP replaces goes only once the new one works.
	for _, old := range o.FloatingIPs {
		switch permit := mayReleaseReplaced(r, o, old); {
		case old == ip:
		case permit.isYes && requested.IsValid():
			steps = append(steps, releaseFloatingIP(old, permit))
		default:
			steps = append(steps, untagAsUser(r, old)...)
		}
	}
	return ip.ID, steps
}

// allocateFloatingIP attaches in the same request if the VIP has no floating IP yet,
// so that a crash cannot leave one that nothing leads to.
func allocateFloatingIP(r model.Request, o model.Observed, requested netip.Addr) Step {
	action := AllocateFloatingIP{
		Placeholder: newFloatingIPID,
		Opts:        floatingips.CreateOpts{FloatingNetworkID: o.FloatingIPSource.NetworkID, Description: r.Owner.FloatingIPDescription()},
		SubnetIDs:   o.FloatingIPSource.SubnetIDs,
	}
	if o.AttachedIP() == nil {
		action.Opts.PortID = o.LoadBalancer.VipPortID
		action.Opts.FixedIP = o.VIPv4().String()
	}
	if !requested.IsValid() {
		return step(action, "allocate a floating IP").adds("floating IP", "any of network "+action.Opts.FloatingNetworkID).opensAccess()
	}
	action.Opts.FloatingIP = requested.String()
	return step(action, "allocate floating IP %s, as %s asks", requested, r.IPSetting()).adds("floating IP", requested.String()).opensAccess()
}

func attachFloatingIP(r model.Request, o model.Observed, ip *model.FloatingIP) Step {
	action := AttachFloatingIP{ID: ip.ID, PortID: o.LoadBalancer.VipPortID, VIP: o.VIPv4()}
	if current := currentFloatingIP(r, o); current != nil && current != ip {
		action.FallbackID = current.ID
	}
	return step(action, "attach floating IP %s", ip.FloatingIP).adds("port_id", action.PortID).opensAccess()
}

func detachFloatingIP(ip *model.FloatingIP) Step {
	return disruptiveStep(DetachFloatingIP{ID: ip.ID}, "detach floating IP %s", ip.FloatingIP).removes("port_id", ip.PortID)
}

func releaseFloatingIP(ip *model.FloatingIP, permit verdict) Step {
	s := disruptiveStep(ReleaseFloatingIP{ID: ip.ID}, "release floating IP %s", ip.FloatingIP).removes("floating IP "+ip.ID, ip.FloatingIP)
	s.Because = permit.reason
	return s
}
