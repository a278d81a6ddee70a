package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	servicecontroller "k8s.io/cloud-provider/controllers/service"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// backend is a Node that a Service's traffic may go to.
type backend struct {
	name, serverID string
	// addresses are the internal ones and then the external. There are none until the Node is initialized.
	addresses []netip.Addr
}

// isEligible is the framework's rule. Readiness does not count.
func isEligible(node *v1.Node) bool {
	if value, isSet := node.Labels[v1.LabelNodeExcludeBalancers]; isSet {
		if isExcluded, err := strconv.ParseBool(value); isExcluded || err != nil {
			return false
		}
	}
	return node.DeletionTimestamp == nil && !nodeinfo.HasTaint(node, servicecontroller.ToBeDeletedTaint)
}

func backendOf(node *v1.Node) backend {
	b := backend{name: node.Name, serverID: nodeinfo.ServerID(node)}
	if nodeinfo.IsUninitialized(node) {
		return b
	}
	b.addresses = slices.Concat(nodeinfo.IPs(node, v1.NodeInternalIP), nodeinfo.IPs(node, v1.NodeExternalIP))
	return b
}

func backendsOf(nodes []*v1.Node, selector labels.Selector) (backends []backend) {
	for _, node := range nodes {
		if isEligible(node) && selector.Matches(labels.Set(node.Labels)) {
			backends = append(backends, backendOf(node))
		}
	}
	slices.SortFunc(backends, func(a, b backend) int { return cmp.Compare(a.name, b.name) })
	return backends
}

// addressIn returns the address in a subnet or, for a Node that is reached
// through a router, the first of a family. It is invalid if there is none.
func (b backend) addressIn(subnet netip.Prefix, f family) netip.Addr {
	for _, isFit := range []func(netip.Addr) bool{subnet.Contains, f.has} {
		if i := slices.IndexFunc(b.addresses, isFit); i >= 0 {
			return b.addresses[i]
		}
	}
	return netip.Addr{}
}

// family is IPv4 or IPv6, as both Kubernetes and Neutron spell them.
type family v1.IPFamily

const (
	ipv4 = family(v1.IPv4Protocol)
	ipv6 = family(v1.IPv6Protocol)
)

func familyOf(ip netip.Addr) family {
	if ip.Is6() {
		return ipv6
	}
	return ipv4
}

func (f family) has(ip netip.Addr) bool { return ip.IsValid() && familyOf(ip) == f }

func (f family) everyone() netip.Prefix {
	if f == ipv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

func familiesOf(service *v1.Service) []family {
	if len(service.Spec.IPFamilies) == 0 {
		return []family{ipv4}
	}
	var families []family
	for _, f := range service.Spec.IPFamilies {
		families = append(families, family(f))
	}
	return families
}
