package servicepath

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// endpoints are those of one port of a Service.
type endpoints struct {
	service *v1.Service
	port    v1.ServicePort
	// areKnown is false if the slices are hidden, or there are none. whyUnknown then says which.
	areKnown   bool
	whyUnknown string
	// doubt is set if nothing will make any.
	doubt *report.Problem

	all []*Hop
	// byNode has all of them, and servingByNode counts those that kube-proxy would send to. One with no Node is under "".
	byNode        map[string][]*Hop
	servingByNode map[string]int
	serving       int
}

func endpointsOf(service *v1.Service, port v1.ServicePort, cluster Cluster) endpoints {
	e := endpoints{service: service, port: port, byNode: map[string][]*Hop{}, servingByNode: map[string]int{}}
	switch {
	case cluster.AreSlicesHidden:
		e.whyUnknown = "not known, since you may not list EndpointSlices"
	case len(cluster.Slices) == 0:
		e.whyUnknown = "not known, since the Service has no EndpointSlice"
		if len(service.Spec.Selector) == 0 {
			e.doubt = noSelector()
		}
	default:
		e.areKnown = true
	}
	for _, slice := range cluster.Slices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
		if i < 0 || slice.AddressType == discoveryv1.AddressTypeFQDN {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			e.add(endpoint, ptr.Deref(slice.Ports[i].Port, 0))
		}
	}
	return e
}

// add reads conditions as kube-proxy does. That falls back on endpoints that serve while they terminate.
func (e *endpoints) add(endpoint discoveryv1.Endpoint, port int32) {
	if len(endpoint.Addresses) == 0 {
		return
	}
	conditions := endpoint.Conditions
	isReady := ptr.Deref(conditions.Ready, true)
	isLingering := ptr.Deref(conditions.Serving, true) && ptr.Deref(conditions.Terminating, false)
	state := "not ready"
	switch {
	case isReady:
		state = "ready"
	case isLingering:
		state = "terminating, and still serving"
	}
	hop := newHop(KindEndpoint, "", "%s, %s", net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(port))), state)
	if endpoint.TargetRef != nil {
		hop.ID = endpoint.TargetRef.Name
	}
	node := ptr.Deref(endpoint.NodeName, "")
	if node != "" {
		hop.Summary += ", on Node " + node
	}
	e.all = append(e.all, hop)
	e.byNode[node] = append(e.byNode[node], hop)
	if isReady || isLingering {
		e.servingByNode[node]++
		e.serving++
	}
}

func (e endpoints) hasAny() bool { return e.serving > 0 }

func (e endpoints) hasOn(nodeName string) bool { return e.servingByNode[nodeName] > 0 }

func (e endpoints) on(nodeName string) []*Hop { return e.byNode[nodeName] }

// hop sums them up. Under Local each is drawn under its Node, and otherwise here, since any Node sends to any of them.
func (e endpoints) hop(isLocal bool) *Hop {
	if !e.areKnown {
		return newHop(KindEndpoints, "", "%s", e.whyUnknown).warnOf(e.doubt)
	}
	hop := &Hop{Kind: KindEndpoints, Summary: fmt.Sprintf("%d of %d serving", e.serving, len(e.all))}
	if !e.hasAny() {
		hop.breakWith(noEndpoints(e.service, e.port, len(e.all)))
	}
	if isLocal && e.hasAny() {
		return hop
	}
	return hop.then(e.all...)
}
