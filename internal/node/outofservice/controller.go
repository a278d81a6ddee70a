// Package outofservice gives the taint node.kubernetes.io/out-of-service to a Node whose server is
// proven off, so that Kubernetes deletes its pods and detaches their volumes. On a running
// server that corrupts data. proof.go has the rules for adding it, and lift.go those for lifting it.
package outofservice

import (
	"context"
	"errors"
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
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	scanInterval = time.Second
	// quietTime is how long a Hold goes without its Warning. Most end by themselves:
	// the next poll shows the server as off, or the last volume is detached.
	quietTime       = 15 * time.Second
	recountInterval = 10 * time.Minute
	// writeTimeout bounds how much older the proof gets on its way to the API server.
	writeTimeout = 5 * time.Second
)

// controller decides anew at each scan, for every Node that needs it.
type controller struct {
	clouds   *cloud.Set
	nodes    corelisters.NodeLister
	decider  *Decider
	reporter *report.Reporter
	queue    reconcile.Queue[string]

	mu     sync.Mutex
	states map[types.UID]*nodeState
}

// nodeState lasts while a Node stays in one phase. It holds no proof, and a restart only begins its waits again.
type nodeState struct {
	phase   phase
	history History

	// controller.mu guards these.
	retryAt  time.Time
	cause    Cause
	warning  report.Warning
	warnedAt time.Time
}

type phase struct {
	isTainted bool
	readiness v1.ConditionStatus
}

func phaseOf(node *v1.Node) phase {
	return phase{isTainted: HasOurTaint(node), readiness: nodeinfo.ReadyCondition(node).Status}
}

// enter returns the state of a Node that has come into a phase, from a state that may be nil.
func enter(p phase, previous *nodeState) *nodeState {
	wasReady := previous != nil && previous.history.HasBeenReady
	return &nodeState{phase: p, history: History{Since: time.Now(), HasBeenReady: p.isTainted && (wasReady || p.readiness == v1.ConditionTrue)}}
}

// Start runs the controller until ctx ends. It runs with the setting off too, to lift
// what is left. It writes with one client, and lists pods and attachments with the other.
func Start(ctx context.Context, clouds *cloud.Set, nodes coreinformers.NodeInformer, client, listClient kubernetes.Interface) {
	registerMetrics()
	c := &controller{
		clouds:   clouds,
		nodes:    nodes.Lister(),
		decider:  NewDecider(clouds, nodes.Lister(), listClient),
		reporter: report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), heldNodes),
		queue:    reconcile.NewQueue[string](""),
	}
	hasSynced := nodes.Informer().HasSynced
	go func() {
		// The breaker needs all the Nodes.
		cache.WaitForCacheSync(ctx.Done(), hasSynced)
		wait.NonSlidingUntil(c.scan, scanInterval, ctx.Done())
	}()
	go reconcile.Run(ctx, c.queue, c.Reconcile)
}

// scan queues the Nodes that are due, with the lock released.
func (c *controller) scan() {
	for _, name := range c.followNodes() {
		c.queue.Add(name)
	}
}

// followNodes returns the Nodes that are due a decision, and forgets those that no longer need one.
func (c *controller) followNodes() (due []string) {
	nodes := reconcile.AllNodes(c.nodes)
	c.mu.Lock()
	defer c.mu.Unlock()

	states := map[types.UID]*nodeState{}
	tainted := 0
	for _, node := range nodes {
		if CloudFor(c.clouds, node) == nil {
			continue
		}
		current := phaseOf(node)
		if current.isTainted {
			tainted++
		}
		state := c.states[node.UID]
		if state == nil || state.phase != current {
			state = enter(current, state)
		}
		states[node.UID] = state
		if !time.Now().Before(state.retryAt) {
			due = append(due, node.Name)
		}
	}
	for uid, state := range c.states {
		if states[uid] != state {
			c.reporter.Forget(uid)
		}
	}
	c.states = states
	taintedNodes.Set(float64(tainted))
	return due
}

// Reconcile adds or lifts a Node's taint, or says why not. The next scan queues it again.
func (c *controller) Reconcile(ctx context.Context, name string) reconcile.Result {
	node, err := c.nodes.Get(name)
	if err != nil {
		return reconcile.Result{}
	}
	c.mu.Lock()
	state := c.states[node.UID]
	c.mu.Unlock()
	if state == nil || state.phase != phaseOf(node) {
		return reconcile.Result{} // The next scan catches up with the Node.
	}

	scope := CloudFor(c.clouds, node)
	if scope == nil {
		return reconcile.Result{}
	}
	started := time.Now()
	decision := c.decider.Decide(ctx, scope, node, state.history)
	// A reload may have turned the setting off while Nova was being asked.
	if !c.clouds.IsCurrent(scope) || ctx.Err() != nil {
		return reconcile.Result{}
	}
	err = c.apply(ctx, node, decision)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[node.UID] != state {
		c.reporter.Forget(node.UID) // A scan dropped the state meanwhile.
		return reconcile.Result{}
	}
	if decision.Cause != state.cause {
		state.cause = decision.Cause
		klog.V(2).InfoS("Decided on a Node's out-of-service taint", "node", name, "cause", decision.Cause)
	}
	if refused, isRefused := errors.AsType[*report.RefusedError](err); isRefused {
		state.retryAt = time.Now().Add(refused.RetryAfter)
	} else if decision.needsBackoff {
		state.retryAt = reconcile.NextRetry(state.history.Since, started)
	}
	c.warnLocked(node, state, decision)
	return reconcile.Result{}
}

// warnLocked starts, changes or ends a Node's Warning.
func (c *controller) warnLocked(node *v1.Node, state *nodeState, decision Decision) {
	if decision.Action != Hold || time.Since(state.history.Since) < quietTime {
		c.reporter.Clear(node.UID)
		return
	}
	// The breaker's numbers change with each server that starts, which must not bring an Event for every Node.
	isRecount := decision.Cause == CauseTooManyOff && state.warning.Cause == string(CauseTooManyOff)
	if !isRecount || time.Since(state.warnedAt) >= recountInterval {
		state.warning = report.Warning{Reason: string(decision.Problem.Reason), Message: decision.Problem.Error(), Cause: string(decision.Cause)}
		state.warnedAt = time.Now()
	}
	c.reporter.Warn(node, state.warning)
}

// apply writes what a Decision calls for. That fails with a conflict if the Node has changed since it was made.
func (c *controller) apply(ctx context.Context, node *v1.Node, decision Decision) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch decision.Action {
	case Add:
		if err := c.reporter.PatchNode(ctx, node, addTheTaint, addTaint); err != nil {
			return err
		}
		c.announce(node, reasonAdded, "Added the taint "+v1.TaintNodeOutOfService+", because "+decision.Evidence+". Kubernetes now deletes its pods and detaches their volumes.")
	case Lift:
		if err := c.reporter.PatchNode(ctx, node, liftTheTaint, liftTaint); err != nil {
			return err
		}
		c.announce(node, reasonLifted, "Lifted the taint "+v1.TaintNodeOutOfService+", because "+decision.Evidence+".")
	default:
		c.reporter.ClearRefusal(node.UID)
	}
	return nil
}

func (c *controller) announce(node *v1.Node, reason, message string) {
	klog.InfoS("Updated Node", "node", node.Name, "reason", reason, "message", message)
	c.reporter.Announce(node, reason, message)
}
