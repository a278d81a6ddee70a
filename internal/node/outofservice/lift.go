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

const (
	// maxUnreadyTime is how long a kubelet that is back may say that it is not ready, before the
	// taint is lifted all the same. The taint may be what keeps its network plugin's pod away.
	maxUnreadyTime = 2 * time.Minute
	// maxBlindWait is how long a Node that is back waits for volumes, if its pods may not be listed.
	// Those of a pod that tolerates the taint then look like old ones, and never go.
	maxBlindWait = 5 * time.Minute
)

// decideToLift is for a Node that has our taint.
func (d *Decider) decideToLift(ctx context.Context, scope *cloud.Scope, node *v1.Node, taint v1.Taint) Decision {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	if nodeinfo.IsReady(node) {
		return d.liftIfClean(ctx, node, taint, evidenceReady)
	}
	// Another region's controller, with other settings, may have set the taint.
	if _, err := match.ServerID(ctx, scope, node); match.IsForeign(err) || scope.IsUnmanaged(node) {
		return keepTaint(causeForeignNode, foreignNode(node))
	}
	if !scope.Config.Nodes.OutOfService {
		return Decision{Action: Lift, Cause: causeSettingDisabled, Evidence: evidenceSettingDisabled}
	}
	if isSpared(node) {
		return Decision{Action: Lift, Cause: CauseSpared, Evidence: evidenceSpared}
	}
	return d.decideWhileNotReady(ctx, scope, node, taint)
}

// decideWhileNotReady keeps the taint while the server is off or boots, so that Kubernetes finishes moving the pods.
func (d *Decider) decideWhileNotReady(ctx context.Context, scope *cloud.Scope, node *v1.Node, taint v1.Taint) Decision {
	server, err := knownServer(ctx, scope, node)
	if err == nil && server.Status.IsNotRunning() {
		return keepTaint(causeServerStillOff, serverStillOff(server))
	}
	// A taint with no time was written by hand, and nothing shows what has happened since.
	ready := nodeinfo.ReadyCondition(node)
	hasKubeletReported := taint.TimeAdded != nil && ready.LastHeartbeatTime.After(taint.TimeAdded.Time)

	var decision Decision
	switch {
	case !hasKubeletReported:
		decision = keepTaint(causeKubeletNotBack, kubeletNotBack(server, err))
	case ready.Status == v1.ConditionFalse && timeBack(node, taint) < maxUnreadyTime:
		decision = keepTaint(causeKubeletNotReadyYet, kubeletNotReadyYet())
	case ready.Status == v1.ConditionFalse:
		decision = d.liftIfClean(ctx, node, taint, evidenceUnready)
	// The kubelet dates its heartbeats by its own clock. That Kubernetes has given up on it anew shows that it did come back.
	case err == nil && ready.LastTransitionTime.After(taint.TimeAdded.Time):
		decision = Decision{Action: Lift, Cause: causeSilentAgain, Evidence: evidenceSilentAgain}
	default:
		decision = keepTaint(causeKubeletNotBack, kubeletNotBack(server, err))
	}
	if err != nil {
		return decision.withBackoff()
	}
	return decision
}

// timeBack returns how long a Node has both had the taint and been in its present condition.
func timeBack(node *v1.Node, taint v1.Taint) time.Duration {
	inCondition := time.Since(nodeinfo.ReadyCondition(node).LastTransitionTime.Time)
	if taint.TimeAdded == nil {
		return inCondition
	}
	return min(inCondition, time.Since(taint.TimeAdded.Time))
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
	if !left.hasOldVolumes() {
		return Decision{Action: Lift, Cause: causeNodeIsBack, Evidence: kubeletState + ", and " + nothingRemains(left)}
	}
	if left.arePodsUnknown() && timeBack(node, taint) >= maxBlindWait {
		return Decision{Action: Lift, Cause: causeWaitedLongEnough, Evidence: kubeletState + ", and " + waitedLongEnough(left)}
	}
	return hold(CauseVolumesRemain, volumesRemain(node, left)).withBackoff()
}
