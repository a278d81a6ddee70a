package service

import (
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// checkNotPaused returns a Problem if the cloud is not to be written to for a Service.
// Whoever mistypes the value in an incident meant to pause, so only "false" does not.
func checkNotPaused(service *v1.Service) *report.Problem {
	value, isSet := service.Annotations[pausedAnnotation]
	if !isSet || value == "false" {
		return nil
	}
	held := "its load balancer follows neither the Service, nor the Nodes, nor the pods"
	if !asksForLoadBalancer(service) {
		held = "its load balancer is not deleted, and its finalizer stays"
	}
	return report.Problemf(model.ReasonPaused, "the annotation %s is %.20q, so %s", pausedAnnotation, value, held).
		WithRemedy("Remove it when the work by hand is done; whatever differs from the Service is then put back")
}

// pause takes the place of a pass.
func (c *Controller) pause(s *state, problem *report.Problem) {
	s.isPaused = true
	s.backOff = backOff{}
	c.reporter.Clear(s.service.UID)
	c.reporter.Notify(s.service, []*report.Problem{problem})
	s.assessOnce(assessment{trouble: problem})
}

// resume makes a pass due, and keeps a shift from going by pools that may have been changed by hand.
func (s *state) resume() {
	if s.isPaused {
		s.isPaused = false
		s.inputs.service = digest{}
		s.needsShift.Store(false)
	}
}
