package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/service"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
)

// pageSize is large, so that a list takes few round trips over a slow link.
const pageSize = 5000

// snapshot is the cluster at one time, and the clouds that it runs on.
type snapshot struct {
	nodes         []*v1.Node
	services      []*v1.Service
	serviceLister corelisters.ServiceLister
	// endpoints is nil if no Service needs them.
	endpoints *endpoints.Cache
	// client is for what is read only if a Node needs it.
	client  kubernetes.Interface
	config  *config.Config
	clouds  *cloud.Set
	takenAt time.Time
}

// open loads the cloud config, logs in, and takes a snapshot. It returns a failed check for each of several clouds that does not work.
func (s *session) open(ctx context.Context, flags cloudFlags) (_ *snapshot, failedLogins checks, _ error) {
	cfg, err := flags.load()
	if err != nil {
		return nil, nil, err
	}
	if err := checkClusterName(flags.clusterName); err != nil {
		return nil, nil, err
	}
	client, err := s.connect()
	if err != nil {
		return nil, nil, err
	}
	cloudClients, failedLogins, err := s.logIn(ctx, cfg, newCloud)
	if err != nil {
		return nil, nil, err
	}
	snap, err := s.takeSnapshot(ctx, client, cfg, cloudClients)
	return snap, failedLogins, err
}

func (s *session) takeSnapshot(ctx context.Context, client kubernetes.Interface, cfg *config.Config, cloudClients []*openstack.Client) (*snapshot, error) {
	nodes, err := s.listNodes(ctx, client)
	if err != nil {
		return nil, err
	}
	services, err := s.listServices(ctx, client)
	if err != nil {
		return nil, err
	}
	var placements *endpoints.Cache
	if slices.ContainsFunc(services, service.NeedsEndpoints) {
		s.progress.set("Listing EndpointSlices")
		placements, err = endpoints.Read(ctx, client)
		if err != nil {
			return nil, err
		}
	}
	return &snapshot{
		client:        client,
		config:        cfg,
		endpoints:     placements,
		nodes:         nodes,
		services:      services,
		serviceLister: corelisters.NewServiceLister(preview.IndexerOf(services)),
		takenAt:       time.Now(),
		clouds:        cloud.NewSet(ctx, cfg, cloudClients...),
	}, nil
}

// withNodes returns the snapshot as the Service controller would find it, once the Node controllers have done their work.
func (snap *snapshot) withNodes(nodes corelisters.NodeLister) service.Snapshot {
	return service.Snapshot{Nodes: nodes, Services: snap.serviceLister, Endpoints: snap.endpoints}
}

func (s *session) previewNodes(ctx context.Context, snap *snapshot, runs preview.Controllers) ([]*preview.Node, error) {
	return preview.Nodes(ctx, snap.clouds, snap.client, snap.nodes, snap.takenAt, runs, s.progress.checking)
}

// forEach is preview.ForEach with the session's progress line.
func forEach[T, R any](s *session, what string, items []T, work func(T) R) []R {
	return preview.ForEach(s.progress.checking, what, items, work)
}

func (s *session) listNodes(ctx context.Context, client kubernetes.Interface) ([]*v1.Node, error) {
	var nodes []*v1.Node
	err := listEach(ctx, s, "Nodes", client.CoreV1().Nodes().List, func(node *v1.Node) { nodes = append(nodes, node) })
	return nodes, err
}

func (s *session) listServices(ctx context.Context, client kubernetes.Interface) ([]*v1.Service, error) {
	var services []*v1.Service
	err := listEach(ctx, s, "Services", client.CoreV1().Services("").List, func(service *v1.Service) { services = append(services, service) })
	return services, err
}

// listEach reads a list a page at a time, and calls visit with each item.
func listEach[List, Item runtime.Object](ctx context.Context, s *session, what string, list func(context.Context, metav1.ListOptions) (List, error), visit func(Item)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize = pageSize
	pages.PageBufferSize = 0 // A page of pods is large, so read no more than one ahead.

	s.progress.set("Listing %s", what)
	total := 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(Item))
		total++
		s.progress.set("Listing %s: %d so far", what, total)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing %s: %w", what, err)
	}
	return nil
}
