package openstack_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const mebibyte = 1 << 20

// filler is a body of so many letters, which counts how many were read.
type filler struct{ size, read int }

func (f *filler) Read(p []byte) (int, error) {
	if f.read == f.size {
		return 0, io.EOF
	}
	n := min(len(p), f.size-f.read)
	for i := range n {
		p[i] = 'x'
	}
	f.read += n
	return n, nil
}

// paddedServer is a valid answer of Nova's, with a field of any size.
func paddedServer(padding *filler) io.Reader {
	return io.MultiReader(strings.NewReader(`{"server": {"id": "a"}, "padding": "`), padding, strings.NewReader(`"}`))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }

// answerWith replaces the answers to all requests but logins.
func (f *fixture) answerWith(answer func() (status int, length int64, body io.Reader)) {
	cfg := simcloud.LoadConfig(f, simcloud.CloudConf(simcloud.InProcessURL))
	f.client = openstack.NewClient(cfg.Cloud, openstack.Options{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		if strings.HasPrefix(req.URL.Path, "/identity") {
			return f.cloud.RoundTrip(req)
		}
		status, length, body := answer()
		return &http.Response{StatusCode: status, ContentLength: length, Body: io.NopCloser(body), Header: http.Header{}, Request: req}, nil
	})})
}

func TestAnErrorsBodyIsReadOnlyToItsLimit(t *testing.T) {
	for status, kind := range map[int]openstack.Kind{
		http.StatusBadGateway:   openstack.Unreachable,
		http.StatusNotFound:     openstack.Unreachable,
		http.StatusUnauthorized: openstack.Refused,
	} {
		run(t, http.StatusText(status), func(f *fixture) {
			var padding *filler
			f.answerWith(func() (int, int64, io.Reader) {
				padding = &filler{size: 300 * mebibyte}
				return status, -1, io.MultiReader(strings.NewReader(fromWebobAsText("")), padding)
			})
			err := f.read()
			requireKind(f, kind, err)
			assert.Regexp(f, fmt.Sprintf(`^Nova at \S+ answered %d [\w ]+, with a body over the limit of 1 MiB$`, status), err)
			assert.LessOrEqual(f, padding.read, mebibyte)
		})
	}
	run(t, "and understood up to it", func(f *fixture) {
		body := fromWSME("Quota has been met")
		assert.Equal(f, openstack.OverQuota, f.failure(toOctavia, http.StatusForbidden, body+strings.Repeat(" ", mebibyte-len(body))).Kind)
	})
}

func TestASuccessIsReadOnlyToItsLimit(t *testing.T) {
	const refusal = `the answer to GET /compute/\S*servers/\S+ is over the limit of 100 MiB$`
	for name, c := range map[string]struct {
		length   int64
		mostRead int
	}{
		"of a stated length":   {length: 300 * mebibyte, mostRead: 0},
		"of an unknown length": {length: -1, mostRead: 100 * mebibyte},
	} {
		run(t, name, func(f *fixture) {
			padding := &filler{size: 300 * mebibyte}
			f.answerWith(func() (int, int64, io.Reader) { return http.StatusOK, c.length, paddedServer(padding) })
			err := f.read()
			requireKind(f, openstack.Unreachable, err)
			assert.Regexp(f, refusal, err)
			assert.LessOrEqual(f, padding.read, c.mostRead)
		})
	}
	run(t, "which is not that of an error", func(f *fixture) {
		f.answerWith(func() (int, int64, io.Reader) { return http.StatusOK, -1, paddedServer(&filler{size: 2 * mebibyte}) })
		require.NoError(f, f.read())
	})
}

// readThrough reads a server over the network, from a Nova that answers with a handler.
func readThrough(t *testing.T, nova http.HandlerFunc) error {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/", simcloud.New())
	mux.Handle("/compute/", nova)
	server := httptest.NewServer(mux)
	defer server.Close()
	client := openstack.NewClient(simcloud.LoadConfig(t, simcloud.CloudConf(server.URL)+"[Metadata]\nrequest-timeout=5m").Cloud, openstack.Options{})
	_, err := client.Server(t.Context(), "a")
	return err
}

func TestTheLimitsHoldAfterDecompression(t *testing.T) {
	for status, limit := range map[int]string{http.StatusOK: "limit of 100 MiB", http.StatusBadRequest: "limit of 1 MiB"} {
		assert.ErrorContains(t, readThrough(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(status)
			compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = io.Copy(compressed, paddedServer(&filler{size: 101 * mebibyte}))
			_ = compressed.Close()
		}), limit)
	}
}

func TestHeadersHaveALimit(t *testing.T) {
	assert.ErrorContains(t, readThrough(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Padding", strings.Repeat("x", 2*mebibyte))
	}), "headers exceeded 1048576 bytes")
}

func TestAListThatDoesNotEndIsRefused(t *testing.T) {
	lists := map[string]func(*fixture) error{
		"servers": func(f *fixture) error {
			_, err := f.list(openstack.ServerFilter{})
			return err
		},
		"ports": func(f *fixture) error {
			_, err := f.client.Ports(f.Context(), []string{"a"})
			return err
		},
	}
	for name, c := range map[string]struct {
		collection string
		// cycle is after how many pages the IDs repeat.
		cycle, idPadding, padding int
		pages                     int
		refusal                   string
	}{
		"new pages of servers": {collection: "servers", cycle: 2000, pages: 1000, refusal: "Nova's list of servers is over the limit of 1000 pages"},
		"new pages of ports":   {collection: "ports", cycle: 2000, pages: 1000, refusal: "Neutron's list of ports is over the limit of 1000 pages"},
		"the same page":        {collection: "ports", cycle: 1, pages: 2, refusal: "Neutron's list of ports does not advance"},
		"three pages in turn":  {collection: "servers", cycle: 3, pages: 4, refusal: "Nova's list of servers does not advance"},
		"a long marker":        {collection: "servers", cycle: 9, idPadding: 255, pages: 1, refusal: "an ID over the limit of 255 characters"},
		"large pages":          {collection: "ports", cycle: 20, padding: 10 * mebibyte, pages: 10, refusal: "Neutron's list of ports is over the limit of 100 MiB"},
	} {
		run(t, name, func(f *fixture) {
			pages := 0
			f.answerWith(func() (int, int64, io.Reader) {
				pages++
				return http.StatusOK, -1, strings.NewReader(fmt.Sprintf(`{%q: [{"id": "%s%d", "padding": "%s"}], "%[1]s_links": [{"rel": "next"}]}`,
					c.collection, strings.Repeat("x", c.idPadding), pages%c.cycle, strings.Repeat("x", c.padding)))
			})
			err := lists[c.collection](f)
			requireKind(f, openstack.Unreachable, err)
			assert.ErrorContains(f, err, c.refusal)
			assert.Equal(f, c.pages, pages)
		})
	}
}
