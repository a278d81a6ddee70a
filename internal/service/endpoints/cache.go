// Package endpoints knows which Nodes have each Service's pods. It reads EndpointSlices,
// keeps only that of them, and works on without the permission to read them.
package endpoints

import (
	"context"
	"fmt"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

const (
	// selector leaves out the slices that no load balancer can need.
	selector  = discoveryv1.LabelServiceName + ",!" + v1.IsHeadlessService
	byService = "service"
	// pageSize bounds how many whole slices are in memory at once.
	pageSize = 250
)

// Cache holds the Placement of every Service. It is safe for concurrent use.
type Cache struct {
	// start is called whenever a Placement is asked for.
	start    func()
	contents atomic.Pointer[contents]
}

// contents has an indexer if its status is Known.
type contents struct {
	status  Status
	indexer cache.Indexer
}

var indexers = cache.Indexers{byService: func(obj any) ([]string, error) { return []string{serviceOf(obj.(*slice)).String()}, nil }}

func serviceOf(s *slice) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.service}
}

// Of returns where a Service's endpoints are.
func (c *Cache) Of(service *v1.Service) Placement {
	c.start()
	current := c.contents.Load()
	if current.status != Known {
		return Placement{Status: current.status}
	}
	name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	found, _ := current.indexer.ByIndex(byService, name.String()) // It fails only for an unknown index.
	var p Placement
	for _, obj := range found {
		p.Status = Known
		p.slices = append(p.slices, obj.(*slice))
	}
	return p
}

// Read returns a Cache that never changes.
func Read(ctx context.Context, client kubernetes.Interface) (*Cache, error) {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return listPage(ctx, client, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(s runtime.Object) error { return indexer.Add(s) })
	c := &Cache{start: func() {}}
	switch {
	case apierrors.IsForbidden(err):
		c.contents.Store(&contents{status: Forbidden})
	case err != nil:
		return nil, fmt.Errorf("listing EndpointSlices: %w", err)
	default:
		c.contents.Store(&contents{status: Known, indexer: indexer})
	}
	return c, nil
}

// listPage returns one page of slices. It names no resource version, since with one the API server may ignore the limit.
func listPage(ctx context.Context, client kubernetes.Interface, options metav1.ListOptions) (runtime.Object, error) {
	options = metav1.ListOptions{LabelSelector: selector, Limit: pageSize, Continue: options.Continue}
	full, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		return nil, err
	}
	page := &internalversion.List{ListMeta: full.ListMeta}
	for i := range full.Items {
		page.Items = append(page.Items, sliceOf(&full.Items[i]))
	}
	return page, nil
}
