package trace

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// Wrap returns a transport that records the writes that it sends to the cloud.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper {
	if r == nil {
		return next
	}
	return transport{r, next}
}

type transport struct {
	recorder *Recorder
	next     http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !(simcloud.Request{Method: req.Method, Path: req.URL.Path}).IsWrite() {
		return t.next.RoundTrip(req)
	}
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // It is in memory.
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	w := t.recorder.addCloudWrite(req, body)
	resp, err := t.next.RoundTrip(req)

	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	w.isConfirmed = err == nil && resp.StatusCode < http.StatusMultipleChoices
	return resp, err
}

var (
	apiPrefix        = regexp.MustCompile(`^.*?/v2(\.0)?/(lbaas/)?`)
	floatingIPInPath = regexp.MustCompile(`^floatingips/[^/]*`)
	toPort           = regexp.MustCompile(`ports/<port of server ([^>]*)>`)
)

func (r *Recorder) addCloudWrite(req *http.Request, body []byte) *write {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := apiPrefix.ReplaceAllString(req.URL.Path, "")
	var target simcloud.Object
	if parts := strings.Split(path, "/"); len(parts) == 2 {
		_, target = r.cloud.Find("id", parts[1])
	}
	if req.URL.RawQuery != "" {
		path += "?" + req.URL.RawQuery
	}
	path = r.names.replace(path)
	fields := r.renderBody(body, target)

	w := &write{text: strings.TrimSpace(req.Method + " " + path + " " + fields)}
	h := r.historyOf(subjectOf(path, fields))
	h.cloud = append(h.cloud, w)
	return w
}

// subjectOf prefers the Service that the body names, since the path may be that of a shared load balancer.
func subjectOf(path, fields string) subject {
	text := strings.ReplaceAll(fields+" "+path, "<Service kubernetes>", "")
	if _, name, isNamed := strings.Cut(" "+text, " name="); isNamed {
		text = name + text
	}
	if match := forService.FindStringSubmatch(text); match != nil {
		return subject{"Service", match[1]}
	}
	if match := toPort.FindStringSubmatch(path); match != nil {
		return subject{"Port of", match[1]}
	}
	if strings.HasPrefix(path, "floatingips/") {
		return subject{"Other", floatingIPInPath.FindString(path)}
	}
	collection, _, _ := strings.Cut(path, "/")
	return subject{"Other", collection}
}

// renderBody lists a request's fields. A list that several writers share is shown
// as what the request adds to it and removes from it.
func (r *Recorder) renderBody(body []byte, target simcloud.Object) string {
	var decoded map[string]any
	if json.Unmarshal(body, &decoded) != nil {
		return ""
	}
	leaves := map[string]any{}
	flatten(leaves, "", decoded)
	var fields []string
	for _, path := range slices.Sorted(maps.Keys(leaves)) {
		field := path[strings.Index(path, ".")+1:]
		switch _, isList := leaves[path].([]any); {
		case isList && slices.Contains([]string{"tags", "security_groups", "routes"}, field):
			fields = append(fields, field+"="+r.renderDifference(target[field], leaves[path]))
		case isList:
			fields = append(fields, field+"=["+strings.Join(r.renderItems(leaves[path]), " ")+"]")
		default:
			fields = append(fields, field+"="+r.names.render(leaves[path]))
		}
	}
	return strings.Join(fields, " ")
}

func (r *Recorder) renderItems(list any) (rendered []string) {
	items, _ := list.([]any)
	for _, item := range items {
		rendered = append(rendered, r.names.render(item))
	}
	slices.Sort(rendered)
	return rendered
}

func (r *Recorder) renderDifference(before, after any) string {
	had := r.renderItems(before)
	has := r.renderItems(after)
	var changes []string
	for _, item := range has {
		if !slices.Contains(had, item) {
			changes = append(changes, "+"+item)
		}
	}
	for _, item := range had {
		if !slices.Contains(has, item) {
			changes = append(changes, "-"+item)
		}
	}
	return "[" + strings.Join(changes, " ") + "]"
}
