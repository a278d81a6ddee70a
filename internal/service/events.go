package service

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// A Service's Events have two sources, as they do with OCCM. Alerts match on both.
const (
	// controllerComponent has the Events that every provider has, which are below.
	controllerComponent = "service-controller"
	// providerComponent has the Warnings, whose reasons are in model/problems.go, and reasonUpdated.
	providerComponent = "cloud-provider-openstack"
)

const (
	reasonEnsuring = "EnsuringLoadBalancer"
	reasonEnsured  = "EnsuredLoadBalancer"
	reasonUpdated  = "UpdatedLoadBalancer"
	// cannotReconcile starts the Warning of a pass that failed.
	cannotReconcile = "Cannot bring the load balancer in line"
)

// events records the Events of the framework's service controller, under its reasons and in its words.
type events struct{ recorder record.EventRecorder }

func (e events) ensuring(service *v1.Service, eligibleNodes int) {
	e.recorder.Event(service, v1.EventTypeNormal, reasonEnsuring, "Ensuring load balancer")
	if eligibleNodes == 0 {
		e.recorder.Event(service, v1.EventTypeWarning, "UnAvailableLoadBalancer", "There are no available nodes for LoadBalancer")
	}
}

func (e events) ensured(service *v1.Service) {
	e.recorder.Event(service, v1.EventTypeNormal, reasonEnsured, "Ensured load balancer")
}

func (e events) ensureFailed(service *v1.Service, problem *report.Problem) {
	e.recorder.Eventf(service, v1.EventTypeWarning, "SyncLoadBalancerFailed", "Error syncing load balancer: failed to ensure load balancer: %v", problem)
}

func (e events) releasing(service *v1.Service) {
	e.recorder.Event(service, v1.EventTypeNormal, "DeletingLoadBalancer", "Deleting load balancer")
}

func (e events) released(service *v1.Service) {
	e.recorder.Event(service, v1.EventTypeNormal, "DeletedLoadBalancer", "Deleted load balancer")
}

func (e events) releaseFailed(service *v1.Service, problem *report.Problem) {
	e.recorder.Eventf(service, v1.EventTypeWarning, "SyncLoadBalancerFailed", "Error syncing load balancer: failed to delete load balancer: %v", problem)
}

func (e events) abandonedReleaseFailed(service *v1.Service, problem *report.Problem) {
	e.recorder.Eventf(service, v1.EventTypeWarning, "DeleteLoadBalancerFailed", "Error deleting load balancer: %v", problem)
}
