package loadbalancer

import (
	"context"
	"errors"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// release leaves each of the Service's load balancers, and then removes what it has outside them.
func (p *pass) release(ctx context.Context) error {
	// Only a search that begins after an unanswered create has settled shows all there is.
	if err := p.checkSettled(); err != nil {
		return err
	}
	found, err := p.find(ctx)
	if openstack.Is(err, openstack.NoEndpoint) && !showsLoadBalancer(p.request) {
		return nil // On a cloud without Octavia, it never had anything.
	}
	if err != nil {
		return err
	}

	var hasKeptLoadBalancer bool
	for _, c := range found.candidates {
		stays, err := p.leave(ctx, c)
		if err != nil {
			return err
		}
		if stays {
			hasKeptLoadBalancer = true
		}
		if stays && c.IsAnnotated {
			p.result.HasKeptAnnotated = true
		}
	}
	return p.removeLeftovers(ctx, hasKeptLoadBalancer)
}

// showsLoadBalancer reports whether a Service's annotation or status says that it has had one of ours.
func showsLoadBalancer(r model.Request) bool {
	return r.RecordedLocation != model.Location{} || !r.OnlyTagsAreProof && (r.LoadBalancerID != "" || r.IsPublished)
}

// leave ends the Service's use of a load balancer, and reports whether that stays, for others.
// It does not stop if the Service changes: half a load balancer is of use to no one.
func (p *pass) leave(ctx context.Context, c model.Candidate) (stays bool, err error) {
	err = p.withLock(ctx, c, func(ctx context.Context, o model.Observed) error {
		stays = plan.StaysAfterRelease(p.request, o)
		_, err := p.apply(ctx, plan.Release(p.request, o), o, guard{})
		return err
	})
	if errors.Is(err, errLookAgain) {
		return false, nil
	}
	return stays, err
}

// recordKeep is for a pass that may not have come as far as a plan, as when its load balancer is in ERROR or stuck.
func (p *pass) recordKeep(ctx context.Context) error {
	if p.engine.isDryRun {
		return nil // Its steps could be listed twice.
	}
	floatingIPs, err := p.cloud.floatingIPsOf(ctx, p.request, "")
	if err != nil {
		return err
	}
	o := model.Observed{FloatingIPs: floatingIPs}
	_, err = p.apply(ctx, plan.RecordKeep(p.request, o), o, guard{})
	return err
}

func (p *pass) removeLeftovers(ctx context.Context, hasKeptLoadBalancer bool) error {
	floatingIPs, err := p.cloud.floatingIPsOf(ctx, p.request, "")
	if err != nil {
		return err
	}
	o := model.Observed{Version: p.version, FloatingIPs: floatingIPs}
	p.observeOtherServices(&o)
	if err := p.cloud.observeGroups(ctx, p.request.Owner, nil, &o); err != nil {
		return err
	}
	_, err = p.apply(ctx, plan.Leftovers(p.request, o, hasKeptLoadBalancer), o, guard{})
	return err
}
