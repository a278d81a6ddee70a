package loadbalancer

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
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
			annotationErr = f.acceptTakeOver(ctx, lb)
		}
		isPublished, err := f.isPublished(ctx, lb)
		if err != nil {
			return findings{}, err
		}
		c, isRelated := plan.Relate(f.request, lb, isPublished)
		if isRelated {
			found.candidates = append(found.candidates, c)
		} else if lb.Name == f.request.Owner.LoadBalancerName() {
			found.namesakeID = lb.ID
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
	return nil, report.Problemf(model.ReasonNotOurs, "load balancer %s, in the annotation %s, is not in project %s", id, model.IDAnnotation, location.ProjectID).
		WithRemedy("Check the project of the credentials, or remove the annotation")
}

// acceptTakeOver lets a restored Service stand in for its former self. The namespace
// and name must be the same, so that a UID is no key to another Service's traffic.
func (f *finder) acceptTakeOver(ctx context.Context, lb *model.LoadBalancer) error {
	formerUID := f.request.TakeOverFrom
	if formerUID == "" || formerUID == f.request.Owner.UID {
		return nil
	}
	formerNames, err := f.namesOf(ctx, formerUID, lb)
	if err != nil || formerNames == nil {
		return err
	}
	if slices.ContainsFunc(formerNames, f.request.Owner.IsNamedBy) && !f.cluster.HasService(formerUID) {
		f.request.Owner.FormerUID = formerUID
		return nil
	}
	if f.isReleasing {
		return nil
	}
	return report.Problemf(model.ReasonNotOurs, "Service %s still exists, or had another namespace or name, so load balancer %s is not taken over from it", formerUID, lb.ID).
		WithRemedy("Remove the annotation " + model.TakeOverAnnotation)
}

// namesOf returns the names that a Service goes by on a load balancer, or nil if it has nothing there.
// The load balancer's own tags say nothing, since any sharer can put its name in them.
func (f *finder) namesOf(ctx context.Context, uid string, lb *model.LoadBalancer) ([]string, error) {
	tags := model.TagsOf(lb)
	if slices.Contains(ownership.Owner.In(tags), uid) {
		return []string{lb.Name}, nil
	}
	if !slices.Contains(ownership.Service.In(tags), uid) {
		return nil, nil
	}
	isTheirs := func(l *listeners.Listener) bool { return slices.Contains(ownership.Service.In(l.Tags), uid) }
	theirs, err := f.cloud.listeners.find(ctx, isTheirs, lb.ID)
	if err != nil || len(theirs) == 0 {
		return nil, err
	}
	return theirs[0].Tags, nil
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
	ofNodes := f.cluster.NodeNamesAndAddresses()
	hasMembers := false
	for _, pool := range lb.Pools {
		members, err := f.cloud.Members(ctx, pool.ID)
		if err != nil {
			return false, err
		}
		for _, member := range members {
			isNode := ofNodes.Has(member.Address) || ofNodes.HasAny(strings.Split(member.Name, "_")...)
			isNodePort := slices.ContainsFunc(f.request.Ports, func(p model.Port) bool { return p.NodePort == member.ProtocolPort })
			if isNode && isNodePort {
				return true, nil
			}
			hasMembers = true
		}
	}
	return !hasMembers && lb.Name == f.request.Owner.LoadBalancerName(), nil
}
