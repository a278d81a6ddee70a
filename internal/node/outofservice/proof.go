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
	id, decision := d.screen(ctx, scope, node)
	if decision.Action == Add {
		return d.confirm(ctx, scope, node, id)
	}
	// Nobody expects the taint on a Node that is spared, or whose kubelet is there to say that it is not ready.
	isUnremarkable := decision.Cause == CauseNotProven || decision.Cause == CauseCloudError
	if isUnremarkable && (isSpared(node) || !nodeinfo.IsSilent(node)) {
		return Decision{Action: Leave, Cause: causeNotConcerned, needsBackoff: decision.needsBackoff}
	}
	return decision
}

// screen says Add if nothing that is already known speaks against the taint.
func (d *Decider) screen(ctx context.Context, scope *cloud.Scope, node *v1.Node) (serverID string, _ Decision) {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	id, err := match.ServerID(ctx, scope, node)
	if match.IsForeign(err) {
		return "", leave(causeNotConcerned)
	}
	if err != nil {
		return "", unread(err)
	}
	server, err := scope.Inventory.Server(ctx, id, node.Name, inventory.Current())
	if err != nil {
		return "", unread(err)
	}
	if err := scope.Inventory.Lag(); err != nil {
		return "", unread(err)
	}
	if !isProvenOff(server) {
		return "", hold(CauseNotProven, notProven(node, server))
	}
	location, err := scope.Inventory.Location(ctx)
	if err != nil {
		return "", unread(err)
	}
	// An administrator's login is shown the servers of every project.
	if server.ProjectID != location.ProjectID {
		return "", hold(CauseNotProven, notInProject())
	}
	if isSpared(node) {
		return "", hold(CauseSpared, spared(server))
	}
	err = match.CheckNotReplaced(ctx, scope, node, inventory.Current())
	if report.IsTransient(err) {
		return "", unread(err)
	}
	if err != nil {
		return "", hold(CauseServerReplaced, replaced(node, server))
	}
	if count := d.countOff(scope, node, time.Now().Add(-scanInterval)); count.isTooMany() {
		return "", hold(CauseTooManyOff, tooManyOff(node, count))
	}
	return id, Decision{Action: Add}
}

// confirm reads the server by its ID. The read begins after this version of the Node was seen, so
// it is later than the Node's silence, and the write is refused if the kubelet has reported since.
func (d *Decider) confirm(ctx context.Context, scope *cloud.Scope, node *v1.Node, id string) Decision {
	d.readSlots <- struct{}{}
	defer func() { <-d.readSlots }()

	// This server may be only the first that the inventory has seen of many that are off.
	catchUpCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	if err := scope.Inventory.CatchUp(catchUpCtx, time.Now().Add(-time.Second)); err != nil {
		return unread(err)
	}
	if count := d.countOff(scope, node, time.Now()); count.isTooMany() {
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
		return leave(causeProofOutdated).withBackoff() // A later read has overtaken this one.
	}
	return Decision{Action: Add, Cause: causeServerOff, Evidence: provenOff(server, askedAt)}
}

// unread is the Decision when Nova has not shown the server.
func unread(err error) Decision {
	if openstack.Is(err, openstack.NotFound) {
		return hold(CauseNotProven, notInProject()).withBackoff()
	}
	return hold(CauseCloudError, cloudError(err)).withBackoff()
}
