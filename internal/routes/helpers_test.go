package routes

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// The tags are spelt out, since they are a stored format.
const (
	ourTag   = "openstack-ccm_cluster_ours"
	theirTag = "openstack-ccm_cluster_theirs"
	tag5     = "openstack-ccm_route_10.244.5.0_24"
	tag6     = "openstack-ccm_route_10.244.6.0_24"

	cidr5  = "10.244.5.0/24"
	cidr6  = "10.244.6.0/24"
	route5 = cidr5 + " via 10.0.0.5"
)

// fixture describes an observed. The cluster has 10.244.0.0/16 and fd00::/48. The router is on
// 10.0.0.0/24 and 2001:db8::/64, of a private network, and on 10.9.0.0/24, of a shared one.
type fixture struct {
	nodes []*v1.Node
	ports []openstack.PortSettings
	// routes and known are "CIDR via address".
	routes, known         []string
	unmanaged, untaggable []string
	// ofOtherClouds and ofUnknownCloud are the pod CIDRs of Nodes that are not this router's.
	ofOtherClouds, ofUnknownCloud []string
	serversOfOtherClouds          []string
	lacksClusterID                bool
}

var routerSubnets = []openstack.Subnet{
	{ID: "v4", NetworkID: "private", CIDR: netip.MustParsePrefix("10.0.0.0/24")},
	{ID: "v6", NetworkID: "private", CIDR: netip.MustParsePrefix("2001:db8::/64")},
	{ID: "shared", NetworkID: "shared", CIDR: netip.MustParsePrefix("10.9.0.0/24")},
}

// observed shares no memory with the fixture's Nodes and ports.
func (f fixture) observed() *observed {
	o := &observed{
		clusterID:       "ours",
		clusterCIDRs:    []netip.Prefix{parsePrefix("10.244.0.0/16"), parsePrefix("fd00::/48")},
		unmanagedNodes:  sets.New(f.unmanaged...),
		subnets:         routerSubnets,
		privateNetworks: sets.New("private"),
		knownRoutes:     sets.New[route](),
		untaggablePorts: sets.New(f.untaggable...),

		serversOfOtherClouds: sets.New(f.serversOfOtherClouds...),
		cidrsOfOtherClouds:   prefixSet(f.ofOtherClouds),
		cidrsOfUnknownCloud:  prefixSet(f.ofUnknownCloud),
	}
	if f.lacksClusterID {
		o.clusterID = ""
	}
	for _, node := range f.nodes {
		o.nodes = append(o.nodes, node.DeepCopy())
	}
	for _, port := range f.ports {
		port.Tags = slices.Clone(port.Tags)
		port.AddressPairs = slices.Clone(port.AddressPairs)
		o.addPorts([]openstack.PortSettings{port})
	}
	for _, text := range f.routes {
		o.routes = append(o.routes, neutronRoute(text))
	}
	for _, text := range f.known {
		o.knownRoutes.Insert(parseRoute(neutronRoute(text)))
	}
	return o
}

func prefixSet(cidrs []string) sets.Set[netip.Prefix] {
	prefixes := sets.New[netip.Prefix]()
	for _, cidr := range cidrs {
		prefixes.Insert(parsePrefix(cidr))
	}
	return prefixes
}

func neutronRoute(text string) routers.Route {
	destination, hop, _ := strings.Cut(text, " via ")
	return routers.Route{DestinationCIDR: destination, NextHop: hop}
}

func list[T any](items ...T) []T { return items }

// newNode returns node-n, made in second n, on server-n at 10.0.0.n, with 10.244.n.0/24.
func newNode(n int, edits ...func(*v1.Node)) *v1.Node {
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", n), CreationTimestamp: metav1.NewTime(time.Unix(int64(n), 0))},
		Spec:       v1.NodeSpec{ProviderID: fmt.Sprint("openstack:///server-", n), PodCIDRs: list(fmt.Sprintf("10.244.%d.0/24", n))},
	}
	internalIPs(fmt.Sprint("10.0.0.", n))(node)
	for _, edit := range edits {
		edit(node)
	}
	return node
}

func internalIPs(ips ...string) func(*v1.Node) {
	return func(node *v1.Node) {
		node.Status.Addresses = nil
		for _, ip := range ips {
			node.Status.Addresses = append(node.Status.Addresses, v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip})
		}
	}
}

func podCIDRs(cidrs ...string) func(*v1.Node) {
	return func(node *v1.Node) { node.Spec.PodCIDRs = cidrs }
}

func uninitialized(node *v1.Node) {
	node.Spec.ProviderID = ""
	node.Spec.Taints = []v1.Taint{{Key: cloudapi.TaintExternalCloudProvider}}
}

type portOption func(*openstack.PortSettings)

// newPort returns port-n of server-n at 10.0.0.n, with no pairs and no tags.
func newPort(n int, options ...portOption) openstack.PortSettings {
	port := openstack.PortSettings{ID: fmt.Sprint("port-", n), DeviceID: fmt.Sprint("server-", n), AddressPairs: []ports.AddressPair{}, Tags: []string{}}
	alsoAt("v4", fmt.Sprint("10.0.0.", n))(&port)
	for _, option := range options {
		option(&port)
	}
	return port
}

func alsoAt(subnetID, ip string) portOption {
	return func(port *openstack.PortSettings) {
		port.FixedIPs = append(port.FixedIPs, openstack.FixedIP{SubnetID: subnetID, Address: netip.MustParseAddr(ip)})
	}
}

func tags(values ...string) portOption {
	return func(port *openstack.PortSettings) { port.Tags = values }
}

func pairs(addresses ...string) portOption {
	return func(port *openstack.PortSettings) {
		for _, address := range addresses {
			port.AddressPairs = append(port.AddressPairs, ports.AddressPair{IPAddress: address})
		}
	}
}

// finishedPort5 is port-5 as the controller leaves it for node-5.
func finishedPort5() openstack.PortSettings { return newPort(5, pairs(cidr5), tags(ourTag, tag5)) }
