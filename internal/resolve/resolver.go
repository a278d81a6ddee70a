// Package resolve finds the server behind a Node and says what follows from it:
// the provider ID, the labels and the addresses. It writes nothing.
package resolve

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

// Resolver resolves Nodes under one configuration.
type Resolver struct {
	*cloud.Scope

	Holders *Holders
	// IsRegional puts the configured region into new provider IDs.
	IsRegional bool
}

// Description is everything that initializing a Node takes.
type Description struct {
	ProviderID string
	Topology   Topology
	Addresses  []v1.NodeAddress
}

// Describe matches a waiting Node and describes it in full, or says why it
// cannot be initialized. The server is claimed for the Node until Holders.Release.
func (r *Resolver) Describe(ctx context.Context, node *v1.Node, f inventory.Freshness) (*Description, error) {
	// On a first try the UUID is most likely right, so Neutron need not wait for Nova.
	if id := nodeinfo.SystemUUID(node); id != "" && !f.MustReread && node.Spec.ProviderID == "" && !r.IsUnmanaged(node) {
		r.Inventory.ReadPortsAhead(id, f)
	}
	match, err := r.Match(ctx, node, f)
	if err != nil {
		return nil, err
	}
	if err := checkIsPlaced(match.Server); err != nil {
		return nil, err
	}

	d := &Description{ProviderID: r.ProviderID(node, match.Server)}
	r.Inventory.ReadPortsAhead(match.Server.ID, f)
	if d.Topology, err = r.Topology(ctx, match.Server); err != nil {
		return nil, err
	}
	if d.Addresses, err = r.Addresses(ctx, node, match.Server, f); err != nil {
		return nil, err
	}
	if _, err := Published(node, d.Addresses); err != nil {
		return nil, err
	}
	return d, r.Holders.Claim(node, match)
}

// checkIsPlaced holds back a server that has no host, since its host label has
// to arrive with the rest. A running one without a hostId is on a cloud that hides it.
func checkIsPlaced(s openstack.Server) error {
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
