package initialize

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// waitingNode is what is known of a tainted Node, and when its next work is due.
// It is replaced when the Node's match.Fingerprint changes.
type waitingNode struct {
	// These three never change.
	fingerprint string
	firstSeen   time.Time
	// hasResult is closed once there is a description or an error.
	hasResult chan struct{}

	node        *v1.Node
	description *match.Description
	err         error
	// describedAt is when a description came where there was none.
	describedAt time.Time
	// generation is that of the clouds at the last lookup, and zero before the first.
	generation   int64
	cancelLookup context.CancelFunc
	// retryAt is the earliest time for another lookup in the same generation.
	retryAt time.Time
	// askedAt is when the framework last took a result. It is zero while the
	// Node is still on its first way through the framework's queue.
	askedAt time.Time
	// wakeAt is when to wake the framework, and zero if there is no need.
	wakeAt time.Time
}

// newWaitingNode takes the place of previous, which may be nil.
func newWaitingNode(node *v1.Node, fingerprint string, previous *waitingNode) *waitingNode {
	w := &waitingNode{fingerprint: fingerprint, firstSeen: time.Now(), hasResult: make(chan struct{}), node: node, cancelLookup: func() {}}
	if previous != nil && (previous.description == nil || !previous.wakeAt.IsZero()) {
		w.askedAt = previous.askedAt // The framework may still be backing off.
	}
	return w
}

// setResult stores a description or an error. A description is a reason to wake the
// framework if that has asked before, since it is then backing off.
func (w *waitingNode) setResult(description *match.Description, err error) {
	if w.description == nil && w.err == nil {
		close(w.hasResult)
	}
	if w.description == nil {
		w.describedAt = time.Now()
	}
	w.description = description
	w.err = err
	switch {
	case err != nil:
		w.wakeAt = time.Time{}
	case !w.askedAt.IsZero() && w.wakeAt.IsZero():
		w.wakeAt = time.Now()
	}
}

func (w *waitingNode) isResolved() bool {
	select {
	case <-w.hasResult:
		return true
	default:
		return false
	}
}

// freshness returns how recent the cloud's data must be for the next lookup.
func (w *waitingNode) freshness() inventory.Freshness {
	if w.generation == 0 {
		return inventory.Freshness{Since: w.firstSeen}
	}
	return inventory.Freshness{Since: time.Now(), MustReread: true}
}

// isLookupDue reports whether the Node has had no lookup in this generation of the clouds, or is due another.
func (w *waitingNode) isLookupDue(generation int64) bool {
	if w.generation != generation {
		return true
	}
	at, isNeeded := w.nextLookup()
	return isNeeded && !time.Now().Before(at)
}

// nextLookup returns when to repeat a lookup: after one that failed, and
// after one whose result the framework has taken and not written.
func (w *waitingNode) nextLookup() (at time.Time, isNeeded bool) {
	if w.err != nil {
		return w.retryAt, true
	}
	if w.askedAt.IsZero() {
		return time.Time{}, false
	}
	if overdueAt := w.askedAt.Add(reconcile.RetryInterval); overdueAt.After(w.retryAt) {
		return overdueAt, true
	}
	return w.retryAt, true
}

// nextWork returns the time of the next lookup or of waking the framework, whichever is first.
func (w *waitingNode) nextWork() (at time.Time, hasWork bool) {
	at, hasWork = w.nextLookup()
	if !w.wakeAt.IsZero() && (!hasWork || w.wakeAt.Before(at)) {
		return w.wakeAt, true
	}
	return at, hasWork
}
