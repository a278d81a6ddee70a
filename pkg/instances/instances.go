// Package instances implements the framework's InstancesV2 for OpenStack.
//
// The framework asks about one Node at a time, and backs off for up to 1,000
// seconds. So this package works ahead of it, on all Nodes at once, and the
// three methods hand over what has been found.
package instances

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/proof"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// Instances answers the framework's questions about Nodes.
type Instances struct {
	clouds   *cloud.Set
	resolver func() *resolve.Resolver
	nodes    coreinformers.NodeInformer

	joins     *joins
	refresher *refresher
	lifecycle *lifecycle
}

var _ cloudprovider.InstancesV2 = (*Instances)(nil)

// New returns Instances that resolve Nodes with whichever resolver is current.
func New(clouds *cloud.Set, resolver func() *resolve.Resolver, nodes coreinformers.NodeInformer) *Instances {
	registerMetrics()
	return &Instances{clouds: clouds, resolver: resolver, nodes: nodes}
}

// StartInitializing starts the work behind InstanceMetadata, until ctx ends.
// Call it before the framework's node controller starts, with that controller's
// client and address refresh period.
func (i *Instances) StartInitializing(ctx context.Context, client kubernetes.Interface, refreshPeriod time.Duration) error {
	repairs := startRepairs(ctx, i.clouds, i.resolver, i.nodes.Lister(), client)
	i.refresher = &refresher{ctx: ctx, resolver: i.resolver, nodes: i.nodes.Lister(), period: refreshPeriod, repairs: repairs}
	i.joins = &joins{
		ctx:      ctx,
		resolver: i.resolver,
		nodes:    i.nodes.Lister(),
		client:   client,
		warnings: report.NewReporter(client, report.NewRecorder(ctx, client, report.Component), waitingNodes),
		repairs:  repairs,
		byName:   map[string]*join{},
	}
	go i.joins.retry()
	if _, err := i.nodes.Informer().AddEventHandler(reconcile.OnNodeChange(func(name string) { i.joins.track(name) })); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	return nil
}

// StartLifecycle starts the work behind InstanceExists and InstanceShutdown,
// until ctx ends. Call it before the framework's lifecycle controller starts.
func (i *Instances) StartLifecycle(ctx context.Context, client kubernetes.Interface) {
	i.lifecycle = startLifecycle(ctx, i.resolver, i.nodes.Lister(), client)
}

// InstanceMetadata describes a waiting Node in full. Of an initialized Node the
// framework uses only the addresses, so it gets only those, and none if they
// are already right.
func (i *Instances) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	if !nodeinfo.IsUninitialized(node) {
		addresses, err := i.refresher.changedAddresses(ctx, node)
		if err != nil {
			return nil, err
		}
		return &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID, NodeAddresses: addresses}, nil
	}

	d, err := i.joins.description(ctx, node)
	if err != nil {
		return nil, err
	}
	labels := i.resolver().Config.Labels
	return &cloudprovider.InstanceMetadata{
		ProviderID:       d.ProviderID,
		InstanceType:     d.Topology.InstanceType,
		NodeAddresses:    d.Addresses,
		Zone:             d.Topology.InitialZone(node, labels),
		Region:           d.Topology.Region,
		AdditionalLabels: d.Topology.OwnLabels(labels),
	}, nil
}

// InstanceExists is false only with proof that the Node's server was deleted,
// for the framework deletes a Node on the first false. It never asks the cloud.
func (i *Instances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	if i.lifecycle.fateOf(node) != proof.Gone {
		return true, nil
	}
	isToGo, err := i.lifecycle.isStillToGo(ctx, node)
	return !isToGo, err
}

// InstanceShutdown reports whether the Node's server is known to be off.
func (i *Instances) InstanceShutdown(_ context.Context, node *v1.Node) (bool, error) {
	return i.lifecycle.fateOf(node) == proof.ShutDown, nil
}
