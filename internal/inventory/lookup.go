package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// serverQuery asks for a server by ID or, with no ID, for a key's namesakes.
type serverQuery struct {
	Freshness

	id, key string
	// withdrawn is nil unless other clouds are being asked too. It is closed when the answer is no longer needed.
	withdrawn <-chan struct{}
}

type lookup = coalesce.Call[serverQuery, []openstack.Server]

func (inv *Inventory) lookUp(ctx context.Context, q serverQuery) ([]openstack.Server, error) {
	inv.mu.Lock()
	q.key = inv.store.keyOf(q.id, q.key)
	servers, isKnown, err := inv.answerLocked(q)
	inv.mu.Unlock()
	if isKnown {
		return servers, err
	}
	return inv.serverLookups.Ask(ctx, q)
}

func (inv *Inventory) lookUpOne(ctx context.Context, q serverQuery) (openstack.Server, error) {
	servers, err := inv.lookUp(ctx, q)
	if err != nil {
		return openstack.Server{}, err
	}
	return servers[0], nil
}

// answerLocked answers from the store, if that is fresh enough.
func (inv *Inventory) answerLocked(q serverQuery) (_ []openstack.Server, isKnown bool, _ error) {
	isCaughtUp := !inv.caughtUpTo.At.Before(q.Since)
	isCurrent := func(l *listing) bool { return l.isDone && (isCaughtUp || !l.started.Before(q.Since)) }

	if q.id == "" {
		l := inv.findListingLocked(q.Freshness, func(l *listing) bool { return isCurrent(l) && l.filter.covers(q.key) })
		if l == nil {
			return nil, false, nil
		}
		return inv.store.namesakes(q.key, l.started), true, nil
	}

	r := inv.store.use(q.id)
	if !r.isVisible() {
		if !r.isAbsentSince(q.Since) {
			return nil, false, nil
		}
		return nil, true, notShown(q.id)
	}
	isFresh := !r.readAt.Before(q.Since) || r.server.Status == openstack.Deleted ||
		inv.findListingLocked(q.Freshness, func(l *listing) bool { return isCurrent(l) && !r.readAt.Before(l.started) }) != nil
	if !isFresh {
		return nil, false, nil
	}
	return []openstack.Server{r.server.Clone()}, true, nil
}

// answerKnown finishes the lookups that the store can answer, and returns the rest.
func (inv *Inventory) answerKnown(lookups []*lookup) []*lookup {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	var unanswered []*lookup
	for _, l := range lookups {
		servers, isKnown, err := inv.answerLocked(l.Query)
		if isKnown {
			l.Finish(servers, err)
		} else {
			unanswered = append(unanswered, l)
		}
	}
	return unanswered
}

// serveServers serves a batch. A few lookups ask for just what they need, so they
// never wait for a long list. Many share listings.
func (inv *Inventory) serveServers(lookups []*lookup) {
	lookups = inv.answerKnown(lookups)

	inv.mu.Lock()
	defer inv.mu.Unlock()
	shares := map[*listing][]*lookup{}
	var joining, rereading []*lookup
	for _, l := range lookups {
		switch shared := inv.listingToShareLocked(l, len(lookups)); {
		case shared != nil:
			shares[shared] = append(shares[shared], l)
		case l.Query.MustReread:
			rereading = append(rereading, l)
		default:
			joining = append(joining, l)
		}
	}

	for shared, group := range shares {
		go inv.join(shared, group)
	}
	if len(joining) > inv.fewJoinsLocked() {
		inv.serveByListLocked(joining, familyFilter)
	} else {
		inv.serveNarrowlyLocked(joining)
	}
	inv.serveNarrowlyLocked(rereading)
}

// listingToShareLocked returns the listing, if any, that is to serve one lookup of a batch of some size.
func (inv *Inventory) listingToShareLocked(l *lookup, batchSize int) *listing {
	if inv.canReadOneByOne(batchSize) {
		return nil
	}
	mayWait := batchSize > inv.fewJoinsLocked() || l.Query.MustReread && batchSize > maxDirectLookups
	return inv.findListingLocked(l.Query.Freshness, func(other *listing) bool {
		return other.filter.covers(l.Query.key) && (other.isDone || mayWait)
	})
}

// serveNarrowlyLocked reads just the servers that are asked for, or as few more as a pattern allows.
func (inv *Inventory) serveNarrowlyLocked(lookups []*lookup) {
	if inv.canReadOneByOne(len(lookups)) {
		lookups = inv.showByID(lookups)
	}
	inv.serveByListLocked(lookups, tightFilter)
}

func (inv *Inventory) serveByListLocked(lookups []*lookup, filterOf func([]string) nameFilter) {
	if len(lookups) > 0 {
		go inv.serveFrom(inv.startListingLocked(filterOf(keysOf(lookups))), lookups)
	}
}

// join serves lookups from a listing that others started. If that stalls they are served
// anew, or else a request that hangs would hold them up long after the cloud is back.
func (inv *Inventory) join(shared *listing, lookups []*lookup) {
	if inv.awaitEndOrStall(shared) {
		inv.serveFrom(shared, lookups)
	} else {
		inv.serveServers(lookups)
	}
}

// showByID starts a read for each lookup by ID, and returns the others.
func (inv *Inventory) showByID(lookups []*lookup) []*lookup {
	var byName []*lookup
	for _, l := range lookups {
		if l.Query.id == "" {
			byName = append(byName, l)
		} else {
			go inv.show(l)
		}
	}
	return byName
}

func (inv *Inventory) show(l *lookup) {
	started := inv.beginRead()
	server, err := inv.cloud.Server(inv.ctx, l.Query.id)

	inv.mu.Lock()
	defer inv.mu.Unlock()
	switch {
	case openstack.Is(err, openstack.NotFound):
		inv.store.putDenial(started, l.Query.id)
		l.Finish(nil, notShown(l.Query.id))
	case err != nil:
		l.Finish(nil, err)
	default:
		inv.store.put(started, server)
		l.Finish([]openstack.Server{server.Clone()}, nil)
	}
}

// serveFrom serves lookups whose keys a listing covers.
func (inv *Inventory) serveFrom(shared *listing, lookups []*lookup) {
	if err := inv.await(shared, latestSince(lookups)); err != nil {
		coalesce.FinishAll(lookups, err)
		return
	}
	var unlisted []*lookup
	inv.mu.Lock()
	for _, l := range lookups {
		if l.Query.id == "" {
			l.Finish(inv.store.namesakes(l.Query.key, shared.started), nil)
		} else {
			unlisted = append(unlisted, l)
		}
	}
	inv.mu.Unlock()
	inv.serveUnlisted(dropWithdrawn(inv.answerKnown(unlisted)))
}

func keysOf(lookups []*lookup) []string {
	keys := make([]string, len(lookups))
	for i, l := range lookups {
		keys[i] = l.Query.key
	}
	return keys
}

func latestSince(lookups []*lookup) time.Time {
	var latest time.Time
	for _, l := range lookups {
		if l.Query.Since.After(latest) {
			latest = l.Query.Since
		}
	}
	return latest
}

func notShown(id string) error {
	return &openstack.Error{Kind: openstack.NotFound, Message: fmt.Sprintf("Nova shows no server %q in this project", id)}
}
