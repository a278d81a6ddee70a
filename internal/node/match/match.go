// Package match finds the server behind a Node, and says what follows from it:
// the provider ID, the labels and the addresses. It writes nothing.
package match

import (
	"context"
	"fmt"
	"os"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Matcher matches the Nodes of one cluster to servers. It knows which Nodes already
// hold which servers, and is given the clouds to look in with each call.
type Matcher struct {
	Holders *Holders
	// IsRegional puts the configured region into new provider IDs.
	IsRegional bool
}

// NewMatcher returns the Matcher for a cache of Nodes, to which it adds an index.
// It reads OS_CCM_REGIONAL as OCCM does.
func NewMatcher(nodes cache.Indexer) (*Matcher, error) {
	holders, err := newHolders(nodes)
	if err != nil {
		return nil, err
	}
	return &Matcher{Holders: holders, IsRegional: os.Getenv("OS_CCM_REGIONAL") == "true"}, nil
}

// Result is a Node's server, and its cloud. One that was found by provider ID may be deleted.
type Result struct {
	Scope    *cloud.Scope
	Server   openstack.Server
	IsByName bool
}

// Find returns a Node's server in the clouds that cloud.Set.ForNode gives, going by the first of these that applies:
//
//  1. spec.providerID
//  2. status.nodeInfo.systemUUID, which is the firmware's UUID
//  3. the Node's name
//
// A wrong match is permanent, so any doubt is an error. For a match by name,
// freshness.Since must not be before the Node was first seen.
func (m *Matcher) Find(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (Result, error) {
	if len(scopes) == 0 {
		return Result{}, CloudRemoved(node)
	}
	if scopes[0].IsUnmanaged(node) {
		return Result{}, &report.Problem{
			Reason: ReasonUnmanaged,
			Cause:  "the Node matches unmanaged-selector in the cloud config",
			Remedy: "Remove its taint by hand, and run its kubelet without --cloud-provider=external",
		}
	}
	if node.Spec.ProviderID != "" {
		return byProviderID(ctx, scopes, node, freshness)
	}

	found, isUsable, err := bySystemUUID(ctx, scopes, node, freshness)
	if isUsable || err != nil {
		return found, err
	}
	// The Node is known to run on that server, so a server with its name is another machine.
	if found.Server.ID != "" {
		return Result{}, &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  fmt.Sprintf("the Node's firmware UUID is that of server %s, which is deleted or in another project", found.display()),
			Remedy: "Delete the Node if its server is gone; otherwise check the project of the credentials",
		}
	}
	return m.byName(ctx, scopes, node, freshness)
}

func byProviderID(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (Result, error) {
	// With several clouds to ask, the provider ID is valid, and none of them is known to be in another region.
	if len(scopes) == 1 {
		if _, err := ServerID(ctx, scopes[0], node); err != nil {
			return Result{}, err
		}
	}
	seen := byID(ctx, scopes, nodeinfo.ServerID(node), node, freshness)
	if seen.err != nil {
		return Result{}, seen.err
	}
	if _, err := ServerID(ctx, seen.Scope, node); err != nil {
		return Result{}, err
	}
	return seen.Result, nil
}

// bySystemUUID returns the server, if any, whose ID is the Node's firmware UUID.
// It is usable if it is in its cloud's project and not deleted.
func bySystemUUID(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (_ Result, isUsable bool, _ error) {
	id := nodeinfo.SystemUUID(node)
	if id == "" {
		return Result{}, false, nil
	}
	seen := byID(ctx, scopes, id, node, freshness)
	if openstack.Is(seen.err, openstack.NotFound) {
		return Result{}, false, nil
	}
	return seen.Result, seen.isInProject && seen.Server.Status != openstack.Deleted, seen.err
}

// CheckNotReplaced returns a Problem if a Node whose provider ID names a server that
// is gone now runs on another, as when a server is re-created from the same disk.
func CheckNotReplaced(ctx context.Context, scope *cloud.Scope, node *v1.Node, freshness inventory.Freshness) error {
	uuid := nodeinfo.SystemUUID(node)
	if uuid == "" || uuid == nodeinfo.ServerID(node) {
		return nil
	}
	scopes := []*cloud.Scope{scope}
	found, isReplaced, err := bySystemUUID(ctx, scopes, node, freshness)
	// Read the server by its ID if only a list has shown it to be absent. A list leaves
	// out the servers of a down cell, and the Node may be deleted on this answer.
	if err == nil && scope.Inventory.LastSighting(uuid).IsInferred {
		if _, err := scope.Inventory.Show(ctx, uuid); report.IsTransient(err) {
			return err
		}
		found, isReplaced, err = bySystemUUID(ctx, scopes, node, freshness)
	}
	if !isReplaced {
		return err
	}
	return &report.Problem{
		Reason: ReasonProviderIDStale,
		Cause:  fmt.Sprintf("the server in the Node's provider ID is gone, and its kubelet now runs on server %s", found.display()),
		Remedy: "A provider ID cannot be changed: when it is safe to, delete the Node and restart its kubelet",
	}
}

// Fingerprint returns everything about a Node that its match depends on. While it
// stays the same, a change to the Node is no reason to look for its server again.
func Fingerprint(scope *cloud.Scope, node *v1.Node) string {
	// Each text is cut short well past its limit, where the rest can change no match.
	return fmt.Sprintf("%s %t %.1024q %.1024q %.1024q %v", node.UID, scope.IsUnmanaged(node), node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID,
		node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr], reportedIPs(node))
}
