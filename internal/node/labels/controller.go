// Package labels keeps the labels of initialized Nodes true, and gives Nodes that
// predate the controller the labels and the provider ID that they lack.
package labels

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	resyncPeriod        = 5 * time.Minute
	maxConcurrentWrites = 16
)

// controller handles every Node at each change to it or to its server, and every resyncPeriod.
type controller struct {
	clouds   *cloud.Set
	matcher  *match.Matcher
	nodes    corelisters.NodeLister
	reporter *report.Reporter
	// notices reports that another Node names the same server. It is apart from reporter,
	// which forgets a Node as soon as its labels are right, and would then repeat the Event.
	notices *report.Reporter
	queue   reconcile.Queue[string]
	// writeSlots bounds the writes in flight.
	writeSlots chan struct{}

	mu     sync.Mutex
	states map[string]*nodeState
}

// nodeState is what is remembered of a Node. The queue gives it one user at a time.
type nodeState struct {
	uid types.UID
	// failingSince is zero unless the last Reconcile failed in a way that may pass.
	failingSince time.Time
	search       serverSearch
}

// Start runs the controller until ctx ends.
func Start(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, nodes coreinformers.NodeInformer, client kubernetes.Interface) error {
	registerMetrics()
	recorder := report.NewRecorder(ctx, client, report.Component)
	c := &controller{
		clouds:     clouds,
		matcher:    matcher,
		nodes:      nodes.Lister(),
		reporter:   report.NewReporter(client, recorder, mislabelledNodes),
		notices:    report.NewReporter(client, recorder, mislabelledNodes),
		queue:      reconcile.NewQueue[string]("node_labels"),
		writeSlots: make(chan struct{}, maxConcurrentWrites),
		states:     map[string]*nodeState{},
	}
	if _, err := nodes.Informer().AddEventHandler(reconcile.OnNodeChange(c.queue.Add)); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	if _, err := nodes.Informer().AddEventHandler(c.onNewHolder()); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	queueAll := func() { reconcile.QueueAllNodes(c.queue, c.nodes) }
	clouds.OnReload(func(*cloud.Scope) { queueAll() })
	clouds.OnServerChange(c.queueHolders)
	go wait.Until(queueAll, resyncPeriod, ctx.Done())
	go func() {
		// Wait for all Nodes, since one that is not cached yet may hold the server that another matches.
		cache.WaitForCacheSync(ctx.Done(), nodes.Informer().HasSynced)
		reconcile.Run(ctx, c.queue, c.Reconcile)
	}()
	return nil
}

func (c *controller) queueHolders(serverID string) {
	for _, name := range c.matcher.Holders.Of(serverID) {
		c.queue.Add(name)
	}
}

// onNewHolder returns the handler that queues the Nodes of a server which another Node begins to name.
func (c *controller) onNewHolder() cache.ResourceEventHandler {
	serverOf := func(obj any) string {
		if node, isNode := obj.(*v1.Node); isNode {
			return match.NamedServer(node)
		}
		return ""
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, isInFirstList bool) {
			if !isInFirstList {
				c.queueHolders(serverOf(obj))
			}
		},
		UpdateFunc: func(before, after any) {
			if id := serverOf(after); id != serverOf(before) {
				c.queueHolders(id)
			}
		},
	}
}

// Reconcile makes an initialized Node's labels true, or says why it cannot.
func (c *controller) Reconcile(ctx context.Context, name string) reconcile.Result {
	node, err := c.nodes.Get(name)
	if err != nil || nodeinfo.IsUninitialized(node) {
		c.forget(name)
		return reconcile.Result{}
	}
	state := c.stateOf(node)
	c.warnOfDuplicates(node)

	started := time.Now()
	err = c.sync(ctx, node, state)
	if refused, isRefused := errors.AsType[*report.RefusedError](err); isRefused {
		return reconcile.Result{RequeueAfter: refused.RetryAfter}
	}
	if report.IsTransient(err) {
		if state.failingSince.IsZero() {
			state.failingSince = started
			// The inventory logs an outage once, where this would for every Node.
			klog.V(3).InfoS("Cannot check a Node's labels yet", "node", name, "err", err)
		}
		return reconcile.RequeueAt(reconcile.NextRetry(state.failingSince, started))
	}

	state.failingSince = time.Time{}
	if err == nil || match.IsForeign(err) {
		c.reporter.Forget(node.UID)
	} else {
		c.warnMislabelled(node, err)
	}
	return reconcile.Result{}
}

// sync plans a Node's changes and makes them in one write, or in none if there are none.
func (c *controller) sync(ctx context.Context, node *v1.Node, state *nodeState) error {
	plan, err := newPlan(ctx, c.clouds, c.matcher, node, &state.search)
	if err != nil {
		return err
	}
	if plan.isEmpty() {
		c.reporter.ClearRefusal(node.UID)
		return plan.Unresolved
	}

	c.writeSlots <- struct{}{}
	err = c.reporter.PatchNode(ctx, node, writeTheLabels, plan.Apply)
	<-c.writeSlots
	if err != nil {
		return err
	}
	c.announce(node, plan)
	return plan.Unresolved
}

// stateOf returns a Node's state, which is new if another Node had its name before.
func (c *controller) stateOf(node *v1.Node) *nodeState {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.states[node.Name]
	if state == nil || state.uid != node.UID {
		c.forgetLocked(node.Name)
		state = &nodeState{uid: node.UID}
		c.states[node.Name] = state
	}
	if node.Spec.ProviderID != "" {
		c.endSearch(state)
	}
	return state
}

func (c *controller) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetLocked(name)
}

func (c *controller) forgetLocked(name string) {
	if state := c.states[name]; state != nil {
		c.endSearch(state)
		c.reporter.Forget(state.uid)
		c.notices.Forget(state.uid)
		delete(c.states, name)
	}
}

// endSearch releases the server that a search has reserved, if there was one.
func (c *controller) endSearch(state *nodeState) {
	if !state.search.startedAt.IsZero() {
		c.matcher.Holders.Release(state.uid)
		state.search = serverSearch{}
	}
}
