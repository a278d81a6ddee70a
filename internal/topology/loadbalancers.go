package topology

import (
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// LoadBalancerRisk is a Service of type LoadBalancer whose ready endpoints are all on one hypervisor, or in one zone.
type LoadBalancerRisk struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Hypervisor string `json:"hypervisor,omitempty"`
	// Endpoints is how many are ready.
	Endpoints int    `json:"endpoints"`
	Remedy    string `json:"remedy"`
}

// endpoint is the same for all listings of one pod, which is in a slice for each IP family and each set of ports.
type endpoint struct {
	nodeName string
	// target is the pod's name, or the address if the endpoint names no pod.
	target string
}

// LoadBalancers collects the ready endpoints of Services of type LoadBalancer. The Services must be added before their slices.
type LoadBalancers struct {
	ready map[types.NamespacedName]sets.Set[endpoint]
}

// NewLoadBalancers returns an empty set.
func NewLoadBalancers() *LoadBalancers {
	return &LoadBalancers{ready: map[types.NamespacedName]sets.Set[endpoint]{}}
}

// AddService takes note of a Service, if it is of type LoadBalancer and is not being deleted.
func (l *LoadBalancers) AddService(service *v1.Service) {
	if service.Spec.Type != v1.ServiceTypeLoadBalancer || service.DeletionTimestamp != nil {
		return
	}
	l.ready[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = sets.New[endpoint]()
}

// AddSlice takes note of a slice's ready endpoints, if it belongs to a load balancer.
func (l *LoadBalancers) AddSlice(slice *discoveryv1.EndpointSlice) {
	ready, ok := l.ready[types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}]
	if !ok {
		return
	}
	for _, e := range slice.Endpoints {
		// The API defines a missing condition as ready.
		if !ptr.Deref(e.Conditions.Ready, true) || len(e.Addresses) == 0 {
			continue
		}
		target := e.Addresses[0]
		if e.TargetRef != nil && e.TargetRef.Name != "" {
			target = e.TargetRef.Name
		}
		ready.Insert(endpoint{nodeName: ptr.Deref(e.NodeName, ""), target: target})
	}
}

func (a *Assessment) addLoadBalancers(l *LoadBalancers, nodes []Node) {
	byName := indexByName(nodes)
	for name, endpoints := range l.ready {
		var ready tally
		for e := range endpoints {
			ready.add(byName[e.nodeName])
		}
		for d, lost := range ready.holdingAll() {
			risks := a.at(d)
			risks.LoadBalancerRisks = append(risks.LoadBalancerRisks, LoadBalancerRisk{
				Namespace:  name.Namespace,
				Name:       name.Name,
				Hypervisor: d.Hypervisor,
				Endpoints:  lost,
				Remedy:     "Keep ready pods behind it in at least two " + d.Kind() + "s",
			})
		}
	}
}
