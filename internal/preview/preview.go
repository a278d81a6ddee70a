// Package preview works out what the controllers would do, for the commands plan
// and doctor. It calls the controllers' own planners, and writes nothing.
package preview

import (
	"sync"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Finding is a problem with one object.
type Finding struct {
	Problem *report.Problem
	// IsFailure is false for a problem that only deserves a warning.
	IsFailure bool
}

// Progress is told how many of some objects have been checked. Calls may be concurrent.
type Progress func(what string, done, total int)

// ForEach works on all the items at once, so that their reads of the cloud are shared.
// The results are in the order of the items.
func ForEach[T, R any](progress Progress, what string, items []T, work func(T) R) []R {
	var (
		results = make([]R, len(items))
		group   sync.WaitGroup
		done    atomic.Int64
	)
	progress(what, 0, len(items))
	for i, item := range items {
		group.Go(func() {
			results[i] = work(item)
			progress(what, int(done.Add(1)), len(items))
		})
	}
	group.Wait()
	return results
}

// IndexerOf returns a cache that holds some objects, in place of an informer's.
func IndexerOf[T report.Object](objects []T) cache.Indexer {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	for _, object := range objects {
		_ = indexer.Add(object) // It fails only for a value that has no metadata.
	}
	return indexer
}
