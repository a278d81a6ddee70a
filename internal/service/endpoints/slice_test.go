package endpoints

import (
	"testing"

	"github.com/stretchr/testify/assert"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestConditionsAreReadAsKubeProxyReadsThem(t *testing.T) {
	yes, no := new(true), new(false)
	for name, c := range map[string]struct {
		conditions         discoveryv1.EndpointConditions
		ready, terminating bool
	}{
		"none is set":                   {ready: true},
		"published though not ready":    {conditions: discoveryv1.EndpointConditions{Ready: yes, Serving: no, Terminating: yes}, ready: true},
		"not ready":                     {conditions: discoveryv1.EndpointConditions{Ready: no}},
		"terminating and serving":       {conditions: discoveryv1.EndpointConditions{Ready: no, Serving: yes, Terminating: yes}, terminating: true},
		"terminating, serving is unset": {conditions: discoveryv1.EndpointConditions{Ready: no, Terminating: yes}, terminating: true},
		"terminating and not serving":   {conditions: discoveryv1.EndpointConditions{Ready: no, Serving: no, Terminating: yes}},
	} {
		full := cluster.NewEndpointSlice(cluster.NewService("web"), "a", "on no Node")
		full.Endpoints[0].Conditions = c.conditions
		full.Endpoints[1].NodeName = nil
		nodes := PlacementOf(full).OnPort("p0")
		assert.Equal(t, c.ready, nodes.Ready.Equal(sets.New("a")), name)
		assert.Equal(t, c.terminating, nodes.Terminating.Equal(sets.New("a")), name)
	}
}

func TestEachPortHasItsOwnNodes(t *testing.T) {
	p := PlacementOf(
		cluster.NewEndpointSlice(cluster.NewService("web"), "old"),
		cluster.NewEndpointSlice(cluster.NewService("web", cluster.Ports("80", "443")), "new"),
	)
	for port, want := range map[string][]string{"p0": {"new", "old"}, "p1": {"new"}, "in no slice": {"new", "old"}} {
		assert.Equal(t, want, sets.List(p.OnPort(port).Ready), port)
	}
}

func TestOnlyOtherNodesAreAnotherPlacement(t *testing.T) {
	on := func(pods ...string) *slice {
		return sliceOf(cluster.NewEndpointSlice(cluster.NewService("web"), pods...))
	}
	assert.True(t, isSamePlacement(on("a", "b"), on("b", "a", "a", "a:terminating", "c:starting")))
	assert.False(t, isSamePlacement(on("a", "b"), on("a", "b:terminating")))
	assert.False(t, isSamePlacement(on("a"), on("a", "b:terminating")))
}

func TestASurgeLosesNoReadyNode(t *testing.T) {
	on := func(pods ...string) *slice {
		return sliceOf(cluster.NewEndpointSlice(cluster.NewService("web"), pods...))
	}
	assert.True(t, isSurge(on("a"), on("a", "b")))
	assert.False(t, isSurge(on("a"), on("a:terminating", "b")))
	assert.False(t, isSurge(on("a:terminating"), on("a:terminating", "b")), "the first ready pod is needed at once")
	assert.False(t, isSurge(on(), on("b")))
}
