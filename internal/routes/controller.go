// Package routes gives each Node's pod CIDRs a route on a Neutron router and an
// allowed address pair on the Node's port. The two are one unit.
//
// The framework's route controller asks for one route at a time. Each call goes to the
// router of the Node's cloud (routers.go). There they are batched into one reconcile (controller.go),
// which reads the cloud (observe.go), makes a plan (plan.go) and carries it out
// (apply.go). The rules that permit a removal are all in removal.go. The framework
// then sets each Node's NetworkUnavailable condition, through conditions.go.
package routes

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// repairPeriod is how long the router may go unread, however seldom the framework lists its routes.
const repairPeriod = 20 * time.Second

// Router is the one that the routes of a cloud's Nodes go on.
type Router struct{ CloudName, ID string }

// Controller keeps one router's routes, and the Nodes' address pairs, in line with the Nodes of its cloud.
// It has no queue: it has one router, and the framework's calls say when it is due.
type Controller struct {
	lifetime context.Context //nolint:containedctx // A batch serves many callers, so it runs under no caller's context.
	clouds   *cloud.Set
	router   Router
	cluster  Cluster

	// shared is set by start.
	shared

	// batches turns concurrent calls into one reconcile.
	batches    *coalesce.Batcher[struct{}, Result]
	refusals   refusals
	observedAt atomic.Pointer[time.Time]
	// latestRoutes are the Nodes' when the router was last read or written, and nil until then.
	latestRoutes atomic.Pointer[[]*cloudprovider.Route]

	// routerLock admits one reader or writer of the router, and guards the fields below.
	routerLock coalesce.Locks
	reader     *reader
	// knownRoutes are the routes on the router that this process has seen to be a Node's.
	knownRoutes    sets.Set[route]
	warnedNodes    sets.Set[types.UID]
	loggedForeign  sets.Set[routers.Route]
	securityGroups securityGroupCache
}

// shared is what the Controllers of all the routers have in common.
type shared struct {
	reporter      *report.Reporter
	conditions    *conditionWriter
	foreignCounts *foreignCounts
	hasSynced     []cache.InformerSynced
}

// New returns a Controller that works until ctx ends.
func New(ctx context.Context, clouds *cloud.Set, router Router, cluster Cluster) *Controller {
	c := &Controller{
		lifetime:    ctx,
		clouds:      clouds,
		router:      router,
		cluster:     cluster,
		refusals:    newRefusals(),
		knownRoutes: sets.New[route](),
		warnedNodes: sets.New[types.UID](),
	}
	c.batches = coalesce.Shared(time.Second, func([]struct{}) (Result, error) { return c.Reconcile(ctx) })
	c.observedAt.Store(new(time.Now()))
	return c
}

// start begins the periodic repair.
func (c *Controller) start(s shared) {
	c.shared = s
	go wait.Until(c.repairIfDue, repairPeriod/4, c.lifetime.Done())
}

// Reconcile observes, plans and applies for the whole router, and reports on each Node.
// It returns an error only if it could not observe, and so has changed nothing.
func (c *Controller) Reconcile(ctx context.Context) (Result, error) {
	unlock, err := c.lockRouter(ctx)
	if err != nil {
		return Result{}, err
	}
	defer unlock()

	o, p, err := c.observeAndPlan(ctx)
	if err != nil {
		return Result{}, err
	}
	w := writer{client: c.reader.client, routerID: c.router.ID, hasAtomicRoutes: o.hasAtomicRoutes, refusals: c.refusals}
	result := w.apply(ctx, p, len(o.routes))
	c.rememberRoutes(result.podRoutes)
	c.reportNodes(ctx, result.podRoutes)
	c.reportForeign(p.foreign)
	return result, nil
}

// requestReconcile waits for a reconcile that begins after the call.
func (c *Controller) requestReconcile(ctx context.Context) (Result, error) {
	return c.batches.Ask(ctx, struct{}{})
}

func (c *Controller) repairIfDue() {
	isCloudRemoved := c.clouds.Named(c.router.CloudName) == nil
	if time.Since(*c.observedAt.Load()) >= repairPeriod && !isCloudRemoved {
		c.repair()
	}
}

// repair is a reconcile that the framework has not asked for.
func (c *Controller) repair() {
	_, err := c.requestReconcile(c.lifetime)
	if err != nil && c.lifetime.Err() == nil {
		klog.ErrorS(err, "Cannot repair routes")
	}
}

// lockRouter waits for the informers' caches, and then for the lock. With half a
// cache of Nodes, the other half's routes would look stale.
func (c *Controller) lockRouter(ctx context.Context) (unlock func(), err error) {
	for _, hasSynced := range c.hasSynced {
		if !hasSynced() && !cache.WaitForCacheSync(ctx.Done(), c.hasSynced...) {
			return nil, ctx.Err()
		}
	}
	return c.routerLock.Lock(ctx, c.router.ID)
}

// observeAndPlan reads the cloud and plans. If a read fails, it warns the Nodes
// that wait for a route. The caller holds routerLock.
func (c *Controller) observeAndPlan(ctx context.Context) (*observed, plan, error) {
	c.observedAt.Store(new(time.Now()))
	o, err := c.observe(ctx)
	if err != nil {
		c.reportOutage(err)
		return nil, plan{}, Explain(err)
	}
	o.knownRoutes = c.knownRoutes.Intersection(routeSet(o.routes))
	o.untaggablePorts = c.refusals.untaggable(o.ports)
	o.isRouterUntaggable = c.refusals.recent(tagsKey(c.router.ID)) != nil
	p := makePlan(o)

	c.knownRoutes = o.knownRoutes.Clone()
	c.rememberRoutes(p.podRoutes)
	return o, p, nil
}

// rememberRoutes notes the Nodes' present routes, so that they are still known
// to be ours once their Nodes, servers and ports are gone.
func (c *Controller) rememberRoutes(podRoutes []podRoute) {
	c.conditions.noteRoutes(c.router, podRoutes)
	c.latestRoutes.Store(new(presentRoutes(podRoutes)))
	for _, pr := range podRoutes {
		if pr.isPresent && pr.route.hop.IsValid() {
			c.knownRoutes.Insert(pr.route)
		}
	}
}
