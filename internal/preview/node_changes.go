package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/node/outofservice"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Changes lists what the controllers would do to the Node.
func (n *Node) Changes() (changes []report.Change) {
	harmless := func(what string) { changes = append(changes, report.Change{What: what}) }
	disruptive := func(what string) { changes = append(changes, report.Change{What: what, IsDisruptive: true}) }

	if n.Before.Spec.ProviderID != n.After.Spec.ProviderID {
		harmless("set the provider ID to " + n.After.Spec.ProviderID)
	}
	added, changed := n.labelChanges()
	for _, label := range added {
		harmless("add the label " + label)
	}
	for _, label := range changed {
		disruptive("change the label " + label)
	}
	if n.losesItsTaint() {
		harmless("remove the taint " + cloudapi.TaintExternalCloudProvider)
	}
	if !match.HasAddresses(n.Before, n.After.Status.Addresses) {
		changes = append(changes, report.Change{
			What:         fmt.Sprintf("change the addresses from %s to %s", formatAddresses(n.Before), formatAddresses(n.After)),
			IsDisruptive: n.losesAnAddress() || n.changesItsPrimaryIP(),
		})
	}

	switch {
	case n.isDeleted():
		disruptive("delete the Node, whose server has been deleted")
	case n.decision.Cause == lifecycle.CauseGracePeriod && !lifecycle.IsProtected(n.Before):
		disruptive("delete the Node, if Nova still has no word of its server after the grace period")
	case n.decision.Action == lifecycle.MarkShutDown && !nodeinfo.HasTaint(n.Before, cloudapi.TaintNodeShutdown):
		harmless("add the taint " + cloudapi.TaintNodeShutdown)
	}
	switch n.outOfService.Action {
	case outofservice.Add:
		disruptive("add the taint " + v1.TaintNodeOutOfService + ", which deletes its pods and detaches their volumes, because " + n.outOfService.Evidence)
	case outofservice.Lift:
		harmless("remove the taint " + v1.TaintNodeOutOfService + ", because " + n.outOfService.Evidence)
	}
	return changes
}

// labelChanges describes the labels that would be added, and those that would get another value.
func (n *Node) labelChanges() (added, changed []string) {
	for _, key := range slices.Sorted(maps.Keys(n.After.Labels)) {
		from := n.Before.Labels[key]
		to := n.After.Labels[key]
		switch from {
		case to:
		case "":
			added = append(added, key+"="+to)
		default:
			changed = append(changed, fmt.Sprintf("%s from %s to %s", key, from, to))
		}
	}
	return added, changed
}

func (n *Node) losesAnAddress() bool {
	return slices.ContainsFunc(n.Before.Status.Addresses, func(address v1.NodeAddress) bool {
		return !slices.Contains(n.After.Status.Addresses, address)
	})
}

func (n *Node) changesItsPrimaryIP() bool {
	before := nodeinfo.IPs(n.Before, v1.NodeInternalIP)
	after := nodeinfo.IPs(n.After, v1.NodeInternalIP)
	return len(before) > 0 && len(after) > 0 && before[0] != after[0]
}

func formatAddresses(node *v1.Node) string {
	var all []string
	for _, address := range node.Status.Addresses {
		all = append(all, string(address.Type)+" "+address.Address)
	}
	return "[" + strings.Join(all, ", ") + "]"
}
