package outofservice

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// isProvenOff reports whether a server's state shows that it has nothing mounted, and would boot afresh.
//
// A server with a task may be starting. A suspended or paused one resumes with its volumes mounted.
// ERROR says nothing of the guest, and with its hypervisor down Nova deletes a server only in its database.
func isProvenOff(server openstack.Server) bool {
	if server.TaskState != "" {
		return false
	}
	switch server.Status {
	case openstack.Stopped:
		return server.PowerState == openstack.PoweredOff
	case openstack.Shelved, openstack.ShelvedOffloaded:
		return true
	default:
		return false
	}
}

// decideToAdd is for a Node that is not ready. What the inventory knows, which costs no call,
// can rule the taint out. Only a new read can allow it.
func (d *Decider) decideToAdd(ctx context.Context, scope *cloud.Scope, node *v1.Node) Decision {
	objection, isRuledOut := d.screen(ctx, scope, node)
	if !isRuledOut {
		return d.confirm(ctx, scope, node)
	}
	// Nobody expects the taint on a Node that is spared, or whose kubelet is there to say that it is not ready.
	lacksProof := objection.Cause == CauseNotProven || objection.Cause == CauseCloudError
	if lacksProof && (isSpared(node) || !nodeinfo.IsSilent(node)) {
		return Decision{Action: Leave, Cause: causeNotConcerned, needsBackoff: objection.needsBackoff}
	}
	return objection
}

// knownServer returns a Node's server as polling has it, or an error if polling has fallen behind.
func knownServer(ctx context.Context, scope *cloud.Scope, node *v1.Node) (openstack.Server, error) {
	id, err := match.ServerID(ctx, scope, node)
	if err != nil {
		return openstack.Server{}, err
	}
	server, err := scope.Inventory.Server(ctx, id, node.Name, inventory.Current())
	if err != nil {
		return openstack.Server{}, err
	}
	return server, scope.Inventory.Lag()
}

// screen looks for anything that is already known to speak against the taint.
func (d *Decider) screen(ctx context.Context, scope *cloud.Scope, node *v1.Node) (objection Decision, isRuledOut bool) {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	server, err := knownServer(ctx, scope, node)
	if match.IsForeign(err) {
		return leave(causeNotConcerned), true
	}
	if err != nil {
		return unread(err), true
	}
	if !isProvenOff(server) {
		return hold(CauseNotProven, notProven(node, server)), true
	}
	location, err := scope.Inventory.Location(ctx)
	if err != nil {
		return unread(err), true
	}
	// An administrator's login is shown the servers of every project.
	if server.ProjectID != location.ProjectID {
		return hold(CauseNotProven, notInProject()), true
	}
	if isSpared(node) {
		return hold(CauseSpared, spared(server)), true
	}
	if hasOutlived(scope, node, server) {
		return hold(CauseKubeletAlive, kubeletOutlivedServer(node, server)), true
	}
	err = match.CheckNotReplaced(ctx, scope, node, inventory.Current())
	if report.IsTransient(err) {
		return unread(err), true
	}
	if err != nil {
		return hold(CauseServerReplaced, replaced(node, server)), true
	}
	if count := d.countDown(scope, location.Region, node, time.Now().Add(-scanInterval)); count.isTooMany() {
		return hold(CauseTooManyOff, tooManyOff(node, count)), true
	}
	return Decision{}, false
}

// hasOutlived reports whether a kubelet that is still heard from has reported well after its server was stopped.
func hasOutlived(scope *cloud.Scope, node *v1.Node, server openstack.Server) bool {
	const clockMargin = time.Minute
	heartbeat := scope.Client.NovaTime(nodeinfo.ReadyCondition(node).LastHeartbeatTime.Time)
	return !nodeinfo.IsSilent(node) && !server.UpdatedAt.IsZero() && heartbeat.Sub(server.UpdatedAt) > clockMargin
}

// confirm reads the server by its ID, and is the one place that says Add. The read begins after this version of
// the Node was seen, so it is later than the Node's silence, and the write is refused if the kubelet has reported since.
func (d *Decider) confirm(ctx context.Context, scope *cloud.Scope, node *v1.Node) Decision {
	// This server may be only the first that the inventory has seen of many that are off.
	id := nodeinfo.ServerID(node)
	catchUpCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	if err := scope.Inventory.CatchUp(catchUpCtx, scope.Inventory.LastSighting(id).At); err != nil {
		return unread(err)
	}
	location, err := scope.Inventory.Location(catchUpCtx)
	if err != nil {
		return unread(err)
	}

	slots := d.readSlotsOf(scope)
	slots <- struct{}{}
	defer func() { <-slots }()
	if count := d.countDown(scope, location.Region, node, time.Now()); count.isTooMany() {
		return hold(CauseTooManyOff, tooManyOff(node, count))
	}

	// An answer that comes later than this is too old, since the server may have been started meanwhile.
	readCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	askedAt := time.Now()
	server, err := scope.Inventory.Show(readCtx, id)
	if err != nil {
		return unread(err)
	}
	if !isProvenOff(server) {
		return hold(CauseNotProven, notProven(node, server)).withBackoff()
	}
	if latest := scope.Inventory.LastSighting(id); latest.Status != server.Status || latest.TaskState != "" {
		return leave(causeReadOvertaken).withBackoff()
	}
	return Decision{Action: Add, Cause: causeProvenOff, Evidence: provenOff(server, askedAt)}
}

// unread is the Decision when Nova has not shown the server.
func unread(err error) Decision {
	if openstack.Is(err, openstack.NotFound) {
		return hold(CauseNotProven, notInProject()).withBackoff()
	}
	return hold(CauseCloudError, cloudError(err)).withBackoff()
}
