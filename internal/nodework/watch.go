// Package nodework is what the loops that work on Nodes share: hearing of
// changes, working in batches, retrying in step, and warning once.
package nodework

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// OnChange returns a handler that calls changed with the name of each Node that
// is added, updated or deleted.
func OnChange(changed func(name string)) cache.ResourceEventHandler {
	notify := func(obj any) {
		if name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj); err == nil {
			changed(name)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, obj any) { notify(obj) },
		DeleteFunc: notify,
	}
}

// Serve handles a queue until ctx ends. Each item gets a goroutine at
// once: a pool of workers would split the lookups that the inventory batches,
// and let a few slow Nodes hold up the rest.
func Serve[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], handle func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for {
		item, isShutDown := queue.Get()
		if isShutDown {
			return
		}
		go func() {
			defer queue.Done(item)
			handle(item)
		}()
	}
}

// All returns the cached Nodes.
func All(nodes corelisters.NodeLister) []*v1.Node {
	all, _ := nodes.List(labels.Everything()) // A cache never fails.
	return all
}

// AddAll queues every Node.
func AddAll(queue workqueue.TypedInterface[string], nodes corelisters.NodeLister) {
	for _, node := range All(nodes) {
		queue.Add(node.Name)
	}
}
