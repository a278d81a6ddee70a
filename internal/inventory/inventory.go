// Package inventory is the one view of the cloud's servers and ports. Callers
// say how fresh an answer must be, and concurrent callers share requests.
package inventory

import (
	"context"
	"sync"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Freshness is what a caller needs of an answer. The zero value takes whatever
// is known, which polling keeps current apart from addresses.
type Freshness struct {
	// Since is a time that the answer must reflect or postdate.
	Since time.Time
	// MustReread rules out a slightly older list brought up to date with Nova's
	// change feed, which omits floating IPs and interfaces.
	MustReread bool
}

// Current is the Freshness of a steady state. Polling keeps such an answer up to
// date, and the address refresh rereads it; the bound is for when that is off.
func Current() Freshness {
	return Freshness{Since: time.Now().Add(-12 * time.Minute), MustReread: true}
}

// Inventory is safe for concurrent use. Its answers are the caller's to keep.
type Inventory struct {
	// ctx is the inventory's lifetime. Requests run under it and not under a
	// caller's context, because they serve many callers.
	ctx   context.Context //nolint:containedctx // See above.
	cloud *openstack.Client

	serverLookups                   *coalesce.Batcher[serverQuery, []openstack.Server]
	portLookups, guessedPortLookups *coalesce.Batcher[portQuery, Ports]
	searches                        *coalesce.Batcher[historyQuery, struct{}]
	changeReads                     coalesce.Group[struct{}]
	flavors, ownFlavors             coalesce.Cache[openstack.Flavor]

	// mu is never held across a request.
	mu       sync.Mutex
	store    store
	listings []*listing
	// strangers are the latest Nodes that joined before their servers had been heard of.
	strangers []stranger
	// caughtUpTo is the time up to which Nova's changes are in the store.
	caughtUpTo openstack.Cursor
	// polledAt is when the answer came that last advanced caughtUpTo.
	polledAt time.Time
	pollErr  error
	// syntax is how Nova is taken to read a name filter, and syntaxCheckedAt when that last held.
	syntax          nameSyntax
	syntaxCheckedAt time.Time
}

// New returns an empty inventory that works until ctx ends.
func New(ctx context.Context, cloud *openstack.Client) *Inventory {
	inv := &Inventory{ctx: ctx, cloud: cloud, store: newStore(), flavors: coalesce.Cache[openstack.Flavor]{MaxAgeOf: flavorMemory}}
	inv.serverLookups = &coalesce.Batcher[serverQuery, []openstack.Server]{Serve: inv.serveServers, MaxGap: maxGap, Gap: inv.gapAfter, Lull: lull}
	// Lookups of ports follow those of servers, so they already arrive in batches and
	// need only a short gap. Lookups by a guessed server ID arrive one by one.
	inv.portLookups = &coalesce.Batcher[portQuery, Ports]{Serve: inv.servePorts, MaxGap: 100 * time.Millisecond, Gap: gapForLoad}
	inv.guessedPortLookups = &coalesce.Batcher[portQuery, Ports]{Serve: inv.serveGuessedPorts, MaxGap: maxGap, Gap: inv.gapAfter, Lull: lull}
	inv.searches = &coalesce.Batcher[historyQuery, struct{}]{Serve: inv.serveSearches, MaxGap: time.Second}
	return inv
}

// Location returns the project and region that the inventory shows.
func (inv *Inventory) Location(ctx context.Context) (openstack.Location, error) {
	return inv.cloud.Location(ctx)
}

// Server returns a server, which may be a deleted one. nodeName is a guess at
// its name that lets many lookups share a short list.
//
// An openstack.NotFound error means that Nova does not show the server. That is
// no proof that it is gone.
func (inv *Inventory) Server(ctx context.Context, id, nodeName string, f Freshness) (openstack.Server, error) {
	return inv.lookUpOne(ctx, serverQuery{id: id, key: nodeKey(nodeName), Freshness: f})
}

// ServerIfHere is Server for a caller that asks other clouds too, and ends ctx when one of them has the server.
func (inv *Inventory) ServerIfHere(ctx context.Context, id, nodeName string, f Freshness) (openstack.Server, error) {
	return inv.lookUpOne(ctx, serverQuery{id: id, key: nodeKey(nodeName), Freshness: f, withdrawn: ctx.Done()})
}

// HasShown reports whether Nova has shown a server to be in this project, even as deleted. It calls nothing.
func (inv *Inventory) HasShown(id string) bool {
	location, isKnown := inv.cloud.KnownLocation()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	r := inv.store.records[id]
	return isKnown && r != nil && r.server.ProjectID == location.ProjectID
}

// Namesakes returns every live server that a Node of this name could be named
// after, and possibly a few more: those whose name, up to its end or to a dot,
// is the Node's first label, ignoring case and the kind of separator.
func (inv *Inventory) Namesakes(ctx context.Context, nodeName string, f Freshness) ([]openstack.Server, error) {
	return inv.lookUp(ctx, serverQuery{key: nodeKey(nodeName), Freshness: f})
}

// Sighting is Nova's latest answer about a server. If At is zero, there is none.
type Sighting struct {
	At time.Time
	// Status is empty if Nova did not show the server.
	Status    openstack.Status
	TaskState string
	// LaunchedAt is on Nova's clock.
	LaunchedAt time.Time
	// ShownAt is when Nova last did show it.
	ShownAt time.Time
	// IsInferred is set for an absence that only lists have shown.
	IsInferred bool
	// Read is the one that showed the server or, by its ID, denied it. It is zero if IsInferred.
	Read Read
}

// Read dates a request. What it shows is no older than BeganAt, and could not be had before AnsweredAt.
type Read struct{ BeganAt, AnsweredAt time.Time }

// LastSighting returns what is known of a server, without asking the cloud.
func (inv *Inventory) LastSighting(id string) Sighting {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	r := inv.store.use(id)
	switch {
	case r.isVisible():
		return Sighting{
			At: r.readAt, Status: r.server.Status, TaskState: r.server.TaskState, LaunchedAt: r.server.LaunchedAt,
			ShownAt: r.readAt, Read: Read{BeganAt: r.readAt, AnsweredAt: r.answeredAt},
		}
	case r.denial.BeganAt.After(r.readAt):
		return Sighting{At: r.absentAt, ShownAt: r.readAt, Read: r.denial}
	default:
		return Sighting{At: r.absentAt, ShownAt: r.readAt, IsInferred: !r.absentAt.IsZero()}
	}
}

// Show asks Nova about one server, now. Unlike Server's, its answer is always that of a
// read by ID which began during the call, and its NotFound is never an inference from a list.
func (inv *Inventory) Show(ctx context.Context, id string) (openstack.Server, error) {
	l := coalesce.NewCall[serverQuery, []openstack.Server](serverQuery{id: id})
	go inv.show(l)
	servers, err := l.Wait(ctx)
	if err != nil {
		return openstack.Server{}, err
	}
	return servers[0], nil
}

// Flavor returns as much of a server's flavor as Nova tells.
func (inv *Inventory) Flavor(ctx context.Context, server openstack.Server) (openstack.Flavor, error) {
	if server.FlavorID == "" {
		return openstack.Flavor{}, nil
	}
	return inv.flavors.Get(ctx, server.FlavorID, func() (openstack.Flavor, error) { return inv.cloud.Flavor(inv.ctx, server) })
}

func flavorMemory(flavor openstack.Flavor) time.Duration {
	if flavor.IsIncomplete {
		return time.Minute
	}
	return time.Hour
}

// OwnFlavor returns the flavor that is kept in the server itself, which is empty on a Nova
// that keeps none. It differs if the flavor was deleted and its ID used again.
func (inv *Inventory) OwnFlavor(ctx context.Context, server openstack.Server) (openstack.Flavor, error) {
	return inv.ownFlavors.Get(ctx, server.ID+" "+server.FlavorID, func() (openstack.Flavor, error) { return inv.cloud.OwnFlavor(inv.ctx, server.ID) })
}

// beginRead returns the time that the results of a read starting now are dated
// at. The first read starts the change feed, so that no change falls between.
func (inv *Inventory) beginRead() time.Time {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.beginReadLocked()
}

func (inv *Inventory) beginReadLocked() time.Time {
	now := time.Now()
	if inv.caughtUpTo.At.IsZero() {
		inv.caughtUpTo = openstack.Cursor{At: now}
		inv.polledAt = now
	}
	return now
}
