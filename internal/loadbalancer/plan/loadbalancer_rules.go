package plan

import (
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// This file says when a load balancer may be deleted.

// The verdicts of mayDeleteOnRelease.
var (
	taggedForAnotherService  = no("it is tagged for another Service")
	anotherServicesListener  = no("another Service has a listener on it")
	ownerIsLastUser          = yes("the Service owns it, and is its last user")
	listenerOfSomeoneElse    = no("the Service only shares it, and it has another's listener")
	neverJoined              = no("the Service never used it")
	madeOutsideKubernetes    = no("the Service only shares it, and no Service made it")
	ownerIsStillThere        = no("the Service only shares it, and its owner has not left")
	lastSharerAfterOwnerLeft = yes("its owner has left, and the Service is its last user")
)

// mayDeleteOnRelease says whether a load balancer goes when a Service stops using it.
func mayDeleteOnRelease(r model.Request, o model.Observed) verdict {
	othersTags := withoutOwnTags(r, o, model.TagsOf(o.LoadBalancer))
	if slices.ContainsFunc(othersTags, model.IsServiceName) {
		return taggedForAnotherService
	}
	if slices.ContainsFunc(o.OtherListeners, isForAService) {
		return anotherServicesListener
	}
	if o.IsOwner {
		return ownerIsLastUser
	}
	if len(o.OtherListeners) > 0 {
		return listenerOfSomeoneElse
	}
	if !isUser(r, o) {
		return neverJoined
	}
	if !model.IsServiceName(o.LoadBalancer.Name) {
		return madeOutsideKubernetes
	}
	if hasOwnerTag(othersTags) && departedOwner(r, o) == "" {
		return ownerIsStillThere
	}
	return lastSharerAfterOwnerLeft
}

// departedOwner returns the UID in an owner's tag that has gone stale, or "". When OCCM
// deletes the owner of a shared load balancer, it takes off only the tag with the owner's name.
func departedOwner(r model.Request, o model.Observed) string {
	lb := o.LoadBalancer
	owners := ownership.Owner.In(lb.Tags)
	if o.IsOwner || len(owners) != 1 || slices.Contains(lb.Tags, lb.Name) {
		return ""
	}
	// Only of a Service of this cluster can we tell that it is gone.
	isLive := slices.ContainsFunc(o.OtherServices, func(other model.OtherService) bool { return other.UID == owners[0] })
	if isLive || !r.Owner.IsOfCluster(lb.Tags) {
		return ""
	}
	return owners[0]
}

func isForAService(l *listeners.Listener) bool {
	return slices.ContainsFunc(l.Tags, model.IsServiceName) || hasAnyServiceTag(l.Tags)
}

// The verdicts of mayDeleteBroken.
var (
	notTheOwner   = no("the Service does not own it")
	wasAdopted    = no("it was adopted, so it may have served before")
	mayHaveServed = no("it has a listener or a floating IP, or the Service has its ID")
	neverServed   = yes("we made it, and it went into ERROR before it served")
)

// mayDeleteBroken says whether a load balancer in ERROR may be deleted, to be made anew.
func mayDeleteBroken(o model.Observed) verdict {
	if !o.IsOwner {
		return notTheOwner
	}
	if !slices.Contains(model.TagsOf(o.LoadBalancer), ownership.Created) {
		return wasAdopted
	}
	if len(o.LoadBalancer.Listeners) > 0 || o.IsAnnotated || o.AttachedIP() != nil {
		return mayHaveServed
	}
	return neverServed
}
