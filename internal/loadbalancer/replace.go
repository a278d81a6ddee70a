package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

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
	// fillTime is how long one pass goes on writing to the successor. The old one's members cannot follow the pods meanwhile.
	fillTime = 2 * time.Second
	// successorPatience is how long step 2 may take before that is reported, and the passes thin out.
	successorPatience = 2 * maxPending
	drainTime         = time.Minute
)

// replacement is one that a pass has found to be under way.
type replacement struct {
	successor model.Candidate
	hasMoved  bool
	// isDrained is set once the old one is to go.
	isDrained bool
}

// replacementMemory is what the cloud cannot show of a replacement. To lose it only makes the waits start again.
type replacementMemory struct {
	successorID string
	// filledAt is when the successor last gained a part, and drainedAt when the old one may go.
	filledAt, drainedAt time.Time
	// groups are what each of the two load balancers needs of the Service's one security group, by its ID.
	groups map[string]groupNeeds
}

// serveOnBest serves the Service on the best of its load balancers, and returns those that it is to leave.
func (p *pass) serveOnBest(ctx context.Context, ranked []model.Candidate) (others []model.Candidate, _ error) {
	old, successor, isUnderWay := plan.FindReplacement(ranked)
	if !isUnderWay {
		p.history.replacement = replacementMemory{}
		return ranked[1:], p.withLock(ctx, ranked[0], p.use)
	}
	others = slices.DeleteFunc(slices.Clone(ranked), func(c model.Candidate) bool { return c == old || c == successor })
	ips, err := p.cloud.floatingIPsOf(ctx, p.request, successor.LoadBalancer.VipPortID)
	if err != nil {
		return others, err
	}
	p.replacement = &replacement{successor: successor, hasMoved: plan.HasAddressMoved(old, successor, ips)}
	memory := &p.history.replacement
	if memory.successorID != successor.LoadBalancer.ID {
		*memory = replacementMemory{successorID: successor.LoadBalancer.ID, groups: map[string]groupNeeds{}}
	}
	if !p.replacement.hasMoved {
		return others, p.withLock(ctx, old, p.use)
	}

	if memory.drainedAt.IsZero() {
		memory.drainedAt = time.Now().Add(drainTime)
	}
	if left := time.Until(memory.drainedAt); left > 0 && !p.engine.isDryRun {
		p.result.RequeueAfter = left
	} else {
		others = append(others, old)
		p.replacement.isDrained = true
		p.result.RequeueAfter = successorPoll // The settings may have changed again meanwhile.
	}
	return others, p.withLock(ctx, successor, p.use)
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
	if isGivenUp, because := plan.GivesUpSuccessor(p.request, successor.LoadBalancer, isWanted); isGivenUp {
		return p.deleteSuccessor(ctx, because, isWanted)
	}
	if !isIdle(successor.LoadBalancer) {
		return p.waitForSuccessor("Octavia is building it")
	}
	// The old one stays locked, so that no Service can join it before its address has gone.
	return p.withLock(ctx, successor, func(ctx context.Context, o model.Observed) error { return p.moveToSuccessor(ctx, old, o) })
}

// deleteSuccessor returns errLookAgain, or a Problem if another try is to wait for the back-off.
func (p *pass) deleteSuccessor(ctx context.Context, because string, isWanted bool) error {
	successor := p.replacement.successor
	klog.InfoS("Giving up a new load balancer", "service", klog.KRef(p.request.Owner.Namespace, p.request.Owner.Name), "loadBalancer", successor.LoadBalancer.ID, "because", because)
	if _, err := p.leave(ctx, successor); err != nil {
		return err
	}
	if isWanted && successor.LoadBalancer.ProvisioningStatus == model.StatusError {
		return report.Problemf(model.ReasonInError, "the new one went into ERROR, so it is deleted and made anew").
			WithRemedy("If it keeps failing, check the flavor-id and availability-zone, and ask the cloud's operator")
	}
	return errLookAgain
}

func (p *pass) createSuccessor(ctx context.Context, old model.Observed) error {
	site, placement, _, err := p.prepareToCreate(ctx, plan.ForSuccessor(p.request, old.LoadBalancer))
	if err != nil {
		return err
	}
	if _, err := p.apply(ctx, plan.CreateSuccessor(p.request, site, placement, old.LoadBalancer), model.Observed{}, guard{source: p.source}); err != nil {
		return err
	}
	p.result.RequeueAfter = successorPoll
	p.predictMove(old)
	return nil
}

// predictMove lists steps 3 and 4 in a dry run.
func (p *pass) predictMove(old model.Observed) {
	if !p.engine.isDryRun {
		return
	}
	lb := old.LoadBalancer
	move := report.Change{
		What:         fmt.Sprintf("move floating IP %s to the new load balancer, once that is filled and well", old.AttachedIP().FloatingIP),
		Values:       []report.Value{{Name: "port_id", Old: lb.VipPortID, New: "(new)"}},
		IsDisruptive: true,
	}
	deletion := report.Change{What: "delete load balancer " + lb.ID, Values: []report.Value{report.Removed("load balancer", lb.Name)}, IsDisruptive: true}
	p.result.Changes = append(p.result.Changes, move, deletion)
}

// moveToSuccessor fills it, or moves the floating IP if it needs nothing and is well. It then returns errLookAgain.
func (p *pass) moveToSuccessor(ctx context.Context, old, o model.Observed) error {
	spec, _, err := p.specify(ctx, &o)
	if err != nil {
		return err
	}
	steps := plan.FillSuccessor(p.request, spec, o)
	x, err := p.apply(ctx, steps, o, guard{source: timeLimited{Source: p.source, until: time.Now().Add(fillTime)}})
	isCutShort := errors.Is(err, ErrOutdated) && p.source.IsCurrent()
	if err != nil && !isCutShort {
		return err
	}
	if p.engine.isDryRun {
		p.predictMove(old)
		return nil
	}

	memory := &p.history.replacement
	if memory.filledAt.IsZero() || len(x.taken) > 0 && !plan.ChangesOnlyMembers(steps) {
		memory.filledAt = time.Now()
	}
	switch why := plan.WhyNotWell(p.request, spec, old, o); {
	case isCutShort && plan.CheckParts(o) == nil:
		p.goOnFilling()
		return nil
	case len(x.taken) > 0 && plan.CheckParts(o) == nil && !p.isSuccessorOverdue():
		p.goOnFilling() // The next pass reads back what was written, and sees whether pods have moved meanwhile.
		return nil
	case why != "":
		return p.waitForSuccessor(why)
	case time.Since(memory.filledAt) < min(plan.ProbeTime(spec), maxPending):
		return p.waitForSuccessor("its health monitors have yet to probe the members")
	}
	if _, err := p.apply(ctx, plan.MoveAddress(old, o), o, guard{source: p.source}); err != nil {
		return err
	}
	p.result.Announcement = fmt.Sprintf("Moved the floating IP to load balancer %s; %s is deleted in %s", o.LoadBalancer.ID, old.LoadBalancer.ID, drainTime)
	return errLookAgain
}

// timeLimited is a Source that stops a plan at the next safe step once a time has passed.
type timeLimited struct {
	Source

	until time.Time
}

func (s timeLimited) IsCurrent() bool { return time.Now().Before(s.until) && s.Source.IsCurrent() }

func (p *pass) goOnFilling() {
	p.notice(p.successorNotReady("it is being filled").WithRemedy("The old one serves meanwhile"))
	p.result.RequeueAfter = minPoll
}

func (p *pass) successorNotReady(why string) report.Problem {
	return report.Problemf(model.ReasonReplacing, "the new load balancer %s is not ready: %s", p.replacement.successor.LoadBalancer.ID, why)
}

func (p *pass) isSuccessorOverdue() bool {
	return time.Since(p.replacement.successor.LoadBalancer.CreatedAt) > successorPatience
}

// waitForSuccessor asks for another pass, or fails if that has gone on for too long.
func (p *pass) waitForSuccessor(why string) error {
	problem := p.successorNotReady(why)
	if p.isSuccessorOverdue() {
		return problem.WithRemedy("Check that it can reach the Nodes' ports, or ask the cloud's operator. To give up, remove the annotation " + model.ReplaceAnnotation)
	}
	p.notice(problem.WithRemedy("The old one serves meanwhile"))
	p.result.RequeueAfter = successorPoll
	return nil
}
