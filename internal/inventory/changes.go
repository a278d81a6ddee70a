package inventory

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

const pollInterval = 10 * time.Second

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
	hasRead := !inv.caughtUpTo.At.IsZero()
	inv.mu.Unlock()
	if !hasRead {
		return
	}
	err := inv.CatchUp(inv.ctx, now.Add(-time.Second))
	if err != nil && inv.ctx.Err() == nil {
		klog.ErrorS(err, "Cannot read Nova's changes")
		inv.mu.Lock()
		inv.pollErr = err
		inv.mu.Unlock()
	}
}

// Lag returns nil while polls are being answered, however slowly, and otherwise why the inventory is behind.
func (inv *Inventory) Lag() error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if time.Since(inv.polledAt) <= 2*pollInterval+coalesce.Patience/2 {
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

// CatchUp returns once every change made before a time is in the inventory.
func (inv *Inventory) CatchUp(ctx context.Context, since time.Time) error {
	// A read in progress may have begun too early, in which case another is needed.
	for inv.cursor().At.Before(since) {
		if _, err := inv.changeReads.Do(ctx, "", inv.readChanges); err != nil {
			return err
		}
	}
	return nil
}

// cursor returns the time up to which the change feed has been read.
func (inv *Inventory) cursor() openstack.Cursor {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.caughtUpTo
}

func (inv *Inventory) readChanges() (struct{}, error) {
	started := inv.beginRead()
	next, err := inv.cloud.ListChanges(inv.ctx, inv.cursor(), inv.storeAs(started))

	inv.mu.Lock()
	defer inv.mu.Unlock()
	if err == nil && next.At.After(inv.caughtUpTo.At) {
		inv.caughtUpTo = next
		inv.polledAt = time.Now()
		inv.pollErr = nil
	}
	return struct{}{}, err
}

// storeAs returns the function that stores the pages of a read that began at a time.
func (inv *Inventory) storeAs(started time.Time) func([]openstack.Server) {
	return func(page []openstack.Server) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.store.put(started, page...)
	}
}
