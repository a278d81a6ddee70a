package service

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// publish writes the outcome after each pass, and again if our annotations are taken off. A status that
// someone else changes waits for the next pass, so that two controllers cannot fight over it at full speed.
func (c *Controller) publish(ctx context.Context, s *state) error {
	service := c.cluster.service(keyOf(s.service))
	if service == nil || !s.classes.wants(service) {
		return nil
	}
	if s.outcome != nil && (!s.outcome.appliesTo(service) || slices.ContainsFunc(s.outcome.status.Ingress, s.isLost)) {
		s.outcome = nil
		s.isOutcomeUnwritten = false
	}
	if s.outcome == nil {
		return c.publishFailure(ctx, s, service)
	}
	isCacheBehind := service == s.patched
	if !isCacheBehind && !s.outcome.isInAnnotationsOf(service) && !s.backOff.isWaiting() {
		s.isOutcomeUnwritten = true
	}
	if !s.isOutcomeUnwritten {
		return c.publishLocation(ctx, s, service)
	}

	err := c.patch(ctx, s, service, "publish the load balancer's address", func(edited *v1.Service) {
		s.outcome.writeTo(edited)
		recordLocation(edited, s.location)
	})
	if err != nil {
		return err
	}
	s.patched = service
	s.isOutcomeUnwritten = false
	if s.isEnsuredUnannounced {
		s.isEnsuredUnannounced = false
		c.events.ensured(service)
	}
	return nil
}

// publishLocation is for a Service with no other write to make. One whose passes fail may have a load balancer too.
func (c *Controller) publishLocation(ctx context.Context, s *state, service *v1.Service) error {
	if service == s.patched || !lacksLocation(service, s.location) {
		return nil
	}
	err := c.patch(ctx, s, service, "record where the load balancer is", func(edited *v1.Service) { recordLocation(edited, s.location) })
	if err == nil {
		s.patched = service
	}
	return err
}

// publishFailure is for a Service with no outcome to write. Its DNS must not lead to an address that another tenant can get.
func (c *Controller) publishFailure(ctx context.Context, s *state, service *v1.Service) error {
	if !s.publishesLostIP(service) {
		return c.publishLocation(ctx, s, service)
	}
	return c.patch(ctx, s, service, "withdraw the load balancer's address", func(edited *v1.Service) {
		edited.Status.LoadBalancer.Ingress = slices.DeleteFunc(edited.Status.LoadBalancer.Ingress, s.isLost)
	})
}

func (s *state) isLost(ingress v1.LoadBalancerIngress) bool { return s.lostIPs.has(addressOf(ingress)) }

func (s *state) publishesLostIP(service *v1.Service) bool {
	return slices.ContainsFunc(service.Status.LoadBalancer.Ingress, s.isLost)
}
