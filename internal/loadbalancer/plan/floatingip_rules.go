package plan

import (
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// This file says when a floating IP may be released. There are four occasions:
//
//  1. Its load balancer is deleted, as loadbalancer_rules.go permits: mayReleaseWithLoadBalancer.
//  2. Its Service has left its load balancers, and it is on none: mayReleaseLeftover.
//  3. Its Service becomes internal: mayReleaseForInternal.
//  4. spec.loadBalancerIP replaces it: mayReleaseReplaced.
//
// All four rest on mayRelease.

// The verdicts of wasAllocatedForService.
var (
	taggedForService      = yes("it is tagged with the Service's UID")
	taggedForOtherService = no("it is tagged with another Service's UID")
	notTagged             = no("it is not tagged, and another controller serves the Service")
	olderThanService      = no("it is older than the Service, so an earlier Service kept it or someone allocated it")
	askedForAndAgeUnknown = no("spec.loadBalancerIP names it, and Neutron does not say how old it is")
	allocatedInTree       = yes("the in-tree provider allocated it with the load balancer")
	notDescribed          = no("it has no description, and nothing else shows who allocated it")
	describedForService   = yes("it has the Service's description, and is the Service's address")
	describedOtherwise    = no("its description is not the Service's")
	notTheServicesAddress = no("it has the Service's description, but nothing shows that it was the Service's address")
)

// wasAllocatedForService says whether we, or a provider before us, allocated a floating IP for this very Service.
func wasAllocatedForService(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	if r.Owner.IsIn(ownership.Service, ip.Tags) {
		return taggedForService
	}
	if hasAnyServiceTag(ip.Tags) {
		return taggedForOtherService
	}
	if r.OnlyTagsAreProof {
		return notTagged
	}

	address := model.ParseIP(ip.FloatingIP)
	isAskedFor := address == r.LoadBalancerIP
	if ip.CreatedAt.IsZero() && isAskedFor {
		return askedForAndAgeUnknown
	}
	if !ip.CreatedAt.IsZero() && ip.CreatedAt.Before(r.CreatedAt) {
		return olderThanService
	}

	isOnOwnLoadBalancer := o.IsOwner && ip.PortID == o.LoadBalancer.VipPortID
	if ip.Description == "" {
		// The in-tree provider wrote no description, and allocated as soon as the load balancer was up.
		isInTree := isOnOwnLoadBalancer && o.LoadBalancer.Name == r.Owner.InTreeName()
		if isInTree && !isAskedFor && ip.CreatedAt.Sub(o.LoadBalancer.CreatedAt) < time.Hour {
			return allocatedInTree
		}
		return notDescribed
	}
	// On the Service's own load balancer any cluster name will do, since --cluster-name may have changed.
	if isOnOwnLoadBalancer && !isAskedFor && r.Owner.IsDescribedBy(ip.Description) {
		return describedForService
	}
	if ip.Description != r.Owner.FloatingIPDescription() {
		return describedOtherwise
	}
	// Another cluster with our name can have a Service of the same name, and so the same description.
	isPublished := slices.Contains(r.PublishedIPs, address) || address == r.RecordedAddress
	if !isOnOwnLoadBalancer && !isPublished && !isAskedFor {
		return notTheServicesAddress
	}
	return describedForService
}

// The verdicts that the occasions add.
var (
	keptByAnnotation = no("the Service has the annotation keep-floatingip")
	leftByOwner      = yes("the load balancer's former owner left it to be released with the load balancer")
	inUseElsewhere   = no("it is attached to a port that is not the Service's")
	neededBySharers  = no("others use the load balancer")
	publishedByOther = no("another Service has it as its address")
	usedByOther      = no("another Service is tagged as its user")
	ownerWentUnseen  = yes("it is tagged for the load balancer's owner, which was deleted under another provider")
)

// mayRelease says whether a floating IP that the Service no longer needs may go.
func mayRelease(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	if r.FloatingIP.Keep {
		return keptByAnnotation
	}
	if holderKind(ip) == ownership.User && !r.Owner.IsIn(ownership.User, ip.Tags) {
		return usedByOther
	}
	// On the Service's own load balancer, those that publish it are its sharers.
	isOnItsLoadBalancer := o.LoadBalancer != nil && ip == o.AttachedIP()
	if !isOnItsLoadBalancer && publisherOf(o.OtherServices, ip) != nil {
		return publishedByOther
	}
	return wasAllocatedForService(r, o, ip)
}

// mayReleaseWithLoadBalancer is for the floating IP on a load balancer that the Service stops using.
func mayReleaseWithLoadBalancer(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	isLeftByOwner := slices.Contains(o.LoadBalancer.Tags, ownership.Release.Tag(ip.ID))
	isAskedFor := model.ParseIP(ip.FloatingIP) == r.LoadBalancerIP
	if isLeftByOwner && !isAskedFor && !r.FloatingIP.Keep {
		return leftByOwner
	}
	isDepartedOwners := slices.Contains(ownership.Service.In(ip.Tags), departedOwner(r, o))
	if isDepartedOwners && !isAskedFor && !r.FloatingIP.Keep {
		return ownerWentUnseen
	}
	return mayRelease(r, o, ip)
}

// mayReleaseLeftover is for any floating IP, once the Service has left its load
// balancers. hasKeptLoadBalancer is set if one of those stays, for others.
func mayReleaseLeftover(r model.Request, others []model.OtherService, ip *model.FloatingIP, hasKeptLoadBalancer bool) verdict {
	// The port in the annotation port-id outlives its load balancer.
	isOnOwnPort := ip.PortID != "" && ip.PortID == r.VIP.PortID
	if ip.PortID != "" && !isOnOwnPort {
		return inUseElsewhere
	}
	if isOnOwnPort && hasKeptLoadBalancer {
		return neededBySharers
	}
	return mayRelease(r, model.Observed{OtherServices: others}, ip)
}

// mayReleaseForInternal is for the floating IP on the load balancer of a Service that is now internal.
func mayReleaseForInternal(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	if len(o.OtherListeners) > 0 {
		return neededBySharers
	}
	return mayRelease(r, o, ip)
}

// mayReleaseReplaced is for any floating IP but the one that spec.loadBalancerIP names.
func mayReleaseReplaced(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	if ip.PortID != "" && ip != o.AttachedIP() {
		return inUseElsewhere
	}
	return mayRelease(r, o, ip)
}
