package resolve

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const scheme = "openstack://"

// parseProviderID reads openstack://[<region>]/<id>, with or without the scheme.
func parseProviderID(providerID string) (region, serverID string, ok bool) {
	region, serverID, ok = strings.Cut(strings.TrimPrefix(providerID, scheme), "/")
	if !ok || strings.Trim(serverID, ".") == "" || strings.Contains(serverID, "/") {
		return "", "", false
	}
	return region, canonicalID(serverID), true
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// canonicalID lowers a UUID, which firmware often gives in upper case.
func canonicalID(id string) string {
	if lower := strings.ToLower(id); lower == id || uuidPattern.MatchString(id) {
		return lower
	}
	return id
}

// SystemUUID returns the Node's firmware UUID, or "" if what the kubelet
// reported cannot be a server's ID. Without DMI it reports the machine ID.
func SystemUUID(node *v1.Node) string {
	if id := node.Status.NodeInfo.SystemUUID; uuidPattern.MatchString(id) {
		return strings.ToLower(id)
	}
	return ""
}

// ServerID returns the server that a Node's provider ID names. Another
// provider's or another region's ID is a Problem.
func (r *Resolver) ServerID(ctx context.Context, node *v1.Node) (string, error) {
	ours := r.Config.Cloud.Region
	if region, _, _ := parseProviderID(node.Spec.ProviderID); region != "" && ours == "" {
		location, err := r.Inventory.Location(ctx)
		if err != nil {
			return "", err
		}
		ours = location.Region
	}
	return ServerIDIn(ours, node)
}

// ServerNamedBy returns the server in a Node's provider ID, in whichever region, or "".
func ServerNamedBy(node *v1.Node) string {
	_, id, _ := parseProviderID(node.Spec.ProviderID)
	return id
}

// ServerIDIn is ServerID for a caller that knows the region.
func ServerIDIn(ours string, node *v1.Node) (string, error) {
	region, id, ok := parseProviderID(node.Spec.ProviderID)
	if !ok {
		return "", &Problem{ReasonInvalidProviderID,
			fmt.Sprintf("the provider ID %.100q is not openstack:///<server ID> or openstack://<region>/<server ID>", node.Spec.ProviderID),
			"If this is an OpenStack server, correct the kubelet's --provider-id, delete the Node and register it again"}
	}
	if region != "" && region != ours {
		return "", &Problem{ReasonInvalidProviderID,
			fmt.Sprintf("the provider ID is in region %.100q, and this controller serves %q", region, ours),
			"Correct region in the cloud config, or run a controller for that region"}
	}
	return id, nil
}

// WantsRegionalIDs reads the variable that OCCM reads, as it does.
func WantsRegionalIDs() bool { return os.Getenv("OS_CCM_REGIONAL") == "true" }

// ProviderID returns the Node's provider ID, or the one it should get. Cluster
// API compares these as strings, so they are exactly OCCM's.
func (r *Resolver) ProviderID(node *v1.Node, server openstack.Server) string {
	switch {
	case node.Spec.ProviderID != "":
		return node.Spec.ProviderID
	case r.IsRegional:
		return scheme + r.Config.Cloud.Region + "/" + server.ID
	default:
		return scheme + "/" + server.ID
	}
}
