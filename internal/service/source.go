package service

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// source is one version of a Service under one configuration. It is the engine's loadbalancer.Source.
type source struct {
	cluster *cluster
	scope   *cloud.Scope
	service *v1.Service
	set     *settings
	request model.Request

	// nodes is the digest of what Nodes returned last.
	nodes digest
}

func (c *cluster) sourceOf(service *v1.Service, scope *cloud.Scope) *source {
	set := readSettings(service, scope.Config)
	set.serviceClasses = c.classes
	owner := ownerOf(service, c.name, ownership.ClusterID(c.services))
	request := buildRequest(service, set, owner)
	request.Restrictions = restrictionsOf(request, set, scope.Config)
	return &source{cluster: c, scope: scope, service: service, set: set, request: request}
}

func (s *source) Request() model.Request { return s.request }

func (s *source) Origins() model.Origins { return originsOf(s.service, s.set, s.request) }

func (s *source) Nodes() []model.Node {
	nodes := s.cluster.nodes.matching(s.nodeChoice())
	s.nodes = digestOfNodes(nodes)
	return nodes
}

func (s *source) nodeChoice() nodeChoice {
	choice := nodeChoice{selector: s.set.selector, own: s.scope, takesEveryCloud: slices.Contains(s.set.memberClouds, everyCloud)}
	for _, name := range s.set.memberClouds {
		if scope := s.cluster.clouds.Resolve(name); scope != nil && !slices.Contains(choice.further, scope) {
			choice.further = append(choice.further, scope)
		}
	}
	return choice
}

// currentInputs is inputs, with the Nodes as they are now.
func (s *source) currentInputs() inputs {
	s.Nodes()
	return s.inputs()
}

func (s *source) Spec(site model.Site, nodes []model.Node) model.Spec {
	spec := specBuilder{service: s.service, set: s.set, request: s.request, site: site, traffic: s.traffic()}.build(nodes)
	spec.Notices = append(spec.Notices, s.cloudNotices()...)
	return spec
}

func (s *source) traffic() traffic {
	if !s.set.hasDynamicMembers() {
		return traffic{}
	}
	t := traffic{draining: s.cluster.nodes.draining(s.nodeChoice())}
	if s.request.FollowsEndpoints {
		t.endpoints = s.cluster.endpoints.Of(s.service)
		t.arePodsOffMembers = s.arePodsOffMembers(t)
	}
	latest := s.cluster.nodeHealth.current()
	t.health = latest.report
	t.offDraining = latest.offDraining
	return t
}

// arePodsOffMembers goes by the Nodes as they are now, since a shift leaves out those that have just joined.
func (s *source) arePodsOffMembers(t traffic) bool {
	members := slices.Concat(s.cluster.nodes.matching(s.nodeChoice()), t.draining)
	return slices.ContainsFunc(s.service.Spec.Ports, func(port v1.ServicePort) bool {
		ready := t.endpoints.OnPort(port.Name).Ready
		return len(ready) > 0 && !slices.ContainsFunc(members, func(node model.Node) bool { return ready.Has(node.Name) })
	})
}

func (s *source) IsCurrent() bool {
	latest := s.cluster.service(keyOf(s.service))
	if latest == nil || !s.cluster.classes.wants(latest) || !s.cluster.clouds.IsCurrent(s.scope) {
		return false
	}
	// Others' annotations do not count: one that changes often would keep a long pass from ever ending.
	return latest == s.service || equality.Semantic.DeepEqual(latest.Spec, s.service.Spec) && maps.Equal(settingsIn(latest), settingsIn(s.service))
}

func isOurAnnotation(name string) bool {
	return strings.HasPrefix(name, ownPrefix) || name == internalAnnotation || name == v1.AnnotationLoadBalancerSourceRangesKey || name == model.LocationAnnotation
}

// settingsIn returns the annotations that a user sets for us.
func settingsIn(service *v1.Service) map[string]string {
	ours := map[string]string{}
	for name, value := range service.Annotations {
		if isOurAnnotation(name) {
			ours[name] = value
		}
	}
	delete(ours, addressAnnotation)
	delete(ours, model.LocationAnnotation)
	return ours
}

// inputs returns all that a pass goes by, with the Nodes as they were last read.
func (s *source) inputs() inputs {
	ours := settingsIn(s.service)
	others := maps.Clone(s.service.Annotations)
	maps.DeleteFunc(others, func(name, _ string) bool { return isOurAnnotation(name) })
	delete(ours, model.IDAnnotation)
	text, _ := json.Marshal(s.service.Spec) // It came from JSON.
	text = fmt.Appendf(text, "%q %t %s", ours, s.cluster.classes.wants(s.service), s.request.Owner.ClusterID)
	return inputs{
		service:          sha256.Sum256(text),
		otherAnnotations: sha256.Sum256(fmt.Appendf(nil, "%q", others)),
		loadBalancerID:   s.service.Annotations[model.IDAnnotation],
		location:         s.request.RecordedLocation,
		generation:       s.scope.Generation,
		nodes:            s.nodes,
	}
}

func digestOfNodes(nodes []model.Node) digest {
	var text []byte
	for _, node := range nodes {
		text = fmt.Appendln(text, node.Name, node.ServerID, node.Addresses)
	}
	return sha256.Sum256(text)
}
