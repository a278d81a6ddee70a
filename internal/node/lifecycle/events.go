package lifecycle

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ReasonWithheld is that of the Warning on a Node whose deletion is withheld.
const ReasonWithheld report.Reason = "NodeDeletionWithheld"

// These complete "Cannot ..." in the Warning of a refused write.
const (
	writeTheTaint = "add or remove the Node's shutdown taint"
	deleteTheNode = "delete the Node"
)

// The messages of the decisions to withhold a deletion.
const (
	deleteByHand = "If the server is gone, delete the Node by hand."
	noRecord     = "Nova neither shows its server nor has a record of deleting it"

	messageNoProviderID   = "it has no provider ID, and a name proves nothing about a server. " + deleteByHand
	messageTooManyMissing = noRecord + ", and the same goes for a large share of the cluster. Check the cloud. " + deleteByHand
	messageInNoCloud      = "none of the clouds shows its server or has a record of deleting it. Check their credentials and regions. " + deleteByHand
	messageProtected      = "its server is deleted, but it has the annotation " + protectionAnnotation + ". Remove that to let it go."
)

var messageGracePeriod = fmt.Sprintf("%s. It will be deleted if that still holds after %s; the annotation %s=true prevents that.",
	noRecord, gracePeriod, protectionAnnotation)

func messageCloudError(err error) string {
	return "whether its server still exists cannot be checked: " + match.Explain(err).Error()
}

func messageNeverSeenIn(location openstack.Location) string {
	return fmt.Sprintf("%s, and it was never seen in project %s of region %q. Check the credentials and the region. %s",
		noRecord, location.ProjectID, location.Region, deleteByHand)
}

// report starts or ends a Node's Warning.
func (c *Controller) report(node *v1.Node, decision Decision) {
	if decision.Action != Delete {
		c.reporter.ClearRefusal(node.UID)
	}
	if decision.Action != Withhold {
		c.reporter.Clear(node.UID)
		return
	}
	c.reporter.Warn(node, report.Warning{
		Reason:  string(ReasonWithheld),
		Cause:   string(decision.Cause),
		Message: "The Node is not ready, and is kept: " + decision.Message,
	})
}
