package cloudprovider

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/internal/handover"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	renewDeadline = 10 * time.Second
	leaseDuration = 15 * time.Second
)

// leader is a controller behind the real fence, which a test can pause.
type leader struct {
	fence    *handover.Fence
	isPaused atomic.Bool
	woken    chan struct{}
	stop     context.CancelFunc
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// startLeader is start for a controller that renews a Lease.
func (w *world) startLeader() *leader {
	l := &leader{fence: handover.NewFence(renewDeadline), woken: make(chan struct{})}
	shared := w.api
	w.api = l.clientOf(shared)
	w.guardWrites = l.guardWrites
	w.start()
	w.api = shared
	w.guardWrites = nil

	ctx, stopRenewing := context.WithCancel(w.ctx)
	go wait.UntilWithContext(ctx, l.renew, time.Second)
	stopController := w.stop
	l.stop = func() {
		stopRenewing()
		stopController()
	}
	w.stop = l.stop
	return l
}

// pause freezes a leader's view of the cluster and its next writes to the cloud. It
// returns when the Lease has run out, so that a successor can be started.
func (w *world) pause(l *leader) {
	l.isPaused.Store(true)
	w.stop = func() {}
	time.Sleep(leaseDuration)
}

// wake lets a paused leader go on with its old view, for as long as the election would.
func (l *leader) wake() {
	close(l.woken)
	time.Sleep(renewDeadline)
	l.stop()
}

func (l *leader) renew(ctx context.Context) {
	const lease = `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "us", "leaseDurationSeconds": 15}}`
	if !l.isPaused.Load() {
		_ = l.passFence(ctx, "/apis/coordination.k8s.io/v1/leases", lease) // Nothing closes this fence.
	}
}

// passFence sends a write through the fence to a server that takes anything.
func (l *leader) passFence(ctx context.Context, path, body string) error {
	server := roundTripFunc(func(*http.Request) (*http.Response, error) { return httptest.NewRecorder().Result(), nil })
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, path, strings.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := l.fence.Wrap(server).RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func (l *leader) guardWrites(next http.RoundTripper) http.RoundTripper {
	fenced := l.fence.Wrap(next)
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if !l.isPaused.Load() {
			return fenced.RoundTrip(req)
		}
		select {
		case <-l.woken:
			return fenced.RoundTrip(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	})
}

// clientOf returns the leader's own connection to the API server. A reactor must not
// wait, so a write that the fence would hold back fails at once.
func (l *leader) clientOf(shared *apiServer) *apiServer {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	own := fake.NewSimpleClientset()
	own.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		if !slices.Contains([]string{"get", "list"}, action.GetVerb()) {
			if err := l.passFence(ended, "/api", ""); err != nil {
				return true, nil, err
			}
		}
		object, err := shared.Invokes(action, nil)
		return true, object, err
	})
	own.PrependWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		events, err := shared.InvokesWatch(action)
		if err != nil {
			return true, nil, err
		}
		return true, watch.Filter(events, func(e watch.Event) (watch.Event, bool) { return e, !l.isPaused.Load() }), nil
	})
	return &apiServer{Clientset: own, store: shared.store}
}

func TestAPausedLeaderDoesNotReopenAPort(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		old := w.startLeader()
		w.join(2)
		w.expose("web")
		before := len(w.cloud.Writes())
		w.alter("web", cluster.Ports("80", "443", "8080"))
		time.Sleep(time.Second)
		require.Greater(w, len(w.cloud.Writes()), before, "the plan is under way")

		w.pause(old)
		w.startLeader()
		w.change("web", cluster.Ports("80"), cluster.From("192.0.2.0/24"))
		assert.Empty(w, w.writesDuring(old.wake))
		assert.Len(w, w.cloud.List("listeners"), 1)
	})
}
