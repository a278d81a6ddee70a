// Package proof decides what becomes of a Node that is not ready. It says "gone"
// only with proof that the server was deleted.
package proof

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

const (
	protectionAnnotation = "node.openstack.org/prevent-deletion"

	// gracePeriod separates the two denials that stand in for a purged record.
	gracePeriod = 5 * time.Minute
	// recently is how old a read may be that a deletion or a taint rests on.
	recently = 20 * time.Second
	// historyMargin allows for the kubelet's clock, which dates its heartbeats.
	historyMargin = 10 * time.Minute
)

// Fate is what should be done about a Node that is not ready.
type Fate int

// The fates.
const (
	Stays Fate = iota
	ShutDown
	Gone
)

// ReasonWithheld is that of the Event for a Doubt.
const ReasonWithheld = "NodeDeletionWithheld"

// CauseGracePeriod is the one Doubt that time alone ends.
const CauseGracePeriod = "GracePeriod"

// NeedsExamining leaves out a waiting Node with no provider ID, which cannot be
// deleted and has an Event of its own.
func NeedsExamining(r *resolve.Resolver, node *v1.Node) bool {
	return readyCondition(node).Status != v1.ConditionTrue && !r.IsUnmanaged(node) && (node.Spec.ProviderID != "" || !nodeinfo.IsUninitialized(node))
}

func readyCondition(node *v1.Node) v1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady {
			return condition
		}
	}
	return v1.NodeCondition{}
}

// Doubt is why a Node that may have lost its server is kept.
type Doubt struct {
	// Cause is the label of the metric, and a public interface.
	Cause   string
	Message string
	// IsWorthBackingOff is set if examining the Node again would call the cloud.
	IsWorthBackingOff bool
}

const deleteByHand = "If the server is gone, delete the Node by hand."

func cloudDoubt(err error) *Doubt {
	return &Doubt{"CloudError", "whether its server still exists cannot be checked: " + resolve.Explain(err).Error(), true}
}

// Inquiry is the evidence on one Node.
type Inquiry struct {
	Resolver *resolve.Resolver
	// OpenedAt is when the Node was first seen not to be ready.
	OpenedAt time.Time

	searchedAt time.Time
	// These date Nova's own not-found answers to reads by ID.
	firstDenial, lastDenial time.Time
}

// Decide says Gone only with proof. Nova gives the same 404 for a deleted server
// as for one in another project or region, so that alone is none.
func (in *Inquiry) Decide(ctx context.Context, node *v1.Node, census *Census) (Fate, *Doubt) {
	if node.Spec.ProviderID == "" {
		if time.Since(in.OpenedAt) < recently {
			return Stays, nil // It may be about to get one.
		}
		return Stays, &Doubt{Cause: "NoProviderID", Message: "it has no provider ID, and a name proves nothing about a server. " + deleteByHand}
	}
	r := in.Resolver
	lookupCtx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()

	id, err := r.ServerID(lookupCtx, node)
	if resolve.IsForeign(err) || err == nil && nodeinfo.IsUninitialized(node) && r.Inventory.LastSighting(id).At.IsZero() {
		return Stays, nil // It is someone else's, or is being looked up for its join.
	}
	var server openstack.Server
	if err == nil {
		server, err = r.Inventory.Server(lookupCtx, id, node.Name, inventory.Current())
	}
	switch {
	case openstack.Is(err, openstack.NotFound):
		if isProven, d := in.proveByAbsence(ctx, node, id, census); !isProven {
			return Stays, d
		}
	case err != nil:
		return Stays, cloudDoubt(err)
	case server.Status != openstack.Deleted:
		return in.decideForLiveServer(lookupCtx, node, server)
	}
	return in.decideForDeletedServer(ctx, node)
}

func (in *Inquiry) decideForLiveServer(ctx context.Context, node *v1.Node, server openstack.Server) (Fate, *Doubt) {
	inv := in.Resolver.Inventory
	if err := inv.Lag(); err != nil {
		d := cloudDoubt(err)
		d.IsWorthBackingOff = false
		return Stays, d
	}
	// The feed can miss a start, as when a cell is down, so a new taint takes a new read.
	if isOff(server) && !nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		since := slices.MaxFunc([]time.Time{in.OpenedAt, time.Now().Add(-recently)}, time.Time.Compare)
		var err error
		if server, err = inv.Server(ctx, server.ID, node.Name, inventory.Freshness{Since: since, MustReread: true}); err != nil {
			return Stays, cloudDoubt(err)
		}
	}
	if isOff(server) {
		return ShutDown, nil
	}
	return Stays, nil
}

func isOff(server openstack.Server) bool {
	off := []openstack.Status{openstack.Stopped, openstack.Suspended, openstack.Shelved, openstack.ShelvedOffloaded, openstack.SoftDeleted}
	return slices.Contains(off, server.Status)
}

func (in *Inquiry) decideForDeletedServer(ctx context.Context, node *v1.Node) (Fate, *Doubt) {
	if IsProtected(node) {
		return Stays, &Doubt{Cause: "Protected", Message: "its server is deleted, but it has the annotation " + protectionAnnotation + ". Remove that to let it go."}
	}
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	switch err := in.Resolver.CheckNotReplaced(ctx, node, inventory.Current()); {
	case report.IsTransient(err):
		return Stays, cloudDoubt(err)
	case err != nil:
		return Stays, &Doubt{Cause: "ServerReplaced", Message: err.Error()}
	}
	return Gone, nil
}

// IsProtected errs on the side of keeping: any value but "false" protects.
func IsProtected(node *v1.Node) bool {
	value, ok := node.Annotations[protectionAnnotation]
	return ok && !strings.EqualFold(value, "false")
}

// proveByAbsence is for a server that Nova does not show. It looks for the
// record of its deletion, and failing that applies the rules for a purged one.
func (in *Inquiry) proveByAbsence(ctx context.Context, node *v1.Node, id string, census *Census) (isProven bool, _ *Doubt) {
	inv := in.Resolver.Inventory
	// A search is repeated in case a cell was down, and a long one seldom.
	// Truncating keeps the searches of many Nodes in one request.
	every := gracePeriod
	if time.Since(lastSignOfLife(node)) > 24*time.Hour {
		every = 6 * time.Hour
	}
	if in.searchedAt.Before(time.Now().Truncate(every)) {
		started := time.Now()
		// A long history takes as long as it takes; each page has its own timeout.
		if err := inv.SearchHistory(ctx, lastSignOfLife(node).Add(-historyMargin)); err != nil {
			return false, cloudDoubt(err)
		}
		in.searchedAt = started
	}
	sighting := inv.LastSighting(id)
	if sighting.Status != "" {
		return sighting.Status == openstack.Deleted, nil
	}
	if sighting.ShownAt.After(in.firstDenial) {
		in.firstDenial, in.lastDenial = time.Time{}, time.Time{}
	}

	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	const unknown = "Nova neither shows its server nor has a record of deleting it"
	location, err := inv.Location(ctx)
	if err != nil {
		return false, cloudDoubt(err)
	}
	if !resolve.IsRecordedIn(node, location) {
		return false, &Doubt{Cause: "OtherProjectOrRegion", Message: fmt.Sprintf(
			"%s, and it was never seen in project %s of region %q. Check the credentials and the region. %s", unknown, location.ProjectID, location.Region, deleteByHand)}
	}
	if census.isLargeShareMissing(location.Region) {
		in.firstDenial, in.lastDenial = time.Time{}, time.Time{}
		return false, &Doubt{Cause: "TooManyMissing", Message: unknown + ", and the same goes for a large share of the cluster. Check the cloud. " + deleteByHand}
	}

	isGraceOver := !in.firstDenial.IsZero() && time.Since(in.firstDenial) >= gracePeriod
	if in.firstDenial.IsZero() || isGraceOver && time.Since(in.lastDenial) > recently {
		if isDenied, d := in.askByID(ctx, id); !isDenied {
			return false, d
		}
	}
	if !isGraceOver {
		return false, &Doubt{Cause: CauseGracePeriod, Message: fmt.Sprintf(
			"%s. It will be deleted if that still holds after %s; the annotation %s=true prevents that.", unknown, gracePeriod, protectionAnnotation)}
	}
	return true, nil
}

func (in *Inquiry) askByID(ctx context.Context, id string) (isDenied bool, _ *Doubt) {
	started := time.Now()
	switch err := in.Resolver.Inventory.Show(ctx, id); {
	case err == nil:
		return false, nil
	case !openstack.Is(err, openstack.NotFound):
		return false, cloudDoubt(err)
	}
	if in.lastDenial = started; in.firstDenial.IsZero() {
		in.firstDenial = time.Now()
	}
	return true, nil
}

// lastSignOfLife returns a time at which the Node's server still existed.
func lastSignOfLife(node *v1.Node) time.Time {
	ready := readyCondition(node)
	// Only a kubelet sends heartbeats. The transition may be the control plane's.
	if ready.LastHeartbeatTime.IsZero() {
		return node.CreationTimestamp.Time
	}
	if !ready.LastTransitionTime.IsZero() && ready.LastTransitionTime.Before(&ready.LastHeartbeatTime) {
		return ready.LastTransitionTime.Time
	}
	return ready.LastHeartbeatTime.Time
}
