package loadbalancer

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// finder gathers the evidence of which load balancers are a Service's. plan.Relate judges it.
type finder struct {
	cloud       *reader
	cluster     Cluster
	request     model.Request
	version     model.APIVersion
	isReleasing bool
}

type findings struct {
	// candidates are in the order of plan.Rank.
	candidates []model.Candidate
	// namesakeID is a load balancer that has the Service's name, and is not the Service's.
	namesakeID string
}

// find sets request.Owner.FormerUID if it accepts a take-over. If an annotation
// cannot be followed, it returns the other load balancers with the error.
func (f *finder) find(ctx context.Context) (findings, error) {
	var found findings
	possible, annotationErr := f.list(ctx)
	for _, lb := range possible {
		if lb.ID == f.request.LoadBalancerID {
			annotationErr = f.findFormerSelf(ctx, lb)
		}
		isPublished, err := f.isPublished(ctx, lb)
		if err != nil {
			return findings{}, err
		}
		c, isRelated := plan.Relate(f.request, lb, isPublished)
		if !isRelated {
			if lb.Name == f.request.Owner.LoadBalancerName() {
				found.namesakeID = lb.ID
			}
			continue
		}
		restriction, err := f.restrictionOn(ctx, c)
		switch {
		case err != nil:
			return findings{}, err
		case restriction == nil:
			found.candidates = append(found.candidates, c)
		case !f.isReleasing && annotationErr == nil:
			annotationErr = restriction
		}
	}
	ranked, err := plan.Rank(f.request, found.candidates)
	if err != nil {
		return findings{}, err
	}
	found.candidates = ranked
	return found, annotationErr
}

// list returns the load balancers that may be the Service's. It asks for those with
// the Service's tag, and searches the whole project only if that does not settle it.
func (f *finder) list(ctx context.Context) ([]*model.LoadBalancer, error) {
	annotatedID := f.request.LoadBalancerID
	if f.version.HasTags() && annotatedID != "" && !f.isReleasing {
		tagged, err := f.listTagged(ctx)
		if err != nil || slices.ContainsFunc(tagged, f.isAnnotated) {
			return tagged, err
		}
	}

	listed, err := f.searchProject(ctx)
	if err != nil {
		return nil, err
	}
	if annotatedID == "" || f.request.OnlyTagsAreProof || slices.ContainsFunc(listed, f.isAnnotated) {
		return listed, nil
	}
	unlisted, err := f.showUnlisted(ctx, annotatedID)
	return append(listed, unlisted...), err
}

// showUnlisted returns the load balancer with an ID that the project's list lacks.
// It returns none only if Octavia says that there is none, or it cannot matter.
func (f *finder) showUnlisted(ctx context.Context, id string) ([]*model.LoadBalancer, error) {
	lb, err := f.cloud.loadBalancer(ctx, id)
	if openstack.Is(err, openstack.NotFound) {
		return nil, nil
	}
	if err != nil && !hasStatus(err, http.StatusForbidden) {
		return nil, err
	}
	location, err := f.cloud.Location(ctx)
	if err != nil {
		return nil, err
	}
	if lb != nil && lb.ProjectID == location.ProjectID {
		return []*model.LoadBalancer{lb}, nil
	}
	// A Service that never had an address has nothing there to leave behind.
	if f.isReleasing && !f.request.RecordedAddress.IsValid() && !f.request.IsPublished {
		return nil, nil
	}
	problem := report.Problemf(model.ReasonNotOurs, "load balancer %s, in the annotation %s, is not in project %s", id, model.IDAnnotation, location.ProjectID)
	if recorded := f.request.RecordedLocation; recorded != (model.Location{}) && recorded != location {
		return nil, problem.WithRemedy(remedyForElsewhere)
	}
	return nil, problem.WithRemedy("Check the project of the credentials, or remove the annotation")
}

// restrictionOn returns why isolate-namespaces keeps the Service off a load balancer, or nil.
// One that served it under an earlier provider goes on doing so.
func (f *finder) restrictionOn(ctx context.Context, c model.Candidate) (restriction *report.Problem, err error) {
	restriction = plan.RestrictionOnUse(f.request, c)
	if restriction == nil || !plan.IsNamedAsUser(f.request, c) || !f.request.IsPublished {
		return restriction, nil
	}
	forwards, err := f.forwardsToService(ctx, c.LoadBalancer)
	if forwards {
		return nil, err
	}
	return restriction, err
}

// isPublished reports whether the Service's status leads to a load balancer. It looks only where that matters.
func (f *finder) isPublished(ctx context.Context, lb *model.LoadBalancer) (bool, error) {
	if f.request.OnlyTagsAreProof || !plan.NeedsAddressAsEvidence(f.request, lb) {
		return false, nil
	}
	hasAddress, err := f.hasPublishedAddress(ctx, lb)
	if err != nil || !hasAddress {
		return false, err
	}
	// An annotation and the present name are evidence enough.
	if lb.ID == f.request.LoadBalancerID && lb.Name == f.request.Owner.LoadBalancerName() {
		return true, nil
	}
	return f.forwardsToService(ctx, lb)
}

func (f *finder) hasPublishedAddress(ctx context.Context, lb *model.LoadBalancer) (bool, error) {
	isPublished := func(address string) bool { return slices.Contains(f.request.PublishedIPs, model.ParseIP(address)) }
	if isPublished(lb.VipAddress) {
		return true, nil
	}
	ips, err := f.cloud.floatingIPsOf(ctx, f.request, lb.VipPortID)
	return slices.ContainsFunc(ips, func(ip *model.FloatingIP) bool {
		return ip.PortID != "" && ip.PortID == lb.VipPortID && isPublished(ip.FloatingIP)
	}), err
}

// forwardsToService reports whether a load balancer sends traffic to one of the Service's
// node ports. An address alone is too little: it can recur on another network, be left
// from sharing, or be spelt into a host name by the Service's author.
func (f *finder) forwardsToService(ctx context.Context, lb *model.LoadBalancer) (bool, error) {
	var poolIDs []string
	for _, pool := range lb.Pools {
		poolIDs = append(poolIDs, pool.ID)
	}
	forwards, hasMembers, err := f.poolsForwardToService(ctx, poolIDs)
	if err != nil {
		return false, err
	}
	return forwards || !hasMembers && lb.Name == f.request.Owner.LoadBalancerName(), nil
}

func (f *finder) poolsForwardToService(ctx context.Context, poolIDs []string) (forwards, hasMembers bool, err error) {
	ofNodes := f.cluster.NodeNamesAndAddresses()
	for _, id := range poolIDs {
		members, err := f.cloud.Members(ctx, id)
		if err != nil {
			return false, false, err
		}
		for _, member := range members {
			isNode := ofNodes.Has(member.Address) || ofNodes.HasAny(strings.Split(member.Name, "_")...)
			isNodePort := slices.ContainsFunc(f.request.Ports, func(p model.Port) bool { return p.NodePort == member.ProtocolPort })
			if isNode && isNodePort {
				return true, true, nil
			}
			hasMembers = true
		}
	}
	return false, hasMembers, nil
}
