package service

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"
)

// classFinalizer is on the Services of our class, in place of the framework's. The framework's controller, as in OCCM,
// takes its own off any Service that is deleted, and would not wait for us. It is a stored format.
const classFinalizer = ownPrefix + "cleanup"

// hasFinalizer reports whether a Service has one that may be ours to remove.
func (c classes) hasFinalizer(service *v1.Service) bool {
	return hasClassFinalizer(service) || !c.leavesUnclassed && servicehelper.HasLBFinalizer(service)
}

func hasClassFinalizer(service *v1.Service) bool {
	return slices.Contains(service.Finalizers, classFinalizer)
}

// finalizerFor returns the one that a Service of ours gets.
func finalizerFor(service *v1.Service) string {
	if service.Spec.LoadBalancerClass != nil {
		return classFinalizer
	}
	return servicehelper.LoadBalancerCleanupFinalizer
}

func needsFinalizer(service *v1.Service) bool {
	return !slices.Contains(service.Finalizers, finalizerFor(service))
}

func addFinalizer(service *v1.Service) {
	if needsFinalizer(service) {
		service.Finalizers = append(service.Finalizers, finalizerFor(service))
	}
}

func (c classes) removeFinalizers(service *v1.Service) {
	service.Finalizers = slices.DeleteFunc(service.Finalizers, func(name string) bool {
		return name == classFinalizer || name == servicehelper.LoadBalancerCleanupFinalizer && !c.leavesUnclassed
	})
}
