// Package service is the controller of Services of type LoadBalancer. It decides when
// a Service needs a pass, turns it into a model.Request and a model.Spec for the engine
// in package loadbalancer, and writes the finalizer, the status and the Events.
package service

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
)

// staleCacheWait is how long to wait for the cache after a write that conflicted.
const staleCacheWait = time.Second

// Options are what Start needs.
type Options struct {
	ClusterName string
	// ConcurrentSyncs is how many Services may be set up or torn down at once, in each cloud.
	ConcurrentSyncs int
	Client          kubernetes.Interface
	// WatchClient is that of the informers, which has the process's own permissions.
	WatchClient kubernetes.Interface
	Nodes       coreinformers.NodeInformer
	Services    coreinformers.ServiceInformer
}

// Controller gives each Service of type LoadBalancer that is of our classes its load balancer.
type Controller struct {
	cluster  *cluster
	engine   *loadbalancer.Engine
	reporter *report.Reporter
	events   events
	queue    reconcile.Queue[key]
	// concurrentSyncs is the number of slots that each cloud has.
	concurrentSyncs int
	firstReads      firstReads

	mu     sync.Mutex
	states map[types.UID]*state
	// slots are by the name of the cloud.
	slots map[string]slots
}

// Start runs a Controller until ctx ends. The caller starts the informers.
func Start(ctx context.Context, clouds *cloud.Set, options Options) (*Controller, error) {
	registerMetrics()
	known := newCluster(options.ClusterName, clouds, options.Nodes.Lister(), options.Services.Lister())
	c := &Controller{
		cluster:  known,
		engine:   loadbalancer.New(ctx, known),
		reporter: report.NewReporter(options.Client, report.NewRecorder(ctx, options.Client, providerComponent), failingServices),
		events:   events{report.NewLoggingRecorder(ctx, options.Client, controllerComponent)},
		queue:    reconcile.NewQueue[key]("service"),
		states:   map[types.UID]*state{},
		slots:    map[string]slots{},

		concurrentSyncs: options.ConcurrentSyncs,
	}
	context.AfterFunc(ctx, c.queue.ShutDown)
	if err := c.watchServices(options.Services); err != nil {
		return nil, err
	}
	nodeChanges, healthNews := make(chan struct{}, 1), make(chan struct{}, 1)
	if err := c.watchNodes(options.Nodes, nodeChanges, healthNews); err != nil {
		return nil, err
	}
	clouds.OnReload(func(*cloud.Scope) { known.nodes.invalidate() })
	clouds.OnServerChange(func(string) {
		known.nodeHealth.invalidate()
		signal(healthNews)
	})
	known.endpoints = endpoints.Watch(ctx, options.WatchClient, endpoints.Listener{
		OnService: c.shiftByName,
		OnStatus:  func() { c.shiftAll(isLocal) },
	})
	go func() {
		// Half a cache of Nodes would empty half of every pool.
		if cache.WaitForCacheSync(ctx.Done(), options.Nodes.Informer().HasSynced, options.Services.Informer().HasSynced) {
			// Without this, a restart would give traffic to a Node whose server is off, and that still says Ready.
			c.firstReads = known.startFirstReads(ctx)
			go c.followNodeHealth(ctx, healthNews)
			go c.wakeAllOnChange(ctx, nodeChanges)
			reconcile.Run(ctx, c.queue, c.Reconcile)
		}
	}()
	return c, nil
}

// Reconcile handles one Service. It calls the cloud only if a pass is due; see state.triggerOf.
func (c *Controller) Reconcile(ctx context.Context, k key) reconcile.Result {
	service := c.cluster.service(k)
	s := c.stateOf(k.uid)
	var writeErr error
	if service == nil {
		c.releaseAbandoned(ctx, s)
	} else {
		s.service = service
		s.isOurs = s.isOurs || s.classes.wants(service)
		writeErr = c.serve(ctx, s)
	}
	if writeErr == nil && ctx.Err() == nil {
		writeErr = c.publishConditions(ctx, s)
	}
	if s.isFinished && writeErr == nil {
		c.forget(k.uid)
		return reconcile.Result{}
	}
	return c.nextAttempt(k.uid, s, writeErr)
}

// serve does what a Service that exists needs. It returns the error of its last write to Kubernetes.
func (c *Controller) serve(ctx context.Context, s *state) error {
	service := s.service
	s.isFinished = false
	// The classes do not change while we run, so if it has been ours, it is the Service that has changed.
	if problem := s.classes.checkNotLeftBehind(service); problem != nil && !s.isOurs {
		c.reporter.Warn(service, report.WarningOf(cannotReconcile, problem))
		s.assessOnce(assessment{isWithdrawn: true})
		return nil
	}
	// One that has been ours can lose its finalizer and its type at once.
	needsWork := s.classes.wants(service) || s.classes.hasFinalizer(service) || s.isOurs && service.DeletionTimestamp == nil
	if problem := checkNotPaused(service); needsWork && problem != nil {
		c.pause(s, problem)
		return nil
	}
	s.resume()
	switch {
	case s.classes.wants(service):
		return c.ensure(ctx, s)
	case needsWork:
		return c.release(ctx, s)
	case hasStaleConditions(service):
		s.assess(assessment{isWithdrawn: true})
	}
	c.releaseAbandoned(ctx, s)
	return nil
}

// nextAttempt returns the end of the back-off of the passes or of the writes, whichever is sooner.
func (c *Controller) nextAttempt(uid types.UID, s *state, writeErr error) reconcile.Result {
	var writeDelay time.Duration
	if writeErr != nil {
		writeDelay = staleCacheWait
	}
	if refused := c.reporter.Refusal(uid); refused != nil {
		writeDelay = max(refused.RetryAfter, staleCacheWait)
	}
	// A pass that is overdue beside a failed write is waiting for that write: the finalizer's.
	passDelay := time.Until(s.backOff.retryAt)
	if s.backOff.isWaiting() && (writeDelay == 0 || passDelay > 0 && passDelay < writeDelay) {
		return reconcile.RequeueAt(s.backOff.retryAt)
	}
	return reconcile.Result{RequeueAfter: writeDelay}
}

func (c *Controller) stateOf(uid types.UID) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[uid] == nil {
		c.states[uid] = &state{classes: c.cluster.classes, hasUrgentWork: make(chan struct{}, 1)}
	}
	return c.states[uid]
}

// knownState returns nil for a Service that the controller has nothing to do with.
func (c *Controller) knownState(uid types.UID) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[uid]
}

func (c *Controller) forget(uid types.UID) {
	c.reporter.Forget(uid)
	c.engine.Forget(string(uid))
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.states, uid)
}
