package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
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
//
// If a Service with no address yet asks for another cloud, this deletes what it has in its present one.
func (c *Controller) settleCloud(ctx context.Context, s *state) (_ *cloud.Scope, writeErr error) {
	service := s.service
	choice := cloudChoice{service.Annotations[cloudAnnotation], whereaboutsIn(service), c.cluster.classes.wants(service), c.cluster.clouds.Generation()}
	if choice == s.failedChoice && time.Now().Before(s.backOff.retryAt) {
		return nil, nil
	}
	scope, err := c.cloudOf(ctx, s)
	asked := c.cluster.askedCloud(service)
	if err == nil && c.cluster.isToMove(service, scope, asked) && !s.hasBeenPublished {
		if err = c.leaveCloud(ctx, s, scope); err == nil {
			return nil, c.startAnew(ctx, s, asked)
		}
	}
	if err == nil && isLeftToOthers(service, scope) {
		s.backOff = backOff{}
		c.reporter.Clear(service.UID)
		s.assessOnce(assessment{isWithdrawn: true})
		return nil, nil
	}
	if err == nil {
		if problem := c.cluster.checkServed(service, scope); problem != nil {
			err = problem
		}
	}

	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		s.failedChoice = choice
		s.backOff.retriesQuickly = false
		s.backOff.fail(time.Now(), false)
		c.warn(s, loadbalancer.Explain(err))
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
	isNamedInRecord := whereaboutsIn(s.service).cloudName != ""
	if scope == nil && !isNamedInRecord && (s.hasHadPass() || s.release != nil || !isNew(s.service)) {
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

// startAnew records that a Service has left its cloud for the one that it asks for. Its next version gets a first pass there.
func (c *Controller) startAnew(ctx context.Context, s *state, asked *cloud.Scope) error {
	err := c.reporter.PatchService(ctx, s.service, "record the load balancer's cloud", func(edited *v1.Service) {
		delete(edited.Annotations, model.LocationAnnotation)
		recordCloud(edited, asked)
	})
	if err != nil {
		return err
	}
	c.engine.Forget(string(s.service.UID))
	s.forgetLoadBalancer()
	s.backOff = backOff{}
	s.cloudName = asked.Name
	return nil
}
