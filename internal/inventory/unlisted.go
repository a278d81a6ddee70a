package inventory

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	// absenceMemory is how long the change feed alone is trusted to show that an
	// absent server has appeared. Without it, a handful of Nodes that have no
	// server would list the whole project at every retry.
	absenceMemory = 5 * time.Minute
	spotChecks    = 2
)

// serveUnlisted serves lookups by ID that were not found under the Node's name:
// the server has another name, or the ID is no server's, as on bare metal.
func (inv *Inventory) serveUnlisted(lookups []*lookup) {
	var absent, rest []*lookup
	inv.mu.Lock()
	for _, l := range lookups {
		if r := inv.store.use(l.query.id); !r.isVisible() && time.Since(r.absentAt) < absenceMemory {
			absent = append(absent, l)
		} else {
			rest = append(rest, l)
		}
	}
	whole := inv.wholeListingLocked(rest)
	inv.mu.Unlock()

	if whole == nil {
		inv.showByID(rest)
	} else {
		go inv.serveFromWhole(whole, rest)
	}

	if err := inv.catchUp(latestSince(absent)); err != nil {
		failAll(absent, err)
		return
	}
	for _, l := range inv.answerKnown(absent) {
		l.finish(nil, notShown(l.query.id))
	}
}

// wholeListingLocked returns a listing of the whole project, or nil if reading
// the servers one by one is cheaper.
func (inv *Inventory) wholeListingLocked(lookups []*lookup) *listing {
	if len(lookups) <= few {
		return nil
	}
	strictest := Freshness{
		Since:      latestSince(lookups),
		MustReread: slices.ContainsFunc(lookups, func(l *lookup) bool { return l.query.MustReread }),
	}
	if l := inv.findListingLocked(strictest, func(l *listing) bool { return l.scope.isEverything() }); l != nil {
		return l
	}
	return inv.startListingLocked(scope{})
}

func (inv *Inventory) serveFromWhole(whole *listing, lookups []*lookup) {
	if err := inv.await(whole, latestSince(lookups)); err != nil {
		failAll(lookups, err)
		return
	}
	if lookups = inv.answerKnown(lookups); len(lookups) == 0 {
		return
	}

	// A list omits the servers of a down cell, and those of other projects that
	// an administrator can still read. A read by ID tells these from absence.
	whole.spotCheck.Do(func() {
		sample := lookups[:min(len(lookups), spotChecks)]
		lookups = lookups[len(sample):]
		var wg sync.WaitGroup
		for _, l := range sample {
			wg.Go(func() { inv.show(l) })
		}
		wg.Wait()
		for _, l := range sample {
			if l.err == nil {
				whole.isIncomplete = true
			} else if !openstack.Is(l.err, openstack.NotFound) {
				whole.spotCheckErr = l.err
			}
		}
	})

	switch {
	case whole.isIncomplete:
		// A few at a time, so that other requests get their share of the rate limit.
		var group errgroup.Group
		group.SetLimit(few)
		for _, l := range lookups {
			group.Go(func() error { inv.show(l); return nil })
		}
		_ = group.Wait()
	case whole.spotCheckErr != nil:
		failAll(lookups, whole.spotCheckErr)
	default:
		inv.mu.Lock()
		defer inv.mu.Unlock()
		for _, l := range lookups {
			inv.store.putAbsence(whole.started, l.query.id)
			l.finish(nil, notShown(l.query.id))
		}
	}
}
