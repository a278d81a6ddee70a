package service

import (
	"context"
	"sync"
)

// slots limits how many Services are set up or torn down at once: --concurrent-service-syncs.
type slots struct {
	taken chan struct{}

	mu sync.Mutex
	// letThrough is closed to end the wait of the published Services.
	letThrough chan struct{}
}

func newSlots(count int) *slots {
	return &slots{taken: make(chan struct{}, max(count, 1)), letThrough: make(chan struct{})}
}

// take waits for a slot, or until ctx ends, and returns the function that frees it.
func (s *slots) take(ctx context.Context, isPublished bool) (free func()) {
	var letThrough chan struct{}
	if isPublished {
		s.mu.Lock()
		letThrough = s.letThrough
		s.mu.Unlock()
	}
	select {
	case s.taken <- struct{}{}:
		return func() { <-s.taken }
	case <-letThrough:
	case <-ctx.Done():
	}
	return func() {}
}

// letPublishedThrough lets the published Services that are waiting go on without a slot. They carry
// traffic, so their members must not wait behind load balancers that take minutes to build.
func (s *slots) letPublishedThrough() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.letThrough)
	s.letThrough = make(chan struct{})
}
