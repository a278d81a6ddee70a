package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

const (
	// maxSurveyAge is how long one list of the project's load balancers serves all new and deleted Services.
	maxSurveyAge = 5 * time.Minute
	// searchRequests is what a search takes beside the survey: one request by tag, and one by name.
	searchRequests = 2
)

// survey is a list of the project's load balancers that may be minutes old. It shows those that an earlier
// provider left, which no filter finds. It never shows that one of ours is absent, or what state any is in.
type survey struct {
	began         time.Time
	loadBalancers []*model.LoadBalancer
}

func (r *reader) survey(ctx context.Context) (survey, error) {
	return r.project.surveys.Get(ctx, "", func() (survey, error) {
		began := time.Now()
		all, err := r.inProject.find(r.ctx, anything)
		return survey{began: began, loadBalancers: all}, err
	})
}

func (f *finder) mayBeRelated(lb *model.LoadBalancer) bool { return plan.MayBeRelated(f.request, lb) }

func (f *finder) isAnnotated(lb *model.LoadBalancer) bool { return lb.ID == f.request.LoadBalancerID }

// listTagged returns the load balancers that have the Service's tag, as they are now.
func (f *finder) listTagged(ctx context.Context) ([]*model.LoadBalancer, error) {
	return f.cloud.tagged.find(ctx, f.mayBeRelated, ownership.Service.Tag(f.request.Owner.UID))
}

// searchProject returns the project's load balancers that may be the Service's, as they are now.
// A Service that has an address or an annotation which its tag does not account for always gets a new list.
func (f *finder) searchProject(ctx context.Context) ([]*model.LoadBalancer, error) {
	isNew := f.request.LoadBalancerID == "" && len(f.request.PublishedIPs) == 0
	if !f.version.HasTags() || !isNew && !f.isReleasing {
		return f.cloud.inProject.find(ctx, f.mayBeRelated)
	}

	asked := time.Now()
	recent, err := f.cloud.survey(ctx)
	if err != nil {
		return nil, err
	}
	if isFresh := !recent.began.Before(asked); isFresh {
		return filter(recent.loadBalancers, f.mayBeRelated), nil
	}
	if f.cloud.project.loadBalancers.isCheaperThan(searchRequests, 1) {
		return f.cloud.inProject.find(ctx, f.mayBeRelated)
	}
	tagged, err := f.listTagged(ctx)
	if err != nil {
		return nil, err
	}
	if !isNew && !slices.ContainsFunc(tagged, f.isAnnotated) {
		return f.cloud.inProject.find(ctx, f.mayBeRelated)
	}
	return f.addUntagged(ctx, tagged, recent)
}

// addUntagged adds the load balancers that may be the Service's, and lack its tag.
func (f *finder) addUntagged(ctx context.Context, tagged []*model.LoadBalancer, recent survey) ([]*model.LoadBalancer, error) {
	found := tagged
	isMissing := func(lb *model.LoadBalancer) bool {
		return f.mayBeRelated(lb) && !slices.ContainsFunc(found, func(other *model.LoadBalancer) bool { return other.ID == lb.ID })
	}

	// A namesake matters only before a create, and may be newer than the survey.
	isOwned := func(lb *model.LoadBalancer) bool { return f.request.Owner.IsIn(ownership.Owner, lb.Tags) }
	if !f.isReleasing && !slices.ContainsFunc(tagged, isOwned) {
		named, err := f.cloud.LoadBalancersNamed(ctx, f.request.Owner.LoadBalancerName())
		if err != nil {
			return nil, err
		}
		for i := range named {
			if isMissing(&named[i]) {
				found = append(found, new(named[i]))
			}
		}
	}

	for _, old := range filter(recent.loadBalancers, isMissing) {
		lb, err := f.cloud.reread(ctx, old)
		switch {
		case openstack.Is(err, openstack.NotFound):
		case err != nil:
			return nil, err
		case f.mayBeRelated(lb):
			found = append(found, lb)
		}
	}
	return found, nil
}
