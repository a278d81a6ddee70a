package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says which load balancers, listeners and pools are a Service's.

// MayBeRelated reports whether a load balancer is worth a closer look for a Service.
func MayBeRelated(r model.Request, lb *model.LoadBalancer) bool {
	if lb.ProvisioningStatus == model.StatusDeleted {
		return false
	}
	tags := model.TagsOf(lb)
	isNamed := r.Owner.IsNamedBy(lb.Name) || lb.Name == r.Owner.InTreeName() || slices.Contains(tags, r.Owner.LoadBalancerName())
	return lb.ID == r.LoadBalancerID || isNamed || hasServiceUID(r, tags)
}

func hasServiceUID(r model.Request, tags []string) bool {
	return r.Owner.IsIn(ownership.Service, tags) || r.Owner.IsIn(ownership.Owner, tags)
}

// Relate returns what ties a Service to a load balancer, and whether anything does.
// isPublished is the engine's finding; see NeedsAddressAsEvidence.
func Relate(r model.Request, lb *model.LoadBalancer, isPublished bool) (_ model.Candidate, isRelated bool) {
	c := model.Candidate{LoadBalancer: lb}
	c.IsTagged = hasServiceUID(r, model.TagsOf(lb))
	c.IsAnnotated = lb.ID == r.LoadBalancerID
	c.IsPublished = isPublished
	c.IsOwner = isOwner(r, c)
	if r.OnlyTagsAreProof {
		return c, c.IsTagged
	}
	return c, c.IsTagged || c.IsAnnotated || c.IsPublished || lb.Name == r.Owner.InTreeName()
}

// isOwner tells the owner of a load balancer from a sharer, given that the Service is one or the other.
func isOwner(r model.Request, c model.Candidate) bool {
	tags := model.TagsOf(c.LoadBalancer)
	name := c.LoadBalancer.Name
	if hasOwnerTag(tags) {
		return r.Owner.IsIn(ownership.Owner, tags)
	}
	if name == r.Owner.LoadBalancerName() || name == r.Owner.InTreeName() {
		return true
	}
	// It may have the Service's name under another cluster name. Then it is either ours
	// from before --cluster-name changed, or that cluster's, which we share or are about to.
	isSharer := c.IsTagged || slices.Contains(tags, r.Owner.LoadBalancerName())
	return r.Owner.IsNamedBy(name) && c.IsPublished && !isSharer
}

func hasOwnerTag(tags []string) bool { return len(ownership.Owner.In(tags)) > 0 }

func hasAnyServiceTag(tags []string) bool { return len(ownership.Service.In(tags)) > 0 }

// NeedsAddressAsEvidence reports whether it matters if the Service publishes a load
// balancer's address: no tag settles whose it is, or the Service shared it under OCCM.
func NeedsAddressAsEvidence(r model.Request, lb *model.LoadBalancer) bool {
	tags := model.TagsOf(lb)
	switch {
	case len(r.PublishedIPs) == 0:
		return false
	case r.LoadBalancerID != "" && r.LoadBalancerID != lb.ID:
		return false
	case r.Owner.IsIn(ownership.Service, tags):
		return false
	}
	return !hasOwnerTag(tags) || hasOCCMSharerTag(r, lb)
}

// hasOCCMSharerTag reports whether a load balancer has the tag that OCCM gives it
// for a sharer. It is false if the tag could be that of an owner with the same name.
func hasOCCMSharerTag(r model.Request, lb *model.LoadBalancer) bool {
	return slices.Contains(lb.Tags, r.Owner.LoadBalancerName()) && lb.Name != r.Owner.LoadBalancerName()
}

// IsNamedAsUser reports whether a load balancer's name or tags say that the Service uses it, as owner or sharer.
func IsNamedAsUser(r model.Request, c model.Candidate) bool {
	return c.IsOwner || c.IsTagged || hasOCCMSharerTag(r, c.LoadBalancer)
}

// isUser reports whether the Service already uses the load balancer. Otherwise it only points at it.
func isUser(r model.Request, o model.Observed) bool {
	return IsNamedAsUser(r, o.Candidate) || len(o.Listeners) > 0
}

// isByAddressAlone reports whether only the published address ties the Service to the load balancer.
func isByAddressAlone(c model.Candidate) bool {
	return c.IsPublished && !c.IsTagged && !c.IsAnnotated && model.IsServiceName(c.LoadBalancer.Name)
}

// Rank returns a Service's load balancers, the one that it should use first.
func Rank(r model.Request, candidates []model.Candidate) ([]model.Candidate, error) {
	ranked := slices.SortedStableFunc(slices.Values(candidates), func(a, b model.Candidate) int {
		return cmp.Or(
			cmp.Compare(rankOf(r, a), rankOf(r, b)),
			a.LoadBalancer.CreatedAt.Compare(b.LoadBalancer.CreatedAt),
			cmp.Compare(a.LoadBalancer.ID, b.LoadBalancer.ID),
		)
	})
	if len(ranked) < 2 {
		return ranked, nil
	}
	if isByAddressAlone(ranked[0]) && isByAddressAlone(ranked[1]) {
		return nil, report.Problemf(model.ReasonNotOurs, "load balancers %s and %s both have the Service's name and address", ranked[0].LoadBalancer.ID, ranked[1].LoadBalancer.ID).
			WithRemedy("Set the annotation " + model.IDAnnotation + " to the right one")
	}
	// An address can recur on another network, so it counts only when nothing better does.
	return slices.Concat(ranked[:1], slices.DeleteFunc(ranked[1:], isByAddressAlone)), nil
}

// rank is how well a load balancer suits a Service. The lowest is the best.
type rank int

const (
	rankChosenToShare rank = iota
	// rankNewVIP was made for a new loadBalancerIP, while the annotation still names the old one.
	rankNewVIP
	rankAnnotated
	rankTaggedAsOwner
	rankTaggedAsSharer
	rankPublished
	rankInTreeName
)

func rankOf(r model.Request, c model.Candidate) rank {
	hasWantedVIP := r.WantsVIP() && slices.Contains(model.VIPsOf(c.LoadBalancer), r.LoadBalancerIP)
	switch {
	case c.IsAnnotated && !c.IsOwner:
		return rankChosenToShare
	case c.IsOwner && c.IsTagged && hasWantedVIP:
		return rankNewVIP
	case c.IsAnnotated:
		return rankAnnotated
	case c.IsTagged && c.IsOwner:
		return rankTaggedAsOwner
	case c.IsTagged:
		return rankTaggedAsSharer
	case c.IsPublished:
		return rankPublished
	}
	return rankInTreeName
}

// OwnsListener reports whether a listener is the Service's to change and delete.
func OwnsListener(r model.Request, c model.Candidate, l *listeners.Listener) bool {
	lbName := c.LoadBalancer.Name
	switch {
	case hasAnyServiceTag(l.Tags):
		return r.Owner.IsIn(ownership.Service, l.Tags)
	case model.IsServiceName(lbName) && slices.Contains(l.Tags, lbName):
		return c.IsOwner
	case slices.ContainsFunc(l.Tags, model.IsServiceName):
		return slices.Contains(l.Tags, r.Owner.LoadBalancerName())
	}
	// Older providers left no tags. A listener with a name of its own, on a port of its own, was added by hand.
	hasProviderName := l.Name == "" || strings.HasPrefix(l.Name, "listener_")
	return c.IsOwner && (hasProviderName || IsOnServicePort(r, l))
}

// UnusedPools returns the Service's pools that no listener uses. A change of
// protocol that was cut short leaves them.
func UnusedPools(r model.Request, o model.Observed) (unused []*pools.Pool) {
	for _, pool := range o.Pools {
		if len(pool.Listeners) == 0 && ownsPool(r, o.Candidate, pool) {
			unused = append(unused, pool)
		}
	}
	return unused
}

func ownsPool(r model.Request, c model.Candidate, pool *pools.Pool) bool {
	name := r.Owner.LoadBalancerName()
	switch {
	case hasAnyServiceTag(pool.Tags):
		return r.Owner.IsIn(ownership.Service, pool.Tags)
	case strings.HasPrefix(pool.Name, "pool_") && strings.HasSuffix(pool.Name, "_"+name):
		// For a sharer, the name could also be that of an owner in another cluster.
		return c.IsOwner || c.LoadBalancer.Name != name
	}
	return c.IsOwner && strings.HasPrefix(pool.Name, "pool_"+r.Owner.InTreeName())
}
