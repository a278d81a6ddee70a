package handover

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

const deadline = 10 * time.Second

// renewal is one write of a Lease by the election, and how the API server takes it.
type renewal struct {
	name     string
	term     int
	duration int
	takes    time.Duration
	// status is 0 if no answer comes.
	status int
}

var good = renewal{name: "lock", term: 1, duration: 15, status: http.StatusOK}

func (r renewal) with(change func(*renewal)) renewal {
	change(&r)
	return r
}

func (r renewal) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(r.takes)
	if r.status == 0 {
		return nil, errors.New("no route")
	}
	return &http.Response{StatusCode: r.status, Body: http.NoBody}, nil
}

func (r renewal) sendThrough(f *Fence) {
	body := fmt.Sprintf(`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "ns", "name": %q},
		"spec": {"holderIdentity": "us", "leaseDurationSeconds": %d, "acquireTime": "2026-01-01T00:00:%02d.000000Z"}}`, r.name, r.duration, r.term)
	send(context.Background(), f.Wrap(r), http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/ns/leases/"+r.name, body)
}

// isSent reports whether a request reaches its server within a second.
func isSent(f *Fence, method string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	server := &slowServer{}
	send(ctx, f.Wrap(server), method, "/v2/lbaas/listeners", "")
	return server.finished.Load() == 1
}

func TestAWritePassesOnlyWhileTheLeaseIsSure(t *testing.T) {
	var (
		slow      = good.with(func(r *renewal) { r.takes = 6 * time.Second })
		unheard   = good.with(func(r *renewal) { r.status = 0; r.takes = 5 * time.Second })
		failed    = good.with(func(r *renewal) { r.status = http.StatusInternalServerError; r.takes = 5 * time.Second })
		conflict  = good.with(func(r *renewal) { r.status = http.StatusConflict })
		short     = good.with(func(r *renewal) { r.duration = 2 })
		nextTerm  = good.with(func(r *renewal) { r.term = 2 })
		migration = good.with(func(r *renewal) { r.name = "migration" })
		notOurs   = migration.with(func(r *renewal) { r.status = http.StatusConflict })
	)
	for name, c := range map[string]struct {
		renewals []renewal
		idle     time.Duration
		isSent   bool
	}{
		"no election":                          {nil, time.Hour, true},
		"just inside the deadline":             {[]renewal{good}, deadline - time.Millisecond, true},
		"a pause":                              {[]renewal{good}, deadline, false},
		"a partition":                          {[]renewal{good, unheard, unheard}, 0, false},
		"a short partition":                    {[]renewal{good, unheard}, 0, true},
		"a failing API server":                 {[]renewal{good, failed, failed}, 0, false},
		"a slow answer is dated when sent":     {[]renewal{slow}, 4 * time.Second, false},
		"a renewal after a lapse":              {[]renewal{good, unheard, unheard, good}, 0, true},
		"a conflict, whatever the clocks say":  {[]renewal{good, conflict}, 0, false},
		"a conflict with our own lost answer":  {[]renewal{good, unheard, conflict, good}, 0, true},
		"a Lease shorter than the deadline":    {[]renewal{short}, 2 * time.Second, false},
		"a Lease acquired a second time":       {[]renewal{good, nextTerm, nextTerm}, 0, false},
		"a migration Lease that is not ours":   {[]renewal{good, notOurs}, 0, true},
		"a migration Lease that has gone cold": {[]renewal{migration, slow, slow}, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := NewFence(deadline)
				for _, r := range c.renewals {
					r.sendThrough(f)
				}
				time.Sleep(c.idle)
				assert.Equal(t, c.isSent, isSent(f, http.MethodPost))
				assert.True(t, isSent(f, http.MethodGet))
			})
		})
	}
}

func TestTheWallClockCountsAfterASuspend(t *testing.T) {
	f := NewFence(time.Hour)
	good.with(func(r *renewal) { r.duration = 3600 }).sendThrough(f)
	lease := f.tenures[types.NamespacedName{Namespace: "ns", Name: "lock"}]
	require.False(t, lease.forbidsWrites())
	lease.renewedAt.wall = lease.renewedAt.wall.Add(-time.Hour)
	assert.True(t, lease.forbidsWrites())
}

func TestAHeldWriteGoesWithTheNextRenewalOfTheSameTerm(t *testing.T) {
	for term, isSameTerm := range map[int]bool{1: true, 2: false} {
		synctest.Test(t, func(t *testing.T) {
			f := NewFence(deadline)
			good.sendThrough(f)
			time.Sleep(time.Minute)
			time.AfterFunc(time.Second/2, func() { good.with(func(r *renewal) { r.term = term }).sendThrough(f) })
			assert.Equal(t, isSameTerm, isSent(f, http.MethodDelete))
			select {
			case <-f.lost:
				assert.False(t, isSameTerm)
			default:
				assert.True(t, isSameTerm)
			}
		})
	}
}

func TestAWriteIsCheckedAgainWhenItHasAConnection(t *testing.T) {
	for _, isHTTP2 := range []bool{false, true} {
		var arrived atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
		server.EnableHTTP2 = isHTTP2
		server.StartTLS()

		f := NewFence(deadline)
		good.sendThrough(f)
		ctx, cancel := context.WithCancel(t.Context())
		network := server.Client().Transport.(*http.Transport)
		network.DialContext = func(ctx context.Context, kind, address string) (net.Conn, error) {
			good.with(func(r *renewal) { r.status = http.StatusConflict }).sendThrough(f)
			return new(net.Dialer).DialContext(ctx, kind, address)
		}
		go func() {
			assert.Eventually(t, f.isHoldingWrites, 5*time.Second, time.Millisecond)
			cancel()
		}()
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("{}"))
		require.NoError(t, err)
		_, err = f.Wrap(network).RoundTrip(req) //nolint:bodyclose // There is none.
		server.Close()

		require.ErrorAs(t, err, &unsentError{})
		require.ErrorIs(t, err, context.Canceled)
		assert.Zero(t, arrived.Load())
	}
}

func (f *Fence) isHoldingWrites() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.isHolding
}
