// Package endpoints knows which Nodes have each Service's pods. It reads EndpointSlices,
// keeps only that of them, and works on without the permission to read them.
package endpoints

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
)

const (
	// selector leaves out the slices that no load balancer can need.
	selector  = discoveryv1.LabelServiceName + ",!" + v1.IsHeadlessService
	byService = "service"
	// pageSize bounds how many whole slices are in memory at once.
	pageSize = 250
	// forbiddenRetry is how soon a new permission takes effect. An informer's own back-off is up to a minute.
	forbiddenRetry = 10 * time.Second
)

// Listener is told of changes. Its functions must not block.
type Listener struct {
	// OnService is called when a Service's endpoints are on other Nodes than before.
	OnService func(types.NamespacedName)
	// OnStatus is called when the slices have been read, or become Forbidden or allowed.
	OnStatus func()
}

// Cache holds the Placement of every Service. It is safe for concurrent use.
type Cache struct {
	client  kubernetes.Interface
	indexer cache.Indexer
	// start is called whenever a Placement is asked for.
	start                 func()
	isFilled, isForbidden atomic.Bool
}

var indexers = cache.Indexers{byService: func(obj any) ([]string, error) { return []string{serviceOf(obj.(*slice)).String()}, nil }}

func serviceOf(s *slice) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.service}
}

// Of returns where a Service's endpoints are.
func (c *Cache) Of(service *v1.Service) Placement {
	c.start()
	switch {
	case c.isForbidden.Load():
		return Placement{Status: Forbidden}
	case !c.isFilled.Load():
		return Placement{Status: Pending}
	}
	name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	found, _ := c.indexer.ByIndex(byService, name.String()) // It fails only for an unknown index.
	var p Placement
	for _, obj := range found {
		p.Status = Known
		p.slices = append(p.slices, obj.(*slice))
	}
	return p
}

// Read returns a Cache that never changes.
func Read(ctx context.Context, client kubernetes.Interface) (*Cache, error) {
	c := &Cache{client: client, indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers), start: func() {}}
	err := pager.New(c.listPage).EachListItem(ctx, metav1.ListOptions{}, func(s runtime.Object) error { return c.indexer.Add(s) })
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("listing EndpointSlices: %w", err)
	}
	c.isForbidden.Store(err != nil)
	c.isFilled.Store(true)
	return c, nil
}

// listPage returns one page of slices. It names no resource version, since with one the API server may ignore the limit.
func (c *Cache) listPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options = metav1.ListOptions{LabelSelector: selector, Limit: pageSize, Continue: options.Continue}
	full, err := c.client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return nil, err
	}
	page := &internalversion.List{ListMeta: full.ListMeta}
	for i := range full.Items {
		page.Items = append(page.Items, sliceOf(&full.Items[i]))
	}
	return page, nil
}

// watcher keeps a Cache up to date.
type watcher struct {
	*Cache

	listener Listener
}

// Watch returns a Cache that follows the cluster until ctx ends. It starts when it is
// first asked, so a cluster in which no load balancer follows endpoints pays nothing.
func Watch(ctx context.Context, client kubernetes.Interface, listener Listener) (*Cache, error) {
	w := watcher{Cache: &Cache{client: client}, listener: listener}
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: w.listOnceAllowed, WatchFuncWithContext: w.watch}, client)
	informer := cache.NewSharedIndexInformer(source, &discoveryv1.EndpointSlice{}, 0, indexers)
	if err := informer.SetTransform(trim); err != nil {
		return nil, fmt.Errorf("watching EndpointSlices: %w", err)
	}
	if _, err := informer.AddEventHandler(w.handler()); err != nil {
		return nil, fmt.Errorf("watching EndpointSlices: %w", err)
	}
	w.indexer = informer.GetIndexer()
	w.start = sync.OnceFunc(func() {
		go informer.RunWithContext(ctx)
		go func() {
			if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
				w.isFilled.Store(true)
				listener.OnStatus()
			}
		}()
	})
	return w.Cache, nil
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
		if s, isSlice := obj.(*slice); isSlice && w.isFilled.Load() {
			w.listener.OnService(serviceOf(s))
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: notify,
		UpdateFunc: func(before, after any) {
			if before.(*slice).service != after.(*slice).service {
				notify(before)
			}
			if !isSamePlacement(before.(*slice), after.(*slice)) {
				notify(after)
			}
		},
		DeleteFunc: notify,
	}
}

func (w watcher) listOnceAllowed(ctx context.Context, options metav1.ListOptions) (page runtime.Object, err error) {
	err = wait.PollUntilContextCancel(ctx, forbiddenRetry, true, func(ctx context.Context) (isDone bool, err error) {
		page, err = w.listPage(ctx, options)
		if apierrors.IsForbidden(err) {
			w.setForbidden(true)
			return false, nil
		}
		return true, err
	})
	return page, err
}

// watch ends Forbidden, which a list does not: slices that cannot be watched would go stale.
func (w watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = selector
	events, err := w.client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).Watch(ctx, options)
	if err == nil || apierrors.IsForbidden(err) {
		w.setForbidden(err != nil)
	}
	return events, err
}

func (w watcher) setForbidden(isForbidden bool) {
	if w.isForbidden.Swap(isForbidden) != isForbidden {
		klog.InfoS("The permission to list and watch EndpointSlices has changed", "allowed", !isForbidden)
		w.listener.OnStatus()
	}
}
