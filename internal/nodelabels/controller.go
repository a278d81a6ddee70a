// Package nodelabels keeps the labels of initialized Nodes true, and gives
// Nodes that predate the controller the labels and provider ID that they lack.
package nodelabels

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

const (
	resyncPeriod  = 5 * time.Minute
	writesAtATime = 16
)

type controller struct {
	resolver func() *resolve.Resolver
	nodes    corelisters.NodeLister
	client   kubernetes.Interface
	queue    workqueue.TypedDelayingInterface[string]
	recorder record.EventRecorder
	warnings *report.Reporter
	// writeSlots bounds the writes in flight.
	writeSlots chan struct{}

	mu     sync.Mutex
	states map[string]*state
}

// state is what is remembered of a Node. The queue gives it one user at a time.
type state struct {
	uid types.UID
	// failingSince is zero unless the last sync is to be retried.
	failingSince time.Time
	// adoption is the search for the server of a Node that has no provider ID.
	adoption *adoption
}

type adoption struct {
	resolver *resolve.Resolver
	identity string
	since    time.Time
	// refusal is kept, so that a Node's every heartbeat does not cost a search.
	refusal error
}

// Start runs the controller until ctx ends.
func Start(ctx context.Context, clouds *cloud.Set, resolver func() *resolve.Resolver, nodes coreinformers.NodeInformer, client kubernetes.Interface) error {
	registerMetrics()
	recorder := report.NewRecorder(ctx, client, report.Component)
	c := &controller{
		resolver:   resolver,
		nodes:      nodes.Lister(),
		client:     client,
		queue:      workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Name: "node_labels"}),
		recorder:   recorder,
		warnings:   report.NewReporter(client, recorder, labelWarnings),
		writeSlots: make(chan struct{}, writesAtATime),
		states:     map[string]*state{},
	}
	if _, err := nodes.Informer().AddEventHandler(reconcile.OnNodeChange(c.queue.Add)); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	queueAll := func() { reconcile.QueueAllNodes(c.queue, c.nodes) }
	clouds.OnReload(func(*cloud.Scope) { queueAll() })
	clouds.OnServerChange(func(id string) {
		for _, name := range resolver().Holders.Of(id) {
			c.queue.Add(name)
		}
	})
	go wait.Until(queueAll, resyncPeriod, ctx.Done())
	go func() {
		// Half a cache would hide the Node that holds a server.
		cache.WaitForCacheSync(ctx.Done(), nodes.Informer().HasSynced)
		reconcile.Run(ctx, c.queue, func(ctx context.Context, name string) reconcile.Result {
			c.handle(ctx, name)
			return reconcile.Result{}
		})
	}()
	return nil
}

func (c *controller) handle(ctx context.Context, name string) {
	node, err := c.nodes.Get(name)
	if err != nil || nodeinfo.IsUninitialized(node) {
		node = nil
	}
	s := c.stateOf(name, node)
	if s == nil {
		return
	}

	started := time.Now()
	switch err := syncNode(ctx, c.resolver(), node, s, c.apply); {
	case report.IsTransient(err):
		if s.failingSince.IsZero() {
			s.failingSince = started
			// The inventory logs an outage once, where this would for every Node.
			klog.V(3).InfoS("Cannot check a Node's labels yet", "node", name, "err", err)
		}
		c.queue.AddAfter(name, time.Until(reconcile.NextRetry(s.failingSince, started)))
		return
	case err == nil || resolve.IsForeign(err):
		c.warnings.Clear(node.UID)
	default:
		c.warnings.Warn(node, report.WarningOf("Cannot keep the Node's labels true", resolve.Explain(err)))
	}
	s.failingSince = time.Time{}
}

// stateOf drops what is remembered of a Node that is gone or has been adopted.
// It returns nil if node is nil.
func (c *controller) stateOf(name string, node *v1.Node) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.states[name]
	isGone := s != nil && (node == nil || node.UID != s.uid)
	if s != nil && s.adoption != nil && (isGone || node.Spec.ProviderID != "") {
		c.resolver().Holders.Release(s.uid)
		s.adoption = nil
	}
	if isGone {
		c.warnings.Clear(s.uid)
		delete(c.states, name)
	}
	if node != nil && c.states[name] == nil {
		c.states[name] = &state{uid: node.UID}
	}
	return c.states[name]
}

// writer gives a Node a provider ID and some labels.
type writer func(ctx context.Context, node *v1.Node, providerID string, changes []change) error

func syncNode(ctx context.Context, r *resolve.Resolver, node *v1.Node, s *state, write writer) error {
	lookupCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()

	server, err := findServer(lookupCtx, r, node, s)
	if openstack.Is(err, openstack.NotFound) || err == nil && server.Status == openstack.Deleted {
		return cmp.Or(r.CheckNotReplaced(lookupCtx, node, inventory.Current()), err)
	}
	if err != nil {
		return err
	}

	// A flavor that cannot be read just now must not hold back the host.
	topology, topologyErr := r.Topology(lookupCtx, server)
	// A flavor's ID can be used again, so only the server itself shows a label to be wrong.
	if current := typePair.valueOn(node); topology.IsFlavorNamed && !slices.Contains([]string{"", topology.InstanceType, topology.FlavorID}, current) {
		var name string
		if name, topologyErr = r.Inventory.OwnFlavorName(lookupCtx, server); name != "" || topologyErr != nil {
			topology = topology.WithFlavorName(name)
		}
	}
	changes, isZoneWrong := plan(node, topology, r.Config.Labels)
	if err := write(ctx, node, r.ProviderID(node, server), changes); err != nil {
		return err
	}
	if topologyErr == nil && isZoneWrong {
		return &report.Problem{
			Reason: resolve.ReasonZoneMismatch,
			Cause:  fmt.Sprintf("its zone label is %q, and Nova has the server in %q; the label is kept, since volumes may be pinned to it", resolve.ZoneOf(node), topology.Zone),
			Remedy: "Correct or remove both zone labels, or set zone = always under [Labels] in the cloud config",
		}
	}
	return topologyErr
}

func findServer(ctx context.Context, r *resolve.Resolver, node *v1.Node, s *state) (openstack.Server, error) {
	if node.Spec.ProviderID != "" {
		match, err := r.Match(ctx, node, inventory.Current())
		return match.Server, err
	}

	a, identity := s.adoption, r.Identity(node)
	if a == nil || a.resolver != r || a.identity != identity || time.Since(a.since) > resyncPeriod/2 {
		a = &adoption{resolver: r, identity: identity, since: time.Now()}
		s.adoption = a
	}
	if a.refusal != nil {
		return openstack.Server{}, a.refusal
	}
	match, err := r.Match(ctx, node, inventory.Freshness{Since: a.since, MustReread: true})
	if err == nil {
		err = r.Holders.Claim(node, match)
	}
	if !report.IsTransient(err) {
		a.refusal = err
	}
	return match.Server, err
}
