package service

import (
	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// classes says which Services are ours, by spec.loadBalancerClass. The zero value takes those that have none.
// It is read once, at the start, so that no reload changes whose a Service is in the middle of a pass.
type classes struct {
	// own is service-class, or empty.
	own             string
	leavesUnclassed bool
}

func classesOf(cfg *config.Config) classes {
	return classes{own: cfg.LoadBalancer.ServiceClass, leavesUnclassed: cfg.LoadBalancer.LeavesUnclassed}
}

func asksForLoadBalancer(service *v1.Service) bool {
	return service.Spec.Type == v1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
}

// wants reports whether a Service is ours to give a load balancer.
func (c classes) wants(service *v1.Service) bool {
	return asksForLoadBalancer(service) && !c.isForeign(service)
}

// isForeign reports whether a Service is another controller's to serve.
func (c classes) isForeign(service *v1.Service) bool {
	if class := service.Spec.LoadBalancerClass; class != nil {
		return *class != c.own
	}
	return c.leavesUnclassed && service.Spec.Type == v1.ServiceTypeLoadBalancer
}

// mayUseOctavia is wants, and is also true where OCCM, or we under other settings, may have given a Service a load balancer.
func (c classes) mayUseOctavia(service *v1.Service) bool {
	return c.wants(service) || asksForLoadBalancer(service) && (service.Spec.LoadBalancerClass == nil || hasClassFinalizer(service))
}

// getsPass reports whether a Controller that has just started makes a pass over a Service.
func (c classes) getsPass(service *v1.Service) bool {
	return c.wants(service) || c.hasFinalizer(service) && c.checkNotLeftBehind(service) == nil
}

// checkNotLeftBehind returns a Problem for a Service that we served under other settings. It is taken not to have changed, so its load balancer is not released.
func (c classes) checkNotLeftBehind(service *v1.Service) *report.Problem {
	const leftAlone = ", so its load balancer is neither kept up nor deleted"
	class := service.Spec.LoadBalancerClass
	switch {
	case class != nil && *class != c.own && hasClassFinalizer(service):
		return report.Problemf(model.ReasonClassNotServed, "the Service has the class %q, which is not service-class in the cloud config, and has our finalizer"+leftAlone, *class).
			WithRemedy("If service-class has changed, set it back. Or change the Service's type to ClusterIP, which has its load balancer deleted")
	case class == nil && c.leavesUnclassed && !hasClassFinalizer(service) && servicehelper.HasLBFinalizer(service) && whereaboutsIn(service) != whereabouts{}:
		return report.Problemf(model.ReasonClassNotServed, "the Service has no class, and serve-unclassed is now false"+leftAlone).
			WithRemedy("Set serve-unclassed back; or, if another controller serves it now, remove the annotation " + model.LocationAnnotation)
	}
	return nil
}
