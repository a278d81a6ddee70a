package inventory

import (
	"time"

	"k8s.io/klog/v2"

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
	}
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
	filter := openstack.ServerFilter{ChangedSince: inv.cursor().Add(-overlap)}
	err := inv.cloud.ListServers(inv.ctx, filter, func(page []openstack.Server) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.store.put(started, page...)
	})

	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err == nil && started.After(inv.caughtUpTo) {
		inv.caughtUpTo = started
	}
	return struct{}{}, err
}
