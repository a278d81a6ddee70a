package routes

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Preview is what the controller would do.
type Preview struct {
	Changes []report.Change
	// Foreign are the routes in the cluster's range that would be left alone.
	Foreign []string
	// Routes are by the name of the Node.
	Routes map[string][]NodeRoute
	// Failures are by the name of the Node.
	Failures map[string]*report.Problem
	// Doubts are the writes that Neutron's default policy would refuse, by the name of the Node.
	Doubts map[string]*report.Problem
}

// NodeRoute is the state of the route of one pod CIDR.
type NodeRoute struct {
	CIDR string
	// Hop is the zero address if none can be chosen.
	Hop       netip.Addr
	IsPresent bool
	// PortID is empty if the next hop has no port that is ours to change.
	PortID    string
	LacksPair bool
}

// Preview plans, and writes nothing. It is for a Controller that is not started.
//
// leaving are Nodes that the lister lacks because they are about to be deleted.
// A running controller would have seen them, so their routes count as known.
func (c *Controller) Preview(ctx context.Context, leaving ...*v1.Node) (Preview, error) {
	o, err := c.observe(ctx)
	if err != nil {
		return Preview{}, Explain(err)
	}
	o.knownRoutes = possibleRoutes(leaving)
	p := makePlan(o)

	preview := Preview{Changes: p.changes(), Routes: map[string][]NodeRoute{}, Failures: map[string]*report.Problem{}}
	for _, r := range p.foreign {
		preview.Foreign = append(preview.Foreign, parseRoute(r).String())
	}
	for _, pr := range p.podRoutes {
		state := NodeRoute{CIDR: pr.cidr, Hop: pr.route.hop, IsPresent: pr.isPresent}
		if pr.port != nil {
			state.PortID = pr.port.ID
			state.LacksPair = lacksPair(pr.port, pr.route.destination)
		}
		preview.Routes[pr.node.Name] = append(preview.Routes[pr.node.Name], state)
		if pr.err != nil && !nodeinfo.IsUninitialized(pr.node) {
			preview.Failures[pr.node.Name] = Explain(pr.err)
		}
	}
	preview.Doubts, err = doubtPairs(ctx, c.reader.client, p.podRoutes)
	if err != nil {
		return Preview{}, Explain(err)
	}
	return preview, nil
}

// possibleRoutes returns a route from each pod CIDR of a Node to each of its addresses.
func possibleRoutes(nodes []*v1.Node) sets.Set[route] {
	routes := sets.New[route]()
	for _, node := range nodes {
		for _, cidr := range node.Spec.PodCIDRs {
			for _, hop := range addressesOf(node) {
				routes.Insert(route{destination: parsePrefix(cidr), hop: hop})
			}
		}
	}
	return routes
}
