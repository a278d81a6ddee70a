package preview

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// MissingRoutes returns why each Node that the route controller has failed has no route, by name.
func MissingRoutes(ctx context.Context, clouds *cloud.Set, nodes []*v1.Node, services corelisters.ServiceLister) map[string]*report.Problem {
	routerID := clouds.Default().Config.Route.RouterID
	if routerID == "" || !slices.ContainsFunc(nodes, hasNoRoute) {
		return nil
	}
	cluster := routes.Cluster{RouterID: routerID, Nodes: corelisters.NewNodeLister(IndexerOf(nodes)), Services: services}
	planned, _ := routes.New(ctx, clouds, cluster).Preview(ctx) // doctor has a check of its own for a router that cannot be read.

	// A preview sends no write, so it cannot know of one that Neutron refuses.
	seeEvents := &report.Problem{
		Cause:  "its pods have no route, so it is tainted network-unavailable",
		Remedy: "Its Events have Neutron's answer, such as a limit: kubectl describe node",
	}
	problems := map[string]*report.Problem{}
	for _, node := range nodes {
		if hasNoRoute(node) {
			problems[node.Name] = cmp.Or(planned.Failures[node.Name], planned.Doubts[node.Name], seeEvents)
		}
	}
	return problems
}

func hasNoRoute(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Reason == "NoRouteCreated" })
}
