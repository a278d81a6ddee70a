package endpoints

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// forbiddenRetry is how soon a new permission takes effect.
	forbiddenRetry = 10 * time.Second
	// maxPending is when Pending becomes Stalled.
	maxPending = time.Minute
	// surgeWait holds back the news of a further Node with a ready pod. A Deployment terminates an old
	// pod a moment after a new one is ready, and that must not have to wait for a second update of Octavia's.
	surgeWait = 150 * time.Millisecond
)

// Listener is told of changes. Its functions must not block.
type Listener struct {
	// OnService is called when a Service's endpoints are on other Nodes than before.
	OnService func(types.NamespacedName)
	// OnStatus is called when the Status of all Services changes.
	OnStatus func()
}

// watcher keeps a Cache up to date.
type watcher struct {
	cache    *Cache
	client   kubernetes.Interface
	listener Listener
}

// Watch returns a Cache that follows the cluster until ctx ends. It starts when it is
// first asked, so a cluster in which no load balancer follows endpoints pays nothing.
func Watch(ctx context.Context, client kubernetes.Interface, listener Listener) *Cache {
	w := watcher{cache: &Cache{}, client: client, listener: listener}
	pending := &contents{status: Pending}
	w.cache.contents.Store(pending)
	w.cache.start = sync.OnceFunc(func() {
		go wait.UntilWithContext(ctx, w.runUntilForbidden, forbiddenRetry)
		time.AfterFunc(maxPending, func() {
			if w.cache.contents.CompareAndSwap(pending, &contents{status: Stalled}) {
				listener.OnStatus()
			}
		})
	})
	return w.cache
}

// runUntilForbidden runs one informer. Each try has its own, so that slices which went stale while they were forbidden are never gone by.
func (w watcher) runUntilForbidden(ctx context.Context) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var isWatching atomic.Bool
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := listPage(ctx, w.client, options)
			if apierrors.IsForbidden(err) {
				stop()
			}
			return page, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			events, err := w.client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).Watch(ctx, options)
			if apierrors.IsForbidden(err) {
				stop()
			}
			isWatching.Store(err == nil)
			return events, err
		},
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, w.client), &discoveryv1.EndpointSlice{}, 0, indexers)
	// These fail only for an informer that has been started.
	_ = informer.SetTransform(trim)
	_ = informer.SetWatchErrorHandlerWithContext(logUnlessStopped)
	_, _ = informer.AddEventHandler(w.handler())
	go informer.RunWithContext(running)

	// Slices that can be listed and not watched would go stale.
	if cache.WaitForCacheSync(running.Done(), informer.HasSynced, isWatching.Load) {
		w.publish(&contents{status: Known, indexer: informer.GetIndexer()})
	}
	<-running.Done()
	if ctx.Err() == nil {
		w.publish(&contents{status: Forbidden})
	}
}

func logUnlessStopped(ctx context.Context, reflector *cache.Reflector, err error) {
	if ctx.Err() == nil {
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}
}

func (w watcher) publish(latest *contents) {
	if w.cache.contents.Swap(latest).status != latest.status {
		klog.InfoS("Watching EndpointSlices", "allowed", latest.status == Known)
		w.listener.OnStatus()
	}
}

func trim(obj any) (any, error) {
	if full, isFull := obj.(*discoveryv1.EndpointSlice); isFull {
		return sliceOf(full), nil
	}
	return obj, nil
}

func (w watcher) handler() cache.ResourceEventHandler {
	notify := func(obj any) {
		if tombstone, isTombstone := obj.(cache.DeletedFinalStateUnknown); isTombstone {
			obj = tombstone.Obj
		}
		if s, isSlice := obj.(*slice); isSlice && w.cache.contents.Load().status == Known {
			w.listener.OnService(serviceOf(s))
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: notify,
		UpdateFunc: func(before, after any) {
			old, latest := before.(*slice), after.(*slice)
			if old.service != latest.service {
				notify(old)
			}
			switch {
			case isSamePlacement(old, latest):
			case isSurge(old, latest):
				time.AfterFunc(surgeWait, func() { notify(latest) })
			default:
				notify(latest)
			}
		},
		DeleteFunc: notify,
	}
}
