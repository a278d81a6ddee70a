package service

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	framework "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
)

// LoadBalancer returns the framework's interface, for a program that embeds the
// provider and asks for it. The Controller itself makes no use of it.
func (c *Controller) LoadBalancer() framework.LoadBalancer {
	return frameworkAdapter{cluster: c.cluster, engine: c.engine}
}

// frameworkAdapter goes by the cached Service and Nodes, since the caller's copies can be stale.
type frameworkAdapter struct {
	cluster *cluster
	engine  *loadbalancer.Engine
}

// GetLoadBalancer says "exists" of any Service that could be ours, since a caller
// drops the finalizer on a "no". EnsureLoadBalancerDeleted finds out.
func (a frameworkAdapter) GetLoadBalancer(_ context.Context, _ string, service *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	return service.Status.LoadBalancer.DeepCopy(), !a.cluster.classes.isForeign(service), nil
}

func (frameworkAdapter) GetLoadBalancerName(_ context.Context, clusterName string, service *v1.Service) string {
	return ownerOf(service, clusterName, "").LoadBalancerName()
}

func (a frameworkAdapter) EnsureLoadBalancer(ctx context.Context, _ string, service *v1.Service, _ []*v1.Node) (*v1.LoadBalancerStatus, error) {
	for {
		latest := a.cluster.service(keyOf(service))
		if latest == nil || !a.cluster.classes.wants(latest) {
			return nil, framework.ImplementedElsewhere
		}
		if paused := checkNotPaused(latest); paused != nil {
			return nil, paused
		}
		scope, err := a.cluster.findCloud(ctx, a.engine, latest)
		if err != nil {
			return nil, loadbalancer.Explain(err)
		}
		source := a.cluster.sourceOf(latest, scope)
		result, err := a.engine.Reconcile(ctx, source.scope, source)
		if errors.Is(err, loadbalancer.ErrOutdated) {
			continue
		}
		if err != nil {
			return nil, loadbalancer.Explain(err)
		}
		return new(statusOf(result.Addresses, source.set)), nil
	}
}

// UpdateLoadBalancer has nothing to do, since the Controller follows the Nodes.
func (frameworkAdapter) UpdateLoadBalancer(context.Context, string, *v1.Service, []*v1.Node) error {
	return nil
}

func (a frameworkAdapter) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) error {
	if latest := a.cluster.service(keyOf(service)); latest != nil {
		service = latest
	}
	if paused := checkNotPaused(service); paused != nil {
		return paused
	}
	scope, err := a.cluster.findCloud(ctx, a.engine, service)
	if err == nil {
		_, err = a.engine.Release(ctx, scope, a.cluster.sourceOf(service, scope).request)
	}
	if err != nil {
		return loadbalancer.Explain(err)
	}
	a.engine.Forget(string(service.UID))
	return nil
}
