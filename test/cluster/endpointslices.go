package cluster

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// NewEndpointSlice returns a Service's only slice. Each pod is the name of its
// Node, with ":terminating" or ":starting" after it unless it is ready.
func NewEndpointSlice(service *v1.Service, pods ...string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, Labels: map[string]string{discoveryv1.LabelServiceName: service.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: new(port.Name), Protocol: new(port.Protocol), Port: new(port.Port)})
	}
	for i, pod := range pods {
		node, state, _ := strings.Cut(pod, ":")
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{fmt.Sprintf("10.244.%d.%d", i/250, 1+i%250)},
			NodeName:   new(node),
			Zone:       new("nova"),
			Conditions: discoveryv1.EndpointConditions{Ready: new(state == ""), Serving: new(state != "starting"), Terminating: new(state == "terminating")},
			TargetRef:  &v1.ObjectReference{Kind: "Pod", Namespace: service.Namespace, Name: fmt.Sprintf("%s-7d9c5b6f48-%05d", service.Name, i), UID: uuid.NewUUID()},
		})
	}
	return slice
}
