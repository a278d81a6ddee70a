package instances

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// resolvedAtAnnotation is written to a Node that had to wait. Any change to a
// Node ends the framework's back-off; the value means nothing else.
const resolvedAtAnnotation = "node.openstack.org/resolved-at"

var errNodeChanged = errors.New("the Node changed while it was being looked up")

// joins resolves each waiting Node from the moment it is seen until it loses
// its taint. The framework's own retries therefore cost no cloud calls.
type joins struct {
	ctx      context.Context //nolint:containedctx // The lifetime of the goroutines that track starts.
	resolver func() *resolve.Resolver
	nodes    corelisters.NodeLister
	client   kubernetes.Interface
	warnings *report.Reporter
	repairs  *repairs

	mu     sync.Mutex
	byName map[string]*join
}

// join is one waiting Node, for as long as its identity stays the same.
type join struct {
	name      string
	identity  string
	firstSeen time.Time
	// tried is closed when there is a first result.
	tried chan struct{}

	// joins.mu guards these.
	node        *v1.Node
	description *resolve.Description
	err         error
	// askedAt is when the framework last took a result. It is zero while the
	// Node is still on its first way through the framework's queue.
	askedAt time.Time

	// stop ends the attempt that is running.
	stop context.CancelFunc
	// lastResolver is that of the last attempt, and is nil while one is running.
	lastResolver *resolve.Resolver
	retryAt      time.Time
}

// track starts, restarts or ends a Node's join, and returns the current one.
// It goes by the cache, as its callers may hold different versions of the Node.
func (js *joins) track(name string) *join {
	js.mu.Lock()
	defer js.mu.Unlock()
	node, err := js.nodes.Get(name)
	isWaiting := err == nil && nodeinfo.IsUninitialized(node)
	var (
		identity string
		askedAt  time.Time
	)
	if isWaiting {
		identity = js.resolver().Identity(node)
	}

	if j := js.byName[name]; j != nil {
		if j.identity == identity {
			j.node = node
			return j
		}
		j.stop()
		delete(js.byName, name)
		js.resolver().Holders.Release(j.node.UID)
		js.warnings.Clear(j.node.UID)
		if err == nil && !isWaiting {
			js.repairs.checkSoon(name)
		}
		if j.err != nil {
			askedAt = j.askedAt // The framework may still be backing off.
		}
	}
	if !isWaiting {
		return nil
	}
	j := &join{name: name, identity: identity, firstSeen: time.Now(), tried: make(chan struct{}), node: node, askedAt: askedAt}
	js.byName[name] = j
	js.startLocked(j, inventory.Freshness{Since: j.firstSeen})
	return j
}

// description returns the latest result for a Node, waiting only for the first.
func (js *joins) description(ctx context.Context, node *v1.Node) (*resolve.Description, error) {
	j := js.track(node.Name)
	if j == nil || j.identity != js.resolver().Identity(node) {
		return nil, errNodeChanged
	}
	select {
	case <-j.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	js.mu.Lock()
	defer js.mu.Unlock()
	j.askedAt = time.Now()
	if j.err != nil {
		return nil, j.err
	}
	d := *j.description
	d.Addresses = slices.Clone(d.Addresses)
	return &d, nil
}

func (js *joins) startLocked(j *join, freshness inventory.Freshness) {
	ctx, stop := context.WithCancel(js.ctx)
	j.stop, j.lastResolver = stop, nil
	go func() {
		defer stop()
		r, started := js.resolver(), time.Now()
		// What a slow cloud has sent by now serves the next attempt too.
		for errors.Is(js.attempt(ctx, r, j, freshness), context.DeadlineExceeded) && ctx.Err() == nil {
			r, started = js.resolver(), time.Now()
		}
		js.mu.Lock()
		defer js.mu.Unlock()
		j.lastResolver, j.retryAt = r, reconcile.NextRetry(j.firstSeen, started)
	}()
}

// retry starts further attempts until the joins' context ends. Thousands of Nodes
// can wait at once, so they share this loop and have no goroutines of their own.
func (js *joins) retry() {
	for coalesce.Sleep(js.ctx, 250*time.Millisecond) == nil {
		for _, j := range js.due() {
			js.track(j.name) // A new configuration can change its identity.
			js.mu.Lock()
			if js.byName[j.name] == j {
				js.startLocked(j, inventory.Freshness{Since: time.Now(), MustReread: true})
			}
			js.mu.Unlock()
		}
	}
}

// due returns the joins that have failed, or whose description is from an old
// configuration, or was taken by the framework some time ago and is still not written.
func (js *joins) due() (due []*join) {
	js.mu.Lock()
	defer js.mu.Unlock()
	current, now := js.resolver(), time.Now()
	for _, j := range js.byName {
		isUnfinished := j.err != nil || !j.askedAt.IsZero() && now.Sub(j.askedAt) >= reconcile.RetryInterval
		if j.lastResolver != nil && (j.lastResolver != current || isUnfinished && !now.Before(j.retryAt)) {
			due = append(due, j)
		}
	}
	return due
}

func (js *joins) attempt(ctx context.Context, r *resolve.Resolver, j *join, freshness inventory.Freshness) error {
	attemptCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	js.mu.Lock()
	node := j.node
	js.mu.Unlock()
	d, err := r.Describe(attemptCtx, node, freshness)
	if js.publish(j, d, err) {
		js.touch(ctx, j)
	}
	return err
}

// publish stores a result, and reports whether the framework must be woken for it.
func (js *joins) publish(j *join, d *resolve.Description, err error) (needsTouch bool) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j.description == nil && j.err == nil {
		close(j.tried)
	}
	previous := j.err
	j.description, j.err = d, nil

	switch current := js.byName[j.name]; {
	case current != j:
		j.err = errNodeChanged
		if current == nil || current.node.UID != j.node.UID {
			js.resolver().Holders.Release(j.node.UID)
		}
	case errors.Is(err, context.Canceled):
		j.err = err
	case err != nil:
		problem := resolve.Explain(err)
		// "No answer yet" would take turns with the timeout that it ends in.
		if known, ok := errors.AsType[*report.Problem](previous); ok && known.Reason == problem.Reason && errors.Is(err, context.DeadlineExceeded) {
			problem = known
		}
		j.err = problem
		js.warnings.Warn(j.node, report.WarningOf("Cannot initialize the Node", problem))
	default:
		js.warnings.Clear(j.node.UID)
		return !j.askedAt.IsZero()
	}
	return false
}

// touch changes the Node. If that fails, askedAt ages and brings another try.
func (js *joins) touch(ctx context.Context, j *join) {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, resolvedAtAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := js.client.CoreV1().Nodes().Patch(ctx, j.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !errors.Is(err, context.Canceled) {
		klog.ErrorS(err, "Cannot requeue a Node that is ready to be initialized", "node", j.name)
	}
}
