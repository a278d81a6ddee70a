package loadbalancer

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// applied is a Plan that has been carried out, in whole or in part, and what it was made from.
type applied struct {
	steps     plan.Plan
	executor  *executor
	hasWorked bool

	spec   model.Spec
	inputs specInputs
	before model.Observed
}

// review looks at what came of a Plan. Any part can end in ERROR while the load balancer is
// ACTIVE, a refusal can have held up the members, and a Shift needs to know what is there.
func (p *pass) review(ctx context.Context, a applied) error {
	if p.engine.isDryRun {
		return nil
	}
	if !p.hasWritten {
		p.rememberPools(a.inputs, a.before)
		return nil
	}

	o, err := p.observeAgain(ctx, a)
	if err != nil {
		// The writes have worked for all that is known, so the Service can be published.
		klog.ErrorS(err, "Cannot read back what was written; it is checked again shortly", "service", klog.KRef(p.request.Owner.Namespace, p.request.Owner.Name))
		p.result.NeedsRepair = true
		return nil
	}
	if refused := a.executor.refused; len(refused) > 0 && !plan.ChangesServingMembers(refused, o) {
		if heldUp := plan.MembersOnly(p.request, a.spec, o); plan.ChangesServingMembers(heldUp.Steps(), o) {
			_, err = p.apply(ctx, heldUp, o, guard{source: p.source})
			return err
		}
	}
	failedMonitors := plan.FailedMonitors(o)
	p.result.Defect = plan.CheckParts(o)
	if p.result.Defect == nil && a.hasWorked && len(failedMonitors.Chains) == 0 {
		p.result.Defect = plan.CheckNothingIsLeft(p.request, a.spec, o)
	}
	p.result.NeedsRepair = p.result.Defect != nil
	if len(failedMonitors.Chains) > 0 {
		_, err = p.apply(ctx, failedMonitors, o, guard{})
		return err
	}
	p.rememberPools(a.inputs, o)
	return nil
}

func (p *pass) observeAgain(ctx context.Context, a applied) (model.Observed, error) {
	o := a.before
	var err error
	if !plan.ChangesOnlyMembers(a.steps) {
		c, _ := plan.Relate(p.request, a.executor.writer.loadBalancer, o.IsPublished)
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
