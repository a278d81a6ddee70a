package plan

import (
	"cmp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file applies isolate-namespaces. A value in model.Restrictions is refused only where it would
// come into effect. One that is in effect already gives a notice, so that no Service is cut off.

// RestrictionOnUse returns why a Service may not begin to use a load balancer that it points at, or nil.
// The engine lifts it for a Service that the load balancer served under an earlier provider.
func RestrictionOnUse(r model.Request, c model.Candidate) *report.Problem {
	lb := c.LoadBalancer
	if !c.IsAnnotated || c.IsTagged || lb.Name == r.Owner.InTreeName() || r.Owner.IsOfNamespace(lb) {
		return nil
	}
	return r.Restrictions.LoadBalancerID
}

// RestrictionOnTakeOver returns why a Service may not take over what its former self has on a load balancer, or nil.
func RestrictionOnTakeOver(r model.Request, lb *model.LoadBalancer) *report.Problem {
	if r.Owner.IsOfNamespace(lb) {
		return nil
	}
	return r.Restrictions.TakeOverFrom
}

// RestrictionOnCreate returns why a Service may not have a new load balancer, or nil.
// requested is the floating IP that loadBalancerIP names, if the project has it.
func RestrictionOnCreate(r model.Request, requested *model.FloatingIP) *report.Problem {
	restrictions := r.Restrictions
	var onAddress *report.Problem
	switch {
	case r.WantsVIP() || r.LoadBalancerIP.IsValid() && requested == nil:
		onAddress = restrictions.LoadBalancerIP
	case requested != nil:
		onAddress = restrictionOnFloatingIP(r, requested)
	case !r.IsInternal:
		onAddress = restrictions.FloatingIPSource
	}
	return cmp.Or(restrictions.VIP, restrictions.MemberSubnet, restrictions.TLSRef, onAddress)
}

// restrictionOnFloatingIP is for the one that loadBalancerIP names. That is nil if it has yet to be allocated.
func restrictionOnFloatingIP(r model.Request, ip *model.FloatingIP) *report.Problem {
	if ip != nil && (isOfNamespace(r, ip) || r.HasAddress(r.LoadBalancerIP) || isStillUser(r, ip)) {
		return nil
	}
	return r.Restrictions.LoadBalancerIP
}

func isOfNamespace(r model.Request, ip *model.FloatingIP) bool {
	return r.Owner.IsIn(ownership.Service, ip.Tags) || r.Owner.WasAllocatedInNamespace(ip)
}

// RestrictionOnTLS returns why a Service may not give its listeners the certificate that it names, or nil.
func RestrictionOnTLS(r model.Request, s model.Spec, o model.Observed) *report.Problem {
	isNew := func(want model.Listener) bool {
		return want.TLSRef != "" && !slices.ContainsFunc(o.Listeners, func(l *listeners.Listener) bool { return l.DefaultTlsContainerRef == want.TLSRef })
	}
	if !slices.ContainsFunc(s.Listeners, isNew) {
		return nil
	}
	return r.Restrictions.TLSRef
}

// RestrictionOnMemberSubnet returns why a Service may not move its members to the subnet that it names, or nil.
// A subnet that the load balancer is on already is no new reach.
func RestrictionOnMemberSubnet(r model.Request, o model.Observed) *report.Problem {
	if r.MemberSubnetID == o.LoadBalancer.VipSubnetID {
		return nil
	}
	for _, members := range o.Members {
		if slices.ContainsFunc(members, func(m pools.Member) bool { return m.SubnetID == r.MemberSubnetID }) {
			return nil
		}
	}
	return r.Restrictions.MemberSubnet
}

// sharesUnallowed reports whether a Service joined a load balancer that it could not join now.
func sharesUnallowed(r model.Request, o model.Observed) bool {
	return r.Restrictions.LoadBalancerID != nil && o.IsAnnotated && !o.IsOwner && !r.Owner.IsOfNamespace(o.LoadBalancer)
}

// checkNoNewPorts keeps such a Service to the ports that it has there.
func checkNoNewPorts(r model.Request, o model.Observed) error {
	isNew := func(port model.Port) bool { return o.ListenerOn(port) == nil }
	if sharesUnallowed(r, o) && slices.ContainsFunc(r.Ports, isNew) {
		return r.Restrictions.LoadBalancerID
	}
	return nil
}

// toleratedRestrictions returns a notice for each value that would be refused if it were not in effect.
// It is for a Service that is served as it asks.
func toleratedRestrictions(r model.Request, o model.Observed) (notices []*report.Problem) {
	restrictions := r.Restrictions
	tolerated := []*report.Problem{restrictions.VIP, restrictions.MemberSubnet, restrictions.TLSRef}
	if sharesUnallowed(r, o) {
		tolerated = append(tolerated, restrictions.LoadBalancerID)
	}
	attached := o.AttachedIP()
	if attached != nil && o.IsOwner {
		tolerated = append(tolerated, restrictions.FloatingIPSource)
	}
	hasFloatingIP := attached != nil && model.ParseIP(attached.FloatingIP) == r.LoadBalancerIP && !isOfNamespace(r, attached)
	if hasFloatingIP || slices.Contains(model.VIPsOf(o.LoadBalancer), r.LoadBalancerIP) {
		tolerated = append(tolerated, restrictions.LoadBalancerIP)
	}
	for _, problem := range tolerated {
		if problem != nil {
			notices = append(notices, report.Problemf(problem.Reason, "%s. What exists stays, but could not be made anew", problem.Cause).WithRemedy(problem.Remedy))
		}
	}
	// subnet-id restricts both the VIP and the members, in the same words.
	return slices.CompactFunc(notices, func(a, b *report.Problem) bool { return a.Cause == b.Cause })
}
