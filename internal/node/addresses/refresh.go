package addresses

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// refresh is the state of the framework's periodic pass over initialized Nodes. Its
// first question starts the lookups of all Nodes, so that their reads are batched.
type refresh struct {
	lifetime context.Context //nolint:containedctx // The lookups outlast the question that starts them.
	period   time.Duration

	mu           sync.Mutex
	lastAnswered time.Time
	// pending are the lookups that the framework has yet to ask for.
	pending map[types.UID]*lookup
}

// lookup has a server's addresses or an error once done is closed.
type lookup struct {
	startedAt time.Time
	done      chan struct{}
	addresses match.Addresses
	err       error
}

func (l *lookup) isDone() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// Refresh gives the framework the addresses of a Node's server, or nil if the Node has
// them already. The framework's own comparison sees a change in every dual-stack Node.
func (c *Controller) Refresh(ctx context.Context, node *v1.Node) ([]v1.NodeAddress, error) {
	result := c.takeLookup(node)
	// The framework asks about one Node after another, so a slow cloud would hold up the Nodes of the others.
	var overdue <-chan time.Time
	if c.clouds.HasSeveral() {
		overdue = time.After(time.Until(result.startedAt.Add(coalesce.Patience)))
	}
	select {
	case <-result.done:
	case <-overdue:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.refresh.mu.Lock()
	c.refresh.lastAnswered = time.Now()
	c.refresh.mu.Unlock()

	if !result.isDone() {
		go c.checkWhenDone(node, result)
		return nil, nil
	}
	if result.err != nil {
		if !hasIP(node.Status.Addresses) {
			c.CheckSoon(node) // It cannot wait for the next refresh.
		}
		return nil, result.err
	}
	plan, err := diff(node, result.addresses)
	if err != nil || plan.NoInternalIP != nil {
		c.CheckSoon(node) // That reports it, where the framework would only log.
	}
	if plan.Wanted == nil {
		return nil, err
	}
	return result.addresses.Kept, nil
}

// checkWhenDone leaves it to Reconcile to write the addresses that a lookup brings too late for the framework.
func (c *Controller) checkWhenDone(node *v1.Node, result *lookup) {
	<-result.done
	if result.err == nil || !hasIP(node.Status.Addresses) {
		c.CheckSoon(node)
	}
}

func hasIP(addresses []v1.NodeAddress) bool {
	return slices.ContainsFunc(addresses, func(a v1.NodeAddress) bool { return a.Type != v1.NodeHostName })
}

// takeLookup returns a Node's lookup in this pass.
func (c *Controller) takeLookup(node *v1.Node) *lookup {
	r := &c.refresh
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	// The framework rests for a whole period between passes.
	isNewPass := now.Sub(r.lastAnswered) > r.period*9/10
	if isNewPass {
		r.lastAnswered = now
		r.pending = map[types.UID]*lookup{}
		for _, other := range reconcile.AllNodes(c.nodes) {
			if !nodeinfo.IsUninitialized(other) {
				r.pending[other.UID] = c.startLookup(other, now)
			}
		}
	}
	result := r.pending[node.UID]
	if result == nil {
		return c.startLookup(node, now)
	}
	delete(r.pending, node.UID)
	return result
}

func (c *Controller) startLookup(node *v1.Node, since time.Time) *lookup {
	result := &lookup{startedAt: since, done: make(chan struct{})}
	go func() {
		defer close(result.done)
		freshness := inventory.Freshness{Since: since, MustReread: true}
		result.addresses, result.err = c.matcher.CurrentAddresses(c.refresh.lifetime, c.clouds.ForNode(node), node, freshness)
	}()
	return result
}
