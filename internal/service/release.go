package service

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// release serves a Service that is being deleted, or has another type or a class now.
// It returns the error of its write to Kubernetes.
//
//  1. Remove what the Service has in the cloud.
//  2. Only then remove the finalizer, with the status and our annotations.
func (c *Controller) release(ctx context.Context, s *state) error {
	service := s.service
	problem := c.releasePass(ctx, s)
	if problem != nil {
		c.warn(s, problem)
		c.events.releaseFailed(service, problem)
	}
	if s.release.result == nil || service == s.patched {
		return nil
	}
	c.reporter.Clear(service.UID)
	s.assessOnce(assessment{isWithdrawn: true})

	if !s.mayRemoveFinalizer() {
		return nil
	}
	err := c.patch(ctx, s, service, "remove the finalizer", func(edited *v1.Service) { s.classes.unpublish(edited, *s.release.result) })
	if err != nil {
		return err
	}
	s.patched = service
	if s.hasBeenOurs() && !s.release.isAnnounced {
		s.release.isAnnounced = true
		c.events.released(service)
	}
	// The state outlives the finalizer in the cache, or else that would start another release.
	s.isFinished = !s.classes.hasFinalizer(service)
	return nil
}

// releaseAbandoned serves a Service that was deleted after someone took its finalizer off.
func (c *Controller) releaseAbandoned(ctx context.Context, s *state) {
	if !s.mayReleaseAbandoned() {
		s.isFinished = true
		return
	}
	// The gauge counts Services, and this is none any more.
	c.reporter.Forget(s.service.UID)
	problem := c.releasePass(ctx, s)
	if problem != nil {
		c.events.abandonedReleaseFailed(s.service, problem)
	}
	s.isFinished = s.release.result != nil
}

// releasePass makes a pass if one is due, and returns why it failed, if it did.
func (c *Controller) releasePass(ctx context.Context, s *state) *report.Problem {
	service := s.service
	if s.release == nil {
		s.startRelease()
		c.reporter.ClearRefusal(service.UID)
	}
	if s.release.result != nil {
		return nil
	}
	scope, _ := c.settleCloud(ctx, s) // It writes only to a Service that wants a load balancer.
	if scope == nil {
		return nil
	}
	source := c.cluster.sourceOf(service, scope)
	why := s.triggerOf(source.inputs(), time.Now())
	if why == notDue {
		return nil
	}

	free := c.slotsOf(scope).take(ctx, nil)
	defer free()
	// While it waited for the slot, the Service may have come to want its load balancer again, or to keep its floating IP.
	if latest := c.cluster.service(keyOf(service)); ctx.Err() != nil || latest != nil && latest != service {
		return nil
	}
	request := source.request
	if s.isOurs {
		// We have just served it, so the names and annotations are ours whatever its class is now.
		request.OnlyTagsAreProof = false
	}
	if !request.OnlyTagsAreProof {
		c.events.releasing(service)
	}

	s.begin(why)
	s.inputs = source.inputs()
	started := time.Now()
	result, err := c.engine.Release(ctx, source.scope, request)
	c.wakeSharers(result)
	c.reporter.Notify(service, result.Notices)
	s.release.hasFoundOurs = s.release.hasFoundOurs || len(result.Changes) > 0
	if ctx.Err() != nil {
		return nil
	}
	observePass(operationDelete, why, started, err)
	if err != nil {
		s.backOff.fail(time.Now(), false)
		return loadbalancer.Explain(err)
	}
	s.backOff = backOff{}
	s.release.result = &result
	return nil
}
