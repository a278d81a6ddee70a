//go:build lab && linux

package dataplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Interval is the time between two new connections of a Load.
const Interval = time.Second / 20

// Request is one request of a Load, and what became of it.
type Request struct {
	// At is when it began, counted from the start of the Load.
	At     time.Duration
	Answer Answer
	Err    error

	isDone bool
}

// Load opens new connections at a steady rate, whatever becomes of earlier ones.
type Load struct {
	began   time.Time
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	requests Requests
}

// StartLoad starts a Load that runs until Stop, or until the test ends.
func (t T) StartLoad(client Client) *Load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &Load{began: time.Now(), stop: cancel}
	l.running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			l.mu.Lock()
			l.requests = append(l.requests, Request{At: time.Since(l.began)})
			l.mu.Unlock()
			l.running.Go(func() { l.send(t.Context(), client, i) })
			time.Sleep(time.Until(l.began.Add(time.Duration(i+1) * Interval)))
		}
	})
	return l
}

func (l *Load) send(ctx context.Context, client Client, index int) {
	answer, err := client.Ask(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests[index] = Request{At: l.requests[index].At, Answer: answer, Err: err, isDone: true}
}

// Elapsed returns how long the Load has run.
func (l *Load) Elapsed() time.Duration { return time.Since(l.began) }

// Finished returns the requests so far, up to the first that is still under way.
func (l *Load) Finished() Requests {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.requests, func(r Request) bool { return !r.isDone }); i >= 0 {
		return slices.Clone(l.requests[:i])
	}
	return slices.Clone(l.requests)
}

// Stop waits for the requests under way, and returns all that were made.
func (l *Load) Stop() Requests {
	l.stop()
	l.running.Wait()
	return l.Finished()
}

// streak is how many requests in a row show where traffic goes. If one Node in three is
// wrong, the chance that so many miss it is below one in a billion.
const streak = 60

// Streak returns no error once the latest requests all began after a time, succeeded, and were answered as wanted.
func (l *Load) Streak(after time.Duration, isWanted func(Answer) bool) error {
	requests := l.Finished()
	if len(requests) < streak || requests[len(requests)-streak].At < after {
		return errors.New("too few requests have finished")
	}
	for _, r := range requests[len(requests)-streak:] {
		if r.Err != nil {
			return fmt.Errorf("%s: %w", requests, r.Err)
		}
		if !isWanted(r.Answer) {
			return fmt.Errorf("an answer is %+v", r.Answer)
		}
	}
	return nil
}

// AwaitStreak waits until requests made from now on succeed, and are answered as wanted, for three seconds on end.
func (t T) AwaitStreak(what string, l *Load, isWanted func(Answer) bool) {
	t.Helper()
	now := l.Elapsed()
	t.Await(what, func() error { return l.Streak(now, isWanted) })
}

// FromAnyPod wants every answer.
func FromAnyPod(Answer) bool { return true }

// Requests are in the order in which they began.
type Requests []Request

// Failed returns those that got no answer.
func (rs Requests) Failed() Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return r.Err == nil })
}

// Outage returns the time from the first failed request to the request after the last.
func (rs Requests) Outage() time.Duration {
	failed := rs.Failed()
	if len(failed) == 0 {
		return 0
	}
	return failed[len(failed)-1].At - failed[0].At + Interval
}

func (rs Requests) String() string {
	failed := rs.Failed()
	text := fmt.Sprintf("%d of %d failed", len(failed), len(rs))
	if len(failed) > 0 {
		text += fmt.Sprintf(", from %.1f s to %.1f s, the first with %q", failed[0].At.Seconds(), failed[len(failed)-1].At.Seconds(), failed[0].Err)
	}
	return text
}
