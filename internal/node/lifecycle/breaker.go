package lifecycle

import (
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Breaker stops the deletions that rest on a server's absence while a large share of
// the cluster's servers is absent. That is more likely a fault of the cloud.
type Breaker struct {
	scope *cloud.Scope
	nodes []*v1.Node

	once  sync.Once
	state breakerState
}

// NewBreaker returns the Breaker for all the Nodes of a cluster. It counts them when it is first asked.
func NewBreaker(scope *cloud.Scope, nodes []*v1.Node) *Breaker {
	return &Breaker{scope: scope, nodes: nodes}
}

// breakerState names the rule that allows or stops deletions.
type breakerState string

const (
	halfOrMoreMissing breakerState = "HalfOrMoreMissing"
	overAFifthMissing breakerState = "OverAFifthMissing"
	fewMissing        breakerState = "FewMissing"
)

// breakerStateOf allows a fifth of the servers to be missing, or one of at least three.
func breakerStateOf(missing, expected int) breakerState {
	if 2*missing >= expected {
		return halfOrMoreMissing
	}
	if missing > 1 && missing > expected/5 {
		return overAFifthMissing
	}
	return fewMissing
}

func (b *Breaker) isTripped(region string) bool {
	b.once.Do(func() { b.state = breakerStateOf(b.count(region)) })
	return b.state != fewMissing
}

// count returns how many Nodes should have a server in the region, and how many of
// those servers Nova does not show. A server with a record of its deletion is neither.
func (b *Breaker) count(region string) (missing, expected int) {
	for _, node := range b.nodes {
		id, err := match.ServerIDIn(region, node)
		if err != nil || b.scope.IsUnmanaged(node) {
			continue
		}
		status := b.scope.Inventory.LastSighting(id).Status
		if status == openstack.Deleted {
			continue
		}
		expected++
		if status == "" {
			missing++
		}
	}
	return missing, expected
}
