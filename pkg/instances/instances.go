// Package instances implements the framework's InstancesV2 for OpenStack.
//
// The controllers under internal/node work ahead of the framework, on all Nodes
// at once. The three methods hand over what those have found.
package instances

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/node/addresses"
	"github.com/openstack-ccm/openstack-ccm/internal/node/initialize"
	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// Instances answers the framework's questions about Nodes.
type Instances struct {
	clouds  *cloud.Set
	matcher *match.Matcher
	nodes   coreinformers.NodeInformer

	initialize *initialize.Controller
	addresses  *addresses.Controller
	lifecycle  *lifecycle.Controller
}

var _ cloudprovider.InstancesV2 = (*Instances)(nil)

// New returns Instances whose controllers have yet to be started.
func New(clouds *cloud.Set, matcher *match.Matcher, nodes coreinformers.NodeInformer) *Instances {
	return &Instances{clouds: clouds, matcher: matcher, nodes: nodes}
}

// StartInitializing starts the work behind InstanceMetadata, until ctx ends.
// Call it before the framework's node controller starts, with that controller's
// client and address refresh period.
func (i *Instances) StartInitializing(ctx context.Context, client kubernetes.Interface, refreshPeriod time.Duration) error {
	i.addresses = addresses.Start(ctx, i.clouds, i.matcher, i.nodes.Lister(), client, refreshPeriod)
	var err error
	i.initialize, err = initialize.Start(ctx, i.clouds, i.matcher, i.nodes, client, i.addresses.CheckSoon)
	return err
}

// StartLifecycle starts the work behind InstanceExists and InstanceShutdown,
// until ctx ends. Call it before the framework's lifecycle controller starts.
func (i *Instances) StartLifecycle(ctx context.Context, client kubernetes.Interface) {
	i.lifecycle = lifecycle.Start(ctx, i.clouds, i.nodes.Lister(), client)
}

// InstanceMetadata describes a waiting Node in full. Of an initialized Node the
// framework uses only the addresses, so it gets only those, and none if they
// are already right.
func (i *Instances) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	if nodeinfo.IsUninitialized(node) {
		description, err := i.initialize.Description(ctx, node)
		if err != nil {
			return nil, err
		}
		return initialize.Metadata(node, description, i.clouds.Default().Config.Labels), nil
	}

	changed, err := i.addresses.Refresh(ctx, node)
	if err != nil {
		return nil, err
	}
	return &cloudprovider.InstanceMetadata{ProviderID: node.Spec.ProviderID, NodeAddresses: changed}, nil
}

// InstanceExists is false only with proof that the Node's server was deleted,
// since the framework deletes a Node on the first false. It never asks the cloud.
func (i *Instances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	mayDelete, err := i.lifecycle.MayDelete(ctx, node)
	return !mayDelete, err
}

// InstanceShutdown reports whether the Node's server is known to be off.
func (i *Instances) InstanceShutdown(_ context.Context, node *v1.Node) (bool, error) {
	return i.lifecycle.IsShutDown(node), nil
}
