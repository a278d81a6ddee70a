package coalesce

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhoGetsALockAndWhen(t *testing.T) {
	// A caller holds its lock for ten seconds.
	type caller struct {
		name             string
		asksAt, patience time.Duration
	}
	for name, c := range map[string]struct {
		callers []caller
		// outcomes are in the order in which they happen.
		outcomes []string
	}{
		"callers of one lock take turns": {
			callers:  []caller{{name: "a"}, {name: "a", asksAt: time.Second}, {name: "a", asksAt: 2 * time.Second}},
			outcomes: []string{"got a at 0s", "got a at 10s", "got a at 20s"},
		},
		"another name is another lock": {
			callers:  []caller{{name: "a"}, {name: "b", asksAt: time.Second}},
			outcomes: []string{"got a at 0s", "got b at 1s"},
		},
		"a released lock is free": {
			callers:  []caller{{name: "a"}, {name: "a", asksAt: 15 * time.Second}},
			outcomes: []string{"got a at 0s", "got a at 15s"},
		},
		"a caller that gives up neither takes the lock nor frees it": {
			callers:  []caller{{name: "a"}, {name: "a", asksAt: time.Second, patience: time.Second}, {name: "a", asksAt: 3 * time.Second}},
			outcomes: []string{"got a at 0s", "gave up on a at 2s", "got a at 10s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var (
					locks    Locks
					mu       sync.Mutex
					outcomes []string
					callers  sync.WaitGroup
				)
				start := time.Now()
				note := func(what string) {
					mu.Lock()
					defer mu.Unlock()
					outcomes = append(outcomes, what+" at "+time.Since(start).String())
				}
				for _, caller := range c.callers {
					callers.Go(func() {
						time.Sleep(caller.asksAt)
						ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(caller.patience, time.Hour))
						defer cancel()
						unlock, err := locks.Lock(ctx, caller.name)
						if err != nil {
							assert.ErrorIs(t, err, context.DeadlineExceeded)
							note("gave up on " + caller.name)
							return
						}
						defer unlock()
						note("got " + caller.name)
						time.Sleep(10 * time.Second)
					})
				}
				callers.Wait()
				assert.Equal(t, c.outcomes, outcomes)
				assert.Empty(t, locks.held, "a released lock takes no memory")
			})
		})
	}
}
