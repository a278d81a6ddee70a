package coalesce

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

func TestWhenBatchesGoOut(t *testing.T) {
	for name, c := range map[string]struct {
		// asks are the times of the calls, in milliseconds. Each time is also the call's query.
		asks       []int
		serveTakes time.Duration
		linger     time.Duration
		gap        func(Load) time.Duration
		lull       time.Duration
		// batches are "the time it went out: its queries".
		batches []string
	}{
		"a lone call only lingers": {
			asks: []int{0}, batches: []string{"3ms: [0]"}},
		"calls within the linger share a batch": {
			asks: []int{0, 1, 2}, batches: []string{"3ms: [0 1 2]"}},
		"calls soon after a batch wait for the gap": {
			asks: []int{0, 10, 40}, batches: []string{"3ms: [0]", "53ms: [10 40]"}},
		"the gap doubles up to MaxGap": {
			asks:    []int{0, 10, 60, 160, 360, 660},
			batches: []string{"3ms: [0]", "53ms: [10]", "153ms: [60]", "353ms: [160]", "653ms: [360]", "953ms: [660]"}},
		"a quiet spell resets the gap": {
			asks:    []int{0, 10, 60, 500, 510},
			batches: []string{"3ms: [0]", "53ms: [10]", "153ms: [60]", "503ms: [500]", "553ms: [510]"}},
		"with Linger, even the first call waits for others": {
			asks: []int{0, 10, 190, 600}, linger: 200 * ms, batches: []string{"200ms: [0 10 190]", "800ms: [600]"}},
		"with Gap, the last batch's size decides": {
			asks: []int{0, 1, 10, 30, 50}, gap: func(last Load) time.Duration { return time.Duration(last.Calls) * 10 * ms },
			batches: []string{"3ms: [0 1]", "23ms: [10]", "33ms: [30]", "53ms: [50]"}},
		"and so does the time that it took to gather, up to MaxGap": {
			asks: []int{0, 10, 400}, gap: func(last Load) time.Duration { return last.Within },
			batches: []string{"3ms: [0]", "303ms: [10]", "603ms: [400]"}},
		"with Lull, a gap ends once the calls do": {
			asks: []int{0, 10, 50, 90}, gap: func(Load) time.Duration { return time.Hour }, lull: 50 * ms,
			batches: []string{"3ms: [0]", "140ms: [10 50 90]"}},
		"a slow batch holds up no other": {
			asks: []int{0, 10}, serveTakes: time.Minute, batches: []string{"3ms: [0]", "53ms: [10]"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var (
					mu      sync.Mutex
					batches []string
					callers sync.WaitGroup
				)
				start := time.Now()
				batcher := Shared(300*ms, func(queries []int) ([]int, error) {
					mu.Lock()
					batches = append(batches, fmt.Sprint(time.Since(start), ": ", queries))
					mu.Unlock()
					time.Sleep(c.serveTakes)
					return queries, nil
				})
				batcher.Linger = c.linger
				batcher.Gap = c.gap
				batcher.Lull = c.lull
				for _, at := range c.asks {
					callers.Go(func() {
						time.Sleep(time.Duration(at) * ms)
						answer, err := batcher.Ask(t.Context(), at)
						assert.NoError(t, err)
						assert.Contains(t, answer, at, "a caller gets the answer of its own batch")
					})
				}
				callers.Wait()
				assert.Equal(t, c.batches, batches)
			})
		})
	}
}

func TestEveryCallerOfAFailedBatchGetsItsError(t *testing.T) {
	errDown := errors.New("down")
	for name, batcher := range map[string]*Batcher[int, int]{
		"Shared":    Shared(time.Second, func([]int) (int, error) { return 0, errDown }),
		"FinishAll": {Serve: func(calls []*Call[int, int]) { FinishAll(calls, errDown) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, call := range []*Call[int, int]{batcher.Start(1), batcher.Start(2)} {
					_, err := call.Wait(t.Context())
					assert.Equal(t, errDown, err)
					assert.Equal(t, errDown, call.Err())
				}
			})
		})
	}
}

func TestACallerThatGivesUpLeavesItsBatchRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batcher := Shared(time.Second, func(queries []string) ([]string, error) {
			time.Sleep(time.Minute)
			return queries, nil
		})
		patient := batcher.Start("patient")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := batcher.Ask(ctx, "hasty")
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		answer, err := patient.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"patient", "hasty"}, answer)
	})
}
