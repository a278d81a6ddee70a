package inventory

import (
	"context"
	"sync"
	"time"
)

const (
	// linger gathers callers that were woken together.
	linger = 3 * time.Millisecond
	minGap = 50 * time.Millisecond
)

// call is one caller's question, and its answer once done is closed.
type call[Q, A any] struct {
	query  Q
	done   chan struct{}
	answer A
	err    error
}

func (c *call[Q, A]) finish(answer A, err error) {
	c.answer, c.err = answer, err
	close(c.done)
}

func (c *call[Q, A]) wait(ctx context.Context) (A, error) {
	select {
	case <-c.done:
		return c.answer, c.err
	case <-ctx.Done():
		var none A
		return none, ctx.Err()
	}
}

// finishAll ends calls with no answer but an error, or the lack of one.
func finishAll[Q, A any](calls []*call[Q, A], err error) {
	var none A
	for _, c := range calls {
		c.finish(none, err)
	}
}

// batcher groups calls into rounds. A call after a quiet spell goes out at
// once; while calls keep coming, the gap between rounds doubles up to maxGap.
// Rounds overlap, so a slow one holds up no other.
type batcher[Q, A any] struct {
	// serve must finish each call exactly once.
	serve  func([]*call[Q, A])
	maxGap time.Duration

	mu        sync.Mutex
	pending   []*call[Q, A]
	gap       time.Duration
	lastRound time.Time
}

func (b *batcher[Q, A]) ask(ctx context.Context, query Q) (A, error) {
	c := &call[Q, A]{query: query, done: make(chan struct{})}
	b.add(c)
	return c.wait(ctx)
}

func (b *batcher[Q, A]) add(c *call[Q, A]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, c)
	if len(b.pending) > 1 {
		return
	}
	quiet := time.Since(b.lastRound)
	if quiet > b.maxGap {
		b.gap = 0
	} else {
		b.gap = min(max(2*b.gap, minGap), b.maxGap)
	}
	time.AfterFunc(max(linger, b.gap-quiet), b.dispatch)
}

func (b *batcher[Q, A]) dispatch() {
	b.mu.Lock()
	round := b.pending
	b.pending, b.lastRound = nil, time.Now()
	b.mu.Unlock()
	b.serve(round)
}
