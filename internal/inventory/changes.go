package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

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
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-inv.ctx.Done():
			return
		case now := <-ticker.C:
			// In its own goroutine, so that a request which hangs does not stop the next.
			go inv.poll(now)
		}
	}
}

func (inv *Inventory) poll(now time.Time) {
	inv.mu.Lock()
	inv.store.prune()
	hasRead := !inv.caughtUpTo.IsZero()
	inv.mu.Unlock()
	if !hasRead {
		return
	}
	if err := inv.catchUp(now.Add(-time.Second)); err != nil && inv.ctx.Err() == nil {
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
	ids := slices.Collect(maps.Keys(inv.store.changed))
	clear(inv.store.changed)
	return ids
}

// SearchHistory reads Nova's changes back to a time, which brings in the records
// of servers that were deleted before the inventory began.
func (inv *Inventory) SearchHistory(ctx context.Context, since time.Time) error {
	_, err := inv.searches.Ask(ctx, since)
	return err
}

// serveSearches keeps a Node that died months ago from holding up those that died today.
func (inv *Inventory) serveSearches(searches []*coalesce.Call[time.Time, struct{}]) {
	byAge := map[bool][]*coalesce.Call[time.Time, struct{}]{}
	for _, s := range searches {
		isOld := time.Since(s.Query) > 24*time.Hour
		byAge[isOld] = append(byAge[isOld], s)
	}
	for _, group := range byAge {
		earliest := slices.MinFunc(group, func(a, b *coalesce.Call[time.Time, struct{}]) int { return a.Query.Compare(b.Query) })
		go func() { coalesce.FinishAll(group, inv.storeChanges(inv.beginRead(), earliest.Query)) }()
	}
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
	// A read in progress may have begun too early, in which case it takes a second.
	for inv.cursor().Before(since) {
		if _, err := inv.changeReads.Do(inv.ctx, "", inv.readChanges); err != nil {
			return err
		}
	}
	return nil
}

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
		inv.caughtUpTo, inv.pollErr = started, nil
	}
	return struct{}{}, err
}
