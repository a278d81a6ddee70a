package loadbalancer

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// findFormerSelf sets request.Owner.FormerUID if the load balancer in the Service's annotation has
// the tags of an earlier Service that this one stands in for: by take-over-from, or on its own evidence.
func (f *finder) findFormerSelf(ctx context.Context, lb *model.LoadBalancer) error {
	if err := f.acceptTakeOver(ctx, lb); err != nil || f.request.Owner.FormerUID != "" {
		return err
	}
	return f.inferFormerSelf(ctx, lb)
}

// inferFormerSelf is for a Service that was made anew under OCCM, and that the load balancer serves already.
func (f *finder) inferFormerSelf(ctx context.Context, lb *model.LoadBalancer) error {
	stale := slices.DeleteFunc(plan.StaleUIDs(f.request, lb), f.cluster.HasService)
	if len(stale) == 0 {
		return nil
	}
	all, err := f.cloud.listenersOf(ctx, lb.ID)
	if err != nil {
		return err
	}
	formerUID := model.Find(stale, func(uid string) bool { return plan.IsFormerSelf(f.request, lb, all, uid) })
	if formerUID == "" {
		return nil
	}
	if isSharer := !f.request.Owner.IsNamedBy(lb.Name); isSharer {
		// No tag says which cluster a sharer is in, so the Service's status has to show that it was served here.
		if f.request.PublishesHostname && f.request.Restrictions.IsIsolated {
			return nil
		}
		if hasAddress, err := f.hasPublishedAddress(ctx, lb); err != nil || !hasAddress {
			return err
		}
	}
	var poolIDs []string
	for _, l := range all {
		if l.DefaultPoolID != "" && plan.IsOnServicePort(f.request, l) {
			poolIDs = append(poolIDs, l.DefaultPoolID)
		}
	}
	forwards, _, err := f.poolsForwardToService(ctx, poolIDs)
	if forwards {
		f.request.Owner.FormerUID = formerUID
	}
	return err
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
	refusal := plan.RestrictionOnTakeOver(f.request, lb)
	if !slices.ContainsFunc(formerNames, f.request.Owner.IsNamedBy) || f.cluster.HasService(formerUID) {
		refusal = report.Problemf(model.ReasonNotOurs, "Service %s still exists, or had another namespace or name, so load balancer %s is not taken over from it", formerUID, lb.ID).
			WithRemedy("Remove the annotation " + model.TakeOverAnnotation)
	}
	switch {
	case refusal == nil:
		f.request.Owner.FormerUID = formerUID
	case !f.isReleasing:
		return refusal
	}
	return nil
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
