package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file replaces a load balancer under allow-replace. It takes several passes, and each reads from the cloud how far that has come:
//
//  1. A successor is created, with a tag that names the old load balancer.
//  2. It is filled, and is watched until it is well. Up to here the old one is served as ever, and the successor is deleted if it is no longer wanted.
//  3. The floating IP moves. From here on the successor is served.
//  4. The old one is deleted, after a time to drain.

const (
	// successorPoll is the time between two passes in step 2.
	successorPoll = 10 * time.Second
	// successorPatience is how long step 2 may take before that is reported, and the passes thin out.
	successorPatience = 2 * maxPending
	drainTime         = time.Minute
)

// replacement is one that a pass has found to be under way.
type replacement struct {
	old, successor model.Candidate
	hasMoved       bool
	// rules are those of the security group that either load balancer needs.
	rules []model.Rule
}

// serveOnBest serves the Service on the best of its load balancers, and returns those that it is to leave.
func (p *pass) serveOnBest(ctx context.Context, ranked []model.Candidate) (others []model.Candidate, _ error) {
	old, successor, isUnderWay := plan.FindReplacement(ranked)
	if !isUnderWay {
		return ranked[1:], p.withLock(ctx, ranked[0], p.use)
	}
	others = slices.DeleteFunc(slices.Clone(ranked), func(c model.Candidate) bool { return c == old || c == successor })
	ips, err := p.cloud.floatingIPsOf(ctx, p.request, successor.LoadBalancer.VipPortID)
	if err != nil {
		return others, err
	}
	p.replacement = &replacement{old: old, successor: successor, hasMoved: plan.HasAddressMoved(old, successor, ips)}
	p.replacement.rules = slices.Concat(p.rulesOf(ctx, old), p.rulesOf(ctx, successor))
	if !p.replacement.hasMoved {
		return others, p.withLock(ctx, old, p.use)
	}

	if p.history.drainingID != old.LoadBalancer.ID {
		p.history.drainingID = old.LoadBalancer.ID
		p.history.drainedAt = time.Now().Add(drainTime)
	}
	if left := time.Until(p.history.drainedAt); left > 0 && !p.engine.isDryRun {
		p.result.RequeueAfter = left
	} else {
		others = append(others, old)
		p.replacement.rules = nil
		p.result.RequeueAfter = successorPoll // The settings may have changed again meanwhile.
	}
	return others, p.withLock(ctx, successor, p.use)
}

// rulesOf returns none if they cannot be worked out. The pass over that load balancer then says why.
func (p *pass) rulesOf(ctx context.Context, c model.Candidate) []model.Rule {
	nodes := p.source.Nodes()
	site, err := siteOf(model.Observed{Version: p.version, Candidate: c})
	if err != nil || p.request.Restrictions.MemberSubnet != nil {
		return nil
	}
	site.MemberSubnet, err = p.placer(nodes).memberSubnet(ctx, c.LoadBalancer.VipSubnetID)
	spec := p.source.Spec(site, nodes)
	if err != nil || len(spec.Faults) > 0 || spec.SecurityGroup.Fault != nil {
		return nil
	}
	return spec.SecurityGroup.Rules
}

// advanceReplacement takes the next of steps 1 to 3, if one is due, for a load balancer that has just been served.
// A failure leaves that one as it is, so it is a Defect. The only errors are errLookAgain and ErrOutdated.
func (p *pass) advanceReplacement(ctx context.Context, old model.Observed) error {
	if len(p.request.Faults) > 0 || p.replacement != nil && p.replacement.hasMoved {
		return nil
	}
	err := p.takeReplacementStep(ctx, old)
	if err == nil || errors.Is(err, errLookAgain) || errors.Is(err, ErrOutdated) {
		return err
	}
	defect := *Explain(err)
	defect.Cause = fmt.Sprintf("load balancer %s still serves, and its replacement is held up: %s", old.LoadBalancer.ID, defect.Cause)
	p.result.Defect = &defect
	p.result.NeedsRepair = true
	return nil
}

func (p *pass) takeReplacementStep(ctx context.Context, old model.Observed) error {
	unapplied := plan.UnappliedSettings(p.request, old)
	isWanted := len(unapplied) > 0
	if obstacle := plan.CheckReplaces(p.request, old, unapplied); isWanted && obstacle != nil {
		isWanted = false
		// A sharer's settings were never meant for another's load balancer.
		if old.IsOwner || p.request.AllowsReplacement {
			p.notice(obstacle)
		}
	}
	if p.replacement == nil && isWanted {
		p.notice(report.Problemf(model.ReasonReplacing, "load balancer %s is being replaced, since %s", old.LoadBalancer.ID, strings.Join(unapplied, "; ")).
			WithRemedy("It serves until the new one is well"))
		return p.createSuccessor(ctx, old)
	}
	if p.replacement == nil {
		return nil
	}

	successor := p.replacement.successor
	switch {
	case !isIdle(successor.LoadBalancer):
		return p.waitForSuccessor("Octavia is building it")
	case !isWanted || !plan.IsSuccessorFor(p.request, successor.LoadBalancer):
		if _, err := p.leave(ctx, successor); err != nil {
			return err
		}
		return errLookAgain
	case successor.LoadBalancer.ProvisioningStatus == model.StatusError:
		if _, err := p.leave(ctx, successor); err != nil {
			return err
		}
		return report.Problemf(model.ReasonInError, "the new one went into ERROR, so it is deleted and made anew").
			WithRemedy("If it keeps failing, check the flavor-id and availability-zone, and ask the cloud's operator")
	}
	// The old one stays locked, so that no Service can join it before its address has gone.
	return p.withLock(ctx, successor, func(ctx context.Context, o model.Observed) error { return p.moveToSuccessor(ctx, old, o) })
}

func (p *pass) createSuccessor(ctx context.Context, old model.Observed) error {
	site, placement, _, err := p.prepareToCreate(ctx)
	if err != nil {
		return err
	}
	if _, err := p.apply(ctx, plan.CreateSuccessor(p.request, site, placement, old.LoadBalancer.ID), model.Observed{}, guard{source: p.source}); err != nil {
		return err
	}
	p.result.RequeueAfter = successorPoll
	p.predictMove(old)
	return nil
}

// predictMove lists steps 3 and 4 in a dry run.
func (p *pass) predictMove(old model.Observed) {
	if p.engine.isDryRun {
		p.result.Changes = append(p.result.Changes,
			report.Change{What: fmt.Sprintf("move floating IP %s to the new load balancer, once that is filled and well", old.AttachedIP().FloatingIP), IsDisruptive: true},
			report.Change{What: "delete load balancer " + old.LoadBalancer.ID, IsDisruptive: true},
		)
	}
}

// moveToSuccessor fills it, and moves the floating IP if it is well. It then returns errLookAgain.
func (p *pass) moveToSuccessor(ctx context.Context, old, o model.Observed) error {
	spec, inputs, err := p.specify(ctx, &o)
	if err != nil {
		return err
	}
	steps := plan.FillSuccessor(p.request, spec, o)
	x, err := p.apply(ctx, steps, o, guard{source: p.source})
	if err != nil {
		return err
	}
	if p.engine.isDryRun {
		p.predictMove(old)
		return nil
	}
	if len(steps.Steps()) > 0 {
		o, err = p.observeAgain(ctx, applied{steps: steps, executor: x, spec: spec, inputs: inputs, before: o})
		if err != nil {
			return err
		}
	}
	if why := plan.WhyNotWell(p.request, spec, old, o); why != "" {
		return p.waitForSuccessor(why)
	}
	if _, err := p.apply(ctx, plan.MoveAddress(old, o), o, guard{source: p.source}); err != nil {
		return err
	}
	return errLookAgain
}

// waitForSuccessor asks for another pass, or fails if that has gone on for too long.
func (p *pass) waitForSuccessor(why string) error {
	lb := p.replacement.successor.LoadBalancer
	problem := report.Problemf(model.ReasonReplacing, "the new load balancer %s is not ready: %s", lb.ID, why)
	if time.Since(lb.CreatedAt) > successorPatience {
		return problem.WithRemedy("Check that it can reach the Nodes' ports, or ask the cloud's operator. To give up, remove the annotation " + model.ReplaceAnnotation)
	}
	p.notice(problem.WithRemedy("The old one serves meanwhile"))
	p.result.RequeueAfter = successorPoll
	return nil
}
