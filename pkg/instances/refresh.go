package instances

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// refresher serves the framework's periodic pass over initialized Nodes. The
// first question of a pass starts a sweep of them all, so their reads are batched.
type refresher struct {
	ctx      context.Context //nolint:containedctx // The lifetime of sweeps, which outlast any one question.
	resolver func() *resolve.Resolver
	nodes    corelisters.NodeLister
	period   time.Duration
	repairs  *repairs

	mu           sync.Mutex
	lastAnswered time.Time
	// pending are the results of the sweep that the framework has yet to ask for.
	pending map[types.UID]*sweepResult
}

type sweepResult struct {
	done      chan struct{}
	addresses []v1.NodeAddress
	err       error
}

// changedAddresses returns a Node's addresses, or nil if it has them already.
// The framework's own comparison sees a change in every dual-stack Node.
func (r *refresher) changedAddresses(ctx context.Context, node *v1.Node) ([]v1.NodeAddress, error) {
	result := r.take(node)
	select {
	case <-result.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.mu.Lock()
	r.lastAnswered = time.Now()
	r.mu.Unlock()

	if result.err != nil {
		if !slices.ContainsFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Type != v1.NodeHostName }) {
			r.repairs.checkSoon(node.Name)
		}
		return nil, result.err
	}
	if len(result.addresses) == 0 {
		return nil, nil
	}
	published, err := resolve.Published(node, result.addresses)
	if err != nil || resolve.HasAddresses(node, published) {
		return nil, err
	}
	return result.addresses, nil
}

func (r *refresher) take(node *v1.Node) *sweepResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The framework rests for a whole period between passes.
	if now := time.Now(); now.Sub(r.lastAnswered) > r.period*9/10 {
		r.lastAnswered = now
		r.pending = map[types.UID]*sweepResult{}
		for _, other := range reconcile.AllNodes(r.nodes) {
			if !nodeinfo.IsUninitialized(other) {
				r.pending[other.UID] = r.start(other, now)
			}
		}
	}
	result := r.pending[node.UID]
	if result == nil {
		return r.start(node, time.Now())
	}
	delete(r.pending, node.UID)
	return result
}

func (r *refresher) start(node *v1.Node, since time.Time) *sweepResult {
	result := &sweepResult{done: make(chan struct{})}
	go func() {
		defer close(result.done)
		result.addresses, result.err = r.resolver().CurrentAddresses(r.ctx, node, inventory.Freshness{Since: since, MustReread: true})
	}()
	return result
}
