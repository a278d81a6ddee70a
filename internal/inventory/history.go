package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// historyQuery asks for the changes since a time, to the servers under a key or, with no key, to all.
type historyQuery struct {
	since time.Time
	key   string
}

type historySearch = coalesce.Call[historyQuery, struct{}]

// SearchHistory reads Nova's changes back to a time, which brings in the records
// of servers that were deleted before the inventory began.
func (inv *Inventory) SearchHistory(ctx context.Context, since time.Time) error {
	_, err := inv.searches.Ask(ctx, historyQuery{since: since})
	return err
}

// SearchHistoryOf is SearchHistory for one server. It costs nothing for the rest of the
// project, but misses a server that was never seen and is not named as its Node is.
func (inv *Inventory) SearchHistoryOf(ctx context.Context, id, nodeName string, since time.Time) error {
	inv.mu.Lock()
	key := inv.store.keyOf(id, nodeKey(nodeName))
	inv.mu.Unlock()
	_, err := inv.searches.Ask(ctx, historyQuery{since: since, key: key})
	return err
}

// serveSearches serves a batch with at most three reads: one by name, one for the last day,
// and one for older times. A Node that died months ago then holds up none that died today.
func (inv *Inventory) serveSearches(searches []*historySearch) {
	var named, recent, old []*historySearch
	var keys []string
	for _, search := range searches {
		switch {
		case search.Query.key != "":
			named = append(named, search)
			keys = append(keys, search.Query.key)
		case time.Since(search.Query.since) > 24*time.Hour:
			old = append(old, search)
		default:
			recent = append(recent, search)
		}
	}
	if len(named) > 0 {
		go inv.serveSearchesWithOneRead(named, tightFilter(keys))
	}
	go inv.serveSearchesWithOneRead(recent, nameFilter{})
	go inv.serveSearchesWithOneRead(old, nameFilter{})
}

func (inv *Inventory) serveSearchesWithOneRead(searches []*historySearch, names nameFilter) {
	if len(searches) == 0 {
		return
	}
	earliest := slices.MinFunc(searches, func(a, b *historySearch) int { return a.Query.since.Compare(b.Query.since) })
	started := inv.beginRead()
	err := inv.listServers(names, earliest.Query.since.Add(-openstack.ChangesOverlap), inv.storeAs(started))
	coalesce.FinishAll(searches, err)
}
