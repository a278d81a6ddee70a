package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// maxLookups bounds a pass whose load balancers keep vanishing. A new Service takes two.
const maxLookups = 4

// reconcile looks for the Service's load balancers again whenever one has been made, or has gone.
func (p *pass) reconcile(ctx context.Context) error {
	if p.history.refusedIP.Address != p.request.LoadBalancerIP {
		p.history.refusedIP = model.RefusedIP{}
	}
	for range maxLookups {
		err := p.findAndServe(ctx)
		switch {
		case !errors.Is(err, errLookAgain):
			return err
		case p.engine.isDryRun:
			return nil
		case !p.source.IsCurrent():
			return ErrOutdated
		}
	}
	return report.Problemf(model.ReasonPending, "the Service's load balancer changed or vanished each time that it was looked up").
		WithRemedy("Check that nothing else manages it; the controller looks again shortly")
}

// findAndServe serves the Service on the best of its load balancers, or makes one, and then leaves the others.
func (p *pass) findAndServe(ctx context.Context) error {
	found, err := p.find(ctx)
	if !report.IsTransient(err) {
		p.forgetPoolsUnlessOn(found.candidates)
	}
	p.replacement = nil
	p.result.IsMissing = err == nil && len(found.candidates) == 0
	others := found.candidates
	switch {
	case err != nil:
	case needsNewLoadBalancer(p.request, found.candidates):
		if found.namesakeID != "" {
			p.notice(namesakeNotice(found.namesakeID))
		}
		isMissing := p.request.LoadBalancerID != ""
		err = p.create(ctx, isMissing)
	default:
		others, err = p.serveOnBest(ctx, found.candidates)
	}
	if errors.Is(err, errLookAgain) || errors.Is(err, ErrOutdated) {
		return err
	}

	// The others are left by a change of address, a move to or from sharing, or a create that was sent twice.
	others = slices.DeleteFunc(slices.Clone(others), func(c model.Candidate) bool { return !c.IsTagged })
	if err != nil {
		// Until the new one works, the Service's address is theirs.
		for _, c := range others {
			p.history.pools = nil
			_ = p.withLock(ctx, c, p.updateMembers) // The first error is the one to act on.
		}
		return err
	}
	for _, c := range others {
		if !p.source.IsCurrent() {
			return ErrOutdated
		}
		if _, err := p.leave(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func needsNewLoadBalancer(r model.Request, candidates []model.Candidate) bool {
	if len(candidates) == 0 {
		return true
	}
	// A sharer that loses its annotation is asking for a load balancer of its own.
	return !candidates[0].IsOwner && r.LoadBalancerID == ""
}

func namesakeNotice(id string) *report.Problem {
	return report.Problemf(model.ReasonNotOurs, "load balancer %s has the Service's name, but nothing shows that it is the Service's, so it is left alone", id).
		WithRemedy("Give each cluster in a project its own --cluster-name. If it is this Service's, set the annotation " + model.IDAnnotation + " to it")
}

// use makes a load balancer serve the Service.
func (p *pass) use(ctx context.Context, o model.Observed) error {
	if o.LoadBalancer.ProvisioningStatus == model.StatusError {
		return p.useBroken(ctx, o)
	}
	spec, inputs, err := p.specify(ctx, &o)
	if err != nil {
		return err
	}
	if err := p.inspect(ctx, spec, inputs.site, o); err != nil {
		return err
	}
	p.notice(spec.Notices...)
	needsAnotherVIP, vipErr := p.needsAnotherVIP(ctx, o)

	steps := plan.Use(p.request, spec, o)
	g := guard{source: p.source}
	if spec.HasAllowedCIDRs() {
		g.beforeOpening = func(ctx context.Context) error { return p.cloud.checkListenersWork(ctx, p.request, o.Candidate) }
	}
	x, err := p.apply(ctx, steps, o, g)
	if !errors.Is(err, ErrOutdated) {
		reviewErr := p.review(ctx, applied{steps: steps, executor: x, hasWorked: err == nil, spec: spec, inputs: inputs, before: o})
		err = cmp.Or(err, reviewErr)
	}
	// A setting that the old provider refuses must not block its replacement.
	isFrozen := len(spec.Faults) > 0 && !errors.Is(err, ErrOutdated)
	if err == nil || isFrozen {
		if restart := p.advanceReplacement(ctx, o); restart != nil {
			return restart
		}
	}
	switch {
	case err != nil:
		return err
	case vipErr != nil:
		return vipErr
	case needsAnotherVIP:
		return p.changeVIP(ctx, o)
	}
	p.result.LoadBalancerID = o.LoadBalancer.ID
	p.result.Addresses = addressesToPublish(p.request, spec, o.LoadBalancer, x.writer.addressOf(steps.FloatingIPID))
	return nil
}

// useBroken is use for a load balancer in ERROR. That takes no changes, but it can be replaced.
func (p *pass) useBroken(ctx context.Context, o model.Observed) error {
	p.history.pools = nil
	_, err := p.apply(ctx, plan.Broken(o), o, guard{source: p.source})
	mayBeReplaced := (p.replacement != nil || p.request.AllowsReplacement) && o.AttachedIP() != nil
	if !mayBeReplaced && !p.isInspection {
		return err
	}
	spec, inputs, readErr := p.specify(ctx, &o)
	if readErr == nil {
		readErr = p.inspect(ctx, spec, inputs.site, o)
	}
	if readErr != nil || !mayBeReplaced {
		return err
	}
	restart := p.advanceReplacement(ctx, o)
	return cmp.Or(restart, err)
}

// updateMembers keeps a load balancer that the Service is leaving in step with the Nodes.
func (p *pass) updateMembers(ctx context.Context, o model.Observed) error {
	spec, _, err := p.specify(ctx, &o)
	if err != nil || o.LoadBalancer.ProvisioningStatus == model.StatusError {
		return err
	}
	_, err = p.apply(ctx, plan.MembersOnly(p.request, spec, o), o, guard{source: p.source})
	return err
}

// addressesToPublish returns the VIPs that lead to the members, in the order of the
// Service's families. The floating IP, if it is valid, stands in for the IPv4 one.
func addressesToPublish(r model.Request, spec model.Spec, lb *model.LoadBalancer, floatingIP netip.Addr) []netip.Addr {
	vips := model.VIPsOf(lb)
	var addresses []netip.Addr
	for _, family := range r.Families {
		if vip := family.FirstOf(vips); vip.IsValid() && slices.Contains(spec.ServedFamilies, family) {
			addresses = append(addresses, vip)
		}
	}
	if len(addresses) == 0 {
		addresses = vips[:1]
	}
	if i := slices.IndexFunc(addresses, netip.Addr.Is4); i >= 0 && floatingIP.IsValid() {
		addresses[i] = floatingIP
	}
	return addresses
}
