package service

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ensure serves a Service that wants a load balancer. It returns the error of its last write to Kubernetes.
//
//  1. Settle which cloud it is in.
//  2. Add the finalizer, without which nothing would clean up.
//  3. Shift its traffic, if pods or Nodes have come or gone.
//  4. Make a pass, if one is due.
//  5. Write the outcome to the Service.
func (c *Controller) ensure(ctx context.Context, s *state) error {
	s.release = nil
	s.hasBeenPublished = s.hasBeenPublished || isPublished(s.service)
	scope, err := c.settleCloud(ctx, s)
	if scope == nil {
		return err
	}
	c.firstReads.await(scope)
	if !needsFinalizer(s.service) {
		if !s.isOutcomeUnwritten && s.unwritten == nil && !s.publishesLostIP(s.service) && !lacksLocation(s.service, s.location) {
			// Someone else may have made the write that was refused.
			c.reporter.ClearRefusal(s.service.UID)
		}
	} else {
		if !isPublished(s.service) {
			s.assess(assessment{})
		}
		err := c.patch(ctx, s, s.service, "add the finalizer", func(edited *v1.Service) {
			addFinalizer(edited)
			recordCloud(edited, scope)
		})
		// A load balancer that is in use goes on following the Nodes. In every other
		// case, the Service's next version or the retry of the write brings us back.
		if !report.IsRefusal(err) || !isPublished(s.service) {
			return err
		}
	}

	// All that has been signalled so far is dealt with below.
	select {
	case <-s.hasUrgentWork:
	default:
	}
	source := c.cluster.sourceOf(s.service, scope)
	c.shift(ctx, s, source)
	why := s.triggerOf(source.currentInputs(), time.Now())
	if why != notDue {
		c.ensurePass(ctx, s, source, why)
	}
	return c.publish(ctx, s)
}

func (c *Controller) ensurePass(ctx context.Context, s *state, source *source, why trigger) {
	service := source.service
	// A Service that is being set up takes a slot, and its Events say how that goes. One that is only kept up does neither.
	isSettingUp := why == edited || !s.isEnsured
	operation := operationUpdate
	if isSettingUp {
		operation = operationEnsure
		// Members must not wait behind load balancers that take minutes to build.
		areMembersDue := isPublished(service) && s.hasHadPass() && (source.nodes != s.inputs.nodes || s.needsPassForMembers)
		if !areMembersDue {
			free := c.slotsOf(source.scope).take(ctx, s.slotWaiver())
			defer free()
		}
		if ctx.Err() != nil || !source.IsCurrent() {
			return
		}
		c.events.ensuring(service, len(c.cluster.nodes.current().eligible))
	}

	isShifting := s.needsPassForMembers || s.backOff.retriesQuickly
	s.begin(why)
	started := time.Now()
	run := c.engine.Reconcile
	if why == driftCheck && s.interruptedChecks < maxInterruptedChecks {
		run = c.engine.Check
	}
	result, err := run(ctx, source.scope, source)
	if errors.Is(err, loadbalancer.ErrInterrupted) {
		s.interruptedChecks++
		s.isDriftCheckDue.Store(true)
		c.queue.AddAfter(keyOf(service), firstRetryDelay)
		return
	}
	s.interruptedChecks = 0
	s.inputs = source.inputs()
	s.location = whereaboutsOf(result.Location, source.scope)
	s.isMissing = result.IsMissing || s.isMissing && s.location == whereabouts{}
	s.lostIPs.add(result.LostIPs)
	c.wakeSharers(result)
	result.Notices = source.explainAll(result.Notices)
	c.reporter.Notify(service, result.Notices)
	c.announceMembers(service, result)
	if result.Announcement != "" {
		c.reporter.Announce(service, reasonUpdated, result.Announcement)
	}
	if ctx.Err() != nil || errors.Is(err, loadbalancer.ErrOutdated) {
		// The work is half done. It is due again even if the edit has been undone by now.
		s.backOff.retryAt = time.Now()
		return
	}
	observePass(operation, why, started, err)

	if err != nil {
		problem := source.explain(err)
		s.backOff.retriesQuickly = isShifting && s.hasBeenPublished && passesByItself(problem)
		s.backOff.fail(time.Now(), s.hasBeenPublished || canNodesMend(problem))
		s.isEnsuredUnannounced = false
		c.warn(s, problem)
		if isSettingUp {
			c.events.ensureFailed(service, problem)
		}
		return
	}
	s.assess(assessment{trouble: troubleOf(result)})
	if result.Defect != nil {
		c.reporter.Warn(service, report.WarningOf(cannotReconcile, result.Defect))
	} else {
		c.reporter.Clear(service.UID)
	}
	switch {
	case result.NeedsRepair:
		s.backOff.retriesQuickly = false
		s.backOff.fail(time.Now(), true)
	case result.RequeueAfter > 0:
		// The delay is kept, so that a successor which fails each time that it is built is tried ever more rarely.
		s.backOff = backOff{delay: s.backOff.delay, retryAt: time.Now().Add(result.RequeueAfter), followsNodes: true}
	default:
		s.backOff = backOff{}
	}
	s.isEnsured = true
	s.isEnsuredUnannounced = s.isEnsuredUnannounced || isSettingUp
	s.lostIPs.remove(result.Addresses)
	s.outcome = outcomeOf(result, source.set)
	s.isOutcomeUnwritten = true
}

// passesByItself reports whether a problem is an outage or a wait, and not a refusal.
func passesByItself(problem *report.Problem) bool {
	return problem.Reason == report.ReasonCloudUnreachable || problem.Reason == model.ReasonPending
}

// canNodesMend reports whether other Nodes could make a pass work that failed.
func canNodesMend(problem *report.Problem) bool {
	return problem.Reason == model.ReasonNoMembers || problem.Reason == model.ReasonSourceRangesIgnored
}
