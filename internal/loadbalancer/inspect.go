package loadbalancer

import (
	"context"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// Inspection is all that lies between a Service's address and its Nodes, and what should.
type Inspection struct {
	Request model.Request
	Site    model.Site
	Spec    model.Spec
	// Observed has the ports of all the members, and all their security groups that can be read.
	Observed model.Observed
}

// Inspect is a Reconcile that also sets Result.Inspection, if it gets as far as the Service's load balancer. It is for a dry run.
func (e *Engine) Inspect(ctx context.Context, scope *cloud.Scope, source Source) (Result, error) {
	p := e.newPass(scope, source.Request())
	p.source = source
	p.isInspection = true
	return e.run(ctx, p, p.reconcile)
}

// inspect reads into its own copy of o, so that the plan is made from what any pass would have read.
func (p *pass) inspect(ctx context.Context, spec model.Spec, site model.Site, o model.Observed) error {
	if !p.isInspection {
		return nil
	}
	if len(spec.Listeners) > 0 {
		members := spec.Listeners[0].Pool.Members
		if err := p.cloud.observeGroups(ctx, p.request.Owner, members, &o); err != nil {
			return err
		}
		p.cloud.observeOtherGroups(ctx, members, &o)
	}
	p.result.Inspection = &Inspection{Request: p.request, Site: site, Spec: spec, Observed: o}
	return nil
}
