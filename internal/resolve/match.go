package resolve

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Match is a Node's server. One found by provider ID may be deleted.
type Match struct {
	Server   openstack.Server
	IsByName bool
}

// Match finds a Node's server by provider ID, else by firmware UUID, else by
// name. A wrong match is permanent, so doubt is an error. For a match by name,
// f.Since must not be before the Node was first seen.
func (r *Resolver) Match(ctx context.Context, node *v1.Node, f inventory.Freshness) (Match, error) {
	if r.IsUnmanaged(node) {
		return Match{}, &report.Problem{
			Reason: ReasonUnmanaged,
			Cause:  "the Node matches unmanaged-selector in the cloud config",
			Remedy: "Remove its taint by hand, and run its kubelet without --cloud-provider=external",
		}
	}
	if node.Spec.ProviderID != "" {
		id, err := r.ServerID(ctx, node)
		if err != nil {
			return Match{}, err
		}
		server, err := r.Inventory.Server(ctx, id, node.Name, f)
		return Match{Server: server}, err
	}
	server, ok, err := r.byFirmware(ctx, node, f)
	if ok || err != nil {
		return Match{Server: server}, err
	}
	// The Node is known to be that server, so a namesake is someone else.
	if server.ID != "" {
		return Match{}, &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  fmt.Sprintf("the Node's firmware UUID is that of server %s, which is deleted or in another project", display(server)),
			Remedy: "Delete the Node if its server is gone; otherwise check the project of the credentials",
		}
	}
	server, err = r.byName(ctx, node, f)
	return Match{Server: server, IsByName: true}, err
}

// CheckNotReplaced is for a Node whose provider ID names a server that is gone.
// It returns a Problem if the Node lives on in another, as when a server is
// re-created from the same disk.
func (r *Resolver) CheckNotReplaced(ctx context.Context, node *v1.Node, f inventory.Freshness) error {
	if nodeinfo.ServerID(node) == nodeinfo.SystemUUID(node) {
		return nil
	}
	server, isLive, err := r.byFirmware(ctx, node, f)
	// A list leaves out a down cell, and a deletion follows on this answer.
	if id := nodeinfo.SystemUUID(node); err == nil && id != "" && r.Inventory.LastSighting(id).IsInferred {
		if err := r.Inventory.Show(ctx, id); report.IsTransient(err) {
			return err
		}
		server, isLive, err = r.byFirmware(ctx, node, f)
	}
	if !isLive {
		return err
	}
	return &report.Problem{
		Reason: ReasonProviderIDStale,
		Cause:  fmt.Sprintf("the server in the Node's provider ID is gone, and its kubelet now runs on server %s", display(server)),
		Remedy: "A provider ID cannot be changed: when it is safe to, delete the Node and restart its kubelet",
	}
}

// byFirmware returns the live server of this project, if any, whose ID is the
// Node's firmware UUID.
func (r *Resolver) byFirmware(ctx context.Context, node *v1.Node, f inventory.Freshness) (openstack.Server, bool, error) {
	id := nodeinfo.SystemUUID(node)
	if id == "" {
		return openstack.Server{}, false, nil
	}
	server, err := r.Inventory.Server(ctx, id, node.Name, f)
	if openstack.Is(err, openstack.NotFound) {
		return openstack.Server{}, false, nil
	}
	if err != nil {
		return openstack.Server{}, false, err
	}
	location, err := r.Inventory.Location(ctx)
	isOurs := server.ProjectID == location.ProjectID && server.Status != openstack.Deleted
	return server, isOurs && err == nil, err
}

func (r *Resolver) byName(ctx context.Context, node *v1.Node, f inventory.Freshness) (openstack.Server, error) {
	ips := ownIPs(node)
	// Such a Node may be anyone's machine, so a name alone is not enough.
	needsIP := !nodeinfo.IsUninitialized(node)
	if needsIP && len(ips) == 0 {
		return openstack.Server{}, &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  "the Node has no provider ID, no firmware UUID of a server in this project, and no IP address to confirm its name by",
			Remedy: "Start its kubelet with --cloud-provider=external and register it again, or set spec.providerID",
		}
	}
	namesakes, err := r.Inventory.Namesakes(ctx, node.Name, f)
	if err != nil {
		return openstack.Server{}, err
	}

	var confirmed, possible []openstack.Server
	refusal := &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("no server in this project is named %q or has the Node's firmware UUID", node.Name),
		Remedy: remedyForName,
	}
	for _, server := range namesakes {
		if !isNamedAfter(node.Name, server.Name) {
			continue
		}
		if rival := r.Holders.rival(node, server.ID); rival != "" {
			refusal = heldProblem(server, rival)
			continue
		}
		serverIPs, err := r.ipsToCompare(ctx, server, ips, f)
		switch {
		case err != nil:
			return openstack.Server{}, err
		case overlaps(serverIPs, ips):
			confirmed = append(confirmed, server)
		case needsIP || len(ips) > 0 && len(serverIPs) > 0:
			refusal = contradiction(node, ips, server, serverIPs)
		default:
			possible = append(possible, server)
		}
	}
	switch {
	case len(confirmed) > 0:
		return theOnly(node, confirmed)
	case len(possible) > 0:
		return theOnly(node, possible)
	}
	return openstack.Server{}, refusal
}

// theOnly prefers exact names, and refuses to choose between equals.
func theOnly(node *v1.Node, candidates []openstack.Server) (openstack.Server, error) {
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
		Cause:  fmt.Sprintf("%d servers could be this Node: %s", len(candidates), listed(names, 5)),
		Remedy: "Rename or delete the others, or start the kubelet with --node-ip or --provider-id=openstack:///<server ID>",
	}
}

// isNamedAfter reports whether a hostname could come from a server's name. They
// may differ in case, in separators that became dashes, and in a domain that
// only one of them has.
func isNamedAfter(hostname, serverName string) bool {
	shared := min(len(hostname), len(serverName))
	for i := range shared {
		h, s := hostname[i], serverName[i]
		if h != s && !strings.EqualFold(hostname[i:i+1], serverName[i:i+1]) && (h != '-' || !strings.ContainsRune("._ ", rune(s))) {
			return false
		}
	}
	rest := hostname[shared:] + serverName[shared:]
	return shared > 0 && (rest == "" || rest[0] == '.')
}

// ipsToCompare returns enough of a server's addresses to tell whether it has one
// of the Node's. Neutron is asked only if Nova's list, which lacks trunks, fails.
func (r *Resolver) ipsToCompare(ctx context.Context, server openstack.Server, nodeIPs []netip.Addr, f inventory.Freshness) ([]netip.Addr, error) {
	ips := slices.Clone(server.AccessIPs)
	for _, address := range server.Addresses {
		ips = append(ips, address.IP)
	}
	if len(nodeIPs) == 0 || overlaps(ips, nodeIPs) {
		return ips, nil
	}
	ports, err := r.Inventory.Ports(ctx, server.ID, f.Since)
	for _, port := range ports.Attached {
		ips = append(ips, port.IPs...)
	}
	for _, address := range ports.Trunked {
		ips = append(ips, address.IP)
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), err
}

// ownIPs returns the addresses that the kubelet says the machine has.
func ownIPs(node *v1.Node) []netip.Addr {
	var texts []string
	if provided, ok := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]; ok {
		texts = strings.Split(provided, ",")
	} else {
		for _, address := range node.Status.Addresses {
			if address.Type == v1.NodeInternalIP || address.Type == v1.NodeExternalIP {
				texts = append(texts, address.Address)
			}
		}
	}
	var ips []netip.Addr
	for _, text := range texts {
		if ip, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil && !ip.IsUnspecified() {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}

// Identity is all that a match depends on, in a form that can be compared.
func (r *Resolver) Identity(node *v1.Node) string {
	return fmt.Sprintf("%s %t %q %q %q %v", node.UID, r.IsUnmanaged(node), node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID,
		node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr], ownIPs(node))
}

func overlaps(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(ip netip.Addr) bool { return slices.Contains(b, ip) })
}

func contradiction(node *v1.Node, nodeIPs []netip.Addr, server openstack.Server, serverIPs []netip.Addr) *report.Problem {
	if provided, ok := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]; ok {
		return &report.Problem{
			Reason: ReasonNodeIPMismatch,
			Cause:  fmt.Sprintf("the kubelet's --node-ip %.100q is not among the addresses of server %s: %s", provided, display(server), listedIPs(serverIPs)),
			Remedy: "Set --node-ip to one of them, or attach that address to the server",
		}
	}
	return &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("server %s has the Node's name, but its addresses (%s) are not the Node's (%s)", display(server), listedIPs(serverIPs), listedIPs(nodeIPs)),
		Remedy: remedyForName,
	}
}

func heldProblem(server openstack.Server, rival string) *report.Problem {
	return &report.Problem{
		Reason: ReasonServerNotFound,
		Cause:  fmt.Sprintf("server %s has the Node's name, but belongs to Node %q", display(server), rival),
		Remedy: "Delete that Node if this one replaces it, or start the kubelet with --provider-id=openstack:///<server ID>",
	}
}

func display(s openstack.Server) string { return fmt.Sprintf("%s (%.64q)", s.ID, s.Name) }

func listedIPs(ips []netip.Addr) string {
	texts := make([]string, len(ips))
	for i, ip := range ips {
		texts[i] = ip.String()
	}
	return listed(texts, 12)
}
