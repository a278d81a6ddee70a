package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func TestEachOfOurServicesCountsOnceForEachCondition(t *testing.T) {
	assessed := func(address string, trouble *report.Problem) *v1.Service {
		service := givenWith().service
		if address != "" {
			service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: address}}
		}
		assessment{trouble: trouble}.writeTo(service)
		return service
	}
	sound := assessed("192.0.2.1", nil)
	beingDeleted := sound.DeepCopy()
	beingDeleted.DeletionTimestamp = new(metav1.Now())
	beingDeleted.Finalizers = []string{servicehelper.LoadBalancerCleanupFinalizer}
	ofAnotherClass := sound.DeepCopy()
	ofAnotherClass.Spec.LoadBalancerClass = new("example.com/other")
	clusterIP := &v1.Service{Spec: v1.ServiceSpec{Type: v1.ServiceTypeClusterIP}}

	assert.Equal(t, map[conditionState]int{
		{"LoadBalancerReady", "True", "EnsuredLoadBalancer"}:             3,
		{"LoadBalancerReady", "False", "EnsuringLoadBalancer"}:           1,
		{"LoadBalancerReady", "Unknown", ""}:                             1,
		{"LoadBalancerDegraded", "False", "EnsuredLoadBalancer"}:         2,
		{"LoadBalancerDegraded", "True", "LoadBalancerNoHealthyMembers"}: 1,
		{"LoadBalancerDegraded", "False", "EnsuringLoadBalancer"}:        1,
		{"LoadBalancerDegraded", "Unknown", ""}:                          1,
	}, countConditions([]*v1.Service{
		sound, beingDeleted, ofAnotherClass, clusterIP,
		assessed("192.0.2.2", new(report.Problemf(model.ReasonNoHealthyMembers, "all are down"))),
		assessed("", nil),
		givenWith().service,
	}, classes{}))
}
