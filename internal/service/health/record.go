package health

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// record is the history of one Node.
type record struct {
	uid    types.UID
	ready  v1.NodeCondition
	server Server

	// evidence is Healthy, Unreachable or Off, by the latest evidence alone.
	evidence Verdict
	// downSince is when it last stopped looking well. upSince is zero unless it is ready, and looks well.
	downSince, upSince time.Time
	// lastHeartbeat is the kubelet's, as it was when the server was last known to be off.
	lastHeartbeat time.Time

	verdict Verdict
	// isInMassOutage is set while it is Suspect as one of many, and recoveryDeadline is its time to recover after that.
	isInMassOutage   bool
	recoveryDeadline time.Time

	returnedAt time.Time
	// probation is how long it must be up before it returns.
	probation time.Duration
}

func (r *record) observe(now time.Time, node Node) {
	r.ready = node.Ready
	// A reload empties the inventory, which is no news of the server.
	if !node.Server.SeenAt.IsZero() {
		r.server = node.Server
	}

	before := r.evidence
	r.evidence = evidenceOf(r.ready, r.server)
	if before == Healthy && r.evidence != Healthy {
		r.downSince = now
		// The condition's own time makes the answer the same after a restart.
		if since := r.ready.LastTransitionTime.Time; r.ready.Status == v1.ConditionUnknown && !since.IsZero() && since.Before(now) {
			r.downSince = since
		}
	}
	if before != Off && r.evidence == Off {
		r.lastHeartbeat = r.ready.LastHeartbeatTime.Time
	}

	switch {
	case r.evidence != Healthy || r.ready.Status == v1.ConditionFalse:
		r.upSince = time.Time{}
	case r.upSince.IsZero():
		r.upSince = now
	}
}

func evidenceOf(ready v1.NodeCondition, server Server) Verdict {
	// Nova cannot always be asked. A Node that has become ready since it last was has been started.
	hasStartedSince := ready.Status == v1.ConditionTrue && ready.LastTransitionTime.After(server.SeenAt)
	switch {
	case server.IsOff && !hasStartedSince:
		return Off
	case ready.Status == v1.ConditionUnknown:
		return Unreachable
	}
	return Healthy
}

func (r *record) isWorthKeeping(now time.Time) bool {
	return r.evidence != Healthy || r.verdict != Healthy || now.Sub(r.returnedAt) < flapTime
}

// decide brings the verdict in line with how the Node looks. It returns when that is due, if it has to wait.
func (r *record) decide(now time.Time, isMassOutage bool) (due time.Time) {
	isOut := r.verdict == Unreachable || r.verdict == Off
	switch {
	case isOut && r.evidence == Healthy:
		return r.returnIfDue(now)
	case isOut:
		// A server that is starting is no reason to make its Node a backup member in the meantime.
		if r.evidence == Off {
			r.verdict = Off
		}
		return time.Time{}
	case r.evidence == Healthy:
		r.verdict = Healthy
		r.isInMassOutage = false
		return time.Time{}
	}
	return r.leaveIfDue(now, isMassOutage)
}

func (r *record) leaveIfDue(now time.Time, isMassOutage bool) (due time.Time) {
	r.verdict = Suspect
	if r.isInMassOutage && !isMassOutage {
		r.recoveryDeadline = now.Add(recoveryTime)
	}
	r.isInMassOutage = isMassOutage
	settledAt := r.downSince.Add(settleTime)
	switch {
	case isMassOutage:
		return time.Time{}
	case now.Before(r.recoveryDeadline):
		return r.recoveryDeadline
	case r.evidence == Unreachable && now.Before(settledAt):
		return settledAt
	}

	r.verdict = r.evidence
	if now.Sub(r.returnedAt) < flapTime {
		r.probation = min(max(2*r.probation, firstProbation), maxProbation)
	} else {
		r.probation = 0
	}
	return time.Time{}
}

func (r *record) returnIfDue(now time.Time) (due time.Time) {
	if r.upSince.IsZero() {
		return time.Time{}
	}
	// After a short stop, "ready" may be left from before it. Then either the kubelet reports, or the condition lapses.
	hasReported := r.ready.LastHeartbeatTime.After(r.lastHeartbeat)
	if lapsesAt := r.downSince.Add(gracePeriod); r.verdict == Off && !hasReported && now.Before(lapsesAt) {
		return lapsesAt
	}
	if due = r.upSince.Add(r.probation); now.Before(due) {
		r.verdict = Unreachable // It is up, and so can serve if no other can.
		return due
	}
	r.verdict = Healthy
	r.returnedAt = now
	return time.Time{}
}
