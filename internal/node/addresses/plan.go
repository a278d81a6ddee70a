package addresses

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Plan is what to do about the addresses of one Node.
type Plan struct {
	// Wanted are the addresses to write to its status, or nil if it is to keep those that it has.
	Wanted []v1.NodeAddress
	// NoInternalIP is set if the configuration drops every InternalIP of its server.
	NoInternalIP *report.Problem
}

// leavesNoIP reports whether a Node has no IP address of any type once the Plan is carried out.
func (p Plan) leavesNoIP(node *v1.Node) bool {
	if p.Wanted != nil {
		return !hasIP(p.Wanted)
	}
	return !hasIP(node.Status.Addresses)
}

// NewPlan returns the Plan for an initialized Node.
func NewPlan(ctx context.Context, scopes []*cloud.Scope, matcher *match.Matcher, node *v1.Node, freshness inventory.Freshness) (Plan, error) {
	serverAddresses, err := matcher.CurrentAddresses(ctx, scopes, node, freshness)
	if err != nil {
		return Plan{}, err
	}
	return diff(node, serverAddresses)
}

// diff is NewPlan for a caller that has the server's addresses.
func diff(node *v1.Node, serverAddresses match.Addresses) (Plan, error) {
	if serverAddresses.IsEmpty() {
		return Plan{}, nil
	}
	wanted, err := match.StatusAddresses(node, serverAddresses)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{NoInternalIP: serverAddresses.NoInternalIP()}
	if len(serverAddresses.Kept) > 0 && !match.HasAddresses(node, wanted) {
		plan.Wanted = wanted
	}
	return plan, nil
}
