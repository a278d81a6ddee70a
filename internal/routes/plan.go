package routes

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// plan is what the router and the ports need.
type plan struct {
	// podRoutes has the oldest Node's first.
	podRoutes []podRoute
	// stale routes are ours, and are to be removed.
	stale []routers.Route
	// foreign routes lead into our range but are not shown to be ours, so they stay.
	foreign   []routers.Route
	portEdits []portEdit
	// routerTags are in the order in which they must be written.
	routerTags tagEdit
}

// podRoute is the route of one pod CIDR of one Node.
type podRoute struct {
	node *v1.Node
	// cidr is the destination as the Node spells it.
	cidr string
	// route has no next hop if none could be chosen.
	route     route
	isPresent bool
	// port holds the next hop. It is nil if there is none that is ours to change.
	port *openstack.PortSettings
	// err is why the route, or its pair, is not as it should be.
	err error
}

func (pr podRoute) needsAdding() bool { return !pr.isPresent && pr.err == nil }

// routeUsage is what the Nodes use of the router.
type routeUsage struct {
	// servers are the IDs of the managed Nodes' servers.
	servers  sets.Set[string]
	podCIDRs sets.Set[netip.Prefix]
	// routes are the present ones that a Node keeps.
	routes sets.Set[routers.Route]
}

// makePlan returns what would bring the router and the ports in line with the
// Nodes. It calls nothing, and does not change o.
func makePlan(o *observed) plan {
	podRoutes, usage := planPodRoutes(o)
	p := plan{podRoutes: podRoutes}
	for _, present := range o.routes {
		mayRemove, why := mayRemoveRoute(o, usage, present)
		switch {
		case mayRemove:
			p.stale = append(p.stale, present)
		case why == routeNotShownOurs:
			p.foreign = append(p.foreign, present)
			p.noteConflict(parseRoute(present))
		}
	}
	p.portEdits = planPorts(o, pairUsageOf(o, p, usage.servers))
	if len(podRoutes) > 0 {
		p.routerTags = planRouterTags(o)
	}
	return p
}

// noteConflict fails the podRoute, if any, whose destination a foreign route has.
func (p *plan) noteConflict(foreign route) {
	for i, pr := range p.podRoutes {
		if pr.route.destination == foreign.destination && pr.err == nil {
			p.podRoutes[i].err = foreignRouteConflict(foreign)
		}
	}
}

// planPodRoutes decides on each pod CIDR of each Node. Of two Nodes with one pod CIDR, the older keeps it.
func planPodRoutes(o *observed) ([]podRoute, routeUsage) {
	presentByDestination := map[netip.Prefix][]routers.Route{}
	for _, present := range o.routes {
		destination := parseRoute(present).destination
		presentByDestination[destination] = append(presentByDestination[destination], present)
	}

	var podRoutes []podRoute
	usage := routeUsage{servers: sets.New[string](), routes: sets.New[routers.Route]()}
	holders := map[netip.Prefix]*v1.Node{}
	for _, node := range slices.SortedFunc(slices.Values(o.nodes), oldestFirst) {
		if id := nodeinfo.ServerID(node); id != "" && !o.unmanagedNodes.Has(node.Name) {
			usage.servers.Insert(id)
		}
		for _, cidr := range node.Spec.PodCIDRs {
			destination := parsePrefix(cidr)
			if holder, isTaken := holders[destination]; isTaken {
				podRoutes = append(podRoutes, podRoute{node: node, cidr: cidr, route: route{destination: destination}, err: podCIDRConflict(holder, destination)})
				continue
			}
			holders[destination] = node
			pr, kept := planPodRoute(o, node, cidr, presentByDestination[destination])
			podRoutes = append(podRoutes, pr)
			usage.routes.Insert(kept...)
		}
	}
	usage.podCIDRs = sets.KeySet(holders)
	return podRoutes, usage
}

func oldestFirst(a, b *v1.Node) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// planPodRoute chooses the next hop and the port of one pod CIDR. present are the
// router's routes to that CIDR, and kept are those of them that the Node keeps.
func planPodRoute(o *observed, node *v1.Node, cidr string, present []routers.Route) (pr podRoute, kept []routers.Route) {
	destination := parsePrefix(cidr)
	pr = podRoute{node: node, cidr: cidr, route: route{destination: destination, hop: o.preferredHop(node, destination)}}
	if working, isFound := findWorkingRoute(present, pr.route.hop, addressesOf(node)); isFound {
		pr.route = parseRoute(working)
		pr.isPresent = true
		kept = []routers.Route{working}
	}
	if !pr.route.hop.IsValid() {
		return planWithoutHop(o, pr, present)
	}
	if o.unmanagedNodes.Has(node.Name) {
		return pr, kept
	}

	// The port must be on the Node's server. The address of a server that is gone
	// passes to other servers, whose ports are not ours to change.
	port := o.portAt(pr.route.hop)
	serverID := nodeinfo.ServerID(node)
	if port != nil && serverID != "" && port.IsAttachedTo(serverID) {
		pr.port = port
		return pr, kept
	}
	if !pr.isPresent {
		pr.err = noPortAtNextHop(pr.route.hop)
		return pr, present
	}
	return pr, kept
}

// findWorkingRoute returns the route to the preferred next hop, or else one to any
// other address of the Node, so that no working route is replaced.
func findWorkingRoute(present []routers.Route, preferred netip.Addr, addresses []netip.Addr) (_ routers.Route, isFound bool) {
	for _, r := range present {
		if parseRoute(r).hop == preferred {
			return r, true
		}
	}
	for _, r := range present {
		if slices.Contains(addresses, parseRoute(r).hop) {
			return r, true
		}
	}
	return routers.Route{}, false
}

// planWithoutHop is planPodRoute for a Node that has no address to route to. With
// nothing to replace them, it keeps its routes. Only a Node that does have other
// addresses gives up a route whose next hop is gone.
func planWithoutHop(o *observed, pr podRoute, present []routers.Route) (_ podRoute, kept []routers.Route) {
	hasAddresses := len(addressesOf(pr.node)) > 0
	pr.isPresent = false
	for _, r := range present {
		hop := parseRoute(r).hop
		if isGone, _ := isHopGone(o, hop); isGone && hasAddresses {
			continue
		}
		kept = append(kept, r)
		if mayLeadTo(o, hop, pr.node) {
			pr.isPresent = true
		}
	}
	if !pr.isPresent {
		pr.err = noNextHop(pr.route.destination)
	}
	return pr, kept
}

// mayLeadTo reports whether a next hop that a Node does not list may still be the Node's.
// The port decides, if both it and the Node's server are known. Otherwise only an
// initialized Node that has lost all its addresses gets the benefit of the doubt.
func mayLeadTo(o *observed, hop netip.Addr, node *v1.Node) bool {
	port := o.portAt(hop)
	serverID := cmp.Or(nodeinfo.ServerID(node), nodeinfo.SystemUUID(node))
	if port != nil && serverID != "" {
		return port.IsAttachedTo(serverID)
	}
	isGone, _ := isHopGone(o, hop)
	return len(addressesOf(node)) == 0 && !nodeinfo.IsUninitialized(node) && !isGone
}

func (p *plan) hasEveryRoute() bool {
	return !slices.ContainsFunc(p.podRoutes, func(pr podRoute) bool { return !pr.isPresent })
}
