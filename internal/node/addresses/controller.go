// Package addresses keeps the addresses of initialized Nodes true.
//
// The framework's node controller writes them once after initialization, and at each
// periodic refresh. refresh.go answers its questions. It does not retry a write that
// fails, so Reconcile writes the addresses of any Node that is left with wrong ones.
package addresses

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	// checkDelay leaves the framework time to write the addresses itself.
	checkDelay = 5 * time.Second
	// warningPeriod is how often a Node with a Warning is checked, from memory, so that the Warning ends.
	warningPeriod = 15 * time.Second
)

// Controller watches no Nodes: it checks those that it is told to.
type Controller struct {
	clouds   *cloud.Set
	matcher  *match.Matcher
	nodes    corelisters.NodeLister
	reporter *report.Reporter
	queue    reconcile.Queue[Key]
	refresh  refresh
}

// Key names a Node. It has the UID so that a deleted Node's Warning can be ended.
type Key struct {
	Name string
	UID  types.UID
}

func keyOf(node *v1.Node) Key { return Key{Name: node.Name, UID: node.UID} }

// Start runs the controller until ctx ends. refreshPeriod is the framework's --node-status-update-frequency.
func Start(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, nodes corelisters.NodeLister, client kubernetes.Interface, refreshPeriod time.Duration) *Controller {
	c := &Controller{
		clouds:   clouds,
		matcher:  matcher,
		nodes:    nodes,
		reporter: report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), stuckNodes()),
		queue:    reconcile.NewQueue[Key](""),
		refresh:  refresh{lifetime: ctx, period: refreshPeriod},
	}
	// A change to [Networking] applies without waiting for a refresh.
	networking := map[string]config.Networking{}
	for _, scope := range clouds.All() {
		networking[scope.Name] = scope.Config.Networking
	}
	clouds.OnReload(func(scope *cloud.Scope) {
		if reflect.DeepEqual(networking[scope.Name], scope.Config.Networking) {
			return
		}
		networking[scope.Name] = scope.Config.Networking
		for _, node := range reconcile.AllNodes(nodes) {
			if slices.Contains(clouds.ForNode(node), scope) {
				c.queue.Add(keyOf(node))
			}
		}
	})
	go reconcile.Run(ctx, c.queue, c.Reconcile)
	return c
}

// CheckSoon has a Node's addresses checked, once the framework has had time to write them.
func (c *Controller) CheckSoon(node *v1.Node) { c.queue.AddAfter(keyOf(node), checkDelay) }

// Reconcile writes a Node's addresses if they are not its server's, and says what is wrong with them.
func (c *Controller) Reconcile(ctx context.Context, key Key) reconcile.Result {
	node, err := c.nodes.Get(key.Name)
	if err != nil || node.UID != key.UID || nodeinfo.IsUninitialized(node) || node.Spec.ProviderID == "" {
		c.reporter.Forget(key.UID)
		return reconcile.Result{}
	}

	started := time.Now()
	plan, err := c.sync(ctx, node)
	if refused, isRefused := errors.AsType[*report.RefusedError](err); isRefused {
		return reconcile.Result{RequeueAfter: refused.RetryAfter}
	}
	if report.IsTransient(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot repair a Node's addresses", "node", node.Name)
		return reconcile.RequeueAt(reconcile.NextRetry(time.Time{}, started))
	}
	if c.report(node, plan, err) {
		return reconcile.Result{RequeueAfter: warningPeriod}
	}
	return reconcile.Result{}
}

func (c *Controller) sync(ctx context.Context, node *v1.Node) (Plan, error) {
	lookupCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	plan, err := NewPlan(lookupCtx, c.clouds.ForNode(node), c.matcher, node, inventory.Freshness{MustReread: true})
	if err != nil || plan.Wanted == nil {
		return plan, err
	}
	err = c.reporter.PatchNodeStatus(ctx, node, writeTheAddresses, func(node *v1.Node) { node.Status.Addresses = plan.Wanted })
	return plan, err
}

// WriteForFramework sends the framework's patch of a Node's addresses. If that is
// refused, it reports the refusal and leaves the retries to Reconcile.
func (c *Controller) WriteForFramework(name string, send func() error) error {
	node, err := c.nodes.Get(name)
	if err != nil {
		return send() // The Node is gone, and the API server will say so.
	}
	err = c.reporter.Write(node, writeTheAddresses, send)
	if refused, isRefused := errors.AsType[*report.RefusedError](err); isRefused {
		c.queue.AddAfter(keyOf(node), refused.RetryAfter)
	}
	return err
}
