package match

import (
	"cmp"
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

// byName returns the one server that has the Node's name, that no other Node holds, and whose
// addresses do not contradict the Node's. Every cloud must answer, since any could hold a twin.
func (m *Matcher) byName(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (Result, error) {
	if err := checkNodeIPLength(node); err != nil {
		return Result{}, err
	}
	if needsIP(node) && len(reportedIPs(node)) == 0 {
		return Result{}, &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  "the Node has no provider ID, no firmware UUID of a server in this project, and no IP address to confirm its name by",
			Remedy: "Start its kubelet with --cloud-provider=external and register it again, or set spec.providerID",
		}
	}
	answers := cloud.AskAll(ctx, scopes, func(ctx context.Context, scope *cloud.Scope) namesakes {
		found, err := m.namesakesIn(ctx, scope, node, freshness)
		found.err = inCloud(scope, err)
		return found
	}, func(namesakes) bool { return false })

	all := namesakes{whyNone: &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("no server in %s is named %q or has the Node's firmware UUID", describeClouds(scopes), node.Name),
		Remedy: remedyForName,
	}}
	for _, answer := range answers {
		if answer.err != nil {
			return Result{}, answer.err
		}
		all.confirmed = append(all.confirmed, answer.confirmed...)
		all.possible = append(all.possible, answer.possible...)
		all.whyNone = cmp.Or(answer.whyNone, all.whyNone)
	}
	switch {
	case len(all.confirmed) > 0:
		return chooseOne(node, all.confirmed)
	case len(all.possible) > 0:
		return chooseOne(node, all.possible)
	}
	return Result{}, all.whyNone
}

// needsIP is true for a Node without the taint. It may be anyone's machine, so its name alone is not enough.
func needsIP(node *v1.Node) bool { return !nodeinfo.IsUninitialized(node) }

// namesakes are the servers that a Node may be named after.
type namesakes struct {
	// A confirmed one has an address of the Node's. Of a possible one, the addresses say nothing.
	confirmed, possible []Result
	// whyNone is why another has been ruled out, or nil.
	whyNone *report.Problem
	err     error
}

func (m *Matcher) namesakesIn(ctx context.Context, scope *cloud.Scope, node *v1.Node, freshness inventory.Freshness) (found namesakes, _ error) {
	candidates, err := scope.Inventory.Namesakes(ctx, node.Name, freshness)
	if err != nil {
		return namesakes{}, err
	}
	nodeIPs := reportedIPs(node)
	for _, server := range candidates {
		if !isNamedAfter(node.Name, server.Name) {
			continue
		}
		if holder := m.Holders.otherHolder(node, server.ID); holder != "" {
			found.whyNone = heldProblem(server, holder)
			continue
		}
		result := Result{Scope: scope, Server: server, IsByName: true}
		serverIPs, err := ipsToCompare(ctx, scope, server, nodeIPs, freshness)
		switch {
		case err != nil:
			return namesakes{}, err
		case overlaps(serverIPs, nodeIPs):
			found.confirmed = append(found.confirmed, result)
		case needsIP(node), len(nodeIPs) > 0 && len(serverIPs) > 0:
			found.whyNone = addressProblem(node, nodeIPs, server, serverIPs)
		default:
			found.possible = append(found.possible, result)
		}
	}
	return found, nil
}

// chooseOne returns the only candidate, or the only one with the Node's exact name.
func chooseOne(node *v1.Node, candidates []Result) (Result, error) {
	isInexact := func(r Result) bool { return !strings.EqualFold(r.Server.Name, node.Name) }
	if exact := slices.DeleteFunc(slices.Clone(candidates), isInexact); len(exact) > 0 {
		candidates = exact
	}
	var names []string
	for i, candidate := range candidates {
		// One cloud can be configured under two names.
		isRepeat := slices.ContainsFunc(candidates[:i], func(r Result) bool { return r.Server.ID == candidate.Server.ID && r.Scope.IsSameCloud(candidate.Scope) })
		if !isRepeat {
			names = append(names, candidate.display())
		}
	}
	if len(names) == 1 {
		return candidates[0], nil
	}
	return Result{}, &report.Problem{
		Reason: ReasonServerAmbiguous,
		Cause:  fmt.Sprintf("%d servers could be this Node: %s", len(names), report.JoinAtMost(names, 5)),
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
