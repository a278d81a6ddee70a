package routes

import (
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// observed is the cluster and the cloud at one time. It is all that the planner is given.
type observed struct {
	// clusterID is empty while the Service default/kubernetes is missing.
	clusterID    string
	clusterName  string
	clusterCIDRs []netip.Prefix
	// nodes are those of the router's cloud.
	nodes          []*v1.Node
	unmanagedNodes sets.Set[string]
	// These are the pod CIDRs of the rest. A Node whose cloud is not known may yet turn out to be of this one.
	cidrsOfOtherClouds, cidrsOfUnknownCloud sets.Set[netip.Prefix]
	// serversOfOtherClouds are those of the Nodes of other clouds. An administrator, or the owner of a shared network, is shown their ports.
	serversOfOtherClouds sets.Set[string]
	// addressesOfOtherClouds are those Nodes' own. On a network that spans regions, one can be a next hop and have no port here.
	addressesOfOtherClouds sets.Set[netip.Addr]

	// hasAtomicRoutes is set if Neutron has the extension extraroute-atomic.
	hasAtomicRoutes bool
	// hasTags is set if it has standard-attr-tag.
	hasTags    bool
	routes     []routers.Route
	routerTags []string
	// subnets are those that the router has an interface on.
	subnets []openstack.Subnet
	// privateNetworks are the IDs of networks that only our project can have ports on.
	privateNetworks sets.Set[string]
	// ports are those that have the cluster's tag, and those that hold a next hop or could.
	ports          []*openstack.PortSettings
	portsByAddress map[netip.Addr][]*openstack.PortSettings

	// knownRoutes are the routes that this process has seen to be a Node's.
	knownRoutes sets.Set[route]
	// untaggablePorts are the IDs of the ports that Neutron has lately refused to tag.
	untaggablePorts sets.Set[string]
	// isRouterUntaggable is the same of the router.
	isRouterUntaggable bool
}

// addPorts adds the ports that are not there yet.
func (o *observed) addPorts(found []openstack.PortSettings) {
	ids := sets.New[string]()
	for _, port := range o.ports {
		ids.Insert(port.ID)
	}
	for _, port := range found {
		if !ids.Has(port.ID) {
			ids.Insert(port.ID)
			o.ports = append(o.ports, &port)
		}
	}
	o.portsByAddress = openstack.PortsByAddress(o.ports)
}

func routeSet(all []routers.Route) sets.Set[route] {
	routes := sets.New[route]()
	for _, r := range all {
		routes.Insert(parseRoute(r))
	}
	return routes
}

func (o *observed) isInClusterCIDR(destination netip.Prefix) bool {
	_, isFound := enclosingCIDR(o.clusterCIDRs, destination)
	return isFound
}

// subnetOf returns the router's subnet that holds an address, or nil.
func (o *observed) subnetOf(hop netip.Addr) *openstack.Subnet {
	for i := range o.subnets {
		if o.subnets[i].CIDR.Contains(hop) {
			return &o.subnets[i]
		}
	}
	return nil
}

// portAt returns the port that the router would send a next hop's traffic to, or nil.
func (o *observed) portAt(hop netip.Addr) *openstack.PortSettings {
	subnet := o.subnetOf(hop)
	if subnet == nil {
		return nil
	}
	for _, port := range o.portsByAddress[hop] {
		if port.SubnetOf(hop) == subnet.ID {
			return port
		}
	}
	return nil
}

func (o *observed) hasClusterTag(port *openstack.PortSettings) bool {
	return slices.Contains(port.Tags, ownership.Cluster.Tag(o.clusterID))
}

// preferredHop returns a Node's first InternalIP that is of a destination's family
// and on a subnet of the router. It returns the zero Addr if there is none, or if
// the Node is uninitialized, since its addresses have not been checked then.
func (o *observed) preferredHop(node *v1.Node, destination netip.Prefix) netip.Addr {
	if nodeinfo.IsUninitialized(node) {
		return netip.Addr{}
	}
	for _, ip := range nodeinfo.IPs(node, v1.NodeInternalIP) {
		if ip.Is6() == destination.Addr().Is6() && o.subnetOf(ip) != nil {
			return ip
		}
	}
	return netip.Addr{}
}

func addressesOf(node *v1.Node) []netip.Addr {
	return nodeinfo.IPs(node, v1.NodeInternalIP, v1.NodeExternalIP)
}
