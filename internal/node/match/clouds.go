package match

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// sighting is one cloud's answer about a server's ID.
type sighting struct {
	Result

	// isInProject is false for a server of another project, which an administrator's login is shown too.
	isInProject bool
	err         error
}

// byID returns the server with an ID, which may be deleted, or in another project. An ID is in only one cloud,
// so the first that has it in its project settles it. NotFound means that every cloud has said so.
func byID(ctx context.Context, scopes []*cloud.Scope, id string, node *v1.Node, freshness inventory.Freshness) sighting {
	if i := slices.IndexFunc(scopes, func(scope *cloud.Scope) bool { return scope.Inventory.HasShown(id) }); i >= 0 {
		scopes = scopes[i : i+1]
	}
	answers := cloud.AskAll(ctx, scopes, func(ctx context.Context, scope *cloud.Scope) sighting {
		read := scope.Inventory.Server
		if len(scopes) > 1 {
			read = scope.Inventory.ServerIfHere
		}
		server, err := read(ctx, id, node.Name, freshness)
		if err != nil {
			return sighting{err: inCloud(scope, err)}
		}
		location, err := scope.Inventory.Location(ctx)
		return sighting{Result: Result{Scope: scope, Server: server}, isInProject: err == nil && server.ProjectID == location.ProjectID, err: err}
	}, func(s sighting) bool { return s.isInProject })

	if i := slices.IndexFunc(answers, func(s sighting) bool { return report.IsTransient(s.err) }); i >= 0 {
		return answers[i]
	}
	if i := slices.IndexFunc(answers, func(s sighting) bool { return s.err == nil }); i >= 0 {
		return answers[i]
	}
	if len(answers) == 1 {
		return answers[0]
	}
	return sighting{err: &openstack.Error{Kind: openstack.NotFound, Message: fmt.Sprintf("Nova shows no server %q in %s", id, describeClouds(scopes))}}
}

// inCloud adds the name of one of several clouds to a timeout. The cloud's own errors have it already.
func inCloud(scope *cloud.Scope, err error) error {
	if scope.Config.Cloud.IsOneOfSeveral && errors.Is(err, context.DeadlineExceeded) {
		return report.UnansweredError{Cloud: scope.Name}
	}
	return err
}

// describeClouds completes "no server in ".
func describeClouds(scopes []*cloud.Scope) string {
	if len(scopes) == 1 {
		return "this project"
	}
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = strconv.Quote(scope.Name)
	}
	return "any of the clouds " + report.JoinAtMost(names, 8)
}

// CloudRemoved is the Problem of a Node for which there is no cloud to ask.
func CloudRemoved(node *v1.Node) *report.Problem {
	return report.Problemf(report.ReasonCloudRemoved, "the Node's cloud %q, in region %q, is no longer in the cloud config, so the Node is left as it is",
		node.Labels[nodeinfo.CloudLabel], node.Labels[nodeinfo.RegionLabel]).
		WithRemedy("Put the cloud back, or delete the Node by hand; if another controller serves it, have unmanaged-selector match it")
}
