package service

import "context"

// slots limits how many Services are set up or torn down at once: --concurrent-service-syncs.
type slots chan struct{}

func newSlots(count int) slots { return make(slots, max(count, 1)) }

// take waits for a slot, for a value from waiver, or until ctx ends. It returns the function that frees the slot.
func (s slots) take(ctx context.Context, waiver <-chan struct{}) (free func()) {
	select {
	case s <- struct{}{}:
		return func() { <-s }
	case <-waiver:
	case <-ctx.Done():
	}
	return func() {}
}
