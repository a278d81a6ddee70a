package lifecycle

import (
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Breakers has the Breaker of each cloud.
type Breakers map[*cloud.Scope]*Breaker

// NewBreakers returns the Breakers for all the Nodes of a cluster. Each counts its cloud's when it is first asked.
func NewBreakers(clouds *cloud.Set, nodes []*v1.Node) Breakers {
	breakers := Breakers{}
	for _, scope := range clouds.All() {
		breakers[scope] = &Breaker{scope: scope, nodes: func() []*v1.Node { return clouds.NodesOf(scope, nodes) }}
	}
	return breakers
}

// of returns a Breaker that is tripped if the cloud has been reloaded since the count.
func (b Breakers) of(scope *cloud.Scope) *Breaker {
	if breaker := b[scope]; breaker != nil {
		return breaker
	}
	return NewBreaker(scope, nil)
}

// Breaker stops the deletions that rest on a server's absence while a large share of
// the cluster's servers in one cloud is absent. That is more likely a fault of the cloud.
type Breaker struct {
	scope *cloud.Scope
	nodes func() []*v1.Node

	once  sync.Once
	state breakerState
}

// NewBreaker returns the Breaker for the Nodes of one cloud.
func NewBreaker(scope *cloud.Scope, nodes []*v1.Node) *Breaker {
	return &Breaker{scope: scope, nodes: func() []*v1.Node { return nodes }}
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
	for _, node := range b.nodes() {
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
