// Package lifecycle decides what becomes of a Node that is not ready: it is kept,
// tainted as shut down, or deleted. proof.go has the rules.
//
// The framework's lifecycle controller acts on the decisions. It asks about every such
// Node every five seconds, so the evidence is gathered in the background and its
// questions are answered from memory.
package lifecycle

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	scanInterval = time.Second
	// maxDecisionAge keeps a decision from being acted on once it is no longer being renewed.
	maxDecisionAge = 3 * scanInterval
	// maxWriteBackoff is shorter than usual, since the framework retries only every five
	// seconds, and a refused write is due within 15 s of being allowed.
	maxWriteBackoff = 9 * time.Second
)

// Controller keeps a current Decision for each Node that is not ready.
type Controller struct {
	clouds *cloud.Set
	nodes  corelisters.NodeLister
	client kubernetes.Interface
	queue  reconcile.Queue[string]
	// reporter is for deletions and taintReporter for the shutdown taint. Their gauges differ.
	reporter, taintReporter *report.Reporter

	mu       sync.Mutex
	notReady map[types.UID]*notReadyNode
	// breakers are shared by the Nodes of one scan.
	breakers Breakers
	// refusedTaints has the names of the Nodes that taintReporter holds a refusal for.
	refusedTaints map[types.UID]string
}

// notReadyNode lasts while a Node is not ready and the clouds to ask about it stay the same.
type notReadyNode struct {
	// The queue gives inquiry one user at a time.
	inquiry *Inquiry

	// Controller.mu guards these.
	action    Action
	decidedAt time.Time
	retryAt   time.Time
}

func (n *notReadyNode) isFrom(scopes []*cloud.Scope) bool {
	return n != nil && slices.Equal(n.inquiry.scopes, scopes)
}

// Start runs the controller until ctx ends.
func Start(ctx context.Context, clouds *cloud.Set, nodes corelisters.NodeLister, client kubernetes.Interface) *Controller {
	registerMetrics()
	recorder := report.NewRecorder(ctx, client, report.Component)
	c := &Controller{
		clouds:        clouds,
		nodes:         nodes,
		client:        client,
		reporter:      report.NewReporter(client, recorder, withheldDeletions),
		taintReporter: report.NewReporter(client, recorder, stuckNodes()),
		refusedTaints: map[types.UID]string{},
		queue:         reconcile.NewQueue[string](""),
	}
	c.reporter.SetMaxBackoff(maxWriteBackoff)
	c.taintReporter.SetMaxBackoff(maxWriteBackoff)
	go wait.NonSlidingUntil(c.scan, scanInterval, ctx.Done())
	go reconcile.Run(ctx, c.queue, c.Reconcile)
	return c
}

// scan queues the Nodes that are due. It does so with the lock released, or a goroutine for each would pile up behind it.
func (c *Controller) scan() {
	for _, name := range c.followNodes() {
		c.queue.Add(name)
	}
}

// followNodes returns the Nodes that are due a decision, and forgets those that no longer need one.
func (c *Controller) followNodes() (due []string) {
	nodes := reconcile.AllNodes(c.nodes)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.breakers = NewBreakers(c.clouds, nodes)

	notReady := map[types.UID]*notReadyNode{}
	for _, node := range nodes {
		scopes := CloudsToAsk(c.clouds, node)
		if len(scopes) == 0 {
			continue
		}
		state := c.notReady[node.UID]
		if !state.isFrom(scopes) {
			state = &notReadyNode{inquiry: NewInquiry(scopes, time.Now())}
		}
		notReady[node.UID] = state
		if !time.Now().Before(state.retryAt) {
			due = append(due, node.Name)
		}
	}
	for uid := range c.notReady {
		if notReady[uid] == nil {
			c.reporter.Forget(uid)
		}
	}
	c.notReady = notReady
	c.endNeedlessRefusalsLocked()
	return due
}

// Reconcile renews the decision on a Node. The next scan queues it again.
func (c *Controller) Reconcile(ctx context.Context, name string) reconcile.Result {
	node, err := c.nodes.Get(name)
	if err != nil {
		return reconcile.Result{}
	}
	c.mu.Lock()
	state := c.notReady[node.UID]
	breakers := c.breakers
	c.mu.Unlock()
	if state == nil {
		return reconcile.Result{}
	}

	started := time.Now()
	decision := state.inquiry.Decide(ctx, node, breakers)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notReady[node.UID] != state || ctx.Err() != nil {
		return reconcile.Result{}
	}
	state.action = decision.Action
	state.decidedAt = time.Now()
	if decision.needsBackoff {
		state.retryAt = reconcile.NextRetry(state.inquiry.notReadySince, started)
	}
	c.report(node, decision)
	return reconcile.Result{}
}

// IsShutDown reports whether a Node's server is known to be off.
func (c *Controller) IsShutDown(node *v1.Node) bool { return c.actionFor(node) == MarkShutDown }

// MayDelete reports whether a Node's server is proven to be deleted. Before it says
// so it reads the Node from the API server, since the cache may be behind.
func (c *Controller) MayDelete(ctx context.Context, node *v1.Node) (bool, error) {
	if c.actionFor(node) != Delete {
		return false, nil
	}
	latest, err := c.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	scopes := c.clouds.ForNode(latest)
	return len(scopes) > 0 && confirmDeletion(scopes[0], node.UID, latest).Action == Delete, nil
}

// actionFor returns the last decision on a Node, if that still holds for the cached Node
// with its name. The framework acts by name, and from a list that may be seconds old.
func (c *Controller) actionFor(node *v1.Node) Action {
	cached, err := c.nodes.Get(node.Name)
	if err != nil || cached.UID != node.UID {
		return Keep
	}
	scopes := CloudsToAsk(c.clouds, cached)
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.notReady[node.UID]
	if !state.isFrom(scopes) || time.Since(state.decidedAt) > maxDecisionAge {
		return Keep
	}
	if state.action == Delete && IsProtected(cached) {
		return Keep
	}
	return state.action
}
