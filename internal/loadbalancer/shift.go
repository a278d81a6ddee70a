package loadbalancer

import (
	"context"
	"errors"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// ErrPoolsUnknown ends a Shift that has nothing to go by. Reconcile instead.
var ErrPoolsUnknown = errors.New("the Service's pools have to be read first")

// knownPools is a load balancer as a Reconcile left it, and what that went by.
type knownPools struct {
	basis

	generation int64
	source     Source
	request    model.Request
	observed   model.Observed
}

// basis is what a Spec is built on.
type basis struct {
	site  model.Site
	nodes []model.Node
}

// Shift gives the members of a Service's pools the roles that they should have now. It goes by
// the Service and the Nodes of the last Reconcile, which has prepared every one of those Nodes
// for traffic, and reads nothing before it writes. If no role has changed, it calls nothing.
func (e *Engine) Shift(ctx context.Context, scope *cloud.Scope, uid string) (Result, error) {
	p := e.newPass(scope, model.Request{Owner: model.Owner{UID: uid}})
	return e.run(ctx, p, p.shift)
}

func (p *pass) shift(ctx context.Context) error {
	known := p.history.pools
	if known == nil || known.generation != p.generation {
		return ErrPoolsUnknown
	}
	p.request = known.request
	o := known.observed
	spec := known.source.Spec(known.site, known.nodes)
	p.notice(spec.Notices...)
	if len(plan.MembersOnly(p.request, spec, o).Chains) == 0 {
		return nil
	}

	unlock, err := p.engine.loadBalancerLocks.Lock(ctx, o.LoadBalancer.ID)
	if err != nil {
		return err
	}
	defer unlock()
	// Octavia takes one pool at a time, so each is planned from the endpoints as they are by then.
	isSpecStale := true
	for i := range spec.Listeners {
		if isSpecStale {
			spec = known.source.Spec(known.site, known.nodes)
		}
		onePort := spec
		onePort.Listeners = spec.Listeners[i : i+1]
		steps := plan.MembersOnly(p.request, onePort, o)
		if _, err := p.apply(ctx, steps, o, guard{}); err != nil {
			return err
		}
		isSpecStale = len(steps.Chains) > 0
	}

	if err := p.cloud.observePools(ctx, p.request, &o); err != nil {
		return err
	}
	if err := plan.CheckMembers(o); err != nil {
		return err
	}
	known.observed = o
	p.history.pools = known
	return nil
}

// rememberPools keeps what a Shift needs. If the pass has written anything, that is read again first.
// Without it a Shift is only slower, so a failure is not the pass's.
func (p *pass) rememberPools(ctx context.Context, b basis, spec model.Spec, o model.Observed, w *writer) {
	switch {
	case p.engine.isDryRun || p.request.AreMembersInDoubt:
		return // The last settings that could be read go on choosing the members.
	case !p.request.FollowsEndpoints:
		p.history.pools = nil
		return
	}
	// Ports matter to a Shift only on ovn, where they give a member its subnet or its source ranges.
	needsPorts := b.site.IsOVN
	if p.hasWritten {
		var err error
		o, err = p.observeAgain(ctx, w.loadBalancer, o.IsPublished)
		if err == nil && needsPorts {
			err = p.cloud.observeGroups(ctx, p.request.Owner, plan.MembersNeedingPorts(spec, o), &o)
		}
		if err != nil {
			return
		}
	}
	// These lists are large.
	o.FloatingIPs = nil
	o.OtherGroups = nil
	if !needsPorts {
		o.Ports = nil
	}
	p.history.pools = &knownPools{basis: b, generation: p.generation, source: p.source, request: p.request, observed: o}
}
