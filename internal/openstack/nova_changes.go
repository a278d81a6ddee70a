package openstack

import (
	"context"
	"net/url"
	"time"
)

const (
	// ChangesOverlap is how far back from a Cursor changes are read. It allows for commits
	// that land after their timestamp, and for skew between the clocks of Nova's own hosts.
	ChangesOverlap = 5 * time.Second
	// clockNoise is how far two readings of a steady clock can differ. A Date header has whole seconds.
	clockNoise = 2 * time.Second
)

// Cursor is a place in Nova's change feed.
type Cursor struct {
	// At is on the local clock.
	At time.Time
	// onNova is what Nova's clock showed then. It is zero in the first Cursor.
	onNova time.Time
}

// ListChanges hands onPage the servers that have changed since a Cursor, deleted ones
// too, and returns the next Cursor.
//
// Nova's clock may have been set since, and a change can be stamped by its old time or
// by its new one. So the list starts at the earlier of the two.
func (c *Client) ListChanges(ctx context.Context, from Cursor, onPage func([]Server)) (Cursor, error) {
	list := func(since time.Time) error {
		return c.listServers(ctx, url.Values{"changes-since": {timestamp(since.Add(-ChangesOverlap))}}, onPage)
	}
	now := time.Now()
	nowOnNova := c.NovaTime(now)
	since := c.NovaTime(from.At)
	if !from.onNova.IsZero() {
		since = earlier(since, from.onNova)
	}
	if err := list(since); err != nil {
		return from, err
	}
	// The answer itself may be the first to show that the clock was set back.
	if corrected := c.NovaTime(from.At); since.Sub(corrected) > clockNoise {
		if err := list(corrected); err != nil {
			return from, err
		}
	}
	return Cursor{At: now, onNova: earlier(nowOnNova, c.NovaTime(now))}, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
