package routes

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// route is compared by value, since Neutron keeps an IPv6 destination as it was spelt.
type route struct {
	destination netip.Prefix
	hop         netip.Addr
}

func (r route) String() string { return r.destination.String() + " via " + r.hop.String() }

func (r route) spelt() routers.Route {
	return routers.Route{DestinationCIDR: r.destination.String(), NextHop: r.hop.String()}
}

func routeOf(r routers.Route) route {
	hop, _ := netip.ParseAddr(r.NextHop)
	return route{prefixOf(r.DestinationCIDR), hop}
}

// prefixOf returns the zero prefix for anything that is none.
func prefixOf(text string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}

// routeTag is the mark, on a port, that a pod CIDR's route and pair are ours.
func routeTag(destination netip.Prefix) string {
	return ownership.Route.Tag(strings.Replace(destination.String(), "/", "_", 1))
}

func markedDestinations(port *openstack.PortSettings) (destinations []netip.Prefix) {
	for _, value := range ownership.Route.In(port.Tags) {
		if prefix := prefixOf(strings.Replace(value, "_", "/", 1)); prefix.IsValid() {
			destinations = append(destinations, prefix)
		}
	}
	return destinations
}

// observed is the cluster and the cloud at one time.
type observed struct {
	clusterID   string
	cidrs       []netip.Prefix
	nodes       []*v1.Node
	isUnmanaged func(*v1.Node) bool

	isAtomic bool
	routes   []routers.Route
	// subnets are those that the router has an interface on.
	subnets []openstack.Subnet
	// isPrivate is by network ID.
	isPrivate map[string]bool
	// ports are those that have our mark, and those that hold a next hop or could.
	ports     []*openstack.PortSettings
	byAddress map[netip.Addr][]*openstack.PortSettings
}

// reader is the cloud, with what seldom changes remembered.
type reader struct {
	*openstack.Client

	extensions coalesce.Cache[[]string]
	interfaces coalesce.Cache[[]openstack.PortSettings]
	subnets    coalesce.Cache[openstack.Subnet]
	privacy    coalesce.Cache[bool]
}

func newReader(client *openstack.Client) *reader {
	return &reader{
		Client:     client,
		extensions: coalesce.Cache[[]string]{MaxAge: time.Hour},
		privacy:    coalesce.Cache[bool]{MaxAge: 5 * time.Minute},
		interfaces: coalesce.Cache[[]openstack.PortSettings]{MaxAge: time.Minute},
	}
}

// observe fails on any failed read: half a picture would make good routes look stale.
func (m *Manager) observe(ctx context.Context) (*observed, error) {
	r := m.clouds.Default()
	if m.cloud == nil || m.cloud.Client != r.Client {
		m.cloud = newReader(r.Client)
	}
	cloud := m.cloud
	extensions, err := cloud.extensions.Get(ctx, "", func() ([]string, error) { return cloud.Extensions(m.ctx) })
	if err != nil {
		return nil, err
	}
	router, err := cloud.Router(ctx, m.cluster.RouterID)
	if err != nil {
		return nil, err
	}
	if router.Routes == nil {
		return nil, &report.Problem{Reason: reasonFailed, Cause: "the router has no list of routes, as on a Neutron without the extension extraroute",
			Remedy: "Remove router-id from the cloud config, and use a pod network that needs no routes"}
	}
	o := &observed{
		clusterID: ownership.ClusterID(m.cluster.Services), cidrs: m.cluster.CIDRs,
		nodes: reconcile.AllNodes(m.cluster.Nodes), isUnmanaged: r.IsUnmanaged,
		isAtomic: slices.Contains(extensions, "extraroute-atomic"), routes: router.Routes,
	}
	// Of two Nodes with one pod CIDR, the older keeps it.
	slices.SortFunc(o.nodes, func(a, b *v1.Node) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	if o.subnets, err = m.readSubnets(ctx, cloud); err != nil {
		return nil, err
	}
	if o.clusterID != "" && slices.Contains(extensions, "standard-attr-tag") {
		if err := o.addPorts(cloud.FindPorts(ctx, openstack.ByTag, ownership.Cluster.Tag(o.clusterID))); err != nil {
			return nil, err
		}
	}
	if err := o.addPorts(cloud.FindPorts(ctx, openstack.ByAddress, o.unknownHops()...)); err != nil {
		return nil, err
	}
	return o, m.readPrivacy(ctx, cloud, o)
}

// readPrivacy asks only about networks that have a next hop with no port.
func (m *Manager) readPrivacy(ctx context.Context, cloud *reader, o *observed) (err error) {
	o.isPrivate = map[string]bool{}
	for _, spelt := range o.routes {
		r := routeOf(spelt)
		if subnet := o.subnetOf(r.hop); subnet != nil && o.isInCluster(r.destination) && o.portAt(r.hop) == nil {
			id := subnet.NetworkID
			if o.isPrivate[id], err = cloud.privacy.Get(ctx, id, func() (bool, error) { return cloud.IsPrivateNetwork(m.ctx, id) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Manager) readSubnets(ctx context.Context, cloud *reader) (subnets []openstack.Subnet, _ error) {
	interfaces, err := cloud.interfaces.Get(ctx, "", func() ([]openstack.PortSettings, error) {
		return cloud.FindPorts(m.ctx, openstack.ByDevice, m.cluster.RouterID)
	})
	if err != nil {
		return nil, err
	}
	for _, port := range interfaces {
		for _, fixed := range port.FixedIPs {
			if port.DeviceOwner == "network:router_gateway" {
				continue
			}
			subnet, err := cloud.subnets.Get(ctx, fixed.SubnetID, func() (openstack.Subnet, error) { return cloud.Subnet(m.ctx, fixed.SubnetID) })
			if err != nil && !openstack.Is(err, openstack.NotFound) {
				return nil, err
			}
			subnets = append(subnets, subnet)
		}
	}
	return subnets, nil
}

func (o *observed) addPorts(found []openstack.PortSettings, err error) error {
	isKnown := map[string]bool{}
	for _, port := range o.ports {
		isKnown[port.ID] = true
	}
	for _, port := range found {
		if !isKnown[port.ID] {
			isKnown[port.ID], o.ports = true, append(o.ports, &port)
		}
	}
	o.byAddress = openstack.PortsByAddress(o.ports)
	return err
}

// unknownHops returns the next hops, present and wanted, whose ports have not been seen.
func (o *observed) unknownHops() (addresses []string) {
	add := func(hop netip.Addr) {
		if o.subnetOf(hop) != nil && o.portAt(hop) == nil {
			addresses = append(addresses, hop.String())
		}
	}
	claimed := map[netip.Prefix]bool{}
	for _, node := range o.nodes {
		for _, cidr := range node.Spec.PodCIDRs {
			claimed[prefixOf(cidr)] = true
			add(o.hopOf(node, prefixOf(cidr)))
		}
	}
	for _, spelt := range o.routes {
		if r := routeOf(spelt); claimed[r.destination] || o.isInCluster(r.destination) {
			add(r.hop)
		}
	}
	return addresses
}

func (o *observed) isInCluster(destination netip.Prefix) bool {
	return slices.ContainsFunc(o.cidrs, func(cidr netip.Prefix) bool { return covers(cidr, destination) })
}

func covers(outer, inner netip.Prefix) bool {
	return inner.IsValid() && outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
}

func (o *observed) subnetOf(hop netip.Addr) *openstack.Subnet {
	if i := slices.IndexFunc(o.subnets, func(s openstack.Subnet) bool { return s.CIDR.Contains(hop) }); i >= 0 {
		return &o.subnets[i]
	}
	return nil
}

// portAt returns the port that the router would send a next hop's traffic to.
func (o *observed) portAt(hop netip.Addr) *openstack.PortSettings {
	if subnet := o.subnetOf(hop); subnet != nil {
		for _, port := range o.byAddress[hop] {
			if port.SubnetOf(hop) == subnet.ID {
				return port
			}
		}
	}
	return nil
}

// hopOf returns a Node's first internal address, of a destination's family, that the router can reach.
func (o *observed) hopOf(node *v1.Node, destination netip.Prefix) netip.Addr {
	for _, ip := range nodeinfo.IPs(node, v1.NodeInternalIP) {
		if ip.Is6() == destination.Addr().Is6() && o.subnetOf(ip) != nil && !nodeinfo.IsUninitialized(node) {
			return ip
		}
	}
	return netip.Addr{}
}
