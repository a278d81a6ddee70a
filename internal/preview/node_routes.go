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
	problems := map[string]*report.Problem{}
	cluster := routes.Cluster{Nodes: corelisters.NewNodeLister(IndexerOf(nodes)), Services: services}
	for _, router := range routes.RoutersIn(clouds.Default().Config) {
		unrouted := slices.DeleteFunc(clouds.NodesOf(clouds.Named(router.CloudName), nodes), func(node *v1.Node) bool { return !hasNoRoute(node) })
		if len(unrouted) == 0 {
			continue
		}
		planned, _ := routes.New(ctx, clouds, router, cluster).Preview(ctx) // doctor has a check of its own for a router that cannot be read.
		for _, node := range unrouted {
			problems[node.Name] = cmp.Or(planned.Failures[node.Name], planned.Doubts[node.Name], seeEvents)
		}
	}
	return problems
}

// seeEvents is for a route that Neutron refuses. A preview sends no write, so it cannot know why.
var seeEvents = &report.Problem{
	Cause:  "its pods have no route, so it is tainted network-unavailable",
	Remedy: "Its Events have Neutron's answer, such as a limit: kubectl describe node",
}

func hasNoRoute(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Reason == "NoRouteCreated" })
}
