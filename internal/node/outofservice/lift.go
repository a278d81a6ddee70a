package outofservice

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// maxUnreadyTime is how long a kubelet that is back may say that it is not ready, before the
// taint is lifted all the same. The taint may be what keeps its network plugin's pod away.
const maxUnreadyTime = 2 * time.Minute

// decideToLift is for a Node that has our taint. The taint stays while the server boots,
// so that the kubelet does not start the old pods again.
func (d *Decider) decideToLift(ctx context.Context, scope *cloud.Scope, node *v1.Node, taint v1.Taint) Decision {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	if nodeinfo.IsReady(node) {
		return d.liftIfClean(ctx, node, taint, evidenceReady)
	}
	// Another region's controller, with other settings, may have set the taint.
	id, err := match.ServerID(ctx, scope, node)
	if match.IsForeign(err) || scope.IsUnmanaged(node) {
		return leave(causeNotConcerned)
	}
	if !scope.Config.Nodes.OutOfService {
		return Decision{Action: Lift, Cause: causeTurnedOff, Evidence: evidenceTurnedOff}
	}
	if isSpared(node) {
		return Decision{Action: Lift, Cause: CauseSpared, Evidence: evidenceSpared}
	}

	if err != nil {
		return leave(causeStillDown).withBackoff()
	}
	status := scope.Inventory.LastSighting(id).Status
	var addedAt time.Time
	if taint.TimeAdded != nil {
		addedAt = taint.TimeAdded.Time
	}
	ready := nodeinfo.ReadyCondition(node)
	if !ready.LastHeartbeatTime.After(addedAt) || status.IsNotRunning() {
		return Decision{Action: Leave, Cause: causeStillDown, Problem: stillDown(addedAt, status)}
	}
	// The kubelet dates its heartbeats by its own clock. That Kubernetes has given up on it anew shows that it did come back.
	if ready.Status == v1.ConditionUnknown && ready.LastTransitionTime.After(addedAt) {
		return Decision{Action: Lift, Cause: causeProofOutdated, Evidence: evidenceSilentAgain}
	}
	if ready.Status == v1.ConditionFalse && min(time.Since(addedAt), time.Since(ready.LastTransitionTime.Time)) >= maxUnreadyTime {
		return d.liftIfClean(ctx, node, taint, evidenceUnready)
	}
	return Decision{Action: Leave, Cause: causeStillDown, Problem: stillDown(addedAt, status)}
}

// liftIfClean is for a Node whose kubelet is back. Kubernetes detaches the old pods'
// volumes without waiting for the kubelet only for as long as the taint is there.
func (d *Decider) liftIfClean(ctx context.Context, node *v1.Node, taint v1.Taint, kubeletState string) Decision {
	left, err := d.leftovers.read(ctx, node, taint)
	if err != nil {
		return hold(CauseClusterError, clusterError(node, err)).withBackoff()
	}
	if len(left.oldPods) > 0 {
		return hold(CausePodsRemain, podsRemain(node, left)).withBackoff()
	}
	if left.hasOldVolumes() {
		return hold(CauseVolumesRemain, volumesRemain(node, left)).withBackoff()
	}
	return Decision{Action: Lift, Cause: causeNodeIsBack, Evidence: kubeletState + ", and " + nothingRemains(left)}
}
