package handover

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// fence lets writes through until it is closed. It learns which Leases the
// process may hold, and under what name, from the writes of the election.
type fence struct {
	inFlight sync.WaitGroup

	mu       sync.Mutex
	isClosed bool
	holders  map[types.NamespacedName]string
}

func newFence() *fence { return &fence{holders: map[types.NamespacedName]string{}} }

// close stops new writes, waits for the others, and returns the Leases written.
func (f *fence) close(ctx context.Context) (map[types.NamespacedName]string, error) {
	f.mu.Lock()
	f.isClosed = true
	holders := maps.Clone(f.holders)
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

// pass reports whether a write may go ahead. If so, it counts as in flight.
func (f *fence) pass(req *http.Request) bool {
	lease := leaseIn(req)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isClosed {
		return false
	}
	if lease != nil && lease.Spec.HolderIdentity != nil {
		f.holders[types.NamespacedName{Namespace: lease.Namespace, Name: lease.Name}] = *lease.Spec.HolderIdentity
	}
	f.inFlight.Add(1)
	return true
}

// leaseIn returns the Lease that a request writes, or nil.
func leaseIn(req *http.Request) *coordinationv1.Lease {
	if req.GetBody == nil || !strings.Contains(req.URL.Path, "/apis/"+coordinationv1.GroupName+"/") {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return nil
	}
	obj, _, _ := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	lease, _ := obj.(*coordinationv1.Lease)
	return lease
}

func (f *fence) wrap(next http.RoundTripper) http.RoundTripper {
	return fenced{fence: f, next: next}
}

// fenced is a transport whose writes must pass the fence.
type fenced struct {
	fence *fence
	next  http.RoundTripper
}

// passedKey marks a request that is already inside the fence, which some
// clients are wrapped in twice.
type passedKey struct{}

func (t fenced) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet || req.Context().Value(passedKey{}) != nil {
		return t.next.RoundTrip(req)
	}
	if !t.fence.pass(req) {
		// The process is about to exit. An error would only be retried and logged.
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	defer t.fence.inFlight.Done()
	return t.next.RoundTrip(req.WithContext(context.WithValue(req.Context(), passedKey{}, true)))
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t fenced) WrappedRoundTripper() http.RoundTripper { return t.next }
