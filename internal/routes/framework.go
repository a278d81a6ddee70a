package routes

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"
)

// listRoutes returns the Nodes' routes and the stale ones. It leaves out the routes
// of others, which the framework would delete. A route that lacks its pair is
// listed all the same, and the pair is repaired in the background.
func (c *Controller) listRoutes(ctx context.Context) ([]*cloudprovider.Route, error) {
	unlock, err := c.lockRouter(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	_, p, err := c.observeAndPlan(ctx)
	if err != nil {
		return nil, err
	}
	switch {
	case !p.hasEveryRoute():
		// The framework is about to call CreateRoute, which repairs and reports.
	case len(p.changes()) > 0:
		go c.repair()
	default:
		c.reportNodes(ctx, p.podRoutes)
		c.reportForeign(p.foreign)
	}
	return frameworkRoutes(p), nil
}

func frameworkRoutes(p plan) []*cloudprovider.Route {
	routes := presentRoutes(p.podRoutes)
	for _, stale := range p.stale {
		r := parseRoute(stale)
		routes = append(routes, &cloudprovider.Route{Name: r.String(), DestinationCIDR: r.destination.String(), Blackhole: true})
	}
	return routes
}

func presentRoutes(podRoutes []podRoute) (routes []*cloudprovider.Route) {
	for _, pr := range podRoutes {
		if pr.isPresent {
			routes = append(routes, &cloudprovider.Route{Name: pr.cidr, DestinationCIDR: pr.cidr, TargetNode: types.NodeName(pr.node.Name)})
		}
	}
	return routes
}

// errorOf returns nil if a route and its pair are there.
func (result Result) errorOf(r *cloudprovider.Route) error {
	for _, pr := range result.podRoutes {
		if pr.node.Name != string(r.TargetNode) || pr.cidr != r.DestinationCIDR {
			continue
		}
		if pr.err != nil {
			return Explain(pr.err)
		}
		if pr.isPresent {
			return nil
		}
	}
	return noSuchRoute(r)
}

func noSuchRoute(r *cloudprovider.Route) error {
	return fmt.Errorf("the router has no route to %s for Node %s, which is gone or no longer has that pod CIDR", r.DestinationCIDR, r.TargetNode)
}
