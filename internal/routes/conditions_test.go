package routes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
)

func TestARefusedConditionIsRepeatedOnlyWhileItIsTrueAndMissing(t *testing.T) {
	const (
		available   = `{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "False", "reason": "RouteCreated"}]}}`
		unavailable = `{"status": {"conditions": [{"type": "NetworkUnavailable", "status": "True", "reason": "NoRouteCreated"}]}}`
	)
	has := func(status v1.ConditionStatus, reason string) []v1.NodeCondition {
		return []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}, {Type: v1.NodeNetworkUnavailable, Status: status, Reason: reason}}
	}
	for name, c := range map[string]struct {
		patch      string
		conditions []v1.NodeCondition
		lacksRoute bool
		isNeeded   bool
	}{
		"a routed Node has no condition":       {patch: available, isNeeded: true},
		"a routed Node is marked unavailable":  {patch: available, conditions: has(v1.ConditionTrue, "NoRouteCreated"), isNeeded: true},
		"a routed Node has another's reason":   {patch: available, conditions: has(v1.ConditionFalse, "CalicoIsUp"), isNeeded: true},
		"an unrouted Node is marked available": {patch: unavailable, conditions: has(v1.ConditionFalse, "RouteCreated"), lacksRoute: true, isNeeded: true},
		"someone else has written it":          {patch: available, conditions: has(v1.ConditionFalse, "RouteCreated")},
		"the route has gone since":             {patch: available, lacksRoute: true},
		"the route has come back since":        {patch: unavailable, conditions: has(v1.ConditionFalse, "RouteCreated")},
	} {
		node := &v1.Node{Status: v1.NodeStatus{Conditions: c.conditions}}
		assert.Equal(t, c.isNeeded, conditionPatch{body: []byte(c.patch)}.isNeeded(node, c.lacksRoute), name)
	}
}
