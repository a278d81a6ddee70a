package openstack

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
)

const (
	// writeTimeoutFactor is how many times as long as a read a write may take. One
	// that is given up on may still be carried out.
	writeTimeoutFactor = 3

	maxTries   = 3
	firstRetry = 200 * time.Millisecond

	defaultRetryAfter = time.Second
	maxRetryAfter     = 5 * time.Minute
)

var (
	errThrottled      = errors.New("it asked us to slow down (429), and its Retry-After has not passed")
	errUnsafeRedirect = errors.New("it redirected the credentials to another host or to plain HTTP; set auth-url to the final address")
)

func newNetworkTransport(cfg config.TLS) *http.Transport {
	dialer := &net.Dialer{
		// Long enough for the resolver to fall back to a second name server.
		Timeout: 15 * time.Second,
		// Notice a peer that vanished, as in a failover, long before the request times out.
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3},
	}
	return &http.Transport{
		Proxy:       http.ProxyFromEnvironment,
		DialContext: dialer.DialContext,
		TLSClientConfig: &tls.Config{
			MinVersion:         tls.VersionTLS12,
			RootCAs:            cfg.RootCAs,
			Certificates:       cfg.Certificates,
			InsecureSkipVerify: cfg.InsecureSkipVerify, //nolint:gosec // Only on the operator's explicit setting.
		},
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     90 * time.Second,

		MaxResponseHeaderBytes: maxHeaderSize,
	}
}

// transport paces requests and bounds each one in time and size. The timeout
// starts after the pacing, so that waiting in line never reads as an outage.
type transport struct {
	next, nextForWrites http.RoundTripper
	timeout             time.Duration
	limiters            [2]*rate.Limiter
	urgentLimiter       *rate.Limiter

	mu sync.Mutex
	// pausedUntil holds each Retry-After, which binds every caller in its lane.
	pausedUntil map[laneHost]time.Time
}

// lane keeps the many calls of load balancers and routes from delaying a Node's.
type lane int

const (
	nodeLane lane = iota
	networkLane
)

// laneHost is what one Retry-After applies to.
type laneHost struct {
	lane lane
	host string
}

// purpose tells the transport how to treat a request, and travels in its context.
// A login has none, and so counts as a read in nodeLane.
type purpose struct {
	lane    lane
	isWrite bool
	// isUrgent gives it an allowance of its own, so that it does not queue behind the rest of its lane.
	isUrgent bool
}

type purposeKey struct{}

func newTransport(next http.RoundTripper, guardWrites func(http.RoundTripper) http.RoundTripper, timeout time.Duration) *transport {
	t := &transport{
		next:          next,
		nextForWrites: next,
		timeout:       timeout,
		limiters:      [...]*rate.Limiter{nodeLane: rate.NewLimiter(20, 50), networkLane: rate.NewLimiter(40, 200)},
		urgentLimiter: rate.NewLimiter(20, 200),
		pausedUntil:   map[laneHost]time.Time{},
	}
	if guardWrites != nil {
		t.nextForWrites = guardWrites(next)
	}
	return t
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	p, _ := req.Context().Value(purposeKey{}).(purpose)
	to := laneHost{lane: p.lane, host: req.URL.Host}
	if err := t.admit(req, to, p.isUrgent); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	next := t.next
	timeout := t.timeout
	if p.isWrite {
		next = t.nextForWrites
		timeout = writeTimeoutFactor * timeout
	}
	ctx, cancel := context.WithTimeout(req.Context(), timeout)
	start := time.Now()
	resp, err := next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	// Headers and bodies hold secrets, and are not logged at any verbosity.
	klog.V(6).InfoS("OpenStack request", "method", req.Method, "url", displayURL(req.URL.String()), "query", req.URL.RawQuery,
		"status", resp.StatusCode, "duration", time.Since(start), "requestID", resp.Header.Get("X-Openstack-Request-Id"))

	if resp.StatusCode == http.StatusTooManyRequests {
		t.pause(to, retryAfter(resp.Header))
	}
	resp.Body = cancelOnClose{Reader: limitBody(req, resp), body: resp.Body, cancel: cancel}
	return resp, nil
}

// admit waits until a request may be sent, or returns why it may not.
func (t *transport) admit(req *http.Request, to laneHost, isUrgent bool) error {
	if redirect := req.Response; redirect != nil {
		// The SDK drops the token from a redirect, but a login's body would follow it.
		from := redirect.Request.URL
		isDowngrade := from.Scheme == "https" && req.URL.Scheme != "https"
		if req.Method != http.MethodGet && (isDowngrade || from.Hostname() != req.URL.Hostname()) {
			return errUnsafeRedirect
		}
	}
	limiter := t.limiters[to.lane]
	if isUrgent {
		limiter = t.urgentLimiter
	}
	if err := limiter.Wait(req.Context()); err != nil {
		return err
	}
	t.mu.Lock()
	remaining := time.Until(t.pausedUntil[to])
	t.mu.Unlock()
	if remaining > coalesce.Patience {
		return errThrottled
	}
	return coalesce.Sleep(req.Context(), remaining)
}

func (t *transport) pause(to laneHost, d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(d); until.After(t.pausedUntil[to]) {
		t.pausedUntil[to] = until
	}
}

// retryAfter reads both forms of the header: seconds, and a date on the
// server's own clock.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return defaultRetryAfter
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(until.Sub(now), maxRetryAfter)
}

// retry is the SDK's hook after a failed try. Returning nil means "again".
func retry(ctx context.Context, method, _ string, _ *gophercloud.RequestOpts, err error, tries uint) error {
	if tries >= maxTries || !isWorthRetrying(method, err) {
		return err
	}
	backoff := firstRetry << (tries - 1)
	return coalesce.Sleep(ctx, backoff/2+rand.N(backoff)) //nolint:gosec // Jitter needs no secrecy.
}

func isWorthRetrying(method string, err error) bool {
	answer, isAnswer := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	switch {
	case isAnswer && answer.Actual == http.StatusTooManyRequests:
		return true // It was not carried out, so any method is safe.
	case isAnswer && isProjectBusy(answer.Actual, parseFault(answer.Body)):
		return true // Nor was this.
	case method != http.MethodGet:
		return false
	case isAnswer:
		return answer.Actual >= 500 && answer.Actual != http.StatusNotImplemented
	}
	// Of the rest, only a connection that broke midway is likely to work at once.
	op, isNetwork := errors.AsType[*net.OpError](err)
	wasReset := isNetwork && op.Op == "read" && !op.Timeout()
	return wasReset || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

type cancelOnClose struct {
	io.Reader

	body   io.Closer
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.body.Close()
}
