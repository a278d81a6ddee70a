package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const (
	pollInterval = 10 * time.Second
	// overlap allows for commits that land after their timestamp, and for skew
	// between the clocks of Nova's own hosts.
	overlap = 5 * time.Second
)

// Poll follows Nova's change feed until the inventory's context ends.
func (inv *Inventory) Poll() {
	// The only error is that the context has ended.
	_ = wait.PollUntilContextCancel(inv.ctx, pollInterval, false, func(context.Context) (isDone bool, _ error) {
		// Each poll has its own goroutine, so that a request which hangs does not stop the next.
		go inv.poll(time.Now())
		return false, nil
	})
}

func (inv *Inventory) poll(now time.Time) {
	inv.mu.Lock()
	inv.store.prune()
	hasRead := !inv.caughtUpTo.IsZero()
	inv.mu.Unlock()
	if !hasRead {
		return
	}
	err := inv.catchUp(now.Add(-time.Second))
	if err != nil && inv.ctx.Err() == nil {
		klog.ErrorS(err, "Cannot read Nova's changes")
		inv.mu.Lock()
		inv.pollErr = err
		inv.mu.Unlock()
	}
}

// Lag returns nil while polling works, and otherwise why the inventory is behind.
func (inv *Inventory) Lag() error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if time.Since(inv.caughtUpTo) <= 2*pollInterval+coalesce.Patience/2 {
		return nil
	}
	return cmp.Or(inv.pollErr, context.DeadlineExceeded)
}

// TakeChanges returns the IDs of the servers whose state, place or flavor has
// changed since it was last called. It is for one consumer.
func (inv *Inventory) TakeChanges() []string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	ids := inv.store.changed.UnsortedList()
	clear(inv.store.changed)
	return ids
}

// SearchHistory reads Nova's changes back to a time, which brings in the records
// of servers that were deleted before the inventory began.
func (inv *Inventory) SearchHistory(ctx context.Context, since time.Time) error {
	_, err := inv.searches.Ask(ctx, since)
	return err
}

// historySearch is a call of SearchHistory.
type historySearch = coalesce.Call[time.Time, struct{}]

// serveSearches serves a batch with at most two reads: one for the last day, and one
// for older times. A Node that died months ago then holds up none that died today.
func (inv *Inventory) serveSearches(searches []*historySearch) {
	var recent, old []*historySearch
	for _, search := range searches {
		if time.Since(search.Query) > 24*time.Hour {
			old = append(old, search)
		} else {
			recent = append(recent, search)
		}
	}
	go inv.serveSearchesWithOneRead(recent)
	go inv.serveSearchesWithOneRead(old)
}

func (inv *Inventory) serveSearchesWithOneRead(searches []*historySearch) {
	if len(searches) == 0 {
		return
	}
	earliest := slices.MinFunc(searches, func(a, b *historySearch) int { return a.Query.Compare(b.Query) })
	started := inv.beginRead()
	err := inv.storeChanges(started, earliest.Query)
	coalesce.FinishAll(searches, err)
}

func (inv *Inventory) storeChanges(started, since time.Time) error {
	return inv.cloud.ListServers(inv.ctx, openstack.ServerFilter{ChangedSince: since.Add(-overlap)}, func(page []openstack.Server) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.store.put(started, page...)
	})
}

// catchUp returns once every change made before a time is in the store.
func (inv *Inventory) catchUp(since time.Time) error {
	// A read in progress may have begun too early, in which case another is needed.
	for inv.cursor().Before(since) {
		if _, err := inv.changeReads.Do(inv.ctx, "", inv.readChanges); err != nil {
			return err
		}
	}
	return nil
}

// cursor returns the time up to which the change feed has been read.
func (inv *Inventory) cursor() time.Time {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.caughtUpTo
}

func (inv *Inventory) readChanges() (struct{}, error) {
	started := inv.beginRead()
	err := inv.storeChanges(started, inv.cursor())

	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err == nil && started.After(inv.caughtUpTo) {
		inv.caughtUpTo = started
		inv.pollErr = nil
	}
	return struct{}{}, err
}
