package service

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// A shift moves a Service's traffic between its Nodes, because pods have moved or a Node has died.
// Requests are being lost meanwhile, so it is not gathered with other changes, and waits for no slot.

// shiftByName is for a Service whose endpoints have moved.
func (c *Controller) shiftByName(name types.NamespacedName) {
	service, err := c.cluster.services.Services(name.Namespace).Get(name.Name)
	if err == nil && isLocal(service) {
		c.requestShift(service)
	}
}

func (c *Controller) shiftAll(isAffected func(*v1.Service) bool) {
	for _, service := range c.cluster.allServices() {
		if isAffected(service) {
			c.requestShift(service)
		}
	}
}

func (c *Controller) requestShift(service *v1.Service) {
	s := c.knownState(service.UID)
	if s == nil || !c.cluster.classes.wants(service) || !c.cluster.mayWantDynamicMembers(service) {
		return
	}
	s.needsShift.Store(true)
	c.queue.Add(keyOf(service))
	c.engine.InterruptChecks(service.Annotations[model.IDAnnotation])
	signal(s.hasUrgentWork)
}

// mayWantDynamicMembers does not ask which cloud the Service is in, since that would parse its annotations.
func (c *cluster) mayWantDynamicMembers(service *v1.Service) bool {
	return slices.ContainsFunc(c.clouds.All(), func(scope *cloud.Scope) bool { return wantsDynamicMembers(service, scope.Config) })
}

// shift writes to the pools as the engine remembers them. If it cannot, the shift stays due, and takes a pass.
func (c *Controller) shift(ctx context.Context, s *state, source *source) {
	if !s.needsShift.Swap(false) || !wantsDynamicMembers(s.service, source.scope.Config) {
		return
	}
	started := time.Now()
	result, err := c.engine.Shift(ctx, source.scope, string(s.service.UID))
	c.reporter.Notify(s.service, source.explainAll(result.Notices))
	c.announceMembers(s.service, result)
	s.needsPassForMembers = s.needsPassForMembers || err != nil
	switch {
	case errors.Is(err, loadbalancer.ErrPoolsUnknown) || ctx.Err() != nil:
	case err != nil:
		// The pass would wait as long again before it said so.
		if problem := loadbalancer.Explain(err); problem.Reason == model.ReasonPending {
			c.reporter.Warn(s.service, report.WarningOf(cannotReconcile, problem))
		}
		klog.ErrorS(err, "Cannot shift a Service's traffic at once, so its load balancer is read anew", "service", klog.KObj(s.service))
	case len(result.Changes) > 0:
		shiftDuration.Observe(time.Since(started).Seconds())
	}
}

func (c *Controller) announceMembers(service *v1.Service, result loadbalancer.Result) {
	if !result.HasChangedMembers || !isPublished(service) {
		return
	}
	message := "Updated the load balancer's members"
	if result.MembersBecause != "" {
		message += ": " + result.MembersBecause
	}
	c.reporter.Announce(service, reasonUpdated, message)
}
