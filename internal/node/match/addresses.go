package match

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
	"k8s.io/cloud-provider/node/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Addresses are those of a server, after the filters of [Networking].
type Addresses struct {
	Kept    []v1.NodeAddress
	dropped []droppedAddress
}

// addressesOf returns the addresses of a Node's server.
func addressesOf(ctx context.Context, scope *cloud.Scope, node *v1.Node, server openstack.Server, freshness inventory.Freshness) (Addresses, error) {
	ports, err := scope.Inventory.Ports(ctx, server.ID, freshness.Since)
	if err != nil {
		return Addresses{}, err
	}
	cfg := scope.Config.Networking
	kept := collectAddresses(server, ports, cfg)
	if !nodeinfo.IsUninitialized(node) {
		keepOrder(kept, node.Status.Addresses)
	}
	sortByPrefix(kept, cfg.SortOrder)
	return Addresses{Kept: kept, dropped: droppedAddresses(server, ports, cfg, kept)}, nil
}

// CurrentAddresses returns the addresses of an initialized Node's server. It returns
// none if the server is deleted or the Node is not ours: the Node then keeps those it has.
func (m *Matcher) CurrentAddresses(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (Addresses, error) {
	found, err := m.Find(ctx, scopes, node, freshness)
	if IsForeign(err) || len(scopes) == 0 {
		return Addresses{}, nil
	}
	if err != nil || found.Server.Status == openstack.Deleted {
		return Addresses{}, err
	}
	return addressesOf(ctx, found.Scope, node, found.Server, freshness)
}

// StatusAddresses returns what the framework would write to a Node's status, given its
// server's addresses. It keeps the kubelet's hostname, and applies --node-ip.
func StatusAddresses(node *v1.Node, addresses Addresses) ([]v1.NodeAddress, error) {
	isHostname := func(a v1.NodeAddress) bool { return a.Type == v1.NodeHostName }
	published := slices.Clone(addresses.Kept)
	if !slices.ContainsFunc(published, isHostname) {
		for _, address := range node.Status.Addresses {
			if isHostname(address) {
				published = append(published, address)
			}
		}
	}
	provided, ok := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]
	if !ok {
		return published, nil
	}
	if err := checkNodeIPLength(node); err != nil {
		return nil, err
	}
	published, err := helpers.GetNodeAddressesFromNodeIP(provided, published)
	if err != nil {
		return nil, addresses.nodeIPMismatch(provided)
	}
	return published, nil
}

// HasAddresses reports whether a Node has these addresses. The order of the
// types does not count: the API server groups a patched list by type.
func HasAddresses(node *v1.Node, addresses []v1.NodeAddress) bool {
	byType := func(list []v1.NodeAddress) []v1.NodeAddress {
		return slices.SortedStableFunc(slices.Values(list), func(a, b v1.NodeAddress) int { return cmp.Compare(a.Type, b.Type) })
	}
	return slices.Equal(byType(node.Status.Addresses), byType(addresses))
}

// collectAddresses lists a server's addresses with their types. It follows OCCM step
// by step, since clusters depend on both the types and the order.
func collectAddresses(server openstack.Server, ports inventory.Ports, cfg config.Networking) []v1.NodeAddress {
	var list []v1.NodeAddress
	add := func(kind v1.NodeAddressType, ip netip.Addr) {
		address := v1.NodeAddress{Type: kind, Address: ip.String()}
		if (ip.Is4() || !cfg.IPv6Disabled) && !slices.Contains(list, address) {
			list = append(list, address)
		}
	}
	remove := func(ip netip.Addr) {
		list = slices.DeleteFunc(list, func(a v1.NodeAddress) bool { return a.Address == ip.String() })
	}

	for _, port := range inInterfaceOrder(ports.Attached, server) {
		if !port.IsActive {
			continue
		}
		for _, ip := range slices.SortedStableFunc(slices.Values(port.IPs), byFamily) {
			add(v1.NodeInternalIP, ip)
		}
	}
	for _, ip := range server.AccessIPs {
		add(v1.NodeExternalIP, ip)
	}
	if server.Hostname != "" {
		list = append(list, v1.NodeAddress{Type: v1.NodeHostName, Address: server.Hostname})
	}

	entries := slices.Concat(server.Addresses, ports.Trunked)
	slices.SortStableFunc(entries, func(a, b openstack.Address) int {
		return cmp.Or(cmp.Compare(a.Network, b.Network), falseFirst(a.IsFloating, b.IsFloating), byFamily(a.IP, b.IP))
	})
	for _, entry := range entries {
		switch {
		case entry.IsFloating:
			add(v1.NodeExternalIP, entry.IP)
		case slices.Contains(cfg.PublicNetworks, entry.Network):
			remove(entry.IP)
			add(v1.NodeExternalIP, entry.IP)
		case len(cfg.InternalNetworks) == 0 || slices.Contains(cfg.InternalNetworks, entry.Network):
			add(v1.NodeInternalIP, entry.IP)
		default:
			remove(entry.IP)
		}
	}
	return list
}

// inInterfaceOrder sorts ports as Nova lists their addresses. Neutron's own
// order is unspecified.
func inInterfaceOrder(ports []openstack.Port, server openstack.Server) []openstack.Port {
	position := func(port openstack.Port) int {
		return indexOrEnd(server.Addresses, func(a openstack.Address) bool { return slices.Contains(port.IPs, a.IP) })
	}
	return slices.SortedFunc(slices.Values(ports), func(a, b openstack.Port) int {
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a.ID, b.ID))
	})
}

// keepOrder leaves the addresses that a Node already has in their order, and
// puts new ones last. Its primary address then changes only if it goes away.
func keepOrder(addresses, current []v1.NodeAddress) {
	position := func(a v1.NodeAddress) int {
		return indexOrEnd(current, func(other v1.NodeAddress) bool { return other == a })
	}
	slices.SortStableFunc(addresses, func(a, b v1.NodeAddress) int { return cmp.Compare(position(a), position(b)) })
}

// sortByPrefix applies address-sort-order: the addresses in each prefix come first, in
// the order of the prefixes. The rest keep their order.
func sortByPrefix(addresses []v1.NodeAddress, prefixes []netip.Prefix) {
	slices.SortStableFunc(addresses, func(a, b v1.NodeAddress) int {
		ipA, _ := nodeinfo.ParseAddress(a)
		ipB, _ := nodeinfo.ParseAddress(b)
		groupA := indexOrEnd(prefixes, func(p netip.Prefix) bool { return p.Contains(ipA) })
		groupB := indexOrEnd(prefixes, func(p netip.Prefix) bool { return p.Contains(ipB) })
		if groupA != groupB || groupA == len(prefixes) {
			return cmp.Compare(groupA, groupB)
		}
		return ipA.Compare(ipB)
	})
}

// byFamily puts IPv4 first, since Nova gives the families in either order.
func byFamily(a, b netip.Addr) int { return falseFirst(a.Is6(), b.Is6()) }

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func indexOrEnd[T any](items []T, isWanted func(T) bool) int {
	if i := slices.IndexFunc(items, isWanted); i >= 0 {
		return i
	}
	return len(items)
}
