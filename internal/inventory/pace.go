package inventory

import (
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

// A round of lookups goes out at once while the cloud is hardly being asked. Two things make the next one wait,
// and so gather more lookups: the rate limit running low, and lookups that come in a flood.
const (
	maxGap = time.Second
	// lull is how long after the last lookup a round goes out in any case, so that the end of a flood does not wait for maxGap.
	lull = 200 * time.Millisecond

	// Below comfortableSpare requests, each one fewer adds gapPerRequest. So under a steady
	// load the gap settles where the rounds use up the rate limit, and no request queues for it.
	comfortableSpare = 30
	gapPerRequest    = 10 * time.Millisecond

	// Each lookup of the last round adds gapPerLookup to the gap. Above 40 lookups a second, each
	// round is therefore larger than the last, until the gap is maxGap. Below that, rounds shrink.
	gapPerLookup = 25 * time.Millisecond

	// maxDirectLookups is the most lookups that get a request each.
	maxDirectLookups = 3
	// maxNarrowLookups is the most names for which a pattern still matches little else.
	maxNarrowLookups = 8
)

// gapAfter returns the least time from one round to the next.
func (inv *Inventory) gapAfter(last coalesce.Load) time.Duration {
	shortfall := comfortableSpare - inv.cloud.SpareRequests()
	return max(gapForLoad(last), time.Duration(shortfall*float64(gapPerRequest)))
}

func gapForLoad(last coalesce.Load) time.Duration {
	gap := time.Duration(last.Calls) * gapPerLookup
	isFlood := last.Calls > maxDirectLookups && gap > last.Within
	if !isFlood {
		return gap
	}
	// The faster a flood, the sooner it gets a long gap.
	growth := float64(gap) / float64(max(last.Within, time.Millisecond))
	return time.Duration(float64(gap) * growth)
}

// canReadOneByOne reports whether a round is small enough, for the load, to give each lookup its own request.
func (inv *Inventory) canReadOneByOne(size int) bool {
	return size <= 1 || size <= maxDirectLookups && inv.cloud.SpareRequests() >= comfortableSpare
}

// fewJoinsLocked returns the most joining Nodes that are listed by their own names, and not with their
// whole pools. SQL's LIKE has no classes of characters, so there a few names already match a whole pool.
func (inv *Inventory) fewJoinsLocked() int {
	if inv.syntax == likeSyntax {
		return maxDirectLookups
	}
	return maxNarrowLookups
}
