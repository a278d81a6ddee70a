package lifecycle

import (
	"context"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	protectionAnnotation = "node.openstack.org/prevent-deletion"

	// gracePeriod separates the two 404s that stand in for a purged record of a deletion.
	gracePeriod = 5 * time.Minute
	// maxReadAge is how long an answer may be kept before a deletion or a taint rests on it.
	maxReadAge = 20 * time.Second
	// providerIDWait is how long the label controller gets to give a Node its provider ID.
	providerIDWait = 20 * time.Second
	// historyMargin allows for the kubelet's clock, which dates its heartbeats.
	historyMargin = 10 * time.Minute
)

// NeedsDecision reports whether a Node is ours and is not ready. It leaves out a waiting
// Node with no provider ID, which cannot be deleted and has an Event of its own.
func NeedsDecision(scope *cloud.Scope, node *v1.Node) bool {
	if nodeinfo.IsReady(node) || scope.IsUnmanaged(node) {
		return false
	}
	return node.Spec.ProviderID != "" || !nodeinfo.IsUninitialized(node)
}

// IsProtected reports whether a Node's annotation forbids its deletion. Any value but "false" does.
func IsProtected(node *v1.Node) bool {
	value, isSet := node.Annotations[protectionAnnotation]
	return isSet && !strings.EqualFold(value, "false")
}

// Evidence is what has been learnt about one Node's server in one Scope.
type Evidence struct {
	scope         *cloud.Scope
	notReadySince time.Time

	historySearchedAt time.Time
	// firstDenialAskedAt is when the first read by ID began that Nova itself answered with 404.
	firstDenialAskedAt time.Time
	// graceEndsAt is zero until that answer has come.
	graceEndsAt time.Time
}

// NewEvidence starts the evidence on a Node that was first seen not to be ready at a time.
func NewEvidence(scope *cloud.Scope, notReadySince time.Time) *Evidence {
	return &Evidence{scope: scope, notReadySince: notReadySince}
}

// Decide says Delete only with proof that the Node's server was deleted. A 404 alone is
// none, since Nova gives the same for a live server in another project or region.
func (e *Evidence) Decide(ctx context.Context, node *v1.Node, breaker *Breaker) Decision {
	if node.Spec.ProviderID == "" && time.Since(e.notReadySince) < providerIDWait {
		return keep(causeProviderIDExpected)
	}
	if node.Spec.ProviderID == "" {
		return withhold(CauseNoProviderID, messageNoProviderID)
	}

	lookupCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	id, err := match.ServerID(lookupCtx, e.scope, node)
	if match.IsForeign(err) {
		return keep(causeForeignNode)
	}
	if err != nil {
		return cloudError(err)
	}
	if nodeinfo.IsUninitialized(node) && e.scope.Inventory.LastSighting(id).At.IsZero() {
		return keep(causeBeingInitialized)
	}

	server, err := e.scope.Inventory.Server(lookupCtx, id, node.Name, inventory.Current())
	if openstack.Is(err, openstack.NotFound) {
		return e.decideForMissingServer(ctx, node, id, breaker)
	}
	if err != nil {
		return cloudError(err)
	}
	if server.Status != openstack.Deleted {
		return e.decideForLiveServer(lookupCtx, node, server)
	}
	return e.decideForDeletedServer(ctx, node, causeDeletionRecorded)
}

func (e *Evidence) decideForLiveServer(ctx context.Context, node *v1.Node, server openstack.Server) Decision {
	if err := e.scope.Inventory.Lag(); err != nil {
		return withhold(CauseCloudError, messageCloudError(err)) // Lag calls nothing, so there is no need to back off.
	}
	if !isOff(server.Status) {
		return keep(causeServerExists)
	}
	if nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return Decision{Action: MarkShutDown, Cause: causeServerOff}
	}

	// Read the server again before a new taint. Polling can miss that it was started, as when its cell is down.
	if last := e.scope.Inventory.LastSighting(server.ID); isOff(last.Status) && isRecent(last.Read, e.notReadySince) {
		return Decision{Action: MarkShutDown, Cause: causeServerOff}
	}
	since := time.Now().Add(-maxReadAge)
	if e.notReadySince.After(since) {
		since = e.notReadySince
	}
	server, err := e.scope.Inventory.Server(ctx, server.ID, node.Name, inventory.Freshness{Since: since, MustReread: true})
	if err != nil {
		return cloudError(err)
	}
	if !isOff(server.Status) {
		return keep(causeServerExists)
	}
	return Decision{Action: MarkShutDown, Cause: causeServerOff}
}

// decideForMissingServer is for a server that Nova does not show. It looks for the
// record of its deletion, and failing that applies the rules for a purged record.
func (e *Evidence) decideForMissingServer(ctx context.Context, node *v1.Node, id string, breaker *Breaker) Decision {
	if err := e.searchHistoryIfDue(ctx, node, id); err != nil {
		return cloudError(err)
	}
	last := e.scope.Inventory.LastSighting(id)
	if last.Status == openstack.Deleted {
		return e.decideForDeletedServer(ctx, node, causeDeletionRecorded)
	}
	if last.Status != "" {
		return keep(causeServerExists)
	}
	if last.ShownAt.After(e.firstDenialAskedAt) {
		e.restartGracePeriod()
	}

	lookupCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	location, err := e.scope.Inventory.Location(lookupCtx)
	if err != nil {
		return cloudError(err)
	}
	if !nodeinfo.WasSeenIn(node, location.ProjectID, location.Region) {
		return withhold(CauseOtherProjectOrRegion, messageNeverSeenIn(location))
	}
	if breaker.isTripped(location.Region) {
		e.restartGracePeriod()
		return withhold(CauseTooManyMissing, messageTooManyMissing)
	}
	if time.Now().Before(e.graceEndsAt) {
		return withhold(CauseGracePeriod, messageGracePeriod)
	}

	// The first denial starts the grace period, and the second must be asked for after its end.
	isFirst := e.graceEndsAt.IsZero()
	notBefore := e.graceEndsAt
	if isFirst {
		notBefore = e.notReadySince
	}
	askedAt := last.Read.BeganAt
	if !isRecent(last.Read, notBefore) {
		askedAt = time.Now()
		_, err := e.scope.Inventory.Show(lookupCtx, id)
		if err == nil {
			return keep(causeServerExists)
		}
		if !openstack.Is(err, openstack.NotFound) {
			return cloudError(err)
		}
	}
	if isFirst {
		e.firstDenialAskedAt = askedAt
		e.graceEndsAt = time.Now().Add(gracePeriod)
		return withhold(CauseGracePeriod, messageGracePeriod)
	}
	return e.decideForDeletedServer(ctx, node, causeRecordPurged)
}

// isRecent reports whether a read began no earlier than a time, and has just been answered.
// Its age counts from the answer, or else every answer of a slow Nova would come too old.
func isRecent(read inventory.Read, notBefore time.Time) bool {
	return !read.BeganAt.Before(notBefore) && time.Since(read.AnsweredAt) <= maxReadAge
}

// decideForDeletedServer is for a server whose deletion is proven, in the way that proof names.
func (e *Evidence) decideForDeletedServer(ctx context.Context, node *v1.Node, proof Cause) Decision {
	if IsProtected(node) {
		return withhold(CauseProtected, messageProtected)
	}
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	err := match.CheckNotReplaced(ctx, e.scope, node, inventory.Current())
	if report.IsTransient(err) {
		return cloudError(err)
	}
	if err != nil {
		return withhold(CauseServerReplaced, err.Error())
	}
	return Decision{Action: Delete, Cause: proof}
}

// confirmDeletion checks that a decision to delete the Node with a UID holds for
// the Node that has its name now.
func confirmDeletion(scope *cloud.Scope, decidedFor types.UID, latest *v1.Node) Decision {
	if latest.UID != decidedFor {
		return keep(causeNodeReplaced)
	}
	if latest.Spec.ProviderID == "" {
		return withhold(CauseNoProviderID, messageNoProviderID)
	}
	if scope.IsUnmanaged(latest) {
		return keep(causeForeignNode)
	}
	if nodeinfo.IsReady(latest) {
		return keep(causeNodeRecovered)
	}
	if IsProtected(latest) {
		return withhold(CauseProtected, messageProtected)
	}
	return Decision{Action: Delete, Cause: causeNodeUnchanged}
}

// searchHistoryIfDue reads Nova's changes back to when the Node was last alive, which
// brings in the record of a deletion. It is repeated in case a cell was down, but
// only under the server's name: the project's changes may be those of thousands of others.
func (e *Evidence) searchHistoryIfDue(ctx context.Context, node *v1.Node, id string) error {
	lastAlive := lastSignOfLife(node)
	interval := gracePeriod
	if time.Since(lastAlive) > 24*time.Hour {
		interval = 6 * time.Hour // A long history is costly to read.
	}
	// Truncating makes the searches of all Nodes fall due together, so that they share a request.
	started := time.Now()
	if !e.historySearchedAt.Before(started.Truncate(interval)) {
		return nil
	}
	// There is no deadline for the whole search, which may be long. Each page has its own.
	since := lastAlive.Add(-historyMargin)
	var err error
	if e.historySearchedAt.IsZero() {
		err = e.scope.Inventory.SearchHistory(ctx, since)
	} else {
		err = e.scope.Inventory.SearchHistoryOf(ctx, id, node.Name, since)
	}
	if err != nil {
		return err
	}
	e.historySearchedAt = started
	return nil
}

func (e *Evidence) restartGracePeriod() {
	e.firstDenialAskedAt = time.Time{}
	e.graceEndsAt = time.Time{}
}

// cloudError is the Decision after a call to the cloud has failed.
func cloudError(err error) Decision {
	decision := withhold(CauseCloudError, messageCloudError(err))
	decision.needsBackoff = true
	return decision
}

func isOff(status openstack.Status) bool {
	switch status {
	case openstack.Stopped, openstack.Suspended, openstack.Shelved, openstack.ShelvedOffloaded, openstack.SoftDeleted:
		return true
	default:
		return false
	}
}

// lastSignOfLife returns a time at which the Node's server still existed. Only a kubelet
// sends heartbeats, whereas a later transition may be the control plane's doing.
func lastSignOfLife(node *v1.Node) time.Time {
	ready := nodeinfo.ReadyCondition(node)
	if ready.LastHeartbeatTime.IsZero() {
		return node.CreationTimestamp.Time
	}
	if !ready.LastTransitionTime.IsZero() && ready.LastTransitionTime.Before(&ready.LastHeartbeatTime) {
		return ready.LastTransitionTime.Time
	}
	return ready.LastHeartbeatTime.Time
}
