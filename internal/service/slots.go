package service

import (
	"context"
	"sync"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
)

// maxSlotTime is how long a Service may keep a slot. It then carries on without, so
// that a few with hundreds of ports, or with a stuck load balancer, keep no other waiting.
const maxSlotTime = 5 * time.Minute

// slots limits how many Services are set up or torn down at once: --concurrent-service-syncs.
type slots chan struct{}

func newSlots(count int) slots { return make(slots, max(count, 1)) }

// slotsOf returns a cloud's own, so that one which does not answer cannot take them all.
func (c *Controller) slotsOf(scope *cloud.Scope) slots {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots[scope.Name] == nil {
		c.slots[scope.Name] = newSlots(c.concurrentSyncs)
	}
	return c.slots[scope.Name]
}

// take waits for a slot, for a value from waiver, or until ctx ends. It returns the function that frees the slot.
func (s slots) take(ctx context.Context, waiver <-chan struct{}) (free func()) {
	select {
	case s <- struct{}{}:
		leave := sync.OnceFunc(func() { <-s })
		expiry := time.AfterFunc(maxSlotTime, leave)
		return func() {
			expiry.Stop()
			leave()
		}
	case <-waiver:
	case <-ctx.Done():
	}
	return func() {}
}
