package coalesce

import (
	"context"
	"sync"
	"time"
)

const (
	// linger is the least that a batch waits, so that it gathers callers that were woken together.
	linger = 3 * time.Millisecond
	// minGap is the first gap between two batches once calls keep coming.
	minGap = 50 * time.Millisecond
)

// Call is one caller's question, and in the end its answer.
type Call[Q, A any] struct {
	Query Q

	done   chan struct{}
	answer A
	err    error
}

// NewCall returns a Call that has yet to be finished.
func NewCall[Q, A any](query Q) *Call[Q, A] {
	return &Call[Q, A]{Query: query, done: make(chan struct{})}
}

// Finish gives the answer. It must be called once.
func (c *Call[Q, A]) Finish(answer A, err error) {
	c.answer = answer
	c.err = err
	close(c.done)
}

// Wait returns the answer.
func (c *Call[Q, A]) Wait(ctx context.Context) (A, error) {
	select {
	case <-c.done:
		return c.answer, c.err
	case <-ctx.Done():
		var none A
		return none, ctx.Err()
	}
}

// Err returns the error of a finished Call.
func (c *Call[Q, A]) Err() error { return c.err }

// FinishAll ends calls with the zero answer and an error, which may be nil.
func FinishAll[Q, A any](calls []*Call[Q, A], err error) {
	var none A
	for _, c := range calls {
		c.Finish(none, err)
	}
}

// Batcher groups calls into batches. A call after a quiet spell goes out at
// once; while calls keep coming, the gap between batches doubles, or follows Gap, up to MaxGap.
// Batches overlap, so a slow one holds up no other.
type Batcher[Q, A any] struct {
	// Serve must finish each call exactly once.
	Serve  func([]*Call[Q, A])
	MaxGap time.Duration
	// Linger, if it is set, is how long every batch waits for more calls. It is for callers that are in no hurry.
	Linger time.Duration
	// Gap, if it is set, takes the place of the doubling. It is given the Load that the last batch showed.
	Gap func(Load) time.Duration
	// Lull, if it is set, ends a gap early once no call has come for that long: there is nothing more to wait for.
	Lull time.Duration

	mu        sync.Mutex
	pending   []*Call[Q, A]
	gap       time.Duration
	lastCall  time.Time
	dueAt     time.Time
	lastBatch time.Time
	lastLoad  Load
}

// Load is how many calls a batch had, and the time since the batch before it.
type Load struct {
	Calls  int
	Within time.Duration
}

// Shared returns a Batcher whose callers all get the one answer of their batch,
// which they must not change. The read always begins after they asked.
func Shared[Q, A any](maxGap time.Duration, read func([]Q) (A, error)) *Batcher[Q, A] {
	return &Batcher[Q, A]{MaxGap: maxGap, Serve: func(calls []*Call[Q, A]) {
		queries := make([]Q, len(calls))
		for i, c := range calls {
			queries[i] = c.Query
		}
		answer, err := read(queries)
		for _, c := range calls {
			c.Finish(answer, err)
		}
	}}
}

// Ask joins the next batch, and waits for its answer.
func (b *Batcher[Q, A]) Ask(ctx context.Context, query Q) (A, error) {
	return b.Start(query).Wait(ctx)
}

// Start joins the next batch, and does not wait.
func (b *Batcher[Q, A]) Start(query Q) *Call[Q, A] {
	c := NewCall[Q, A](query)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, c)
	b.lastCall = time.Now()
	if len(b.pending) > 1 {
		return c // The first call of the batch has set the timer.
	}
	quiet := time.Since(b.lastBatch)
	switch {
	case quiet > b.MaxGap:
		b.gap = 0
	case b.Gap != nil:
		b.gap = min(b.Gap(b.lastLoad), b.MaxGap)
	default:
		b.gap = min(max(2*b.gap, minGap), b.MaxGap)
	}
	b.dueAt = b.lastCall.Add(max(linger, b.Linger, b.gap-quiet))
	time.AfterFunc(b.untilDueLocked(), b.dispatchIfDue)
	return c
}

func (b *Batcher[Q, A]) untilDueLocked() time.Duration {
	if b.Lull == 0 {
		return time.Until(b.dueAt)
	}
	return min(time.Until(b.dueAt), b.Lull-time.Since(b.lastCall))
}

func (b *Batcher[Q, A]) dispatchIfDue() {
	b.mu.Lock()
	if wait := b.untilDueLocked(); wait > 0 {
		time.AfterFunc(wait, b.dispatchIfDue)
		b.mu.Unlock()
		return
	}
	batch := b.pending
	b.pending = nil
	b.lastLoad = Load{Calls: len(batch), Within: time.Since(b.lastBatch)}
	b.lastBatch = time.Now()
	b.mu.Unlock()
	b.Serve(batch)
}
