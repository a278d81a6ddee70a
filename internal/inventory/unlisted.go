package inventory

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	// absenceMemory is how long an absent server is left to the change feed before it is
	// due to be read by ID again. The feed does not show one whose cell has come back.
	absenceMemory = 5 * time.Minute
	// spotChecks is how many of the servers that a whole listing lacks are read by ID.
	spotChecks = 2
	// otherCloudsWait is how long other clouds get to find a server under its Node's name. Their rounds are up to maxGap apart.
	otherCloudsWait = maxGap + time.Second
)

// dropWithdrawn waits a moment for other clouds to find the servers that this one has not listed, and
// returns the lookups that are still needed. Otherwise every cloud would list its whole project for the others' Nodes.
func dropWithdrawn(unlisted []*lookup) []*lookup {
	ctx, cancel := context.WithTimeout(context.Background(), otherCloudsWait)
	defer cancel()
	if len(unlisted) > maxDirectLookups {
		for _, l := range unlisted {
			if l.Query.withdrawn == nil {
				continue
			}
			select {
			case <-l.Query.withdrawn:
			case <-ctx.Done():
			}
		}
	}
	return slices.DeleteFunc(unlisted, func(l *lookup) bool {
		select {
		case <-l.Query.withdrawn:
			l.Finish(nil, context.Canceled)
			return true
		default:
			return false
		}
	})
}

// serveUnlisted serves lookups by ID that were not found under the Node's name:
// the server has another name, or the ID is no server's, as on bare metal.
//
// An ID that is already known to be absent never has the project listed again.
func (inv *Inventory) serveUnlisted(lookups []*lookup) {
	var absent, unknown []*lookup
	inv.mu.Lock()
	for _, l := range lookups {
		if inv.store.use(l.Query.id).isAbsent() {
			absent = append(absent, l)
		} else {
			unknown = append(unknown, l)
		}
	}
	whole := inv.wholeListingLocked(unknown)
	due, absent := inv.splitDueLocked(absent)
	inv.mu.Unlock()

	if whole == nil {
		inv.showByID(unknown)
	} else {
		go inv.serveFromWhole(whole, unknown)
	}
	inv.showByID(due)
	inv.serveFromFeed(absent)
}

// splitDueLocked picks the few absent servers that are most overdue for a read by ID.
func (inv *Inventory) splitDueLocked(absent []*lookup) (due, rest []*lookup) {
	absentAt := func(l *lookup) time.Time { return inv.store.records[l.Query.id].absentAt }
	slices.SortStableFunc(absent, func(a, b *lookup) int { return absentAt(a).Compare(absentAt(b)) })
	count := 0
	for count < min(len(absent), maxDirectLookups) && time.Since(absentAt(absent[count])) >= absenceMemory {
		count++
	}
	return absent[:count], absent[count:]
}

// serveFromFeed serves lookups of absent servers. The change feed shows those that have appeared.
func (inv *Inventory) serveFromFeed(absent []*lookup) {
	if err := inv.CatchUp(inv.ctx, latestSince(absent)); err != nil {
		coalesce.FinishAll(absent, err)
		return
	}
	absent = inv.answerKnown(absent)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, l := range absent {
		inv.store.use(l.Query.id).stillAbsentAt = inv.caughtUpTo.At
		l.Finish(nil, notShown(l.Query.id))
	}
}

// wholeListingLocked returns a listing of the whole project, or nil if reading
// the servers one by one is cheaper.
func (inv *Inventory) wholeListingLocked(lookups []*lookup) *listing {
	if len(lookups) <= maxDirectLookups {
		return nil
	}
	strictest := Freshness{
		Since:      latestSince(lookups),
		MustReread: slices.ContainsFunc(lookups, func(l *lookup) bool { return l.Query.MustReread }),
	}
	if l := inv.findListingLocked(strictest, func(l *listing) bool { return l.filter.isEverything() }); l != nil {
		return l
	}
	return inv.startListingLocked(nameFilter{})
}

func (inv *Inventory) serveFromWhole(whole *listing, lookups []*lookup) {
	inv.mu.Lock()
	isReused := whole.isDone
	inv.mu.Unlock()
	if err := inv.await(whole, latestSince(lookups)); err != nil {
		coalesce.FinishAll(lookups, err)
		return
	}
	lookups, isIncomplete, err := inv.spotCheck(whole, inv.answerKnown(lookups))

	switch {
	case isIncomplete && isReused:
		// A cell may have come back since, and a new list would show its servers.
		inv.mu.Lock()
		inv.listings = slices.DeleteFunc(inv.listings, func(l *listing) bool { return l.isDone })
		inv.mu.Unlock()
		inv.serveServers(lookups)
	case isIncomplete:
		// A few at a time, so that other requests get their share of the rate limit.
		inv.showAll(lookups, maxDirectLookups, inv.showUnlessKnown)
	case err != nil:
		coalesce.FinishAll(lookups, err)
	default:
		inv.mu.Lock()
		defer inv.mu.Unlock()
		for _, l := range lookups {
			inv.store.putAbsence(whole.started, l.Query.id)
			l.Finish(nil, notShown(l.Query.id))
		}
	}
}

// spotCheck serves some of the lookups that a listing lacks by ID, and returns
// the rest. A list omits the servers of a down cell, and those of other projects
// that an administrator can still read; a read by ID tells these from absence.
func (inv *Inventory) spotCheck(whole *listing, lookups []*lookup) (rest []*lookup, isIncomplete bool, err error) {
	inv.mu.Lock()
	isSpotChecked := whole.isSpotChecked
	inv.mu.Unlock()
	if isSpotChecked || len(lookups) == 0 {
		return lookups, false, nil
	}

	sample := lookups[:min(len(lookups), spotChecks)]
	inv.showAll(sample, spotChecks, inv.show)
	for _, l := range sample {
		if l.Err() == nil {
			isIncomplete = true
		} else if !openstack.Is(l.Err(), openstack.NotFound) {
			err = l.Err()
		}
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	whole.isSpotChecked = !isIncomplete && err == nil
	return lookups[len(sample):], isIncomplete, err
}

// showUnlessKnown spares a read that another batch has made while this one waited.
func (inv *Inventory) showUnlessKnown(l *lookup) {
	if len(inv.answerKnown([]*lookup{l})) > 0 {
		inv.show(l)
	}
}

func (inv *Inventory) showAll(lookups []*lookup, atATime int, show func(*lookup)) {
	var group errgroup.Group
	group.SetLimit(atATime)
	for _, l := range lookups {
		group.Go(func() error {
			show(l)
			return nil
		})
	}
	_ = group.Wait() // Each error has gone to its lookup.
}
