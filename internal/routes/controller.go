// Package routes gives each Node's pod CIDRs a route on a Neutron router and an
// allowed address pair on the Node's port. The two are one unit.
//
// The framework's route controller asks for one route at a time (framework.go).
// Its calls are batched into one reconcile of the whole router (controller.go),
// which reads the cloud (observe.go), makes a plan (plan.go) and carries it out
// (apply.go). The rules that permit a removal are all in removal.go. The framework
// then sets each Node's NetworkUnavailable condition, through conditions.go.
package routes

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// repairPeriod is how long the router may go unread, however seldom the framework lists its routes.
const repairPeriod = 20 * time.Second

// Cluster is what a Manager knows of the cluster.
type Cluster struct {
	RouterID string
	CIDRs    []netip.Prefix
	Nodes    corelisters.NodeLister
	Services corelisters.ServiceLister
}

// Manager keeps one router's routes, and the Nodes' address pairs, in line with the Nodes.
// It has no queue: there is one router, and the framework's calls say when it is due.
type Manager struct {
	lifetime context.Context //nolint:containedctx // A batch serves many callers, so it runs under no caller's context.
	clouds   *cloud.Set
	cluster  Cluster

	// Start sets these.
	reporter   *report.Reporter
	conditions *conditionWriter
	hasSynced  []cache.InformerSynced

	// batches turns concurrent calls into one reconcile.
	batches    *coalesce.Batcher[struct{}, Result]
	refusals   refusals
	observedAt atomic.Pointer[time.Time]

	// routerLock admits one reader or writer of the router, and guards the fields below.
	routerLock coalesce.Locks
	reader     *reader
	// knownRoutes are the routes on the router that this process has seen to be a Node's.
	knownRoutes    sets.Set[route]
	warnedNodes    sets.Set[types.UID]
	loggedForeign  sets.Set[routers.Route]
	securityGroups securityGroupCache
}

// New returns a Manager that works until ctx ends.
func New(ctx context.Context, clouds *cloud.Set, cluster Cluster) *Manager {
	m := &Manager{
		lifetime:    ctx,
		clouds:      clouds,
		cluster:     cluster,
		refusals:    newRefusals(),
		knownRoutes: sets.New[route](),
		warnedNodes: sets.New[types.UID](),
	}
	m.batches = coalesce.Shared(time.Second, func([]struct{}) (Result, error) { return m.Reconcile(ctx) })
	m.observedAt.Store(new(time.Now()))
	return m
}

// Start begins the periodic repair, and the retries of refused writes.
// Call it before the framework's route controller starts.
func (m *Manager) Start(client kubernetes.Interface, hasSynced ...cache.InformerSynced) {
	registerMetrics()
	recorder := report.NewRecorder(m.lifetime, client, report.Component)
	m.reporter = report.NewReporter(client, recorder, failingNodes)
	m.conditions = newConditionWriter(client.CoreV1().Nodes(), m.cluster.Nodes, m.reporter)
	m.hasSynced = hasSynced
	go reconcile.Run(m.lifetime, m.conditions.retries, m.conditions.retry)
	go wait.Until(m.repairIfDue, repairPeriod/4, m.lifetime.Done())
}

// Reconcile observes, plans and applies for the whole router, and reports on each Node.
// It returns an error only if it could not observe, and so has changed nothing.
func (m *Manager) Reconcile(ctx context.Context) (Result, error) {
	unlock, err := m.lockRouter(ctx)
	if err != nil {
		return Result{}, err
	}
	defer unlock()

	o, p, err := m.observeAndPlan(ctx)
	if err != nil {
		return Result{}, err
	}
	w := writer{client: m.reader.client, routerID: m.cluster.RouterID, hasAtomicRoutes: o.hasAtomicRoutes, refusals: m.refusals}
	result := w.apply(ctx, p, len(o.routes))
	m.rememberRoutes(result.podRoutes)
	m.conditions.noteRoutes(result.podRoutes)
	m.reportNodes(ctx, result.podRoutes)
	m.reportForeign(p.foreign)
	return result, nil
}

// requestReconcile waits for a reconcile that begins after the call.
func (m *Manager) requestReconcile(ctx context.Context) (Result, error) {
	return m.batches.Ask(ctx, struct{}{})
}

func (m *Manager) repairIfDue() {
	if time.Since(*m.observedAt.Load()) >= repairPeriod {
		m.repair()
	}
}

// repair is a reconcile that the framework has not asked for.
func (m *Manager) repair() {
	_, err := m.requestReconcile(m.lifetime)
	if err != nil && m.lifetime.Err() == nil {
		klog.ErrorS(err, "Cannot repair routes")
	}
}

// lockRouter waits for the informers' caches, and then for the lock. With half a
// cache of Nodes, the other half's routes would look stale.
func (m *Manager) lockRouter(ctx context.Context) (unlock func(), err error) {
	for _, hasSynced := range m.hasSynced {
		if !hasSynced() && !cache.WaitForCacheSync(ctx.Done(), m.hasSynced...) {
			return nil, ctx.Err()
		}
	}
	return m.routerLock.Lock(ctx, m.cluster.RouterID)
}

// observeAndPlan reads the cloud and plans. If a read fails, it warns the Nodes
// that wait for a route. The caller holds routerLock.
func (m *Manager) observeAndPlan(ctx context.Context) (*observed, plan, error) {
	m.observedAt.Store(new(time.Now()))
	o, err := m.observe(ctx)
	if err != nil {
		m.reportOutage(err)
		return nil, plan{}, Explain(err)
	}
	o.knownRoutes = m.knownRoutes.Intersection(o.routeSet())
	o.untaggablePorts = m.refusals.untaggable(o.ports)
	p := makePlan(o)

	m.knownRoutes = o.knownRoutes.Clone()
	m.rememberRoutes(p.podRoutes)
	m.conditions.noteRoutes(p.podRoutes)
	return o, p, nil
}

// rememberRoutes notes the Nodes' present routes, so that they are still known
// to be ours once their Nodes, servers and ports are gone.
func (m *Manager) rememberRoutes(podRoutes []podRoute) {
	for _, pr := range podRoutes {
		if pr.isPresent && pr.route.hop.IsValid() {
			m.knownRoutes.Insert(pr.route)
		}
	}
}
