package loadbalancer

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// ErrPoolsUnknown ends a Shift that has nothing to go by. Reconcile instead.
var ErrPoolsUnknown = errors.New("the Service's pools have to be read first")

// knownPools is a load balancer as a Reconcile left it, and what that went by.
type knownPools struct {
	specInputs

	generation int64
	source     Source
	request    model.Request
	observed   model.Observed
}

// specInputs are what a Source is given to build a Spec.
type specInputs struct {
	site  model.Site
	nodes []model.Node
}

// spec leaves out the Nodes that have gone since the Reconcile, and those that have
// come, since they have yet to be given the security group.
func (k *knownPools) spec() model.Spec {
	remaining := sets.New[string]()
	for _, node := range k.source.Nodes() {
		remaining.Insert(node.Name)
	}
	nodes := slices.DeleteFunc(slices.Clone(k.nodes), func(node model.Node) bool { return !remaining.Has(node.Name) })
	return plan.WithMaxMembers(k.request, k.source.Spec(k.site, nodes), k.observed)
}

// Shift gives the members of a Service's pools the roles that they should have now. It goes by the Service and
// the pools of the last Reconcile, and reads nothing before it writes. If no role has changed, it calls nothing.
func (e *Engine) Shift(ctx context.Context, scope *cloud.Scope, uid string) (Result, error) {
	p := e.newPass(scope, model.Request{Owner: model.Owner{UID: uid}})
	return e.run(ctx, p, p.shift)
}

func (p *pass) shift(ctx context.Context) error {
	known := p.history.pools
	if known == nil || known.generation != p.scope.Generation {
		return ErrPoolsUnknown
	}
	p.request = known.request
	o := known.observed
	spec := known.spec()
	p.notice(spec.Notices...)
	if len(plan.MembersOnly(p.request, spec, o).Chains) == 0 {
		return nil
	}

	// The load balancer is not locked: these pools are the Service's alone, and a sharer's pass can take minutes.
	// Octavia takes one pool at a time, so each is planned from the endpoints as they are by then.
	isSpecStale := false
	for i := range spec.Listeners {
		if isSpecStale {
			spec = known.spec()
		}
		onePort := spec
		onePort.Listeners = spec.Listeners[i : i+1]
		steps := plan.MembersOnly(p.request, onePort, o)
		x, err := p.apply(ctx, steps, o, guard{})
		if err != nil {
			return err
		}
		// Other tags may mean another owner, which only a Reconcile can tell.
		if !sets.New(model.TagsOf(x.writer.loadBalancer)...).IsSuperset(sets.New(model.TagsOf(o.LoadBalancer)...)) {
			return ErrPoolsUnknown
		}
		isSpecStale = len(steps.Chains) > 0
	}

	if err := p.observePools(ctx, &o); err != nil {
		return err
	}
	if problem := plan.CheckMembers(o); problem != nil {
		return problem
	}
	known.observed = o
	p.history.pools = known
	return nil
}

// rememberPools keeps what a Shift needs.
func (p *pass) rememberPools(inputs specInputs, o model.Observed) {
	if p.request.AreMembersInDoubt {
		return // The last settings that could be read go on choosing the members.
	}
	if !p.request.FollowsEndpoints {
		p.history.pools = nil
		return
	}
	// These lists are large. Ports matter to a Shift only on ovn, where they give a member its subnet and its source ranges.
	o.FloatingIPs = nil
	o.OtherServices = nil
	o.OtherGroups = nil
	if !inputs.site.IsOVN {
		o.Ports = nil
	}
	p.history.pools = &knownPools{specInputs: inputs, generation: p.scope.Generation, source: p.source, request: p.request, observed: o}
}

// forgetPoolsUnlessOn ends Shifts of a load balancer that is no longer the best of the Service's.
func (p *pass) forgetPoolsUnlessOn(candidates []model.Candidate) {
	known := p.history.pools
	if known != nil && (len(candidates) == 0 || candidates[0].LoadBalancer.ID != known.observed.LoadBalancer.ID) {
		p.history.pools = nil
	}
}
