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

// The taint may itself be what a Node that is back waits for, by keeping away the pod of
// its network plugin, or that of the CSI attacher. So each wait has a limit.
const (
	// maxUnreadyTime is how long its kubelet may say that it is not ready.
	maxUnreadyTime = 2 * time.Minute
	// maxLeftoverTime is how long its old pods and volumes get to go.
	maxLeftoverTime = 5 * time.Minute
)

// History is what has been seen of a Node that has our taint.
type History struct {
	// Since is when it came to have both the taint and its present readiness.
	Since time.Time
	// HasBeenReady is set if it has been Ready under this taint.
	HasBeenReady bool
}

// HistoryOf is for a caller that has not watched the Node. It depends on the kubelet's clock.
func HistoryOf(node *v1.Node) History {
	since := nodeinfo.ReadyCondition(node).LastTransitionTime.Time
	if taint, _ := ourTaint(node); taint.TimeAdded != nil && taint.TimeAdded.After(since) {
		since = taint.TimeAdded.Time
	}
	return History{Since: since}
}

// decideToLift is for a Node that has our taint.
func (d *Decider) decideToLift(ctx context.Context, scope *cloud.Scope, node *v1.Node, taint v1.Taint, history History) Decision {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	// Another controller, with other settings, may have set the taint. But so may we, before the Node became unmanaged.
	if _, err := match.ServerID(ctx, scope, node); match.IsForeign(err) || scope.IsUnmanaged(node) && !nodeinfo.IsReady(node) {
		return keepTaint(causeForeignNode, foreignNode(node))
	}
	if !scope.Config.Nodes.OutOfService && !scope.IsUnmanaged(node) {
		return Decision{Action: Lift, Cause: causeSettingDisabled, Evidence: evidenceSettingDisabled}
	}
	if isSpared(node) {
		return Decision{Action: Lift, Cause: CauseSpared, Evidence: evidenceSpared}
	}
	if nodeinfo.IsReady(node) {
		return d.liftIfClean(ctx, node, taint, history, evidenceReady)
	}

	// A taint with no time was written by hand, and nothing shows what has happened since.
	isAfterTaint := func(at time.Time) bool { return taint.TimeAdded != nil && at.After(taint.TimeAdded.Time) }
	ready := nodeinfo.ReadyCondition(node)
	hasReported := history.HasBeenReady || isAfterTaint(ready.LastHeartbeatTime.Time)
	if hasReported && !nodeinfo.IsSilent(node) {
		if time.Since(history.Since) < maxUnreadyTime {
			return keepTaint(causeKubeletNotReadyYet, kubeletNotReadyYet())
		}
		return d.liftIfClean(ctx, node, taint, history, evidenceUnready)
	}

	// A kubelet dates its heartbeats by its own clock. That Kubernetes has given up on it anew shows that it did come back.
	isSilentAgain := history.HasBeenReady || hasReported && isAfterTaint(ready.LastTransitionTime.Time)
	return decideWhileSilent(ctx, scope, node, isSilentAgain)
}

// decideWhileSilent keeps the taint while the server is off or boots, so that Kubernetes
// finishes moving the pods. But the proof of one silence does not hold for the next.
func decideWhileSilent(ctx context.Context, scope *cloud.Scope, node *v1.Node, isSilentAgain bool) Decision {
	server, err := knownServer(ctx, scope, node)
	switch {
	case err == nil && isProvenOff(server):
		return keepTaint(causeServerStillOff, serverStillOff(server))
	case isSilentAgain:
		return Decision{Action: Lift, Cause: causeSilentAgain, Evidence: evidenceSilentAgain}
	case err != nil:
		return keepTaint(causeKubeletNotBack, kubeletNotBack(server, err)).withBackoff()
	default:
		return keepTaint(causeKubeletNotBack, kubeletNotBack(server, nil))
	}
}

// liftIfClean is for a Node whose kubelet is back. Kubernetes detaches the old pods'
// volumes without waiting for the kubelet only for as long as the taint is there.
func (d *Decider) liftIfClean(ctx context.Context, node *v1.Node, taint v1.Taint, history History, kubeletState string) Decision {
	left, err := d.leftovers.read(ctx, node, taint)
	switch {
	case err == nil && len(left.oldPods) == 0 && !left.hasOldVolumes():
		return Decision{Action: Lift, Cause: causeNodeIsBack, Evidence: kubeletState + ", and " + nothingRemains(left)}
	case time.Since(history.Since) >= maxLeftoverTime:
		return Decision{Action: Lift, Cause: causeWaitedLongEnough, Evidence: kubeletState + ", and " + evidenceWaitedLongEnough}
	case err != nil:
		return hold(CauseClusterError, clusterError(node, err)).withBackoff()
	case len(left.oldPods) > 0:
		return hold(CausePodsRemain, podsRemain(node, left)).withBackoff()
	default:
		return hold(CauseVolumesRemain, volumesRemain(node, left)).withBackoff()
	}
}
