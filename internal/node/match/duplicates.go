package match

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const remedyForDuplicate = "If the server has registered under a new name, delete its old Node. " +
	"Otherwise find out which kubelet reports another machine's ID, and delete its Node, or have unmanaged-selector match it"

// comesBefore reports whether a has the better right to a server that both Nodes name.
// If neither has, the server goes to the first that is looked up.
func comesBefore(a, b *v1.Node, server openstack.Server) bool {
	if hasID := a.Spec.ProviderID != ""; hasID != (b.Spec.ProviderID != "") {
		return hasID
	}
	if nodeinfo.IsUninitialized(a) != nodeinfo.IsUninitialized(b) {
		return nodeinfo.IsUninitialized(b)
	}
	return isNamedAfter(a.Name, server.Name) && !isNamedAfter(b.Name, server.Name)
}

// takenProblem says that the server which a Node names is that of another, live, Node.
func takenProblem(node *v1.Node, server openstack.Server, holder string) *report.Problem {
	source := "firmware UUID"
	if node.Spec.ProviderID != "" {
		source = "provider ID"
	}
	return &report.Problem{
		Reason: ReasonDuplicateNode,
		Cause:  fmt.Sprintf("its %s names server %s, which belongs to Node %q for as long as that Node's kubelet is heard from", source, display(server), holder),
		Remedy: remedyForDuplicate,
	}
}

// Duplicates returns a Problem if other Nodes name the server in a Node's provider ID, and otherwise nil.
func (h *Holders) Duplicates(scope *cloud.Scope, node *v1.Node) *report.Problem {
	id := nodeinfo.ServerID(node)
	if id == "" || scope.IsUnmanaged(node) {
		return nil
	}
	var names []string
	for _, other := range h.othersNaming(scope, node, id) {
		names = append(names, strconv.Quote(other.Name))
	}
	if len(names) == 0 {
		return nil
	}
	return &report.Problem{
		Reason: ReasonDuplicateNode,
		Cause:  fmt.Sprintf("the Node's server %.64s is also named by the provider ID or the firmware UUID of Node %s", id, report.JoinAtMost(names, 5)),
		Remedy: remedyForDuplicate,
	}
}
