package loadbalancer

import (
	"context"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// applied is a Plan that has been carried out, in whole or in part, and what it was made from.
type applied struct {
	steps  plan.Plan
	spec   model.Spec
	inputs specInputs
	before model.Observed
	// loadBalancer is as it was after the last write.
	loadBalancer *model.LoadBalancer
}

// review reads the pools again where that matters. Members and monitors can end in
// ERROR while the load balancer is ACTIVE, and a Shift needs to know what is there.
func (p *pass) review(ctx context.Context, a applied) error {
	if p.engine.isDryRun {
		return nil
	}
	o := a.before
	if p.hasWritten && (p.request.FollowsEndpoints || plan.CanFailUnseen(a.steps, o)) {
		var err error
		o, err = p.observeAgain(ctx, a)
		if err != nil {
			// The writes have worked for all that is known, so the Service can be published.
			p.result.NeedsRepair = true
			return nil //nolint:nilerr // See above.
		}
		if problem := plan.CheckMembers(o); problem != nil {
			p.notice(problem)
			p.result.NeedsRepair = true
		}
		if failed := plan.FailedMonitors(o); len(failed.Chains) > 0 {
			_, err = p.apply(ctx, failed, o, guard{})
			return err
		}
	}
	p.rememberPools(a.inputs, o)
	return nil
}

func (p *pass) observeAgain(ctx context.Context, a applied) (model.Observed, error) {
	o := a.before
	var err error
	if !plan.ChangesOnlyMembers(a.steps) {
		c, _ := plan.Relate(p.request, a.loadBalancer, o.IsPublished)
		o, err = p.cloud.observe(ctx, p.request, p.version, c)
		if err == nil && a.inputs.site.IsOVN {
			err = p.cloud.observeGroups(ctx, p.request.Owner, plan.MembersNeedingPorts(a.spec, o), &o)
		}
	}
	if err == nil {
		err = p.observePools(ctx, &o)
	}
	return o, err
}
