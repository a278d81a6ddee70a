package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheFinalizerOfAnotherClassStaysUnlessItIsOursOrBlocksADeletion(t *testing.T) {
	for name, c := range map[string]struct {
		edit      func(*state)
		mayRemove bool
	}{
		"nothing shows that it is ours": {func(*state) {}, false},
		"we served the Service":         {func(s *state) { s.isOurs = true }, true},
		"the cloud had something of it": {func(s *state) { s.release.hasFoundOurs = true }, true},
		"it has no class after all":     {func(s *state) { s.service.Spec.LoadBalancerClass = nil }, true},
		"it is being deleted":           {func(s *state) { s.service.DeletionTimestamp = &metav1.Time{} }, true},
	} {
		s := &state{service: givenWith().service, release: &releaseState{}}
		s.service.Spec.LoadBalancerClass = new("example.com/other")
		c.edit(s)
		assert.Equal(t, c.mayRemove, s.mayRemoveFinalizer(), name)
	}
}

func TestALoadBalancerInUseOutlivesAServiceWithNoFinalizer(t *testing.T) {
	afterPass := inputs{generation: 1}
	for name, c := range map[string]struct {
		state                   *state
		isPublished, mayRelease bool
	}{
		"in use":                        {&state{inputs: afterPass, outcome: &outcome{}}, true, false},
		"in use, and failing":           {&state{inputs: afterPass}, true, false},
		"published, with a stale cache": {&state{inputs: afterPass, outcome: &outcome{}}, false, false},
		"never looked at":               {&state{}, false, false},
		"half made":                     {&state{inputs: afterPass}, false, true},
		"made, and never published":     {&state{inputs: afterPass, outcome: &outcome{}, isOutcomeUnwritten: true}, false, true},
		"already being released":        {&state{release: &releaseState{}}, true, true},
	} {
		c.state.service = givenWith().service
		if c.isPublished {
			c.state.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		}
		assert.Equal(t, c.mayRelease, c.state.mayReleaseAbandoned(), name)
	}
}
