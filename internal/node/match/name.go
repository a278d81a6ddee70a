package match

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// byName returns the one server that has the Node's name, that no other Node holds,
// and whose addresses do not contradict the Node's.
func (m *Matcher) byName(ctx context.Context, scope *cloud.Scope, node *v1.Node, freshness inventory.Freshness) (openstack.Server, error) {
	if err := checkNodeIPLength(node); err != nil {
		return openstack.Server{}, err
	}
	nodeIPs := reportedIPs(node)
	// A Node without the taint may be anyone's machine, so its name alone is not enough.
	needsIP := !nodeinfo.IsUninitialized(node)
	if needsIP && len(nodeIPs) == 0 {
		return openstack.Server{}, &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  "the Node has no provider ID, no firmware UUID of a server in this project, and no IP address to confirm its name by",
			Remedy: "Start its kubelet with --cloud-provider=external and register it again, or set spec.providerID",
		}
	}
	candidates, err := scope.Inventory.Namesakes(ctx, node.Name, freshness)
	if err != nil {
		return openstack.Server{}, err
	}

	var confirmed, possible []openstack.Server
	whyNone := &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("no server in this project is named %q or has the Node's firmware UUID", node.Name),
		Remedy: remedyForName,
	}
	for _, server := range candidates {
		if !isNamedAfter(node.Name, server.Name) {
			continue
		}
		if holder := m.Holders.otherHolder(node, server.ID); holder != "" {
			whyNone = heldProblem(server, holder)
			continue
		}
		serverIPs, err := ipsToCompare(ctx, scope, server, nodeIPs, freshness)
		switch {
		case err != nil:
			return openstack.Server{}, err
		case overlaps(serverIPs, nodeIPs):
			confirmed = append(confirmed, server)
		case needsIP, len(nodeIPs) > 0 && len(serverIPs) > 0:
			whyNone = addressProblem(node, nodeIPs, server, serverIPs)
		default:
			possible = append(possible, server)
		}
	}
	switch {
	case len(confirmed) > 0:
		return chooseOne(node, confirmed)
	case len(possible) > 0:
		return chooseOne(node, possible)
	}
	return openstack.Server{}, whyNone
}

// chooseOne returns the only candidate, or the only one with the Node's exact name.
func chooseOne(node *v1.Node, candidates []openstack.Server) (openstack.Server, error) {
	isInexact := func(s openstack.Server) bool { return !strings.EqualFold(s.Name, node.Name) }
	if exact := slices.DeleteFunc(slices.Clone(candidates), isInexact); len(exact) > 0 {
		candidates = exact
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var names []string
	for _, s := range candidates {
		names = append(names, display(s))
	}
	return openstack.Server{}, &report.Problem{
		Reason: ReasonServerAmbiguous,
		Cause:  fmt.Sprintf("%d servers could be this Node: %s", len(candidates), report.JoinAtMost(names, 5)),
		Remedy: "Rename or delete the others, or start the kubelet with --node-ip or --provider-id=openstack:///<server ID>",
	}
}

// isNamedAfter reports whether a hostname could come from a server's name. They
// may differ in case, in separators that became dashes, and in a domain that
// only one of them has.
func isNamedAfter(hostname, serverName string) bool {
	shared := min(len(hostname), len(serverName))
	for i := range shared {
		h := hostname[i : i+1]
		s := serverName[i : i+1]
		becameDash := h == "-" && strings.ContainsAny(s, "._ ")
		if !strings.EqualFold(h, s) && !becameDash {
			return false
		}
	}
	rest := hostname[shared:] + serverName[shared:]
	return shared > 0 && (rest == "" || rest[0] == '.')
}

// ipsToCompare returns enough of a server's addresses to tell whether it has one of the
// Node's. Nova's list lacks those of trunks, so Neutron is asked if that list has none.
func ipsToCompare(ctx context.Context, scope *cloud.Scope, server openstack.Server, nodeIPs []netip.Addr, freshness inventory.Freshness) ([]netip.Addr, error) {
	ips := slices.Clone(server.AccessIPs)
	for _, address := range server.Addresses {
		ips = append(ips, address.IP)
	}
	if len(nodeIPs) == 0 || overlaps(ips, nodeIPs) {
		return ips, nil
	}
	ports, err := scope.Inventory.Ports(ctx, server.ID, freshness.Since)
	if err != nil {
		return nil, err
	}
	for _, port := range ports.Attached {
		ips = append(ips, port.IPs...)
	}
	for _, address := range ports.Trunked {
		ips = append(ips, address.IP)
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), nil
}

func overlaps(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(ip netip.Addr) bool { return slices.Contains(b, ip) })
}

// addressProblem says that a server has the Node's name, and none of its addresses.
func addressProblem(node *v1.Node, nodeIPs []netip.Addr, server openstack.Server, serverIPs []netip.Addr) *report.Problem {
	if provided, ok := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]; ok {
		return &report.Problem{
			Reason: ReasonNodeIPMismatch,
			Cause:  fmt.Sprintf("the kubelet's --node-ip %.100q is not among the addresses of server %s: %s", provided, display(server), joinIPs(serverIPs)),
			Remedy: "Set --node-ip to one of them, or attach that address to the server",
		}
	}
	return &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("server %s has the Node's name, but its addresses (%s) are not the Node's (%s)", display(server), joinIPs(serverIPs), joinIPs(nodeIPs)),
		Remedy: remedyForName,
	}
}

// heldProblem says that a server has the Node's name, and belongs to another Node.
func heldProblem(server openstack.Server, holder string) *report.Problem {
	return &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("server %s has the Node's name, but belongs to Node %q", display(server), holder),
		Remedy: "Delete that Node if this one replaces it, or start the kubelet with --provider-id=openstack:///<server ID>",
	}
}
