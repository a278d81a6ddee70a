package service

import (
	"context"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The types of our conditions.
const (
	conditionReady    = "LoadBalancerReady"
	conditionDegraded = "LoadBalancerDegraded"
)

// assessment is what a Service's conditions are made from, beside its address.
type assessment struct {
	// trouble is nil if the Service is served as it asks, or has yet to be tried.
	trouble *report.Problem
	// isMissing is set if the cloud has no load balancer for it, whatever its status says.
	isMissing bool
	// isWithdrawn is set if the Service is to have no conditions of ours.
	isWithdrawn bool
	// generation is that of the Service that was assessed.
	generation int64
}

// degradingReasons are those of the notices that mean "not as asked". The others are of something that is over, or does no harm.
var degradingReasons = []report.Reason{
	model.ReasonNoHealthyMembers, model.ReasonNoMembers, model.ReasonInError, model.ReasonSourceRangesIgnored, model.ReasonTooManyNodesDown,
	model.ReasonReplacing, model.ReasonNotReplaced, model.ReasonCloudNotChanged, model.ReasonIPNotApplied, model.ReasonForcedInternal,
	model.ReasonSingleStack, model.ReasonProviderLimit, model.ReasonInvalidSetting, model.ReasonMethodUnknown, model.ReasonNodeLeftOut,
	model.ReasonMonitorMissing, model.ReasonEndpointsUnknown, model.ReasonUnknownAnnotation,
}

// troubleOf returns the worst of what a pass that worked has found, or nil. degradingReasons has the worst first.
func troubleOf(result loadbalancer.Result) *report.Problem {
	if result.Defect != nil {
		return result.Defect
	}
	for _, reason := range degradingReasons {
		if notice := model.Find(result.Notices, func(p *report.Problem) bool { return p.Reason == reason }); notice != nil {
			return notice
		}
	}
	return nil
}

// writeTo sets our two conditions, and leaves those of others.
func (a assessment) writeTo(service *v1.Service) {
	if a.isWithdrawn {
		removeConditions(service)
		return
	}
	isServed := isPublished(service) && !a.isMissing
	ready := metav1.Condition{Type: conditionReady, Status: metav1.ConditionTrue, Reason: reasonEnsured, Message: "The load balancer has its address."}
	degraded := metav1.Condition{Type: conditionDegraded, Status: metav1.ConditionFalse, Reason: reasonEnsured, Message: "The load balancer is as the Service asks."}
	if !isServed {
		ready = metav1.Condition{Type: conditionReady, Status: metav1.ConditionFalse, Reason: reasonEnsuring, Message: "The load balancer is being set up."}
		if a.trouble != nil {
			ready.Reason = string(a.trouble.Reason)
			ready.Message = a.trouble.Error()
		}
		degraded.Reason = ready.Reason
		degraded.Message = "The load balancer does not serve; see " + conditionReady + "."
	} else if a.trouble != nil {
		degraded = metav1.Condition{Type: conditionDegraded, Status: metav1.ConditionTrue, Reason: string(a.trouble.Reason), Message: a.trouble.Error()}
	}
	for _, condition := range []metav1.Condition{ready, degraded} {
		condition.ObservedGeneration = a.generation
		meta.SetStatusCondition(&service.Status.Conditions, condition)
	}
}

func isOurCondition(c metav1.Condition) bool {
	return c.Type == conditionReady || c.Type == conditionDegraded
}

func hasConditions(service *v1.Service) bool {
	return slices.ContainsFunc(service.Status.Conditions, isOurCondition)
}

func removeConditions(service *v1.Service) {
	if hasConditions(service) {
		service.Status.Conditions = slices.DeleteFunc(service.Status.Conditions, isOurCondition)
	}
}

// hasStaleConditions is for a Service that stopped asking for a load balancer before it had a finalizer.
func hasStaleConditions(service *v1.Service) bool {
	return service.Spec.Type != v1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil && hasConditions(service)
}

// assess makes the conditions due. They are written once for each call, so that two controllers cannot fight over them at full speed.
func (s *state) assess(a assessment) {
	a.generation = s.service.Generation
	a.isMissing = s.isMissing
	s.assessed = &a
	s.unwritten = &a
}

// assessOnce is assess for a state that is found again at every change of the Service, our own writes included.
func (s *state) assessOnce(a assessment) {
	a.generation = s.service.Generation
	a.isMissing = s.isMissing
	if s.assessed == nil || !reflect.DeepEqual(*s.assessed, a) {
		s.assess(a)
	}
}

// warn reports trouble that stops a pass, or calls for another.
func (c *Controller) warn(s *state, trouble *report.Problem) {
	c.reporter.Warn(s.service, report.WarningOf(cannotReconcile, trouble))
	// Another controller's Service is looked at only for what may be left of ours.
	if s.isOurs || !s.classes.isForeign(s.service) {
		s.assess(assessment{trouble: trouble})
	}
}

// patch is Reporter.PatchService, and takes any conditions that are due along. Once that has
// been refused it no longer does, so that a policy against conditions holds up nothing else.
func (c *Controller) patch(ctx context.Context, s *state, service *v1.Service, what string, edit func(*v1.Service)) error {
	if s.unwritten == nil || s.writesConditionsAlone {
		return c.reporter.PatchService(ctx, service, what, edit)
	}
	err := c.reporter.PatchService(ctx, service, what, func(edited *v1.Service) {
		edit(edited)
		s.unwritten.writeTo(edited)
	})
	s.writesConditionsAlone = report.IsRefusal(err)
	if err == nil {
		s.unwritten = nil
	}
	return err
}

// publishConditions writes those that no other write has taken along.
func (c *Controller) publishConditions(ctx context.Context, s *state) error {
	if s.unwritten == nil {
		return nil
	}
	service := c.cluster.service(keyOf(s.service))
	if service == nil {
		return nil
	}
	edited := service.DeepCopy()
	s.unwritten.writeTo(edited)
	if equality.Semantic.DeepEqual(service.Status, edited.Status) {
		s.unwritten = nil
		return nil
	}
	if err := c.reporter.PatchService(ctx, service, "set the Service's conditions", s.unwritten.writeTo); err != nil {
		return err
	}
	s.unwritten = nil
	s.writesConditionsAlone = false
	return nil
}
