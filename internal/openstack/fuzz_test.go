package openstack

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
)

// FuzzErrorBody holds for any answer that its Error is fit for an Event, and that it passes for
// "not found" only with a 404 in JSON, since Nodes and load balancers are given up on that.
func FuzzErrorBody(f *testing.F) {
	const secret = "s3cret pw"
	services := []service{keystone, nova, neutron, octavia, barbican}
	for _, body := range []string{
		`{"itemNotFound": {"code": 404, "message": "Instance s3cret pw could not be found."}}`,
		`{"error": {"code": 401, "message": "Invalid input: {'password': 's3cret\u0020pw'}"}}`,
		`{"NeutronError": {"type": "PortNotFound", "message": "s3cret\n\u001bpw", "detail": ""}}`,
		`{"NeutronError": "Quota exceeded for resources: ['port'].\nNeutron server returns request_ids: ['req-1']"}`,
		`{"faultcode": "Server", "faultstring": "Project busy.  Unable to lock the project."}`,
		`{"faultcode": "Client", "faultstring": "` + strings.Repeat("é", 3000) + `"}`,
		`{"code": 404, "title": "Not Found", "description": "Pool 1 not found."}`,
		`{"message": "No.<br /><br />\nPool 1 not found.", "code": "404 Not Found", "title": "Not Found"}`,
		"404 Not Found\n\nThe resource could not be found.\n\n Pool \xff\u202e not found. ",
		"<html>\n <head>\n  <title>403 Forbidden</title>\n </head>\n <body>\n  <h1>403 Forbidden</h1>\n  No.<br /><br />\ns3cret&#32;pw&#27;\n </body>\n</html>",
	} {
		for i := range services {
			for _, status := range []uint16{400, 401, 403, 404, 409, 503} {
				f.Add(uint8(i), status, []byte(body))
			}
		}
	}
	f.Fuzz(func(t *testing.T, serviceIndex uint8, status uint16, body []byte) {
		svc := services[int(serviceIndex)%len(services)]
		e := (&Client{}).classifyAnswer(svc, svc.name, gophercloud.ErrUnexpectedResponseCode{Actual: int(status), Body: body}, []string{secret})

		for _, text := range []string{e.Message, e.Said, e.Type} {
			assert.NotContains(t, text, secret)
			assert.True(t, utf8.ValidString(text), "%q", text)
			assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", text)
		}
		assert.LessOrEqual(t, utf8.RuneCountInString(e.Message), 2*maxQuotedLength)
		assert.LessOrEqual(t, utf8.RuneCountInString(e.Said), maxSaidLength+len("..."))
		if e.Kind == NotFound {
			assert.EqualValues(t, http.StatusNotFound, status)
			assert.True(t, json.Valid(body))
		}
		if status < http.StatusBadRequest {
			assert.False(t, WasNotCarriedOut(e))
		}
	})
}
