package resolve

import (
	"context"
	"fmt"
	"os"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ServerID returns the server that a Node's provider ID names. Another
// provider's or another region's ID is a Problem.
func (r *Resolver) ServerID(ctx context.Context, node *v1.Node) (string, error) {
	ours := r.Config.Cloud.Region
	if id, _ := nodeinfo.ParseProviderID(node.Spec.ProviderID); id.Region != "" && ours == "" {
		location, err := r.Inventory.Location(ctx)
		if err != nil {
			return "", err
		}
		ours = location.Region
	}
	return ServerIDIn(ours, node)
}

// ServerIDIn is ServerID for a caller that knows the region.
func ServerIDIn(ours string, node *v1.Node) (string, error) {
	id, ok := nodeinfo.ParseProviderID(node.Spec.ProviderID)
	if !ok {
		return "", &report.Problem{
			Reason: ReasonInvalidProviderID,
			Cause:  fmt.Sprintf("the provider ID %.100q is not openstack:///<server ID> or openstack://<region>/<server ID>", node.Spec.ProviderID),
			Remedy: "If this is an OpenStack server, correct the kubelet's --provider-id, delete the Node and register it again",
		}
	}
	if id.Region != "" && id.Region != ours {
		return "", &report.Problem{
			Reason: ReasonInvalidProviderID,
			Cause:  fmt.Sprintf("the provider ID is in region %.100q, and this controller serves %q", id.Region, ours),
			Remedy: "Correct region in the cloud config, or run a controller for that region",
		}
	}
	return id.ServerID, nil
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
		return nodeinfo.ProviderID{Region: r.Config.Cloud.Region, ServerID: server.ID}.String()
	default:
		return nodeinfo.ProviderID{ServerID: server.ID}.String()
	}
}
