package inventory

import (
	"errors"
	"slices"
	"time"
)

// A pool is listed ahead once streamLength Nodes that cannot be guessed have joined within streamWithin.
const (
	streamLength = 8
	streamWithin = 2 * time.Second
)

// stranger is a joining Node whose server could not be guessed.
type stranger struct {
	key      string
	joinedAt time.Time
}

// Guess returns the ID that a joining Node's server probably has, or "". It is only for reading ahead: it
// goes by whatever is known, however old. The change feed shows most servers before their kubelets start.
func (inv *Inventory) Guess(firmwareUUID, nodeName string) string {
	key := nodeKey(nodeName)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if id := inv.store.likelyServer(firmwareUUID, key); id != "" {
		return id
	}
	if firmwareUUID == "" {
		inv.noteStrangerLocked(key)
		return ""
	}
	inv.store.use(firmwareUUID).guessedForKey = key
	return firmwareUUID
}

// likelyServer returns the server with a Node's UUID, or else the only one with its name. It returns "" if neither is known.
func (s store) likelyServer(firmwareUUID, key string) string {
	if r := s.records[firmwareUUID]; r != nil && r.isVisible() {
		return firmwareUUID
	}
	if namesakes := s.namesakes(key, time.Time{}); len(namesakes) == 1 {
		return namesakes[0].ID
	}
	return ""
}

var errWrongGuess = errors.New("the ID was a guess, and another has turned out more likely")

// serveGuessedPorts does not read by a UUID which a list has since cast doubt on, as it does for all those of bare metal.
func (inv *Inventory) serveGuessedPorts(lookups []*portLookup) {
	inv.mu.Lock()
	lookups = slices.DeleteFunc(lookups, func(l *portLookup) bool {
		id := l.Query.serverID
		likely := inv.store.likelyServer(id, inv.store.use(id).guessedForKey)
		isWrong := likely != "" && likely != id
		if isWrong {
			l.Finish(Ports{}, errWrongGuess)
		}
		return isWrong
	})
	inv.mu.Unlock()
	inv.servePorts(lookups)
}

// noteStrangerLocked lists the pool of a stream of Nodes, so that the rest of them can be guessed. Nobody waits for that.
func (inv *Inventory) noteStrangerLocked(key string) {
	inv.strangers = slices.DeleteFunc(inv.strangers, func(s stranger) bool { return time.Since(s.joinedAt) > streamWithin })
	isListed := slices.ContainsFunc(inv.listings, func(l *listing) bool { return !l.isExpired() && l.filter.covers(key) })
	if isListed {
		return
	}
	inv.strangers = append(inv.strangers, stranger{key: key, joinedAt: time.Now()})
	if len(inv.strangers) < streamLength {
		return
	}
	keys := make([]string, len(inv.strangers))
	for i, s := range inv.strangers {
		keys[i] = s.key
	}
	inv.strangers = nil
	inv.startListingLocked(familyFilter(keys))
}
