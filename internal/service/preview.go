package service

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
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
func NeedsEndpoints(service *v1.Service) bool {
	return asksForLoadBalancer(service) && isLocal(service)
}

// NewPreviewer returns a Previewer that reads the cloud until ctx ends.
func NewPreviewer(ctx context.Context, clouds *cloud.Set, clusterName string, snapshot Snapshot) *Previewer {
	known := newCluster(clusterName, clouds, snapshot.Nodes, snapshot.Services)
	known.endpoints = snapshot.Endpoints
	return &Previewer{cluster: known, engine: loadbalancer.NewDryRun(ctx, known)}
}

// Preview returns the changes and the notices of a pass over a Service. The error is why the pass would fail.
func (p *Previewer) Preview(ctx context.Context, service *v1.Service) (loadbalancer.Result, error) {
	if held := p.Hold(service); held != nil {
		return loadbalancer.Result{Notices: []*report.Problem{held}}, nil //nolint:nilerr // It is what the operator has asked for, and no failure.
	}
	return p.preview(ctx, service, p.engine.Reconcile)
}

// Inspect is Preview with Result.Inspection, and also looks at a Service that is paused.
func (p *Previewer) Inspect(ctx context.Context, service *v1.Service) (loadbalancer.Result, error) {
	return p.preview(ctx, service, p.engine.Inspect)
}

type reconcileFunc func(context.Context, *cloud.Scope, loadbalancer.Source) (loadbalancer.Result, error)

func (p *Previewer) preview(ctx context.Context, service *v1.Service, reconcile reconcileFunc) (loadbalancer.Result, error) {
	scope, err := p.cluster.findCloud(ctx, p.engine, service)
	if err != nil {
		return loadbalancer.Result{}, err
	}
	if asked := p.cluster.askedCloud(service); p.cluster.isToMove(service, scope, asked) {
		return p.previewMove(ctx, service, scope, asked)
	}
	if isLeftToOthers(service, scope) {
		return loadbalancer.Result{}, nil
	}
	if problem := p.cluster.checkServed(service, scope); problem != nil {
		return loadbalancer.Result{}, problem
	}
	source := p.cluster.sourceOf(service, scope)
	if p.cluster.classes.wants(service) {
		result, err := reconcile(ctx, scope, source)
		if result.Defect != nil {
			result.Notices = append(result.Notices, result.Defect)
		}
		return result, err
	}
	return p.engine.Release(ctx, scope, source.request)
}

func (p *Previewer) previewMove(ctx context.Context, service *v1.Service, from, to *cloud.Scope) (loadbalancer.Result, error) {
	result, err := p.engine.Release(ctx, from, p.cluster.sourceOf(service, from).request)
	result.Changes = append(result.Changes, report.Change{
		What:   fmt.Sprintf("start anew in the cloud %q", to.Name),
		Values: []report.Value{{Name: "cloud", Old: from.Name, New: to.Name}},
	})
	return result, err
}

// Degradations returns those of a Result's notices that would make a Service's condition LoadBalancerDegraded true.
func Degradations(result loadbalancer.Result) []*report.Problem {
	return slices.DeleteFunc(slices.Clone(result.Notices), func(p *report.Problem) bool { return !slices.Contains(degradingReasons, p.Reason) })
}

// GetsPass reports whether there is anything to preview of a Service.
func (p *Previewer) GetsPass(service *v1.Service) bool {
	return p.cluster.classes.getsPass(service) || p.Hold(service) != nil
}

// Serves reports whether a Service is ours to give a load balancer, by its class and by its cloud's settings.
func (p *Previewer) Serves(service *v1.Service) bool {
	return p.cluster.classes.wants(service) && !isLeftToOthers(service, p.cluster.clouds.Default())
}

// Hold says why nothing is done for a Service that is or was ours, or returns nil. It calls nothing.
func (p *Previewer) Hold(service *v1.Service) *report.Problem {
	if p.cluster.classes.getsPass(service) {
		return checkNotPaused(service)
	}
	return p.cluster.classes.checkNotLeftBehind(service)
}

// CloudProblem says why a Service that has a load balancer is not served in the cloud that it asks for, or returns nil. It calls nothing.
func (p *Previewer) CloudProblem(service *v1.Service) *report.Problem {
	scope := p.cluster.recordedCloud(service)
	if recorded := whereaboutsIn(service); scope == nil && recorded.cloudName != "" {
		return cloudRemoved(recorded)
	}
	if scope != nil && !scope.IsSameCloud(p.cluster.askedCloud(service)) {
		return cloudNotChanged(service, scope)
	}
	return nil
}

// Orphans lists what looks like a Service's in one cloud, and that no Service of the cluster accounts for.
func (p *Previewer) Orphans(ctx context.Context, scope *cloud.Scope) ([]loadbalancer.Orphan, error) {
	users := loadbalancer.Users{ClusterName: p.cluster.name, ClusterID: ownership.ClusterID(p.cluster.services)}
	for _, service := range p.cluster.allServices() {
		if (p.GetsPass(service) || p.cluster.classes.mayUseOctavia(service)) && !p.cluster.isInAnotherCloud(service, scope) {
			users.Requests = append(users.Requests, p.cluster.sourceOf(service, scope).request)
		}
	}
	return loadbalancer.Orphans(ctx, scope, users)
}
