package inventory

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// retention is how long a record is kept after it was last read or asked for.
// The change feed brings in every server of the project, ours or not.
const retention = 30 * time.Minute

// record is what is known of one server ID. Reads are dated by when they began,
// so a slow read never overwrites a later one.
type record struct {
	server openstack.Server
	readAt time.Time
	// answeredAt is when the answer to the read of readAt came.
	answeredAt time.Time
	// absentAt is when Nova last failed to show the server.
	absentAt time.Time
	// stillAbsentAt is how far the change feed has been read since then, with no word of the server.
	stillAbsentAt time.Time
	// denial is the last read by ID that Nova answered with 404, which says more than a list that lacks it.
	denial Read
	usedAt time.Time

	ports       Ports
	portsReadAt time.Time
	// portsAhead is a read that nobody waits for yet.
	portsAhead   *portLookup
	portsAheadAt time.Time
	// guessedForKey is that of the Node whose firmware UUID this ID is, if that was all there was to go by.
	guessedForKey string
}

// isVisible reports whether Nova's latest answer showed the server. A server that was
// shown as deleted stays visible, since a read by ID answers 404 for any deleted server.
func (r *record) isVisible() bool {
	return !r.readAt.IsZero() && (!r.absentAt.After(r.readAt) || r.server.Status == openstack.Deleted)
}

// isAbsentSince reports whether the server is known to have been absent at a time, or later.
func (r *record) isAbsentSince(since time.Time) bool {
	return r.isAbsent() && (!r.absentAt.Before(since) || !r.stillAbsentAt.Before(since))
}

// isAbsent reports whether Nova's latest answer lacked the server.
func (r *record) isAbsent() bool { return !r.isVisible() && !r.absentAt.IsZero() }

// store holds records by ID and by name. Its owner does the locking.
type store struct {
	records map[string]*record
	byKey   map[string][]*record
	// changed are the IDs of the servers that may now call for other labels.
	changed sets.Set[string]
}

func newStore() store {
	return store{records: map[string]*record{}, byKey: map[string][]*record{}, changed: sets.New[string]()}
}

// use returns the record of an ID, which is empty if nothing is known.
func (s store) use(id string) *record {
	r := s.records[id]
	if r == nil {
		r = &record{}
		s.records[id] = r
	}
	r.usedAt = time.Now()
	return r
}

// keyOf returns the key of a server's own name if that is known, and otherwise the guess.
func (s store) keyOf(id, guess string) string {
	if r := s.records[id]; r != nil && r.server.Name != "" {
		return nodeKey(r.server.Name)
	}
	return guess
}

func (s store) put(readAt time.Time, servers ...openstack.Server) {
	for _, server := range servers {
		if server.Status == openstack.Unknown {
			continue // A stub for a server in a down cell says nothing about it.
		}
		r := s.use(server.ID)
		// A deletion is final, whichever read began first.
		if r.server.Status == openstack.Deleted || readAt.Before(r.readAt) && server.Status != openstack.Deleted {
			continue
		}
		if r.readAt.IsZero() || r.server.Name != server.Name {
			s.unindex(r)
			for _, key := range serverKeys(server.Name) {
				s.byKey[key] = append(s.byKey[key], r)
			}
		}
		if !r.isVisible() || differsInStateOrPlace(r.server, server) {
			s.changed.Insert(server.ID)
		}
		r.server = server
		r.readAt = readAt
		r.answeredAt = time.Now()
	}
}

func differsInStateOrPlace(a, b openstack.Server) bool {
	return a.Status != b.Status || a.HostID != b.HostID || a.Zone != b.Zone || a.FlavorID != b.FlavorID
}

// putAbsence notes that Nova did not show a server to a read that began at readAt.
func (s store) putAbsence(readAt time.Time, id string) {
	r := s.use(id)
	if !readAt.After(r.absentAt) {
		return
	}
	if r.isVisible() {
		s.changed.Insert(id)
	}
	r.absentAt = readAt
}

// putDenial notes that Nova answered 404 to a read by ID that began at readAt.
func (s store) putDenial(readAt time.Time, id string) {
	s.putAbsence(readAt, id)
	r := s.use(id)
	if readAt.After(r.denial.BeganAt) {
		r.denial = Read{BeganAt: readAt, AnsweredAt: time.Now()}
	}
}

func (s store) unindex(r *record) {
	for _, key := range serverKeys(r.server.Name) {
		s.byKey[key] = slices.DeleteFunc(s.byKey[key], func(other *record) bool { return other == r })
		if len(s.byKey[key]) == 0 {
			delete(s.byKey, key)
		}
	}
}

// namesakes returns the live servers under a key that were read since a time.
func (s store) namesakes(key string, since time.Time) []openstack.Server {
	var servers []openstack.Server
	for _, r := range s.byKey[key] {
		isGone := r.server.Status == openstack.Deleted || r.server.Status == openstack.SoftDeleted
		if r.isVisible() && !isGone && !r.readAt.Before(since) {
			servers = append(servers, r.server.Clone())
		}
	}
	slices.SortFunc(servers, func(a, b openstack.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers
}

func (s store) prune() {
	for id, r := range s.records {
		if time.Since(r.usedAt) > retention {
			s.unindex(r)
			delete(s.records, id)
			s.changed.Delete(id)
		}
	}
}
