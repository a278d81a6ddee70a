package handover

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// unsentError is a write whose context ended while the Fence held it back.
type unsentError struct{ cause error }

func (unsentError) Error() string {
	return "the write was not sent, since this controller may no longer be the leader"
}

func (e unsentError) Unwrap() error { return e.cause }

// fenced is a transport whose writes must pass the Fence.
type fenced struct {
	fence *Fence
	next  http.RoundTripper
}

// passedKey marks a request that is already inside the Fence, which some
// clients are wrapped in twice.
type passedKey struct{}

func (t fenced) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet || req.Context().Value(passedKey{}) != nil {
		return t.next.RoundTrip(req)
	}
	req = req.WithContext(context.WithValue(req.Context(), passedKey{}, true))
	if lease := leaseIn(req); lease != nil {
		return t.renew(req, lease)
	}
	return t.write(req)
}

func (t fenced) renew(req *http.Request, lease *coordinationv1.Lease) (*http.Response, error) {
	if err := t.fence.enterElection(req.Context(), lease); err != nil {
		return nil, refuse(req, err)
	}
	defer t.fence.inFlight.Done()

	sentAt := now()
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	t.fence.record(lease, sentAt, resp.StatusCode)
	return resp, nil
}

func (t fenced) write(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if err := t.fence.enter(ctx); err != nil {
		return nil, refuse(req, err)
	}
	defer t.fence.inFlight.Done()

	// Connecting can take longer than a Lease lasts, so the write is checked again when it has a connection.
	refused := make(chan error, 1)
	checkAgain := func(got httptrace.GotConnInfo) {
		err := t.fence.await(ctx, t.fence.isLeading)
		if err == nil {
			return
		}
		abandon(got.Conn)
		select {
		case refused <- err:
		default:
		}
	}
	resp, err := t.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: checkAgain})))
	if err != nil && len(refused) > 0 {
		return nil, <-refused
	}
	return resp, err
}

// abandon keeps a request whose context has ended off its connection. HTTP/1 would
// start to send it. HTTP/2 does not, and its connection carries others' requests too.
func abandon(conn net.Conn) {
	if secure, isTLS := conn.(*tls.Conn); isTLS && secure.ConnectionState().NegotiatedProtocol == "h2" {
		return
	}
	_ = conn.Close()
}

// refuse closes the body of a request that is not sent, as a RoundTripper must, and returns err.
func refuse(req *http.Request, err error) error {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return err
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t fenced) WrappedRoundTripper() http.RoundTripper { return t.next }
