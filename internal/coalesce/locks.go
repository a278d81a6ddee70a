package coalesce

import (
	"context"
	"sync"
)

// Locks are mutexes by name, whose waits can be cancelled. The zero value is
// ready to use.
type Locks struct {
	mu sync.Mutex
	// held has a channel for each lock that is taken, closed when it is let go.
	held map[string]chan struct{}
}

// Lock waits for a lock, and returns the function that lets it go.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		released, isOurs := l.try(name)
		if isOurs {
			return func() { l.release(name, released) }, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Locks) release(name string, released chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, name)
	close(released)
}

// try takes a lock if it is free. Either way, it returns the holder's channel.
func (l *Locks) try(name string) (released chan struct{}, isOurs bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, isHeld := l.held[name]; isHeld {
		return released, false
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[name] = make(chan struct{})
	return l.held[name], true
}
