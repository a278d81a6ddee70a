package routes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// listWait is how long one of several routers may take to be read before the others go on without it.
const listWait = 3 * time.Second

// Cluster is what a Controller knows of the cluster.
type Cluster struct {
	// Name is --cluster-name.
	Name     string
	CIDRs    []netip.Prefix
	Nodes    corelisters.NodeLister
	Services corelisters.ServiceLister
}

// Routers is the framework's Routes, for the routers of all the clouds.
//
// The framework makes one round for the whole cluster, gives it up if the list fails, and sets no Node's
// condition until every call has returned. So a router that fails or is slow is left out of the round:
// its Nodes are listed as they stand, and its Controller carries on by itself.
type Routers struct {
	clouds  *cloud.Set
	cluster Cluster
	routers []*cloudRouter
	// conditions is set by Start.
	conditions *conditionWriter

	mu sync.Mutex
	// leftAlone are the Nodes whose routes have been made up in the framework's present round.
	leftAlone sets.Set[string]
}

var _ cloudprovider.Routes = (*Routers)(nil)

// cloudRouter is one of the Routers.
type cloudRouter struct {
	*Controller

	// isBehind is set while the framework is not made to wait for this router.
	isBehind atomic.Bool
	// isCatchingUp keeps the reconciles of a router that does not answer from piling up.
	isCatchingUp atomic.Bool
}

// NewRouters returns Routers that work until ctx ends.
func NewRouters(ctx context.Context, clouds *cloud.Set, routers []Router, cluster Cluster) *Routers {
	r := &Routers{clouds: clouds, cluster: cluster, leftAlone: sets.New[string]()}
	for _, one := range routers {
		r.routers = append(r.routers, &cloudRouter{Controller: New(ctx, clouds, one, cluster)})
	}
	return r
}

// RoutersIn returns the router of each cloud of a configuration that has one.
func RoutersIn(cfg *config.Config) (routers []Router) {
	for _, own := range cfg.All() {
		if own.Route.RouterID != "" {
			routers = append(routers, Router{CloudName: own.Cloud.Name, ID: own.Route.RouterID})
		}
	}
	return routers
}

// Start begins the periodic repairs, and the retries of refused writes.
// Call it before the framework's route controller starts.
func (r *Routers) Start(ctx context.Context, client kubernetes.Interface, hasSynced ...cache.InformerSynced) {
	registerMetrics()
	reporter := report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), failingNodes)
	r.conditions = newConditionWriter(client.CoreV1().Nodes(), r.cluster.Nodes, reporter)
	go reconcile.Run(ctx, r.conditions.retries, r.conditions.retry)
	s := shared{reporter: reporter, conditions: r.conditions, foreignCounts: &foreignCounts{byRouter: map[Router]int{}}, hasSynced: hasSynced}
	for _, one := range r.routers {
		one.start(s)
	}
}

// routerOf returns nil for a Node whose cloud has no router, or is not known.
func (r *Routers) routerOf(node *v1.Node) *cloudRouter {
	scope := r.clouds.OfNode(node)
	for _, one := range r.routers {
		if scope != nil && scope.IsSameCloud(r.clouds.Named(one.router.CloudName)) {
			return one
		}
	}
	return nil
}

// mustLeaveAlone reports whether a Node's condition must stay as it is: its cloud has no router, or that has not been read yet.
func (r *Routers) mustLeaveAlone(node *v1.Node) bool {
	one := r.routerOf(node)
	return one == nil || one.latestRoutes.Load() == nil && isRouted(node)
}

func (r *Routers) leaveAlone(nodeName string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leftAlone.Insert(nodeName)
}

func (r *Routers) isLeftAlone(nodeName string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leftAlone.Has(nodeName)
}

// ListRoutes returns the routes of all the routers. It also makes up routes for
// the Nodes that are left alone, so that the framework does not try to create theirs.
func (r *Routers) ListRoutes(ctx context.Context, _ string) ([]*cloudprovider.Route, error) {
	listed := make([][]*cloudprovider.Route, len(r.routers))
	errs := make([]error, len(r.routers))
	var listing sync.WaitGroup
	for i, one := range r.routers {
		listing.Go(func() { listed[i], errs[i] = r.list(ctx, one) })
	}
	listing.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	var all []*cloudprovider.Route
	for _, routes := range listed {
		all = append(all, routes...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leftAlone.Clear()
	for _, node := range reconcile.AllNodes(r.cluster.Nodes) {
		if !r.mustLeaveAlone(node) {
			continue
		}
		r.leftAlone.Insert(node.Name)
		for _, cidr := range node.Spec.PodCIDRs {
			all = append(all, &cloudprovider.Route{Name: cidr, DestinationCIDR: cidr, TargetNode: types.NodeName(node.Name)})
		}
	}
	return all, nil
}

// list reads one router. It fails only if that is the only one.
func (r *Routers) list(ctx context.Context, one *cloudRouter) ([]*cloudprovider.Route, error) {
	if r.clouds.Named(one.router.CloudName) == nil {
		return nil, nil
	}
	if len(r.routers) == 1 {
		return one.listRoutes(ctx)
	}

	if !one.isBehind.Load() {
		listCtx, cancel := context.WithTimeout(ctx, listWait)
		defer cancel()
		routes, err := one.listRoutes(listCtx)
		if err == nil {
			return routes, nil
		}
		one.isBehind.Store(true)
	}
	go one.catchUp(ctx)
	if latest := one.latestRoutes.Load(); latest != nil {
		return *latest, nil
	}
	return nil, nil
}

// catchUp brings a router that is behind in line, however long that takes. One that is prompt again rejoins the rounds.
func (one *cloudRouter) catchUp(ctx context.Context) {
	if one.isCatchingUp.Swap(true) {
		return
	}
	defer one.isCatchingUp.Store(false)
	started := time.Now()
	if _, err := one.requestReconcile(ctx); err != nil {
		klog.ErrorS(err, "Cannot read the router of one cloud", "cloud", one.router.CloudName)
		return
	}
	one.isBehind.Store(time.Since(started) >= listWait)
}

// CreateRoute succeeds once the route and its pair are there.
func (r *Routers) CreateRoute(ctx context.Context, _, _ string, route *cloudprovider.Route) error {
	node, err := r.cluster.Nodes.Get(string(route.TargetNode))
	if err != nil {
		return noSuchRoute(route)
	}
	one := r.routerOf(node)
	if one == nil {
		r.leaveAlone(node.Name)
		return nil
	}
	result, err := r.reconcile(ctx, one)
	if err != nil {
		return err
	}
	return result.errorOf(route)
}

// DeleteRoute removes whatever new plans find stale. It ignores the route that
// it is given, which a Node may have taken since it was listed.
func (r *Routers) DeleteRoute(ctx context.Context, _ string, _ *cloudprovider.Route) error {
	errs := make([]error, len(r.routers))
	var deleting sync.WaitGroup
	for i, one := range r.routers {
		if r.clouds.Named(one.router.CloudName) == nil || one.isBehind.Load() {
			continue
		}
		deleting.Go(func() {
			result, err := r.reconcile(ctx, one)
			errs[i] = errors.Join(err, result.cleanupErr)
		})
	}
	deleting.Wait()
	return errors.Join(errs...)
}

// reconcile has a router brought in line. That goes on in the background if it is one of several, and is slow.
func (r *Routers) reconcile(ctx context.Context, one *cloudRouter) (Result, error) {
	if len(r.routers) == 1 {
		return one.requestReconcile(ctx)
	}
	errBehind := fmt.Errorf("the router in the cloud %q is slow or cannot be read, and is being tried in the background", one.router.CloudName)
	if one.isBehind.Load() {
		return Result{}, errBehind
	}
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	result, err := one.requestReconcile(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		one.isBehind.Store(true)
		return Result{}, errBehind
	}
	return result, err
}
