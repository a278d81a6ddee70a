package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestWhichLossesTakeEveryReadyEndpoint(t *testing.T) {
	type slice = discoveryv1.EndpointSlice
	for why, c := range map[string]struct {
		pods, want string
		// change is given the first slice, and a second that has no endpoints.
		change func(service *v1.Service, first, second *slice)
	}{
		"one hypervisor":            {pods: "a1 a1x", want: "1:2 a:2"},
		"one zone":                  {pods: "a1 a2", want: "a:2"},
		"two zones":                 {pods: "a1 b3"},
		"a single endpoint":         {pods: "a1", want: "1:1 a:1"},
		"the others are not ready":  {pods: "a1 b3:starting d5:terminating", want: "1:1 a:1"},
		"none is ready":             {pods: "a1:starting"},
		"an unknown host":           {pods: "a1 a", want: "a:2"},
		"a Node that is not listed": {pods: "a1 gone"},
		"no nodeName":               {"a1 a1", "", func(_ *v1.Service, first, _ *slice) { first.Endpoints[1].NodeName = nil }},
		"no condition":              {"a1 a1:starting", "1:2 a:2", func(_ *v1.Service, first, _ *slice) { first.Endpoints[1].Conditions.Ready = nil }},
		"a ClusterIP":               {"a1", "", func(s *v1.Service, _, _ *slice) { s.Spec.Type = v1.ServiceTypeClusterIP }},
		"it is being deleted":       {"a1", "", func(s *v1.Service, _, _ *slice) { s.DeletionTimestamp = new(metav1.Now()) }},
		"another namespace's slice": {"a1", "", func(_ *v1.Service, first, _ *slice) { first.Namespace = "elsewhere" }},
		"two slices": {"a1 b3", "", func(_ *v1.Service, first, second *slice) {
			second.Endpoints = first.Endpoints[1:]
			first.Endpoints = first.Endpoints[:1]
		}},
		"two IP families": {"a1 a1", "1:2 a:2", func(_ *v1.Service, first, second *slice) {
			second.AddressType = discoveryv1.AddressTypeIPv6
			for i, e := range first.Endpoints {
				e.Addresses = []string{fmt.Sprint("fd00::", i+1)}
				second.Endpoints = append(second.Endpoints, e)
			}
		}},
		"endpoints that name no pod": {"a1 a1", "1:2 a:2", func(_ *v1.Service, first, second *slice) {
			first.Endpoints[0].TargetRef = nil
			first.Endpoints[1].TargetRef = nil
			second.Endpoints = first.Endpoints
		}},
	} {
		service := cluster.NewService("web")
		first := cluster.NewEndpointSlice(service, strings.Fields(c.pods)...)
		second := cluster.NewEndpointSlice(service)
		if c.change != nil {
			c.change(service, first, second)
		}
		l := NewLoadBalancers()
		l.AddService(service)
		l.AddSlice(first)
		l.AddSlice(second)
		assert.Equal(t, c.want, losses(Assess(threeZones, nil, l), func(risks Risks) (lost []int) {
			for _, r := range risks.LoadBalancerRisks {
				lost = append(lost, r.Endpoints)
			}
			return lost
		}), why)
	}
}
