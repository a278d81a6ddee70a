package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// cloudChoice is all that settling on a Service's cloud depends on. After a failure, a change to it ends the back-off.
type cloudChoice struct {
	annotation string
	recorded   whereabouts
	wants      bool
	generation int64
}

// settleCloud returns the cloud for a Service's pass, or nil if it is to have none now. In that case
// it has reported why, and has set the back-off or returns the error of a write to Kubernetes.
func (c *Controller) settleCloud(ctx context.Context, s *state) (_ *cloud.Scope, writeErr error) {
	service := s.service
	choice := cloudChoice{service.Annotations[cloudAnnotation], whereaboutsIn(service), Wants(service), c.cluster.clouds.Generation()}
	if choice == s.failedChoice && time.Now().Before(s.backOff.retryAt) {
		return nil, nil
	}
	scope, err := c.cloudOf(ctx, s)
	if err == nil && isToMove(service, scope, c.cluster.askedCloud(service)) && !s.hasBeenPublished {
		if err = c.leaveCloud(ctx, s, scope); err == nil {
			return nil, c.startAnew(ctx, s)
		}
	}
	if err == nil && isLeftToOthers(service, scope) {
		s.backOff = backOff{}
		c.reporter.Clear(service.UID)
		return nil, nil
	}
	if err == nil {
		if problem := c.cluster.checkServed(service, scope); problem != nil {
			err = problem
		}
	}

	switch {
	case ctx.Err() != nil:
		return nil, nil
	case err != nil:
		s.failedChoice = choice
		s.backOff.retriesQuickly = false
		s.backOff.fail(time.Now(), false)
		c.reporter.Warn(service, report.WarningOf(cannotReconcile, loadbalancer.Explain(err)))
		return nil, nil
	case s.failedChoice != cloudChoice{}:
		// A pass is due at once, and it ends the Warning.
		s.failedChoice = cloudChoice{}
		s.backOff = backOff{retryAt: time.Now()}
	}
	return scope, nil
}

// cloudOf is cluster.findCloud with a memory, for the time until the Service has a record of its cloud.
func (c *Controller) cloudOf(ctx context.Context, s *state) (*cloud.Scope, error) {
	scope := c.cluster.recordedCloud(s.service)
	if scope == nil && (s.hasHadPass() || !isNew(s.service)) {
		scope = c.cluster.clouds.Named(s.cloudName)
	}
	if scope == nil {
		var err error
		if scope, err = c.cluster.findCloud(ctx, c.engine, s.service); err != nil {
			return nil, err
		}
	}
	s.cloudName = scope.Name
	return scope, nil
}

// leaveCloud removes whatever has been made for a Service that is to move.
func (c *Controller) leaveCloud(ctx context.Context, s *state, scope *cloud.Scope) error {
	if !servesServices(scope) {
		return nil
	}
	result, err := c.engine.Release(ctx, scope, c.cluster.sourceOf(s.service, scope).request)
	c.wakeSharers(result)
	if err != nil {
		problem := *loadbalancer.Explain(err)
		problem.Cause = "the Service moves once it has nothing left in the cloud " + scope.Name + ": " + problem.Cause
		return &problem
	}
	return nil
}

// startAnew queues a Service that has left its cloud for a first pass in the one that it asks for.
func (c *Controller) startAnew(ctx context.Context, s *state) error {
	hasRecord := whereaboutsIn(s.service) != whereabouts{}
	if hasRecord {
		err := c.reporter.PatchService(ctx, s.service, "forget where the load balancer was", func(edited *v1.Service) { delete(edited.Annotations, model.LocationAnnotation) })
		if err != nil {
			return err
		}
	} else {
		c.queue.Add(keyOf(s.service))
	}
	c.engine.Forget(string(s.service.UID))
	s.forgetLoadBalancer()
	s.backOff = backOff{}
	if asked := c.cluster.askedCloud(s.service); asked != nil {
		s.cloudName = asked.Name
	}
	return nil
}
