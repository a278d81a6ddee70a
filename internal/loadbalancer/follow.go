package loadbalancer

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

const (
	driftPeriod = 5 * time.Minute
	// Changes to Nodes are gathered until there is a quiet spell, or for so long.
	quietSpell, longestGathering = 2 * time.Second, 15 * time.Second
)

// task is a Service to bring up to date.
type task struct {
	namespace, name string
	checksDrift     bool
}

// Start has the Manager follow the Nodes and repair drift, neither of which the
// framework does. Call it before the framework's service controller starts.
func (m *Manager) Start(ctx context.Context, client kubernetes.Interface, nodes coreinformers.NodeInformer, services coreinformers.ServiceInformer) error {
	m.client, m.reporter, m.nodesChanged = client, newReporter(ctx, client), make(chan struct{}, 1)
	changed := func() {
		select {
		case m.nodesChanged <- struct{}{}:
		default:
		}
	}
	if _, err := nodes.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, isInitial bool) {
			if !isInitial {
				changed()
			}
		},
		UpdateFunc: func(before, after any) {
			if matters(before.(*v1.Node), after.(*v1.Node)) {
				changed()
			}
		},
		DeleteFunc: func(any) { changed() },
	}); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}

	queue := workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[task](5*time.Second, driftPeriod),
		workqueue.TypedRateLimitingQueueConfig[task]{Name: "load_balancers"})
	go reconcile.Run(ctx, queue, func(ctx context.Context, t task) reconcile.Result {
		if err := m.handle(ctx, t); err != nil {
			queue.AddRateLimited(t)
		} else {
			queue.Forget(t)
		}
		return reconcile.Result{}
	})
	go func() {
		// Half a cache of Nodes would empty half of every pool.
		if cache.WaitForCacheSync(ctx.Done(), nodes.Informer().HasSynced, services.Informer().HasSynced) {
			m.follow(ctx, queue)
		}
	}()
	return nil
}

func matters(before, after *v1.Node) bool {
	return isEligible(before) != isEligible(after) || !maps.Equal(before.Labels, after.Labels) || !reflect.DeepEqual(backendOf(before), backendOf(after))
}

func (m *Manager) follow(ctx context.Context, queue workqueue.TypedInterface[task]) {
	drift := time.NewTicker(driftPeriod)
	defer drift.Stop()
	reloaded := make(chan struct{}, 1)
	m.clouds.OnReload(func(*cloud.Scope) {
		select {
		case reloaded <- struct{}{}:
		default:
		}
	})
	for {
		var checksDrift bool
		select {
		case <-ctx.Done():
			return
		case <-drift.C:
			checksDrift = true
		case <-reloaded:
		case <-m.nodesChanged:
			m.awaitQuiet(ctx)
		}
		// All at once, so that they share their reads.
		for _, service := range m.allServices() {
			if Wants(service) {
				queue.Add(task{service.Namespace, service.Name, checksDrift})
			}
		}
	}
}

func (m *Manager) awaitQuiet(ctx context.Context) {
	for deadline := time.After(longestGathering); ; {
		select {
		case <-m.nodesChanged:
			continue
		case <-time.After(quietSpell):
		case <-deadline:
		case <-ctx.Done():
		}
		return
	}
}

func (m *Manager) handle(ctx context.Context, t task) (err error) {
	service, err := m.cluster.Services.Services(t.namespace).Get(t.name)
	// Without the finalizer, which the framework is about to add, nothing would clean up.
	if err != nil || !servicehelper.HasLBFinalizer(service) {
		return nil
	}
	defer observe("loadbalancer_update", time.Now(), &err)
	_, err = m.sync(ctx, service, t.checksDrift)
	return err
}
