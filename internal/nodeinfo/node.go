package nodeinfo

import (
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
)

// IsUninitialized reports whether a Node has the taint that its kubelet registered it with.
func IsUninitialized(node *v1.Node) bool { return HasTaint(node, cloudapi.TaintExternalCloudProvider) }

// HasTaint reports whether a Node has a taint with the key.
func HasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == key })
}

// ReadyCondition returns the zero condition for a Node that has none.
func ReadyCondition(node *v1.Node) v1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady {
			return condition
		}
	}
	return v1.NodeCondition{}
}

// IsReady reports whether a Node's Ready condition is True.
func IsReady(node *v1.Node) bool { return ReadyCondition(node).Status == v1.ConditionTrue }

// IsSilent reports whether Kubernetes has given up on a Node's kubelet. One that says
// that it is not ready, as every new one does, is being heard from.
func IsSilent(node *v1.Node) bool { return ReadyCondition(node).Status == v1.ConditionUnknown }

// IPs returns a Node's addresses of some types, in the order of the types.
func IPs(node *v1.Node, kinds ...v1.NodeAddressType) (ips []netip.Addr) {
	for _, kind := range kinds {
		for _, address := range node.Status.Addresses {
			if ip, isIP := ParseAddress(address); isIP && address.Type == kind {
				ips = append(ips, ip)
			}
		}
	}
	return ips
}

// ParseAddress returns the IP that an address holds. A host name holds none, whatever it looks like.
func ParseAddress(address v1.NodeAddress) (netip.Addr, bool) {
	ip, err := netip.ParseAddr(address.Address)
	if err != nil || address.Type == v1.NodeHostName {
		return netip.Addr{}, false
	}
	return ip, true
}
