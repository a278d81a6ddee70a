package match

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ServerID returns the server that a Node's provider ID names. Another
// provider's or another region's ID is a Problem.
func ServerID(ctx context.Context, scope *cloud.Scope, node *v1.Node) (string, error) {
	region := scope.Config.Cloud.Region
	if id, _ := nodeinfo.ParseProviderID(node.Spec.ProviderID); id.Region != "" && region == "" {
		location, err := scope.Inventory.Location(ctx)
		if err != nil {
			return "", err
		}
		region = location.Region
	}
	id, err := ServerIDIn(region, node)
	if parsed, isValid := nodeinfo.ParseProviderID(node.Spec.ProviderID); err != nil && isValid && scope.Config.Cloud.IsOneOfSeveral {
		return "", report.Problemf(ReasonInvalidProviderID, "the provider ID is in region %.100q, which is that of none of this controller's clouds", parsed.Region).
			WithRemedy("Add it to regions in the cloud config, or name its cloud with --cloud-name")
	}
	return id, err
}

// ServerIDIn is ServerID for a caller that knows the region.
func ServerIDIn(region string, node *v1.Node) (string, error) {
	if length := len(node.Spec.ProviderID); length > nodeinfo.MaxProviderIDLength {
		return "", &report.Problem{
			Reason: ReasonInvalidProviderID,
			Cause:  fmt.Sprintf("the provider ID has %d bytes, and the limit is %d", length, nodeinfo.MaxProviderIDLength),
			Remedy: remedyForInvalidID,
		}
	}
	id, ok := nodeinfo.ParseProviderID(node.Spec.ProviderID)
	if !ok {
		return "", &report.Problem{
			Reason: ReasonInvalidProviderID,
			Cause:  fmt.Sprintf("the provider ID %.100q is not openstack:///<server ID> or openstack://<region>/<server ID>", node.Spec.ProviderID),
			Remedy: remedyForInvalidID,
		}
	}
	if id.Region != "" && id.Region != region {
		return "", &report.Problem{
			Reason: ReasonInvalidProviderID,
			Cause:  fmt.Sprintf("the provider ID is in region %.100q, and this controller serves %q", id.Region, region),
			Remedy: "Correct region in the cloud config, or run a controller for that region",
		}
	}
	return id.ServerID, nil
}

// ProviderID returns the Node's provider ID, or the one it should get. Cluster
// API compares these as strings, so they are exactly OCCM's.
func (m *Matcher) ProviderID(scope *cloud.Scope, node *v1.Node, server openstack.Server) string {
	switch {
	case node.Spec.ProviderID != "":
		return node.Spec.ProviderID
	case m.IsRegional:
		return nodeinfo.ProviderID{Region: scope.Config.Cloud.Region, ServerID: server.ID}.String()
	default:
		return nodeinfo.ProviderID{ServerID: server.ID}.String()
	}
}
