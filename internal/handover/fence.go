package handover

import (
	"context"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// Fence lets writes through while the process is sure to be the leader. It learns
// of the Leases from the election's writes, so with no election it stays open.
type Fence struct {
	renewDeadline time.Duration
	inFlight      sync.WaitGroup
	// lost is closed once a Lease has changed hands.
	lost     chan struct{}
	markLost func()

	mu       sync.Mutex
	isClosed bool
	// isHolding is set from the first write that is held back until writes pass again.
	isHolding bool
	tenures   map[types.NamespacedName]*tenure
	// renewed is closed and replaced at each answer to a write of a Lease.
	renewed chan struct{}
}

// NewFence returns a Fence that holds writes back while the last renewal of a Lease is older than the deadline.
func NewFence(renewDeadline time.Duration) *Fence {
	f := &Fence{
		renewDeadline: renewDeadline,
		lost:          make(chan struct{}),
		tenures:       map[types.NamespacedName]*tenure{},
		renewed:       make(chan struct{}),
	}
	f.markLost = sync.OnceFunc(func() { close(f.lost) })
	return f
}

// Wrap returns a transport whose writes pass the Fence. A write that may not go waits
// for the next renewal, and fails unsent if its context ends first. Put the transport
// below any retries and rate limits, and give it to the election too.
func (f *Fence) Wrap(next http.RoundTripper) http.RoundTripper {
	return fenced{fence: f, next: next}
}

// close stops new writes, waits for the others, and returns the Leases written, with their holders.
func (f *Fence) close(ctx context.Context) (map[types.NamespacedName]string, error) {
	holders := map[types.NamespacedName]string{}
	f.mu.Lock()
	f.isClosed = true
	for name, t := range f.tenures {
		holders[name] = t.holder
	}
	f.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		f.inFlight.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return holders, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// await calls mayPass under the lock, now and after each renewal, until it agrees or ctx ends.
func (f *Fence) await(ctx context.Context, mayPass func() bool) error {
	for {
		f.mu.Lock()
		hasPassed := mayPass()
		renewed := f.renewed
		f.mu.Unlock()
		if hasPassed {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return unsentError{ctx.Err()}
		}
	}
}

// enter waits until a write may go ahead, and counts it as in flight.
func (f *Fence) enter(ctx context.Context) error {
	return f.await(ctx, func() bool {
		if f.isClosed || !f.isLeading() {
			return false
		}
		f.inFlight.Add(1)
		return true
	})
}

// enterElection is enter for a write of a Lease, which only the handover stops.
func (f *Fence) enterElection(ctx context.Context, lease *coordinationv1.Lease) error {
	return f.await(ctx, func() bool {
		if f.isClosed {
			return false
		}
		if f.tenures[nameOf(lease)] == nil {
			f.tenures[nameOf(lease)] = &tenure{holder: *lease.Spec.HolderIdentity}
		}
		f.inFlight.Add(1)
		return true
	})
}

// isLeading reports whether no Lease forbids writes, and logs when that changes. It needs the lock.
func (f *Fence) isLeading() bool {
	for name, t := range f.tenures {
		if !t.forbidsWrites() {
			continue
		}
		if !f.isHolding {
			klog.InfoS("Holding back all writes, since another leader may have taken over", "lease", name, "sinceLastRenewal", t.renewedAt.age())
		}
		f.isHolding = true
		return false
	}
	if f.isHolding {
		klog.InfoS("Writing again, since the Lease is renewed and no other leader has held it")
	}
	f.isHolding = false
	return true
}

// record takes the answer to a write of a Lease, and wakes the writes that wait.
func (f *Fence) record(lease *coordinationv1.Lease, sentAt instant, status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.tenures[nameOf(lease)]
	t.record(lease, sentAt, status, f.renewDeadline)
	if t.isLost {
		f.markLost()
	}
	close(f.renewed)
	f.renewed = make(chan struct{})
}

func nameOf(lease *coordinationv1.Lease) types.NamespacedName {
	return types.NamespacedName{Namespace: lease.Namespace, Name: lease.Name}
}
