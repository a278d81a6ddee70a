package addresses

import (
	"errors"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// writeTheAddresses completes "Cannot ..." in this controller's Warnings, whose reasons
// are report.ReasonWriteRefused, match.ReasonNodeIPMismatch and match.ReasonNoInternalIP.
const writeTheAddresses = "write the Node's addresses"

// report starts or ends a Node's Warning, once there is nothing left to write. A server
// that is missing gets none, since the label controller reports that.
func (c *Controller) report(node *v1.Node, plan Plan, err error) (hasWarning bool) {
	problem, isProblem := errors.AsType[*report.Problem](err)
	switch {
	case isProblem && problem.Reason == match.ReasonNodeIPMismatch:
		c.reporter.Warn(node, report.WarningOf("Cannot "+writeTheAddresses, problem))
	case plan.NoInternalIP != nil && plan.leavesNoIP(node):
		c.reporter.Warn(node, report.WarningOf("Cannot "+writeTheAddresses, plan.NoInternalIP))
	case plan.NoInternalIP != nil: // The Node can be reached, so it does not count as stuck.
		c.reporter.Clear(node.UID)
		c.reporter.Notify(node, []*report.Problem{plan.NoInternalIP})
	default:
		c.reporter.Forget(node.UID)
		return false
	}
	c.reporter.ClearRefusal(node.UID)
	return true
}
