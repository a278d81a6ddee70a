package service

import (
	"context"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
)

// Previewer says what the Controller would do, and writes nothing.
type Previewer struct {
	cluster *cluster
	engine  *loadbalancer.Engine
}

// Snapshot is a cluster that does not change.
type Snapshot struct {
	Nodes    corelisters.NodeLister
	Services corelisters.ServiceLister
	// Endpoints may be nil if no Service NeedsEndpoints.
	Endpoints *endpoints.Cache
}

// NeedsEndpoints reports whether a Service's members can depend on its EndpointSlices.
func NeedsEndpoints(service *v1.Service) bool { return Wants(service) && isLocal(service) }

// NewPreviewer returns a Previewer that reads the cloud until ctx ends.
func NewPreviewer(ctx context.Context, clouds *cloud.Set, clusterName string, snapshot Snapshot) *Previewer {
	known := newCluster(clusterName, clouds, snapshot.Nodes, snapshot.Services)
	known.endpoints = snapshot.Endpoints
	return &Previewer{cluster: known, engine: loadbalancer.NewDryRun(ctx, known)}
}

// Preview returns the changes and the notices of a pass over a Service. The error is why the pass would fail.
func (p *Previewer) Preview(ctx context.Context, service *v1.Service) (loadbalancer.Result, error) {
	source := p.cluster.sourceOf(service)
	if Wants(service) {
		return p.engine.Reconcile(ctx, source.scope, source)
	}
	return p.engine.Release(ctx, source.scope, source.request)
}

// Orphans lists what looks like a Service's, and that no Service of the cluster accounts for.
func (p *Previewer) Orphans(ctx context.Context) ([]loadbalancer.Orphan, error) {
	users := loadbalancer.Users{ClusterName: p.cluster.name, ClusterID: ownership.ClusterID(p.cluster.services)}
	for _, service := range p.cluster.allServices() {
		if GetsPass(service) {
			users.Requests = append(users.Requests, p.cluster.sourceOf(service).request)
		}
	}
	return loadbalancer.Orphans(ctx, p.cluster.clouds.Default(), users)
}
