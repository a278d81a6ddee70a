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

// stallTimeout is how long a listing may go without a page before it gets no new
// callers. Full pages are slow, so it is as long as coalesce.Patience allows.
const stallTimeout = coalesce.Patience - time.Second

// listing is one list request. It shows all the servers that its filter matches or, if it
// fails, nothing: half a list could hide a twin.
type listing struct {
	filter  nameFilter
	started time.Time
	done    chan struct{}
	err     error

	// Inventory.mu guards these.
	lastHeard time.Time
	isDone    bool
	// isSpotChecked is set once Nova has answered 404 for some servers that the listing lacks.
	isSpotChecked bool
}

// isExpired reports whether a listing is too old for any caller. That is well beyond
// the reuse window, since some callers keep their Freshness while they retry.
func (l *listing) isExpired() bool { return l.isDone && time.Since(l.lastHeard) > 4*reuseWindow }

// satisfies reports whether the listing is recent enough, perhaps with the help
// of the change feed.
func (l *listing) satisfies(f Freshness) bool {
	switch {
	case l.isExpired(), !l.isDone && time.Since(l.lastHeard) >= stallTimeout:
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

func (inv *Inventory) startListingLocked(filter nameFilter) *listing {
	now := inv.beginReadLocked()
	inv.listings = slices.DeleteFunc(inv.listings, (*listing).isExpired)
	l := &listing{filter: filter, started: now, lastHeard: now, done: make(chan struct{})}
	inv.listings = append(inv.listings, l)
	go inv.runListing(l)
	return l
}

func (inv *Inventory) runListing(l *listing) {
	defer close(l.done)
	l.err = inv.listServers(l.filter, time.Time{}, func(page []openstack.Server) {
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

// awaitEndOrStall waits until a listing ends, or has gone without a page for stallTimeout.
func (inv *Inventory) awaitEndOrStall(l *listing) (hasEnded bool) {
	for {
		inv.mu.Lock()
		isDone := l.isDone
		untilStall := stallTimeout - time.Since(l.lastHeard)
		inv.mu.Unlock()
		if isDone || untilStall <= 0 {
			return isDone
		}
		select {
		case <-l.done:
			return true
		case <-time.After(untilStall):
		}
	}
}

// await waits until the listing shows the cloud as of a time.
func (inv *Inventory) await(l *listing, since time.Time) error {
	<-l.done
	if l.err != nil || !l.started.Before(since) {
		return l.err
	}
	return inv.CatchUp(inv.ctx, since)
}
