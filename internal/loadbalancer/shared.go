package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

// batchInterval is the least time between two reads of one kind.
const batchInterval = 250 * time.Millisecond

// shared is a read that concurrent Services make once. What it finds was read
// after each of them asked, and must not be changed.
type shared[T any] struct {
	batcher *coalesce.Batcher[[]string, index[T]]
}

// share returns a read whose callers ask by the keys that keysOf gives an object. A batch gathers callers for linger at least.
func share[T any](linger time.Duration, keysOf keyFunc[T], read func(keys []string) ([]T, error)) shared[T] {
	return shared[T]{newBatcher(linger, func(keys [][]string) (index[T], error) {
		objects, err := read(distinct(slices.Concat(keys...)))
		return newIndex(objects, keysOf), err
	})}
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func newBatcher[Q, A any](linger time.Duration, read func([]Q) (A, error)) *coalesce.Batcher[Q, A] {
	batcher := coalesce.Shared(batchInterval, read)
	batcher.Linger = linger
	return batcher
}

// find returns the objects that have any of some keys, and that the caller wants. With no keys, it looks at all that was read.
func (s shared[T]) find(ctx context.Context, isWanted func(*T) bool, keys ...string) ([]*T, error) {
	answer, err := s.batcher.Ask(ctx, keys)
	if len(keys) == 0 {
		return filter(answer.objects, isWanted), err
	}
	return filter(answer.under(keys...), isWanted), err
}

func anything[T any](*T) bool { return true }

func filter[T any](objects []*T, isWanted func(*T) bool) (wanted []*T) {
	for _, object := range objects {
		if isWanted(object) {
			wanted = append(wanted, object)
		}
	}
	return wanted
}

// keyFunc returns an object's ID, and the keys that it can be asked for by.
type keyFunc[T any] func(*T) (id string, keys []string)

// index lets each of many callers pick its few objects from one answer, without a look at the others'.
type index[T any] struct {
	// objects are allocated one by one, so that whoever keeps one does not keep the whole answer in memory.
	objects   []*T
	positions map[string][]int
}

// newIndex takes each object once. An answer that took several requests can have it twice.
func newIndex[T any](objects []T, keysOf keyFunc[T]) index[T] {
	x := index[T]{positions: map[string][]int{}}
	seen := map[string]bool{}
	for i := range objects {
		id, keys := keysOf(&objects[i])
		if seen[id] {
			continue
		}
		seen[id] = true
		for _, key := range keys {
			x.positions[key] = append(x.positions[key], len(x.objects))
		}
		x.objects = append(x.objects, new(objects[i]))
	}
	return x
}

// under returns the objects that have any of some keys, in the order of the answer.
func (x index[T]) under(keys ...string) (found []*T) {
	var positions []int
	for _, key := range keys {
		positions = append(positions, x.positions[key]...)
	}
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		found = append(found, x.objects[i])
	}
	return found
}
