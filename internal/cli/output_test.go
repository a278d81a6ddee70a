package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/topology"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestTextFromElsewhereStaysText(t *testing.T) {
	const hostile = "é\x1b[2J\r\n\u009b\u202e\x7f\U000e0041%s"
	d := diagnosis{checks{{Name: "node", Status: failed, Message: hostile}}}
	var text, encoded strings.Builder
	require.NoError(t, write(&text, "text", d))
	assert.Equal(t, `failed  node         é\x1b[2J\r\n\u009b\u202e\x7f\U000e0041%s`+"\n\n1 failed, 0 warnings.\n", text.String())

	require.NoError(t, write(&encoded, "json", d))
	assert.NotRegexp(t, `[^ -~\né]`, encoded.String())
	var decoded diagnosis
	require.NoError(t, json.Unmarshal([]byte(encoded.String()), &decoded))
	assert.Equal(t, d, decoded)
}

func TestColourIsOnlyOurOwn(t *testing.T) {
	var out strings.Builder
	p := &printer{out: bufio.NewWriter(&out), hasColour: true}
	p.tagged(red, "!", "%s", "\x1b[32m")
	require.NoError(t, p.out.Flush())
	assert.Equal(t, "\x1b[31m!\x1b[0m"+`\x1b[32m`+"\n", out.String())
}

func TestProgressIsShownOnlyForLongWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := startProgress(&out)
		p.set("quick")
		time.Sleep(500 * time.Millisecond)
		p.set("slow")
		time.Sleep(time.Minute)
		p.stop()
		assert.Equal(t, "slow...\n", out.String())
	})
}

func TestTheGuardStopsWrites(t *testing.T) {
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = append(seen, r.Method+" "+r.URL.Path) }))
	defer server.Close()
	for _, line := range []string{"GET /nodes", "POST /nodes", "PUT /subjectaccessreviews", "PATCH /nodes/a", "DELETE /nodes/a", "POST /subjectaccessreviews"} {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
		require.NoError(t, err)
		if response, err := guard(http.DefaultTransport).RoundTrip(request); err == nil {
			require.NoError(t, response.Body.Close())
		}
	}
	assert.Equal(t, []string{"GET /nodes", "POST /subjectaccessreviews"}, seen)
}

func TestALargeClusterIsSummarized(t *testing.T) {
	var nodes []*v1.Node
	for i := range 5000 {
		nodes = append(nodes, cluster.NewNode(fmt.Sprint("n", i),
			cluster.Label(v1.LabelTopologyRegion, "r"), cluster.Label(v1.LabelTopologyZone, fmt.Sprint("az", i%2)), cluster.Label(topology.SCSHostLabel, fmt.Sprint("h", i%500))))
	}
	cluster.ControlPlane(nodes[0])
	p := &placement{Regions: topology.Tree(topology.NodesOf(nodes)), nodes: len(nodes)}
	var summary, all strings.Builder
	require.NoError(t, write(&summary, "text", p))
	assert.Contains(t, summary.String(), `r
├─ az0: 2500 Nodes, 250 hypervisors, at most 10 on one
│  └─ h0  n0*, 9 workers
└─ az1: 2500 Nodes, 250 hypervisors, at most 10 on one
5000 Nodes.`)
	p.showsAll = true
	require.NoError(t, write(&all, "text", p))
	assert.Contains(t, all.String(), "n4999")
}
