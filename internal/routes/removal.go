package routes

import (
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// routeReason is why a route stays or is removed.
type routeReason string

const (
	routeInUse              routeReason = "a Node uses it"
	routeMayBeInUse         routeReason = "a Node has its CIDR, and that Node's cloud is not known"
	routeToOtherCloud       routeReason = "a Node of another cloud has its CIDR, so it may be the way there"
	routeOfOtherCloud       routeReason = "it leads to the server of another cloud's Node, and the two clouds may share the router"
	routeKnownAsOurs        routeReason = "this process has seen it to be a Node's"
	routeTaggedAsOurs       routeReason = "its next hop's port has our tags for it"
	routeOutsideClusterCIDR routeReason = "it is outside --cluster-cidr, and is no Node's pod CIDR"
	routeToOurServer        routeReason = "it leads to the server of a Node that does not use it"
	routeToGoneHop          routeReason = "its next hop is gone"
	routeNotShownOurs       routeReason = "nothing shows it to be ours, or to lead nowhere"
)

// mayRemoveRoute decides whether a route on the router is removed. Other clusters
// and people use the router too, so being inside --cluster-cidr is not enough.
func mayRemoveRoute(o *observed, usage routeUsage, present routers.Route) (bool, routeReason) {
	if usage.routes.Has(present) {
		return false, routeInUse
	}
	r := parseRoute(present)
	if o.cidrsOfUnknownCloud.Has(r.destination) && !usage.podCIDRs.Has(r.destination) {
		return false, routeMayBeInUse
	}
	port := o.portAt(r.hop)
	if port != nil && o.serversOfOtherClouds.Has(port.DeviceID) && !usage.podCIDRs.Has(r.destination) {
		return false, routeOfOtherCloud
	}
	if o.knownRoutes.Has(r) {
		return true, routeKnownAsOurs
	}
	if port != nil && o.hasClusterTag(port) && slices.Contains(port.Tags, routeTag(r.destination)) {
		return true, routeTaggedAsOurs
	}
	if !o.isInClusterCIDR(r.destination) && !usage.podCIDRs.Has(r.destination) {
		return false, routeOutsideClusterCIDR
	}
	isGone, _ := isHopGone(o, r.hop)
	if o.cidrsOfOtherClouds.Has(r.destination) && !usage.podCIDRs.Has(r.destination) && (!isGone || o.addressesOfOtherClouds.Has(r.hop)) {
		return false, routeToOtherCloud
	}
	if port != nil && usage.servers.Has(port.DeviceID) {
		return true, routeToOurServer
	}
	if isGone {
		return true, routeToGoneHop
	}
	return false, routeNotShownOurs
}

// hopReason is why a next hop does or does not count as gone.
type hopReason string

const (
	hopOffRouter       hopReason = "it is on no subnet of the router that we can see"
	hopHasPort         hopReason = "a port has it"
	hopOnSharedNetwork hopReason = "another project could have a port with it, which we would not see"
	hopHasNoPort       hopReason = "no port has it, on a network where we see every port"
)

// isHopGone decides whether it is proven that no port has an address.
func isHopGone(o *observed, hop netip.Addr) (bool, hopReason) {
	subnet := o.subnetOf(hop)
	if subnet == nil {
		return false, hopOffRouter
	}
	if o.portAt(hop) != nil {
		return false, hopHasPort
	}
	if !o.privateNetworks.Has(subnet.NetworkID) {
		return false, hopOnSharedNetwork
	}
	return true, hopHasNoPort
}

// pairReason is why an allowed address pair stays or is removed.
type pairReason string

const (
	pairInUse               pairReason = "a Node's route leads to it"
	pairMayBeInUse          pairReason = "a Node has its CIDR, and that Node's port is not known"
	pairOfOtherCloud        pairReason = "the port is on the server of another cloud's Node"
	pairStaleOnOurServer    pairReason = "its route is stale, and the port is on a Node's server"
	pairStaleOnUntaggedPort pairReason = "its route is stale, and no cluster has tagged the port"
	pairNotTagged           pairReason = "the port has no route tag for it"
	pairTaggedAsOurs        pairReason = "the port has our tags for it"
	pairTaggedOnPortInUse   pairReason = "the port has a route tag for it, and a Node of ours uses the port"
	pairOfAnotherCluster    pairReason = "its route tag is not shown to be this cluster's"
)

// mayRemovePair decides whether a port loses its allowed address pair, and its route tag, for a destination.
func mayRemovePair(o *observed, usage pairUsage, port *openstack.PortSettings, destination netip.Prefix) (bool, pairReason) {
	if slices.Contains(usage.wanted[port.ID], destination) {
		return false, pairInUse
	}
	if usage.portless.Has(destination) || o.cidrsOfUnknownCloud.Has(destination) {
		return false, pairMayBeInUse
	}
	if o.serversOfOtherClouds.Has(port.DeviceID) {
		return false, pairOfOtherCloud
	}
	hasStaleRoute := slices.Contains(usage.stale[port.ID], destination)
	if hasStaleRoute && usage.servers.Has(port.DeviceID) {
		return true, pairStaleOnOurServer
	}
	if hasStaleRoute && len(ownership.Cluster.In(port.Tags)) == 0 {
		return true, pairStaleOnUntaggedPort
	}
	if !slices.Contains(taggedDestinations(port.Tags), destination) {
		return false, pairNotTagged
	}
	if o.hasClusterTag(port) {
		return true, pairTaggedAsOurs
	}
	// The cluster's ID changes if the Service default/kubernetes is made again.
	if len(usage.wanted[port.ID]) > 0 {
		return true, pairTaggedOnPortInUse
	}
	return false, pairOfAnotherCluster
}
