// Package coalesce lets concurrent callers share one request to the cloud.
package coalesce

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// Patience is how long a caller waits for the cloud before it reports the delay
// and asks again. The request runs on, so one that is only slow still counts.
const Patience = 10 * time.Second

// joinable is how long a call takes on new callers. It is well within Patience,
// so that whoever asks again gets a new request and not the one that hangs.
const joinable = Patience / 2

// Group shares calls by key. The zero value is ready to use.
type Group[T any] struct {
	calls singleflight.Group
}

// Do calls fn, or joins a call in progress. A caller that gives up leaves fn
// running for the others, so fn must not use the caller's context.
func (g *Group[T]) Do(ctx context.Context, key string, fn func() (T, error)) (T, error) {
	results := g.calls.DoChan(key, func() (any, error) {
		defer time.AfterFunc(joinable, func() { g.calls.Forget(key) }).Stop()
		return fn()
	})
	select {
	case result := <-results:
		value, _ := result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

// Sleep waits for some time, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Cache remembers answers, but not errors, for a time. The zero value is ready
// to use, and remembers for good.
type Cache[T any] struct {
	MaxAge time.Duration

	calls   Group[T]
	entries sync.Map
}

type entry[T any] struct {
	value T
	at    time.Time
}

// Get returns what is remembered under a key, or else is Group.Do.
func (c *Cache[T]) Get(ctx context.Context, key string, fn func() (T, error)) (T, error) {
	known := func() (T, bool) {
		stored, _ := c.entries.Load(key)
		e, ok := stored.(entry[T])
		return e.value, ok && (c.MaxAge == 0 || time.Since(e.at) < c.MaxAge)
	}
	if value, ok := known(); ok {
		return value, nil
	}
	return c.calls.Do(ctx, key, func() (T, error) {
		if value, ok := known(); ok {
			return value, nil
		}
		value, err := fn()
		if err == nil {
			c.entries.Store(key, entry[T]{value, time.Now()})
		}
		return value, err
	})
}
