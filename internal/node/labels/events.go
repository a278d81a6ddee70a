package labels

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ReasonZoneMismatch is that of the Warning for a zone label that differs from Nova's, and is kept.
const ReasonZoneMismatch report.Reason = "ZoneMismatch"

// The reasons of the Normal Events.
const (
	reasonLabelChanged = "LabelChanged"
	reasonLabelsAdded  = "LabelsAdded"
	reasonProviderID   = "ProviderIDSet"
)

// writeTheLabels completes "Cannot ..." in the Warning of a refused write.
const writeTheLabels = "write the Node's labels"

// unannounced are the labels that only repeat the value of another.
var unannounced = []string{zoneLabel.betaKey, regionLabel.betaKey, instanceTypeLabel.betaKey, nodeinfo.ZoneLabel}

func zoneMismatch(node *v1.Node, novaZone string) *report.Problem {
	return &report.Problem{
		Reason: ReasonZoneMismatch,
		Cause:  fmt.Sprintf("its zone label is %q, and Nova has the server in %q; the label is kept, since volumes may be pinned to it", nodeinfo.Zone(node), novaZone),
		Remedy: "Correct or remove both zone labels, or set zone = always under [Labels] in the cloud config",
	}
}

// warnMislabelled says why a Node's labels cannot be kept true. That ends the Warning
// of a refused write, which would hide this one, and there is no longer anything to write.
func (c *controller) warnMislabelled(node *v1.Node, err error) {
	c.reporter.Warn(node, report.WarningOf("Cannot keep the Node's labels true", match.Explain(err)))
	c.reporter.ClearRefusal(node.UID)
}

// warnOfDuplicates says which other Nodes name a Node's server, if any do.
func (c *controller) warnOfDuplicates(node *v1.Node) {
	problem := c.matcher.Holders.Duplicates(c.clouds.Default(), node)
	if problem == nil {
		c.notices.Forget(node.UID)
		return
	}
	c.notices.Notify(node, []*report.Problem{problem})
}

// announce logs, counts and records what a plan has changed.
func (c *controller) announce(node *v1.Node, plan Plan) {
	event := func(reason, message string) {
		klog.InfoS("Updated Node", "node", node.Name, "reason", reason, "message", message)
		c.reporter.Announce(node, reason, message)
	}
	if plan.newProviderID != "" {
		event(reasonProviderID, "Set the provider ID to "+plan.newProviderID)
	}
	var added []string
	for _, change := range plan.changes {
		if slices.Contains(unannounced, change.key) {
			continue
		}
		labelChanges.WithLabelValues(change.key).Inc()
		if change.from == "" {
			added = append(added, change.key+"="+change.to)
		} else {
			event(reasonLabelChanged, fmt.Sprintf("Changed %s from %s to %s", change.key, change.from, change.to))
		}
	}
	if len(added) > 0 {
		event(reasonLabelsAdded, "Added "+strings.Join(added, ", "))
	}
}
