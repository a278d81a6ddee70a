package routes

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// claim is one pod CIDR of one Node.
type claim struct {
	node *v1.Node
	// cidr is the destination as the Node spells it.
	cidr string
	route

	isPresent bool
	// port is nil if it is not ours to change.
	port *openstack.PortSettings
	// err is why the route, or its pair, is not as it should be.
	err error
}

// portEdit is what a port needs. Pairs and their marks go together.
type portEdit struct {
	port                  *openstack.PortSettings
	addPairs, removePairs []netip.Prefix
	addTags, removeTags   []string
}

type plan struct {
	claims []*claim
	// stale routes are ours to remove. Foreign ones are in our range, and are not.
	stale, foreign []routers.Route
	edits          []*portEdit
	// cleanupErr is why applying it left something behind.
	cleanupErr error
}

// makePlan is a pure function. made has the routes that this process has seen to be its Nodes'.
func makePlan(o *observed, made map[route]bool) *plan {
	p := &plan{}
	byDestination := map[netip.Prefix][]routers.Route{}
	for _, spelt := range o.routes {
		destination := routeOf(spelt).destination
		byDestination[destination] = append(byDestination[destination], spelt)
	}
	claims, servers, isKept := map[netip.Prefix]*claim{}, map[string]bool{}, map[routers.Route]bool{}
	for _, node := range o.nodes {
		if id := nodeinfo.ServerID(node); id != "" && !o.isUnmanaged(node) {
			servers[id] = true
		}
		for _, cidr := range node.Spec.PodCIDRs {
			c := &claim{node: node, cidr: cidr, route: route{destination: prefixOf(cidr)}}
			p.claims = append(p.claims, c)
			if rival := claims[c.destination]; rival != nil {
				c.err = problem(reasonConflict, "Delete one of the two Nodes and register it again", "Node %s has the pod CIDR %s too", rival.node.Name, c.destination)
				continue
			}
			claims[c.destination] = c
			for _, spelt := range o.settle(c, byDestination[c.destination]) {
				isKept[spelt] = true
			}
		}
	}

	for _, spelt := range o.routes {
		r := routeOf(spelt)
		c, port := claims[r.destination], o.portAt(r.hop)
		switch {
		case isKept[spelt], c == nil && !o.isInCluster(r.destination) && !made[r] && !o.isMarked(port, r.destination):
		case made[r] || o.isMarked(port, r.destination) || port != nil && servers[port.DeviceID] || o.isDead(r.hop):
			p.stale = append(p.stale, spelt)
		default:
			p.foreign = append(p.foreign, spelt)
			if c != nil && c.err == nil {
				c.err = problem(reasonConflict, "If another cluster is on this router, give it another --cluster-cidr; otherwise remove that route",
					"the router sends %s to %s, which is not shown to be this cluster's or to be gone", r.destination, r.hop)
			}
		}
	}
	p.edits = o.planPorts(p, servers)
	return p
}

func addressesOf(node *v1.Node) []netip.Addr {
	return slices.Concat(nodeinfo.IPs(node, v1.NodeInternalIP), nodeinfo.IPs(node, v1.NodeExternalIP))
}

// settle chooses a claim's next hop, and returns the present routes that it keeps.
func (o *observed) settle(c *claim, present []routers.Route) (kept []routers.Route) {
	own := addressesOf(c.node)
	c.hop = o.hopOf(c.node, c.destination)
	// Any address of the Node will do, so that no working route is replaced.
	for _, isFit := range []func(netip.Addr) bool{func(hop netip.Addr) bool { return hop == c.hop }, func(hop netip.Addr) bool { return slices.Contains(own, hop) }} {
		if i := slices.IndexFunc(present, func(r routers.Route) bool { return isFit(routeOf(r).hop) }); i >= 0 && !c.isPresent {
			c.hop, c.isPresent, kept = routeOf(present[i]).hop, true, present[i:i+1]
		}
	}
	if !c.hop.IsValid() {
		// With nothing to compare them to, its routes stand, unless they lead nowhere.
		kept = slices.DeleteFunc(slices.Clone(present), func(r routers.Route) bool { return len(own) > 0 && o.isDead(routeOf(r).hop) })
		if c.isPresent = slices.ContainsFunc(kept, func(r routers.Route) bool { return o.mayLeadTo(c.node, routeOf(r).hop, own) }); !c.isPresent {
			c.err = problem(reasonNoNextHop, "If the Node is initialized, attach its subnet to the router in router-id",
				"the Node has no InternalIP for %s on a subnet of the router", c.destination)
		}
		return kept
	}
	if o.isUnmanaged(c.node) {
		return kept
	}
	// A server that is gone leaves its address to others, whose ports are not ours to open.
	server := nodeinfo.ServerID(c.node)
	if port := o.portAt(c.hop); port != nil && server != "" && port.IsAttachedTo(server) {
		c.port = port
	} else if !c.isPresent {
		c.err = problem(reasonNoNextHop, "Check that the server exists, and that the Node has its provider ID", "no port of the Node's server has its address %s", c.hop)
		return present
	}
	return kept
}

// mayLeadTo is for a next hop that is not among a Node's addresses just now.
func (o *observed) mayLeadTo(node *v1.Node, hop netip.Addr, addresses []netip.Addr) bool {
	if port, server := o.portAt(hop), cmp.Or(nodeinfo.ServerID(node), nodeinfo.SystemUUID(node)); port != nil && server != "" {
		return port.IsAttachedTo(server)
	}
	return len(addresses) == 0 && !nodeinfo.IsUninitialized(node) && !o.isDead(hop)
}

func (o *observed) isMarked(port *openstack.PortSettings, destination netip.Prefix) bool {
	return port != nil && slices.Contains(port.Tags, ownership.Cluster.Tag(o.clusterID)) && slices.Contains(port.Tags, routeTag(destination))
}

// isDead needs the network to be ours alone, for only then do we surely see every port on it.
func (o *observed) isDead(hop netip.Addr) bool {
	subnet := o.subnetOf(hop)
	return subnet != nil && o.isPrivate[subnet.NetworkID] && o.portAt(hop) == nil
}

func hasPair(pairs []ports.AddressPair, destination netip.Prefix) bool {
	return slices.ContainsFunc(pairs, func(pair ports.AddressPair) bool { return prefixOf(pair.IPAddress) == destination })
}

func (o *observed) planPorts(p *plan, servers map[string]bool) (edits []*portEdit) {
	wanted, unwanted := map[*openstack.PortSettings][]netip.Prefix{}, map[*openstack.PortSettings][]netip.Prefix{}
	// A claim with no port of its own says nothing about the ports that it had.
	inDoubt := map[netip.Prefix]bool{}
	for _, c := range p.claims {
		if c.port != nil && (c.isPresent || c.err == nil) {
			wanted[c.port] = append(wanted[c.port], c.destination)
		} else if c.port == nil {
			inDoubt[c.destination] = true
		}
	}
	for _, spelt := range p.stale {
		r := routeOf(spelt)
		if port := o.portAt(r.hop); port != nil && (servers[port.DeviceID] || len(ownership.Cluster.In(port.Tags)) == 0) {
			unwanted[port] = append(unwanted[port], r.destination)
		}
	}
	for _, port := range o.ports {
		drop := unwanted[port]
		if len(wanted[port]) > 0 || slices.Contains(port.Tags, ownership.Cluster.Tag(o.clusterID)) {
			drop = append(drop, markedDestinations(port)...)
		}
		drop = slices.DeleteFunc(drop, func(d netip.Prefix) bool { return slices.Contains(wanted[port], d) || inDoubt[d] })
		if e := o.planPort(port, wanted[port], drop); len(e.addPairs)+len(e.removePairs)+len(e.addTags)+len(e.removeTags) > 0 {
			edits = append(edits, e)
		}
	}
	slices.SortFunc(edits, func(a, b *portEdit) int { return cmp.Compare(a.port.ID, b.port.ID) })
	return edits
}

func (o *observed) planPort(port *openstack.PortSettings, keep, drop []netip.Prefix) *portEdit {
	e, tags := &portEdit{port: port}, slices.Clone(port.Tags)
	for _, destination := range keep {
		if port.IsFiltered() && port.AddressPairs != nil && !hasPair(port.AddressPairs, destination) {
			e.addPairs = append(e.addPairs, destination)
		}
		if !slices.Contains(tags, routeTag(destination)) {
			tags = append(tags, routeTag(destination))
		}
	}
	for _, destination := range drop {
		if hasPair(port.AddressPairs, destination) && !slices.Contains(e.removePairs, destination) {
			e.removePairs = append(e.removePairs, destination)
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == routeTag(destination) })
	}
	if port.Tags == nil || o.clusterID == "" {
		return e
	}
	if len(keep) > 0 {
		tags = ownership.Cluster.Set(tags, o.clusterID)
	} else if len(ownership.Route.In(tags)) == 0 {
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == ownership.Cluster.Tag(o.clusterID) })
	}
	e.addTags, e.removeTags = ownership.Diff(port.Tags, tags)
	// A port is found by the cluster's tag, so that comes first and goes last.
	isCluster := func(tag string) int { return len(ownership.Cluster.In([]string{tag})) }
	slices.SortStableFunc(e.addTags, func(a, b string) int { return isCluster(b) - isCluster(a) })
	slices.SortStableFunc(e.removeTags, func(a, b string) int { return isCluster(a) - isCluster(b) })
	return e
}

func (c *claim) isMissing() bool { return !c.isPresent && c.err == nil }

// Change is one step of a plan, in words.
type Change struct {
	What         string
	IsDisruptive bool
}

func (p *plan) changes() (changes []Change) {
	add := func(isDisruptive bool, format string, args ...any) {
		changes = append(changes, Change{fmt.Sprintf(format, args...), isDisruptive})
	}
	for _, spelt := range p.stale {
		add(true, "remove the route to %s", routeOf(spelt))
	}
	for _, c := range p.claims {
		if c.isMissing() {
			add(false, "add the route to %s, for Node %s", c.route, c.node.Name)
		}
	}
	for _, e := range p.edits {
		for _, destination := range e.addPairs {
			add(false, "allow %s on port %s", destination, e.port.ID)
		}
		for _, destination := range e.removePairs {
			add(true, "stop allowing %s on port %s", destination, e.port.ID)
		}
		if len(e.addTags)+len(e.removeTags) > 0 {
			add(false, "retag port %s", e.port.ID)
		}
	}
	return changes
}
