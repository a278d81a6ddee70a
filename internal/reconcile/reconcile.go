// Package reconcile is the loop that all our controllers run in.
//
// Each controller has the same skeleton. controller.go has Start, which fills a
// Queue from informers, and Reconcile, which handles one key. events.go has the
// reasons and texts of its Events, and metrics.go its metrics.
package reconcile

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Result is what Reconcile asks of the queue. The zero value waits for the next change.
type Result struct {
	// RequeueAfter, if it is positive, is when to handle the key again at the latest.
	RequeueAfter time.Duration
}

// RequeueAt returns the Result that asks for a time, which may have passed.
func RequeueAt(at time.Time) Result {
	return Result{RequeueAfter: max(time.Until(at), time.Nanosecond)}
}

// Queue holds the keys that are due, and gives each to one goroutine at a time.
type Queue[K comparable] = workqueue.TypedDelayingInterface[K]

// NewQueue returns a Queue. Unless the name is empty, it has the workqueue_* metrics.
func NewQueue[K comparable](name string) Queue[K] {
	return workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: name})
}

// Run handles a queue until ctx ends. Each key gets a goroutine at once: a pool of
// workers would split the reads that are batched, and let a few slow objects hold up the rest.
func Run[K comparable](ctx context.Context, queue Queue[K], reconcile func(context.Context, K) Result) {
	context.AfterFunc(ctx, queue.ShutDown)
	for {
		key, isShutDown := queue.Get()
		if isShutDown {
			return
		}
		go func() {
			defer queue.Done(key)
			if result := reconcile(ctx, key); result.RequeueAfter > 0 {
				queue.AddAfter(key, result.RequeueAfter)
			}
		}()
	}
}

// OnNodeChange returns a handler that calls changed with the name of each Node
// that is added, updated or deleted.
func OnNodeChange(changed func(name string)) cache.ResourceEventHandler {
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

// AllNodes returns the cached Nodes.
func AllNodes(nodes corelisters.NodeLister) []*v1.Node {
	all, _ := nodes.List(labels.Everything()) // A cache never fails.
	return all
}

// QueueAllNodes adds the name of every cached Node to a queue.
func QueueAllNodes(queue Queue[string], nodes corelisters.NodeLister) {
	for _, node := range AllNodes(nodes) {
		queue.Add(node.Name)
	}
}
