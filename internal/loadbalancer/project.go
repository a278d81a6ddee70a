package loadbalancer

import (
	"context"
	"sync/atomic"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// A batch either asks for its own objects, or lists the whole project's. The first takes more requests,
// and the second brings others' records. This file chooses, so that what a batch costs follows its own size.

const (
	// maxSingleReads is how many objects are always read one by one.
	maxSingleReads = 3
	// recordsPerRequest is about how many records cost OpenStack as much as one more request.
	recordsPerRequest = 25
	// valuesPerRequest is about how many tags or names fit in one request.
	valuesPerRequest = 80
)

// projectList is the project's list of one kind of object.
type projectList[T any] struct {
	list func(context.Context) ([]T, error)
	// size is that of the last list. It is 0 until then, so the first large batch finds out.
	size atomic.Int64
}

func (l *projectList[T]) read(ctx context.Context) ([]T, error) {
	all, err := l.list(ctx)
	if err == nil {
		l.size.Store(int64(len(all)))
	}
	return all, err
}

// isCheaperThan compares the list with some requests that would bring some records in all.
func (l *projectList[T]) isCheaperThan(requests, records int) bool {
	return requests > 1 && int(l.size.Load()) <= (requests-1)*recordsPerRequest+records
}

func (l *projectList[T]) isCheaperThanSingleReads(count int) bool {
	return count > maxSingleReads && l.isCheaperThan(count, count)
}

// readEach returns at least what readOne does for each of some IDs.
func (l *projectList[T]) readEach(ctx context.Context, ids []string, readOne func(context.Context, string) ([]T, error)) (all []T, _ error) {
	if l.isCheaperThanSingleReads(len(ids)) {
		return l.read(ctx)
	}
	for _, id := range ids {
		found, err := readOne(ctx, id)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// readAny returns at least what listAny does for some values of a filter.
func (l *projectList[T]) readAny(ctx context.Context, values []string, listAny func(context.Context, ...string) ([]T, error)) ([]T, error) {
	switch {
	case len(values) == 0:
		return nil, nil
	case l.isCheaperThan(requestsFor(values), len(values)):
		return l.read(ctx)
	}
	return listAny(ctx, values...)
}

func requestsFor(values []string) int { return (len(values) + valuesPerRequest - 1) / valuesPerRequest }

// showOrSkip leaves out an object that cannot be read, so that one Service's bad ID fails no
// other. Whoever misses an object asks for it alone.
func showOrSkip[T any](show func(context.Context, string) (T, error)) func(context.Context, string) ([]T, error) {
	return func(ctx context.Context, id string) ([]T, error) {
		object, err := show(ctx, id)
		switch {
		case err == nil:
			return []T{object}, nil
		case openstack.WasNotCarriedOut(err):
			return nil, nil
		}
		return nil, err
	}
}
