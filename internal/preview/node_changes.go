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
	add := func(isDisruptive bool, what string, value report.Value) {
		changes = append(changes, report.Change{What: what, Values: []report.Value{value}, IsDisruptive: isDisruptive})
	}
	harmless := func(what string, value report.Value) { add(false, what, value) }
	disruptive := func(what string, value report.Value) { add(true, what, value) }

	if from, to := n.Before.Spec.ProviderID, n.After.Spec.ProviderID; from != to {
		harmless("set the provider ID to "+to, report.Value{Name: "spec.providerID", Old: from, New: to})
	}
	added, changed := n.labelChanges()
	for _, label := range added {
		harmless("add the label "+describeLabelChange(label), label)
	}
	for _, label := range changed {
		disruptive("change the label "+describeLabelChange(label), label)
	}
	if n.losesItsTaint() {
		harmless("remove the taint "+cloudapi.TaintExternalCloudProvider, report.Removed("spec.taints", cloudapi.TaintExternalCloudProvider))
	}
	if !match.HasAddresses(n.Before, n.After.Status.Addresses) {
		value := report.Value{Name: "status.addresses", Old: formatAddresses(n.Before), New: formatAddresses(n.After)}
		add(n.losesAnAddress() || n.changesItsPrimaryIP(), fmt.Sprintf("change the addresses from [%s] to [%s]", value.Old, value.New), value)
	}

	switch {
	case n.isDeleted():
		disruptive("delete the Node, whose server has been deleted", report.Removed("Node", n.Before.Name))
	case n.decision.Cause == lifecycle.CauseGracePeriod && !lifecycle.IsProtected(n.Before):
		disruptive("delete the Node, if Nova still has no word of its server after the grace period", report.Removed("Node", n.Before.Name))
	case n.decision.Action == lifecycle.MarkShutDown && !nodeinfo.HasTaint(n.Before, cloudapi.TaintNodeShutdown):
		harmless("add the taint "+cloudapi.TaintNodeShutdown, report.Added("spec.taints", cloudapi.TaintNodeShutdown))
	}
	switch n.outOfService.Action {
	case outofservice.Add:
		disruptive("add the taint "+v1.TaintNodeOutOfService+", which deletes its pods and detaches their volumes, because "+n.outOfService.Evidence,
			report.Added("spec.taints", v1.TaintNodeOutOfService))
	case outofservice.Lift:
		harmless("remove the taint "+v1.TaintNodeOutOfService+", because "+n.outOfService.Evidence, report.Removed("spec.taints", v1.TaintNodeOutOfService))
	}
	return changes
}

// labelChanges returns the labels that would be added, and those that would get another value.
func (n *Node) labelChanges() (added, changed []report.Value) {
	for _, key := range slices.Sorted(maps.Keys(n.After.Labels)) {
		label := report.Value{Name: key, Old: n.Before.Labels[key], New: n.After.Labels[key]}
		switch label.Old {
		case label.New:
		case "":
			added = append(added, label)
		default:
			changed = append(changed, label)
		}
	}
	return added, changed
}

func describeLabelChange(label report.Value) string {
	if label.Old == "" {
		return label.Name + "=" + label.New
	}
	return fmt.Sprintf("%s from %s to %s", label.Name, label.Old, label.New)
}

func describeLabelChanges(labels []report.Value) string {
	var described []string
	for _, label := range labels {
		described = append(described, describeLabelChange(label))
	}
	return JoinFirstFew(described)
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
	return strings.Join(all, ", ")
}
