// Package coalesce lets concurrent callers share one request to the cloud. A Group
// shares identical calls, a Cache also remembers their answers, a Batcher combines
// different calls into one, and Locks make calls take turns.
package coalesce

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
)

// Patience is how long a caller waits for the cloud before it reports the delay
// and asks again. The request runs on, so one that is only slow still counts.
const Patience = 10 * time.Second

// joinWindow is how long new callers may join a call in progress. It is well within
// Patience, so that whoever asks again gets a new request and not the one that hangs.
const joinWindow = 4 * time.Second

// Group shares calls by key. The zero value is ready to use.
type Group[T any] struct {
	calls singleflight.Group
}

// Do calls fn, or joins a call in progress. A caller that gives up leaves fn
// running for the others, so fn must not use the caller's context.
func (g *Group[T]) Do(ctx context.Context, key string, fn func() (T, error)) (T, error) {
	results := g.calls.DoChan(key, func() (any, error) {
		forget := time.AfterFunc(joinWindow, func() { g.calls.Forget(key) })
		defer forget.Stop()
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
