package endpoints

import (
	"slices"
	"unique"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// slice is what is kept of an EndpointSlice. It is never changed.
type slice struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	service string
	// ports, ready and terminating are names, in order, of ports and of Nodes. All slices share one copy of each.
	ports, ready, terminating []name
}

type name = unique.Handle[string]

// DeepCopyObject makes a slice a runtime.Object.
func (s *slice) DeepCopyObject() runtime.Object { return new(*s) }

// sliceOf reads conditions as kube-proxy does: ready and serving are true unless they are set, and terminating is false.
func sliceOf(full *discoveryv1.EndpointSlice) *slice {
	ports, ready, terminating := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, port := range full.Ports {
		ports.Insert(ptr.Deref(port.Name, ""))
	}
	for _, endpoint := range full.Endpoints {
		conditions := endpoint.Conditions
		switch {
		case endpoint.NodeName == nil || full.AddressType == discoveryv1.AddressTypeFQDN:
		case ptr.Deref(conditions.Ready, true):
			ready.Insert(*endpoint.NodeName)
		case ptr.Deref(conditions.Serving, true) && ptr.Deref(conditions.Terminating, false):
			terminating.Insert(*endpoint.NodeName)
		}
	}
	return &slice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: full.Namespace, Name: full.Name, ResourceVersion: full.ResourceVersion},
		service:     full.Labels[discoveryv1.LabelServiceName],
		ports:       namesOf(ports),
		ready:       namesOf(ready),
		terminating: namesOf(terminating.Difference(ready)),
	}
}

func namesOf(texts sets.Set[string]) []name {
	names := make([]name, 0, len(texts))
	for _, text := range sets.List(texts) {
		names = append(names, unique.Make(text))
	}
	return names
}

// isSamePlacement reports whether two versions of a slice put one Service's endpoints on the same Nodes.
func isSamePlacement(a, b *slice) bool {
	return a.service == b.service && slices.Equal(a.ports, b.ports) && slices.Equal(a.ready, b.ready) && slices.Equal(a.terminating, b.terminating)
}

// isSurge reports whether a slice had Nodes with a ready endpoint, and has lost none of them. No request is being lost then.
func isSurge(before, after *slice) bool {
	isSamePorts := before.service == after.service && slices.Equal(before.ports, after.ports)
	return isSamePorts && len(before.ready) > 0 && sets.New(after.ready...).HasAll(before.ready...)
}

// Status says whether a Placement can be gone by.
type Status int

const (
	// NoSlices is a Service that has no EndpointSlice, not even an empty one.
	NoSlices Status = iota
	// Known is one that has.
	Known
	// Pending lasts until the slices have been read.
	Pending
	// Stalled is Pending that has lasted too long.
	Stalled
	// Forbidden lasts while the API server refuses to show them.
	Forbidden
)

// Placement is where one Service's endpoints are.
type Placement struct {
	Status Status
	slices []*slice
}

// PlacementOf returns the Placement that some slices give.
func PlacementOf(all ...*discoveryv1.EndpointSlice) Placement {
	var p Placement
	for _, full := range all {
		p.Status = Known
		p.slices = append(p.slices, sliceOf(full))
	}
	return p
}

// Nodes are the names of those that can serve one port.
type Nodes struct {
	// Ready have a ready endpoint, and Terminating one that still serves while it terminates.
	Ready, Terminating sets.Set[string]
}

// OnPort returns the Nodes that serve the Service's port of a name. Pods can differ in
// their ports. One that no pod has is served nowhere, so it may as well go with the others.
func (p Placement) OnPort(port string) Nodes {
	hasPort := func(s *slice) bool { return slices.Contains(s.ports, unique.Make(port)) }
	isListed := slices.ContainsFunc(p.slices, hasPort)
	nodes := Nodes{Ready: sets.New[string](), Terminating: sets.New[string]()}
	for _, s := range p.slices {
		if isListed && !hasPort(s) {
			continue
		}
		for _, node := range s.ready {
			nodes.Ready.Insert(node.Value())
		}
		for _, node := range s.terminating {
			nodes.Terminating.Insert(node.Value())
		}
	}
	return nodes
}
