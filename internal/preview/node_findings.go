package preview

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/labels"
	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/node/outofservice"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// timeToInitialize is how long a new Node may keep its taint before that is a failure.
const timeToInitialize = 30 * time.Second

// Findings says what the Node would get a Warning for.
func (n *Node) Findings() (findings []Finding) {
	if n.duplicates != nil {
		findings = append(findings, Finding{Problem: n.duplicates})
	}
	if n.noInternalIP != nil {
		hasNoIP := len(nodeinfo.IPs(n.After, v1.NodeInternalIP, v1.NodeExternalIP)) == 0
		findings = append(findings, Finding{Problem: n.noInternalIP, IsFailure: hasNoIP})
	}
	if problem := n.outOfServiceProblem(); problem != nil {
		findings = append(findings, Finding{Problem: problem})
	}
	isWithheld := n.decision.Action == lifecycle.Withhold
	if isWithheld {
		findings = append(findings, Finding{Problem: &report.Problem{
			Reason: lifecycle.ReasonWithheld,
			Cause:  "it is not ready, and is kept: " + strings.TrimSuffix(n.decision.Message, "."),
		}})
	}
	isAlreadySaid := isWithheld && openstack.Is(n.err, openstack.NotFound)
	if n.err == nil || n.isDeleted() || isAlreadySaid {
		return findings
	}

	problem := match.Explain(n.err)
	// Neither of these need be a fault. Someone may have chosen the zone, and a Node
	// that has neither the taint nor a provider ID may be no server at all.
	hasOtherZone := problem.Reason == labels.ReasonZoneMismatch
	mayBeForeign := n.After.Spec.ProviderID == "" && !nodeinfo.IsUninitialized(n.Before) && !report.IsTransient(n.err)
	return append(findings, Finding{Problem: problem, IsFailure: !hasOtherZone && !mayBeForeign})
}

// outOfServiceProblem says why the Node does not get that taint, or why it keeps it. It is nil if there is nothing to say.
func (n *Node) outOfServiceProblem() *report.Problem {
	if n.outOfService.Problem != nil {
		return n.outOfService.Problem
	}
	return outofservice.ForgottenTaint(n.Before)
}

// Overdue returns the most important change that a running controller should have
// made to the Node by now, and false if there is none.
func (n *Node) Overdue() (Finding, bool) {
	added, changed := n.labelChanges()
	var (
		cause     string
		isFailure bool
	)
	switch {
	case n.isDeleted():
		cause = "its server has been deleted, and the Node is still there"
	case n.losesItsTaint() && time.Since(n.Before.CreationTimestamp.Time) < timeToInitialize:
		cause = "it has just joined, and can be initialized as " + n.After.Spec.ProviderID
	case n.losesItsTaint():
		cause = "it is still tainted, though it can be initialized as " + n.After.Spec.ProviderID
		isFailure = true
	case len(changed) > 0:
		cause = "it is mislabelled, and the controller would change " + describeLabelChanges(changed)
		isFailure = true
	case n.outOfService.Action == outofservice.Add:
		cause = "it is about to get the out-of-service taint, because " + n.outOfService.Evidence
	case n.outOfService.Action == outofservice.Lift:
		cause = "its out-of-service taint is about to be lifted, because " + n.outOfService.Evidence
	case len(added) > 0:
		cause = "it lacks " + describeLabelChanges(added)
	default:
		return Finding{}, false
	}
	const remedy = "Check that the controller is running, with this cloud config, and read its log"
	return Finding{Problem: &report.Problem{Cause: cause, Remedy: remedy}, IsFailure: isFailure}, true
}

// JoinFirstFew joins the start of a list, and says how many items it has left out.
func JoinFirstFew(items []string) string { return report.JoinAtMost(items, 5) }
