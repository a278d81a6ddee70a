package routes

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// observe reads the cluster and the cloud. It fails on any failed read, because
// half a picture would make good routes look stale.
func (c *Controller) observe(ctx context.Context) (*observed, error) {
	scope := c.clouds.Named(c.router.CloudName)
	if scope == nil {
		return nil, cloudRemoved(c.router)
	}
	if c.reader == nil || c.reader.generation != scope.Generation {
		c.reader = newReader(c.lifetime, scope)
	}
	o, err := c.reader.observeRouter(ctx, c.router.ID)
	if err != nil {
		return nil, err
	}
	o.clusterID = ownership.ClusterID(c.cluster.Services)
	o.clusterName = c.cluster.Name
	o.clusterCIDRs = c.cluster.CIDRs
	// The Nodes are listed after the routes, so that no route is newer than the list.
	o.addNodes(c.clouds, scope, reconcile.AllNodes(c.cluster.Nodes))
	if err := c.reader.observeHops(ctx, c.router.ID, o); err != nil {
		return nil, err
	}
	return o, nil
}

func (r *reader) observeRouter(ctx context.Context, routerID string) (*observed, error) {
	extensions, err := r.readExtensions(ctx)
	if err != nil {
		return nil, err
	}
	router, err := readRouter(ctx, r.client, routerID)
	if err != nil {
		return nil, err
	}
	return &observed{
		hasAtomicRoutes: slices.Contains(extensions, "extraroute-atomic"),
		hasTags:         slices.Contains(extensions, "standard-attr-tag"),
		routes:          router.Routes,
		routerTags:      router.Tags,
	}, nil
}

// observeHops adds the subnets, ports and networks that the next hops are on. o must have the cluster's ID, ranges and Nodes.
func (r *reader) observeHops(ctx context.Context, routerID string, o *observed) (err error) {
	o.subnets, err = r.readRouterSubnets(ctx, routerID)
	if err != nil {
		return err
	}
	if o.clusterID != "" && o.hasTags {
		tagged, err := r.client.FindPorts(ctx, openstack.ByTag, ownership.Cluster.Tag(o.clusterID))
		if err != nil {
			return err
		}
		o.addPorts(tagged)
	}
	untagged, err := r.client.FindPorts(ctx, openstack.ByAddress, hopsWithoutPort(o)...)
	if err != nil {
		return err
	}
	o.addPorts(untagged)
	o.privateNetworks, err = r.readPrivateNetworks(ctx, o)
	return err
}

// addNodes takes all the Nodes of the cluster, and sorts out those of the router's cloud.
func (o *observed) addNodes(clouds *cloud.Set, scope *cloud.Scope, nodes []*v1.Node) {
	o.unmanagedNodes = sets.New[string]()
	o.cidrsOfOtherClouds = sets.New[netip.Prefix]()
	o.cidrsOfUnknownCloud = sets.New[netip.Prefix]()
	o.serversOfOtherClouds = sets.New[string]()
	o.addressesOfOtherClouds = sets.New[netip.Addr]()
	for _, node := range nodes {
		own := clouds.OfNode(node)
		if scope.IsSameCloud(own) {
			o.nodes = append(o.nodes, node)
			if scope.IsUnmanaged(node) {
				o.unmanagedNodes.Insert(node.Name)
			}
			continue
		}
		o.addressesOfOtherClouds.Insert(nodeinfo.IPs(node, v1.NodeInternalIP)...)
		if id := nodeinfo.ServerID(node); id != "" {
			o.serversOfOtherClouds.Insert(id)
		}
		for _, cidr := range node.Spec.PodCIDRs {
			if own == nil {
				o.cidrsOfUnknownCloud.Insert(parsePrefix(cidr))
			} else {
				o.cidrsOfOtherClouds.Insert(parsePrefix(cidr))
			}
		}
	}
}

func readRouter(ctx context.Context, client *openstack.Client, routerID string) (routers.Router, error) {
	router, err := client.Router(ctx, routerID)
	if err != nil {
		return router, ofRouter(routerID, err)
	}
	if router.Routes == nil {
		return router, noExtraRoutes()
	}
	return router, nil
}

// hopsWithoutPort returns the next hops, present and wanted, whose ports have not been read.
func hopsWithoutPort(o *observed) []string {
	var hops []netip.Addr
	podCIDRs := sets.New[netip.Prefix]()
	for _, node := range o.nodes {
		for _, cidr := range node.Spec.PodCIDRs {
			destination := parsePrefix(cidr)
			podCIDRs.Insert(destination)
			hops = append(hops, o.preferredHop(node, destination))
		}
	}
	for _, present := range o.routes {
		r := parseRoute(present)
		if podCIDRs.Has(r.destination) || o.isInClusterCIDR(r.destination) {
			hops = append(hops, r.hop)
		}
	}

	var addresses []string
	for _, hop := range hops {
		if o.subnetOf(hop) != nil && o.portAt(hop) == nil {
			addresses = append(addresses, hop.String())
		}
	}
	return addresses
}

// reader caches what seldom changes in one Scope.
type reader struct {
	lifetime   context.Context //nolint:containedctx // A cached read outlives the caller that started it.
	generation int64
	client     *openstack.Client

	extensions  coalesce.Cache[[]string]
	routerPorts coalesce.Cache[[]openstack.PortSettings]
	subnets     coalesce.Cache[openstack.Subnet]
	isPrivate   coalesce.Cache[bool]
}

func newReader(lifetime context.Context, scope *cloud.Scope) *reader {
	return &reader{
		lifetime:    lifetime,
		generation:  scope.Generation,
		client:      scope.Client,
		extensions:  coalesce.Cache[[]string]{MaxAge: time.Hour},
		routerPorts: coalesce.Cache[[]openstack.PortSettings]{MaxAge: time.Minute},
		isPrivate:   coalesce.Cache[bool]{MaxAge: 5 * time.Minute},
	}
}

func (r *reader) readExtensions(ctx context.Context) ([]string, error) {
	return r.extensions.Get(ctx, "", func() ([]string, error) { return r.client.Extensions(r.lifetime) })
}

// readRouterSubnets returns the subnets that a router has an interface on, without its gateway's.
func (r *reader) readRouterSubnets(ctx context.Context, routerID string) ([]openstack.Subnet, error) {
	ports, err := r.routerPorts.Get(ctx, routerID, func() ([]openstack.PortSettings, error) {
		return r.client.FindPorts(r.lifetime, openstack.ByDevice, routerID)
	})
	if err != nil {
		return nil, err
	}
	var subnets []openstack.Subnet
	for _, port := range ports {
		if isGateway(port) {
			continue
		}
		for _, fixed := range port.FixedIPs {
			subnet, err := r.subnets.Get(ctx, fixed.SubnetID, func() (openstack.Subnet, error) {
				return r.client.Subnet(r.lifetime, fixed.SubnetID)
			})
			if openstack.Is(err, openstack.NotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			subnets = append(subnets, subnet)
		}
	}
	return subnets, nil
}

func isGateway(port openstack.PortSettings) bool { return port.DeviceOwner == "network:router_gateway" }

// readPrivateNetworks returns the networks that only our project can have ports on.
// It asks only about those that have a next hop with no port, since nothing else depends on it.
func (r *reader) readPrivateNetworks(ctx context.Context, o *observed) (sets.Set[string], error) {
	private := sets.New[string]()
	for _, present := range o.routes {
		parsed := parseRoute(present)
		subnet := o.subnetOf(parsed.hop)
		if subnet == nil || !o.isInClusterCIDR(parsed.destination) || o.portAt(parsed.hop) != nil {
			continue
		}
		isPrivate, err := r.isPrivate.Get(ctx, subnet.NetworkID, func() (bool, error) {
			return r.client.IsPrivateNetwork(r.lifetime, subnet.NetworkID)
		})
		if err != nil {
			return nil, err
		}
		if isPrivate {
			private.Insert(subnet.NetworkID)
		}
	}
	return private, nil
}
