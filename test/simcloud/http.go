package simcloud

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Request is an entry in the cloud's log.
type Request struct {
	At        time.Time
	Method    string
	Path      string
	Query     url.Values
	UserAgent string
	Body      string
	// Records is the number of servers or ports in the answer.
	Records int
}

// IsWrite reports whether the request is meant to change something.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && !strings.HasPrefix(r.Path, "/identity")
}

// Writes returns the requests so far that were meant to change something.
func (c *Cloud) Writes() []Request {
	return slices.DeleteFunc(c.Requests(), func(r Request) bool { return !r.IsWrite() })
}

// Requests returns the requests received so far, failed ones included.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// Count returns the number of requests so far whose path contains part.
func (c *Cloud) Count(part string) int {
	return len(slices.DeleteFunc(c.Requests(), func(r Request) bool { return !strings.Contains(r.Path, part) }))
}

// emptyRegionProject stands in for the caller's project in EmptyRegion.
const emptyRegionProject = "a project that owns nothing"

// request is an HTTP request, taken apart.
type request struct {
	*http.Request

	// base is the URL that the cloud is served at.
	base string
	// path is below the service's prefix.
	path      string
	body      []byte
	projectID string
}

// object is a JSON object. The simulator spells its answers out, so that they
// owe nothing to the types that the controller reads them with.
type object = map[string]any

type answer struct {
	status  int
	body    any
	header  http.Header
	records int
}

// html is a body that is sent as it is.
type html string

func ok(body object, records int) answer {
	return answer{status: http.StatusOK, body: body, records: records}
}

// snapshot encodes at once a body that holds objects which can change.
func snapshot(status int, body object, records int) answer {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return answer{status: status, body: json.RawMessage(encoded), records: records}
}

func failure(status int, name, message string) answer {
	return answer{status: status, body: object{name: object{"code": status, "message": message}}}
}

var (
	unauthorized = failure(http.StatusUnauthorized, "error", "The request you have made requires authentication.")
	noSuchPage   = answer{status: http.StatusNotFound, body: html("<html><body><h1>404 Not Found</h1></body></html>")}
)

func (c *Cloud) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	if region := c.regionAt(httpRequest.URL.Path); region != nil {
		http.StripPrefix(region.prefix, region).ServeHTTP(w, httpRequest)
		return
	}
	r := &request{Request: httpRequest, base: "http://" + httpRequest.Host + c.prefix}
	if r.TLS != nil {
		r.base = "https://" + r.Host + c.prefix
	}
	if r.Body != nil {
		r.body, _ = io.ReadAll(r.Body)
	}

	c.mu.Lock()
	entry := len(c.requests)
	c.requests = append(c.requests, Request{
		At: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), UserAgent: r.UserAgent(), Body: string(r.body),
	})
	fault := c.faultFor(c.requests[entry])
	if fault != nil && fault.IsCarriedOut {
		c.route(r)
	}
	c.mu.Unlock()
	if fault != nil && fault.intercept(w, httpRequest) {
		return
	}

	// The answer is the state at the start of the request, however long it takes.
	c.mu.Lock()
	a := c.route(r)
	c.requests[entry].Records = a.records
	settings := c.settings
	c.mu.Unlock()
	delay := time.After(settings.Latency + time.Duration(a.records)*settings.PerRecord)
	body := a.encode(w.Header())
	select {
	case <-delay:
	case <-r.Context().Done():
		return
	}
	if fault != nil && fault.Truncates {
		body = body[:len(body)/2]
	}
	w.Header().Set("Date", time.Now().Add(settings.ClockSkew).UTC().Format(http.TimeFormat))
	w.WriteHeader(a.status)
	_, _ = w.Write(body) //nolint:gosec // It is JSON, and no browser reads it.
}

func (a answer) encode(header http.Header) []byte {
	for name, values := range a.header {
		header[name] = values
	}
	if page, isHTML := a.body.(html); isHTML {
		header.Set("Content-Type", "text/html")
		return []byte(page)
	}
	if a.body == nil {
		return nil
	}
	header.Set("Content-Type", "application/json")
	body, err := json.Marshal(a.body)
	if err != nil {
		panic(err)
	}
	return body
}

const emptyRegionPrefix = "/region-two"

func (c *Cloud) route(r *request) answer {
	const maxRequestLine = 8192
	if len(r.Method+" "+r.URL.RequestURI()+" HTTP/1.1\r\n") >= maxRequestLine {
		return answer{status: http.StatusRequestURITooLong, body: html("")}
	}
	var service string
	path, isEmptyRegion := strings.CutPrefix(r.URL.Path, emptyRegionPrefix)
	service, r.path, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if service == "identity" {
		return c.keystone(r)
	}
	if document, isDiscovery := c.versions(service, r); isDiscovery {
		return ok(document, 0)
	}
	r.projectID = c.projectOf(r.Header.Get("X-Auth-Token"))
	if r.projectID == "" {
		return unauthorized
	}
	if isEmptyRegion {
		r.projectID = emptyRegionProject
	}
	switch service {
	case "compute":
		return c.nova(r)
	case "network":
		return c.neutron(r)
	case "load-balancer":
		return c.octavia(r)
	case "key-manager":
		return c.barbican(r)
	}
	return noSuchPage
}

// RoundTrip serves a request with no network, for tests on a fake clock.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	inner := r.Clone(r.Context())
	inner.Host = r.URL.Host
	if r.Body != nil {
		body, _ := io.ReadAll(r.Body)
		_ = r.Body.Close()
		inner.Body = io.NopCloser(bytes.NewReader(body))
	}
	c.ServeHTTP(recorder, inner)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	resp.Request = r
	return resp, nil
}

// page cuts one page out of a list, and returns the links that go with it. As
// in OpenStack, a full page has a "next" link even if nothing follows.
func page[T any](r *request, items []T, size int, idOf func(T) string) ([]T, []object) {
	if size == 0 || len(items) < size {
		return items, nil
	}
	items = items[:size]
	query := r.URL.Query()
	query.Set("marker", idOf(items[size-1]))
	return items, []object{{"rel": "next", "href": r.base + r.URL.Path + "?" + query.Encode()}}
}
