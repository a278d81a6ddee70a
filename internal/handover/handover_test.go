package handover

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

// slowServer takes a while over each request, and counts those it has finished.
type slowServer struct {
	delay    time.Duration
	finished atomic.Int32
}

func (s *slowServer) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(s.delay)
	s.finished.Add(1)
	return httptest.NewRecorder().Result(), nil
}

func send(ctx context.Context, rt http.RoundTripper, method, path, body string) {
	request, _ := http.NewRequestWithContext(ctx, method, "https://127.0.0.1"+path, strings.NewReader(body))
	if response, err := rt.RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}

func TestHandOver(t *testing.T) {
	for name, c := range map[string]struct {
		writeTakes time.Duration
		holder     string
		wantHolder string
	}{
		"releases the Lease after the last write": {time.Second, "us", ""},
		"keeps it if a write does not end":        {time.Minute, "us", "us"},
		"leaves another's alone":                  {time.Second, "them", "them"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api := fake.NewSimpleClientset(&coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "lock"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &c.holder},
				})
				f := NewFence(deadline)
				server := &slowServer{delay: c.writeTakes}
				rt := f.Wrap(f.Wrap(server))
				go send(t.Context(), rt, http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/ns/leases/lock",
					`{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "ns", "name": "lock"}, "spec": {"holderIdentity": "us"}}`)
				time.AfterFunc(time.Millisecond, func() { send(t.Context(), rt, http.MethodDelete, "/api/v1/nodes/late", "") })
				synctest.Wait()

				isStopped := false
				err := handOver(f, func() { isStopped = true }, api)
				assert.True(t, isStopped)
				assert.Equal(t, c.writeTakes > timeout, err != nil)
				assert.Equal(t, err == nil, server.finished.Load() == 1)
				lease, err := api.CoordinationV1().Leases("ns").Get(t.Context(), "lock", metav1.GetOptions{})
				require.NoError(t, err)
				assert.Equal(t, c.wantHolder, *lease.Spec.HolderIdentity)

				time.Sleep(time.Hour)
				assert.EqualValues(t, 1, server.finished.Load(), "the late write never left")
			})
		})
	}
}
