package routes

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// portEdit is what one port needs. A pair and its route tag come and go together.
type portEdit struct {
	portID                string
	addPairs, removePairs []netip.Prefix
	// The tags are in the order in which they must be written.
	addTags, removeTags []string
}

func (e portEdit) changesPairs() bool { return len(e.addPairs)+len(e.removePairs) > 0 }
func (e portEdit) changesTags() bool  { return len(e.addTags)+len(e.removeTags) > 0 }

// pairUsage is what the planned routes mean for the ports.
type pairUsage struct {
	// servers are the IDs of the managed Nodes' servers.
	servers sets.Set[string]
	// wanted has the pod CIDRs that are routed to each port, or are about to be, by its ID.
	wanted map[string][]netip.Prefix
	// stale has the destinations of the stale routes that lead to each port, by its ID.
	stale map[string][]netip.Prefix
	// portless are the pod CIDRs of Nodes whose port is unknown, or is not ours to change.
	portless sets.Set[netip.Prefix]
}

func pairUsageOf(o *observed, p plan, servers sets.Set[string]) pairUsage {
	usage := pairUsage{
		servers:  servers,
		wanted:   map[string][]netip.Prefix{},
		stale:    map[string][]netip.Prefix{},
		portless: sets.New[netip.Prefix](),
	}
	for _, pr := range p.podRoutes {
		switch {
		case pr.port == nil:
			usage.portless.Insert(pr.route.destination)
		case pr.isPresent || pr.needsAdding():
			usage.wanted[pr.port.ID] = append(usage.wanted[pr.port.ID], pr.route.destination)
		}
	}
	for _, stale := range p.stale {
		r := parseRoute(stale)
		if port := o.portAt(r.hop); port != nil {
			usage.stale[port.ID] = append(usage.stale[port.ID], r.destination)
		}
	}
	return usage
}

// planPorts returns an edit for each port that needs one, in the order of their IDs.
func planPorts(o *observed, usage pairUsage) []portEdit {
	var edits []portEdit
	for _, port := range o.ports {
		var unwanted []netip.Prefix
		for _, destination := range slices.Concat(usage.stale[port.ID], taggedDestinations(port.Tags)) {
			mayRemove, _ := mayRemovePair(o, usage, port, destination)
			if mayRemove && !slices.Contains(unwanted, destination) {
				unwanted = append(unwanted, destination)
			}
		}
		edit := portEdit{portID: port.ID}
		edit.addPairs, edit.removePairs = planPairs(port, usage.wanted[port.ID], unwanted)
		edit.addTags, edit.removeTags = planTags(o, port, usage.wanted[port.ID], unwanted)
		if edit.changesPairs() || edit.changesTags() {
			edits = append(edits, edit)
		}
	}
	slices.SortFunc(edits, func(a, b portEdit) int { return cmp.Compare(a.portID, b.portID) })
	return edits
}

func planPairs(port *openstack.PortSettings, wanted, unwanted []netip.Prefix) (add, remove []netip.Prefix) {
	for _, destination := range wanted {
		if lacksPair(port, destination) {
			add = append(add, destination)
		}
	}
	for _, destination := range unwanted {
		if hasPair(port.AddressPairs, destination) {
			remove = append(remove, destination)
		}
	}
	return add, remove
}

// lacksPair reports whether a port would drop a destination's traffic for want of a pair.
func lacksPair(port *openstack.PortSettings, destination netip.Prefix) bool {
	return port.IsFiltered() && port.AddressPairs != nil && !hasPair(port.AddressPairs, destination)
}

func hasPair(pairs []ports.AddressPair, destination netip.Prefix) bool {
	return slices.ContainsFunc(pairs, func(pair ports.AddressPair) bool { return parsePrefix(pair.IPAddress) == destination })
}

// planTags gives a port a route tag for each wanted pod CIDR, and the cluster's tag while it has any.
func planTags(o *observed, port *openstack.PortSettings, wanted, unwanted []netip.Prefix) (add, remove []string) {
	if port.Tags == nil || o.clusterID == "" || o.untaggablePorts.Has(port.ID) {
		return nil, nil
	}
	tags := slices.Clone(port.Tags)
	for _, destination := range wanted {
		if !slices.Contains(tags, routeTag(destination)) {
			tags = append(tags, routeTag(destination))
		}
	}
	for _, destination := range unwanted {
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == routeTag(destination) })
	}
	switch {
	case len(wanted) > 0:
		tags = ownership.Cluster.Set(tags, o.clusterID)
	case len(ownership.Route.In(tags)) == 0:
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == ownership.Cluster.Tag(o.clusterID) })
	}
	add, remove = ownership.Diff(port.Tags, tags)

	// A port is found by the cluster's tag, so that is added first and removed last.
	addCluster, addRoutes := splitClusterTags(add)
	removeCluster, removeRoutes := splitClusterTags(remove)
	return slices.Concat(addCluster, addRoutes), slices.Concat(removeRoutes, removeCluster)
}
