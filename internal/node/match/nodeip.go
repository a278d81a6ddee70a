package match

import (
	"fmt"
	"net/netip"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// maxNodeIPLength limits the annotation that holds --node-ip. Its two addresses take at most 61 bytes.
const maxNodeIPLength = 256

func checkNodeIPLength(node *v1.Node) error {
	length := len(node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr])
	if length <= maxNodeIPLength {
		return nil
	}
	return &report.Problem{
		Reason: ReasonNodeIPMismatch,
		Cause:  fmt.Sprintf("the annotation %s has %d bytes, and the limit is %d", cloudapi.AnnotationAlphaProvidedIPAddr, length, maxNodeIPLength),
		Remedy: "Set the kubelet's --node-ip to one address of the server, or to one of each family",
	}
}

// reportedIPs returns the addresses that the kubelet says the machine has: those
// of --node-ip, or else those in the Node's status.
func reportedIPs(node *v1.Node) []netip.Addr {
	if provided, ok := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]; ok {
		return parseNodeIPs(provided)
	}
	var texts []string
	for _, address := range node.Status.Addresses {
		if address.Type == v1.NodeInternalIP || address.Type == v1.NodeExternalIP {
			texts = append(texts, address.Address)
		}
	}
	return parseIPs(texts)
}

// parseNodeIPs returns the addresses of --node-ip, and none if it is too long.
func parseNodeIPs(provided string) []netip.Addr {
	if len(provided) > maxNodeIPLength {
		return nil
	}
	return parseIPs(strings.Split(provided, ","))
}

func parseIPs(texts []string) (ips []netip.Addr) {
	for _, text := range texts {
		if ip, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil && !ip.IsUnspecified() {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}
