// Package initialize looks up the servers of Nodes that have the uninitialized taint.
//
// The framework's node controller writes the result to the Node. It asks about one
// Node at a time, only logs a failure, and then backs off for up to 1,000 seconds.
// So this controller works ahead of it: it looks up all waiting Nodes at once, says
// why one is stuck, retries, and wakes the framework when the Node can go ahead.
package initialize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// resolvedAtAnnotation is written to wake the framework, whose back-off ends at any
// change to a Node. Its value means nothing else.
const resolvedAtAnnotation = "node.openstack.org/resolved-at"

// maxUntakenTime is how long a Node with a result may wait for a worker of the framework's that waits for another cloud.
const maxUntakenTime = 250 * time.Millisecond

var (
	errNodeChanged = errors.New("the Node changed while it was being looked up")
	errCloudIsSlow = errors.New("the Node is still being looked up, and those of other clouds go first")
)

// Controller follows each Node from the moment it is seen until it loses its taint.
type Controller struct {
	clouds        *cloud.Set
	matcher       *match.Matcher
	nodes         corelisters.NodeLister
	reporter      *report.Reporter
	queue         reconcile.Queue[string]
	onInitialized func(*v1.Node)

	// mu guards the map, and the fields of its values.
	mu      sync.Mutex
	waiting map[string]*waitingNode
}

// Start runs the controller until ctx ends. onInitialized gets each Node that loses
// its taint, and must not block.
func Start(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, nodes coreinformers.NodeInformer, client kubernetes.Interface, onInitialized func(*v1.Node)) (*Controller, error) {
	c := &Controller{
		clouds:        clouds,
		matcher:       matcher,
		nodes:         nodes.Lister(),
		reporter:      report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), StuckNodes()),
		queue:         reconcile.NewQueue[string](""),
		onInitialized: onInitialized,
		waiting:       map[string]*waitingNode{},
	}
	if _, err := nodes.Informer().AddEventHandler(reconcile.OnNodeChange(func(name string) { c.track(name) })); err != nil {
		return nil, fmt.Errorf("watching Nodes: %w", err)
	}
	clouds.OnReload(func(*cloud.Scope) { reconcile.QueueAllNodes(c.queue, c.nodes) })
	go reconcile.Run(ctx, c.queue, c.Reconcile)
	return c, nil
}

// Reconcile looks up a waiting Node's server, and then wakes the framework, each if it is due.
func (c *Controller) Reconcile(ctx context.Context, name string) reconcile.Result {
	w := c.track(name)
	if w == nil {
		return reconcile.Result{}
	}
	c.lookUpIfDue(ctx, w)
	c.wakeFrameworkIfDue(ctx, w)

	c.mu.Lock()
	defer c.mu.Unlock()
	if at, hasWork := w.nextWork(); hasWork {
		return reconcile.RequeueAt(at)
	}
	return reconcile.Result{}
}

// Description gives the framework the latest result for a Node. It waits only for
// the first lookup, so the framework's retries cost no calls to the cloud.
func (c *Controller) Description(ctx context.Context, node *v1.Node) (*match.Description, error) {
	w := c.track(node.Name)
	if w == nil || w.fingerprint != match.Fingerprint(c.clouds.Default(), node) {
		return nil, errNodeChanged
	}
	if err := c.awaitResult(ctx, w); err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	w.askedAt = time.Now()
	w.wakeAt = time.Time{}
	if w.err != nil {
		return nil, w.err
	}
	if w.description == nil {
		return nil, errCloudIsSlow
	}
	c.queue.AddAfter(node.Name, reconcile.RetryInterval) // In case the taint is still there by then.
	description := *w.description
	description.Addresses = slices.Clone(description.Addresses)
	return &description, nil
}

// awaitResult waits for a Node's first lookup. With several clouds it ends early if that keeps other Nodes
// waiting: the framework has only so many workers, and the Nodes of a slow cloud would take them all.
func (c *Controller) awaitResult(ctx context.Context, w *waitingNode) error {
	for !w.isResolved() && !c.areResultsUntaken() {
		var lookAgain <-chan time.Time
		if c.clouds.HasSeveral() {
			lookAgain = time.After(maxUntakenTime / 5)
		}
		select {
		case <-w.hasResult:
		case <-lookAgain:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// areResultsUntaken reports whether, with several clouds, a Node could have been initialized a while ago and the framework has not asked.
func (c *Controller) areResultsUntaken() bool {
	if !c.clouds.HasSeveral() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.waiting {
		if w.description != nil && w.askedAt.Before(w.describedAt) && time.Since(w.describedAt) > maxUntakenTime {
			return true
		}
	}
	return false
}

// WriteForFramework sends the framework's update that initializes a Node. If that
// is refused, it reports the refusal and wakes the framework after the back-off.
func (c *Controller) WriteForFramework(node *v1.Node, send func() error) error {
	err := c.reporter.Write(node, initializeTheNode, send)
	c.retryWrite(node, err)
	return err
}

// track starts, restarts or ends the following of a Node, and returns nil unless it
// is waiting. It goes by the cache, as its callers may hold different versions of the Node.
func (c *Controller) track(name string) *waitingNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.waiting[name]
	node, err := c.nodes.Get(name)
	if err != nil {
		c.dropLocked(previous)
		return nil
	}
	if !nodeinfo.IsUninitialized(node) {
		if previous != nil {
			c.dropLocked(previous)
			c.onInitialized(node)
		}
		return nil
	}

	fingerprint := match.Fingerprint(c.clouds.Default(), node)
	if previous != nil && previous.fingerprint == fingerprint {
		previous.node = node
		return previous
	}
	w := newWaitingNode(node, fingerprint, previous)
	c.dropLocked(previous)
	c.waiting[name] = w
	c.queue.Add(name)
	return w
}

// dropLocked ends everything that is being done for a waiting Node, which may be nil.
func (c *Controller) dropLocked(w *waitingNode) {
	if w == nil {
		return
	}
	delete(c.waiting, w.node.Name)
	w.cancelLookup()
	w.setResult(nil, errNodeChanged)
	c.matcher.Holders.Release(w.node.UID)
	c.reporter.Forget(w.node.UID)
}

func (c *Controller) isTrackedLocked(w *waitingNode) bool { return c.waiting[w.node.Name] == w }

func (c *Controller) lookUpIfDue(ctx context.Context, w *waitingNode) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	c.mu.Lock()
	isDue := c.isTrackedLocked(w) && w.isLookupDue(c.clouds.Generation())
	freshness := w.freshness()
	w.cancelLookup = cancel
	c.mu.Unlock()
	if !isDue {
		return
	}

	// A lookup that times out is reported and repeated at once. It asks for the same
	// freshness, so that what a slow cloud has sent by then is used.
	err := c.lookUp(ctx, w, freshness)
	for errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = c.lookUp(ctx, w, freshness)
	}
}

// lookUp asks the cloud about a Node once, and stores and reports the result.
func (c *Controller) lookUp(ctx context.Context, w *waitingNode, freshness inventory.Freshness) error {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	c.mu.Lock()
	node := w.node
	c.mu.Unlock()

	generation := c.clouds.Generation()
	started := time.Now()
	description, err := c.matcher.Describe(ctx, c.clouds.ForNode(node), node, freshness)

	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isTrackedLocked(w) {
		c.matcher.Holders.Release(node.UID)
		return errNodeChanged
	}
	w.generation = generation
	w.retryAt = reconcile.NextRetry(w.firstSeen, started)
	switch {
	case err == nil:
		w.setResult(description, nil)
		c.reporter.Clear(node.UID)
	case errors.Is(err, context.Canceled): // A reload or a shutdown is no fault of the Node's.
		w.setResult(nil, err)
	default:
		problem := problemOf(err, w.err)
		w.setResult(nil, problem)
		c.warnStuck(w.node, problem)
	}
	return err
}

// wakeFrameworkIfDue changes the Node, so that the framework asks about it again.
func (c *Controller) wakeFrameworkIfDue(ctx context.Context, w *waitingNode) {
	c.mu.Lock()
	isDue := !w.wakeAt.IsZero() && !time.Now().Before(w.wakeAt)
	if isDue {
		w.wakeAt = time.Time{}
	}
	node := w.node
	c.mu.Unlock()
	if isDue {
		err := c.reporter.TouchNode(ctx, node, initializeTheNode, resolvedAtAnnotation)
		c.retryWrite(node, err)
	}
}

// retryWrite has the framework woken at the end of the back-off, if err is a refusal.
func (c *Controller) retryWrite(node *v1.Node, err error) {
	refused, isRefused := errors.AsType[*report.RefusedError](err)
	if !isRefused {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.waiting[node.Name]
	if w == nil || w.node.UID != node.UID {
		c.reporter.Forget(node.UID) // It stopped waiting while the write was under way.
		return
	}
	if w.err == nil {
		w.wakeAt = time.Now().Add(refused.RetryAfter)
		c.queue.AddAfter(node.Name, refused.RetryAfter)
	}
}
