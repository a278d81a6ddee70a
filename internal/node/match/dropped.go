package match

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// maxDroppedShown keeps the Event of a trunk with many subports readable.
const maxDroppedShown = 8

// droppedAddress is an address that the Node would have, but for a key of [Networking].
type droppedAddress struct {
	ip   netip.Addr
	kind v1.NodeAddressType
	// why completes "is dropped ...", and names the key.
	why string
}

// droppedAddresses returns what collectAddresses gives without the filters, and has not kept with them.
func droppedAddresses(server openstack.Server, ports inventory.Ports, cfg config.Networking, kept []v1.NodeAddress) (dropped []droppedAddress) {
	unfiltered := cfg
	unfiltered.InternalNetworks = nil
	unfiltered.IPv6Disabled = false
	for _, address := range collectAddresses(server, ports, unfiltered) {
		ip, isIP := nodeinfo.ParseAddress(address)
		if !isIP || slices.Contains(kept, address) {
			continue
		}
		why := "by ipv6-support-disabled"
		if ip.Is4() || !cfg.IPv6Disabled {
			why = fmt.Sprintf("because internal-network-name lacks its network %.64q", networkOf(ip, server, ports))
		}
		dropped = append(dropped, droppedAddress{ip: ip, kind: address.Type, why: why})
	}
	return dropped
}

func networkOf(ip netip.Addr, server openstack.Server, ports inventory.Ports) string {
	for _, address := range slices.Concat(server.Addresses, ports.Trunked) {
		if address.IP == ip {
			return address.Network
		}
	}
	return ""
}

func joinDropped(dropped []droppedAddress) string {
	texts := make([]string, len(dropped))
	for i, address := range dropped {
		texts[i] = fmt.Sprintf("%s is dropped %s", address.ip, address.why)
	}
	return report.JoinAtMost(texts, maxDroppedShown)
}

// IsEmpty reports whether the server has no addresses, even before the filters.
func (a Addresses) IsEmpty() bool { return len(a.Kept) == 0 && len(a.dropped) == 0 }

// NoInternalIP returns a Problem if the filters have dropped every InternalIP, and otherwise nil.
func (a Addresses) NoInternalIP() *report.Problem {
	keepsOne := slices.ContainsFunc(a.Kept, func(address v1.NodeAddress) bool { return address.Type == v1.NodeInternalIP })
	dropsOne := slices.ContainsFunc(a.dropped, func(address droppedAddress) bool { return address.kind == v1.NodeInternalIP })
	if keepsOne || !dropsOne {
		return nil
	}
	return &report.Problem{
		Reason: ReasonNoInternalIP,
		Cause:  "the cloud config leaves the Node's server no InternalIP: " + joinDropped(a.dropped),
		Remedy: "Correct that key under [Networking], or give the server an address that it allows",
	}
}

// nodeIPMismatch says that the kubelet's --node-ip is not among the addresses, and which were dropped.
func (a Addresses) nodeIPMismatch(provided string) *report.Problem {
	var ips []netip.Addr
	for _, address := range a.Kept {
		if ip, isIP := nodeinfo.ParseAddress(address); isIP {
			ips = append(ips, ip)
		}
	}
	cause := fmt.Sprintf("the kubelet's --node-ip %.100q is not among the Node's addresses: %s", provided, joinIPs(ips))
	if len(a.dropped) > 0 {
		// Those of --node-ip come first, since a long list is cut short.
		wanted := parseNodeIPs(provided)
		cause += "; " + joinDropped(slices.SortedStableFunc(slices.Values(a.dropped), func(a, b droppedAddress) int {
			return falseFirst(!slices.Contains(wanted, a.ip), !slices.Contains(wanted, b.ip))
		}))
	}
	return &report.Problem{
		Reason: ReasonNodeIPMismatch,
		Cause:  cause,
		Remedy: "Set --node-ip to one of them, attach that address to the server, or check [Networking] in the cloud config",
	}
}
