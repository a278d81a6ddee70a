package initialize

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// initializeTheNode completes "Cannot ..." in every Warning. The reasons are those
// of the packages match and report.
const initializeTheNode = "initialize the Node"

// warnStuck says why a lookup failed. That ends the Warning of a refused write,
// which would hide this one, and there is no longer anything to write.
func (c *Controller) warnStuck(node *v1.Node, problem *report.Problem) {
	c.reporter.Warn(node, report.WarningOf("Cannot "+initializeTheNode, problem))
	c.reporter.ClearRefusal(node.UID)
}

// problemOf explains a failed lookup, given the error of the one before. A timeout keeps
// an earlier Problem with the same reason. Otherwise the Event would alternate between
// "has not answered yet" and the more exact error that the request ends in.
func problemOf(err, previous error) *report.Problem {
	problem := match.Explain(err)
	known, isKnown := errors.AsType[*report.Problem](previous)
	if isKnown && known.Reason == problem.Reason && errors.Is(err, context.DeadlineExceeded) {
		return known
	}
	return problem
}
