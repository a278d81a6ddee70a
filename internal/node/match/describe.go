package match

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Description is everything that initializing a Node takes.
type Description struct {
	ProviderID string
	Topology   Topology
	Addresses  []v1.NodeAddress
}

// Describe matches an uninitialized Node and describes it in full, or says why it
// cannot be initialized. The server is reserved for the Node until Holders.Release.
func (m *Matcher) Describe(ctx context.Context, scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) (*Description, error) {
	if isFirstTry := !freshness.MustReread; isFirstTry {
		readPortsAhead(scopes, node, freshness)
	}
	found, err := m.Find(ctx, scopes, node, freshness)
	if err != nil {
		return nil, err
	}
	description, err := m.describeFound(ctx, node, found, freshness)
	return description, inCloud(found.Scope, err)
}

// readPortsAhead asks Neutron while Nova is being asked, by a guess at the server. Of
// several clouds, all but one would be asked in vain, so there the server must be known.
func readPortsAhead(scopes []*cloud.Scope, node *v1.Node, freshness inventory.Freshness) {
	for _, scope := range scopes {
		if scope.IsUnmanaged(node) {
			continue
		}
		if id := guessServer(scope, node); id != "" && (len(scopes) == 1 || scope.Inventory.HasShown(id)) {
			scope.Inventory.ReadPortsAhead(id, freshness)
		}
	}
}

func (m *Matcher) describeFound(ctx context.Context, node *v1.Node, found Result, freshness inventory.Freshness) (*Description, error) {
	scope := found.Scope
	server := found.Server
	if err := checkHasHost(server); err != nil {
		return nil, err
	}

	scope.Inventory.ReadPortsAhead(server.ID, freshness)
	topology, err := TopologyOf(ctx, scope, node, server)
	if err != nil {
		return nil, err
	}
	addresses, err := addressesOf(ctx, scope, node, server, freshness)
	if err != nil {
		return nil, err
	}
	if _, err := StatusAddresses(node, addresses); err != nil {
		return nil, err
	}
	if err := m.Holders.Reserve(scope, node, found); err != nil {
		return nil, err
	}
	return &Description{ProviderID: m.ProviderID(scope, node, server), Topology: topology, Addresses: addresses.Kept}, nil
}

// guessServer returns the ID of the server that a Node will probably be matched to, or "". It waits for nothing.
func guessServer(scope *cloud.Scope, node *v1.Node) string {
	if node.Spec.ProviderID == "" {
		return scope.Inventory.Guess(nodeinfo.SystemUUID(node), node.Name)
	}
	// A provider ID that the firmware does not bear out may be stale, or not ours.
	if id, _ := ServerIDIn(scope.Config.Cloud.Region, node); id == nodeinfo.SystemUUID(node) {
		return id
	}
	return ""
}

// checkHasHost returns a Problem for a server that is not on a host, since the host label
// has to arrive with the rest. A running server with no hostId passes: its cloud hides that.
func checkHasHost(s openstack.Server) error {
	switch {
	case s.Status == openstack.Deleted, s.Status == openstack.SoftDeleted:
		return &report.Problem{
			Reason: ReasonServerNotFound,
			Cause:  fmt.Sprintf("server %s has been deleted", s.ID),
			Remedy: remedyForProviderID,
		}
	case s.Status == openstack.Building, s.Status == openstack.Unknown,
		s.HostID == "" && (s.Status == openstack.Failed || s.Status == openstack.ShelvedOffloaded):
		return &report.Problem{
			Reason: ReasonServerNotReady,
			Cause:  fmt.Sprintf("server %s is in state %s and is not running on a host", s.ID, s.Status),
			Remedy: "Wait for it to finish building, or unshelve or re-create it",
		}
	}
	return nil
}
