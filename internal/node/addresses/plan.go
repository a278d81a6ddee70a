package addresses

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
)

// Plan returns the addresses to write to an initialized Node's status, or nil if it
// is to keep those that it has.
func Plan(ctx context.Context, scope *cloud.Scope, matcher *match.Matcher, node *v1.Node, freshness inventory.Freshness) ([]v1.NodeAddress, error) {
	serverAddresses, err := matcher.CurrentAddresses(ctx, scope, node, freshness)
	if err != nil {
		return nil, err
	}
	return diff(node, serverAddresses)
}

// diff is Plan for a caller that has the server's addresses.
func diff(node *v1.Node, serverAddresses []v1.NodeAddress) ([]v1.NodeAddress, error) {
	if len(serverAddresses) == 0 {
		return nil, nil
	}
	wanted, err := match.StatusAddresses(node, serverAddresses)
	if err != nil || match.HasAddresses(node, wanted) {
		return nil, err
	}
	return wanted, nil
}
