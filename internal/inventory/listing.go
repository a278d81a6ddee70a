package inventory

import (
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// reuseWindow is how long after it ends a listing, brought up to date with the
// change feed, stands in for a new one. It bounds the age of a joining Node's
// floating IPs, which the feed omits.
const reuseWindow = 15 * time.Second

// stalled is how long a listing may go without a page before it gets no new
// callers: as long as it can be, for full pages are slow, yet within Patience.
const stalled = coalesce.Patience - time.Second

// listing is one list request. It shows all the servers in its scope or, if it
// fails, nothing: half a list could hide a twin.
type listing struct {
	scope   scope
	started time.Time
	done    chan struct{}
	err     error

	// Inventory.mu guards these.
	lastHeard time.Time
	isDone    bool
	// isVouchedFor is set once Nova has denied, by ID, some servers that it lacks.
	isVouchedFor bool
}

// isExpired goes well beyond the reuse window, for callers that keep their
// Freshness while they retry.
func (l *listing) isExpired() bool { return l.isDone && time.Since(l.lastHeard) > 4*reuseWindow }

// satisfies reports whether the listing is recent enough, perhaps with the help
// of the change feed.
func (l *listing) satisfies(f Freshness) bool {
	switch {
	case l.isExpired(), !l.isDone && time.Since(l.lastHeard) >= stalled:
		return false
	case !l.started.Before(f.Since):
		return true
	}
	return !f.MustReread && (!l.isDone || f.Since.Sub(l.lastHeard) <= reuseWindow)
}

// findListingLocked returns a listing that satisfies f and that the caller
// accepts, preferring a finished one, and of those the latest.
func (inv *Inventory) findListingLocked(f Freshness, accept func(*listing) bool) *listing {
	var inFlight *listing
	for _, l := range slices.Backward(inv.listings) {
		if !l.satisfies(f) || !accept(l) {
			continue
		}
		if l.isDone {
			return l
		}
		inFlight = l
	}
	return inFlight
}

func (inv *Inventory) startListingLocked(s scope) *listing {
	now := inv.beginReadLocked()
	inv.listings = slices.DeleteFunc(inv.listings, (*listing).isExpired)
	l := &listing{scope: s, started: now, lastHeard: now, done: make(chan struct{})}
	inv.listings = append(inv.listings, l)
	go inv.runListing(l)
	return l
}

func (inv *Inventory) runListing(l *listing) {
	defer close(l.done)
	l.err = inv.cloud.ListServers(inv.ctx, openstack.ServerFilter{NamePattern: l.scope.pattern()}, func(page []openstack.Server) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.store.put(l.started, page...)
		l.lastHeard = time.Now()
	})

	inv.mu.Lock()
	defer inv.mu.Unlock()
	if l.err != nil {
		inv.listings = slices.DeleteFunc(inv.listings, func(other *listing) bool { return other == l })
		return
	}
	l.isDone = true
}

// await waits until the listing shows the cloud as of a time.
func (inv *Inventory) await(l *listing, since time.Time) error {
	<-l.done
	if l.err != nil || !l.started.Before(since) {
		return l.err
	}
	return inv.catchUp(since)
}
