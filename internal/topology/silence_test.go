package topology

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

var silenceStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// silentAmong takes hypervisors as "zone/host:states". A state is that of one Node: "up",
// "off" for a silence that is explained, or else when it fell silent, such as "10s".
func silentAmong(t *testing.T, hypervisors string) []SilentHypervisor {
	t.Helper()
	var nodes []*v1.Node
	silences := map[string]Silence{}
	for hypervisor := range strings.FieldsSeq(hypervisors) {
		place, states, _ := strings.Cut(hypervisor, ":")
		zone, host, _ := strings.Cut(place, "/")
		for i, state := range strings.Split(states, ",") {
			name := fmt.Sprint(host, i)
			nodes = append(nodes, cluster.NewNode(name, cluster.Label(v1.LabelTopologyZone, zone), cluster.Label(cluster.HostIDLabel, host)))
			if host == "master" {
				cluster.ControlPlane(nodes[len(nodes)-1])
			}
			switch state {
			case "up":
			case "off":
				silences[name] = Silence{Since: silenceStart, IsExplained: true}
			default:
				after, err := time.ParseDuration(state)
				require.NoError(t, err)
				silences[name] = Silence{Since: silenceStart.Add(after)}
			}
		}
	}
	return SilentHypervisors(NodesOf(nodes), silences)
}

func TestWhichHypervisorsAreSuspected(t *testing.T) {
	for name, c := range map[string]struct{ hypervisors, want string }{
		"nothing is wrong":                      {"z/a:up,up z/b:up", ""},
		"two Nodes together":                    {"z/a:0s,15s z/b:up", "a"},
		"a minute apart":                        {"z/a:0s,60s z/b:up", "a"},
		"further apart":                         {"z/a:0s,61s z/b:up", ""},
		"one Node":                              {"z/a:0s z/b:up", ""},
		"a third Node reports":                  {"z/a:0s,0s,up z/b:up", ""},
		"a third had died long before":          {"z/a:-24h,0s,0s z/b:up", "a"},
		"a third outlived them":                 {"z/a:0s,0s,1h z/b:up", ""},
		"a third was stopped":                   {"z/a:0s,0s,off z/b:up", "a"},
		"one of two was stopped":                {"z/a:0s,off z/b:up", ""},
		"both were stopped":                     {"z/a:off,off z/b:up", ""},
		"no host is known":                      {"z/:0s,0s z/b:up", ""},
		"there is no other Node":                {"z/a:0s,0s", ""},
		"the API server failed":                 {"y/a:0s,0s z/b:5s,10s", ""},
		"only the control plane still has it":   {"x/a:0s,0s y/b:5s,10s x/c:up y/d:up z/e:up", ""},
		"two hypervisors of four":               {"z/a:0s,0s z/b:0s,0s z/c:up,up z/d:up,up", "a b"},
		"a zone failed":                         {"y/a:0s,0s y/b:0s z/c:up,up,up,up,up,up,up,up", ""},
		"two hypervisors, an hour apart":        {"y/a:0s,0s y/b:1h,1h z/c:up,up,up,up,up,up,up,up", "a b"},
		"the API server's load balancer failed": {"z/a:0s,0s z/b:0s z/master:up,up,up", ""},
		"the only hypervisor of workers":        {"z/a:0s,0s z/master:up,up,up", "a"},
		"most of a zone failed":                 {"y/a:0s,0s y/b:0s,0s y/d:up z/c:up,up,up,up,up,up,up,up", ""},
		"another zone failed an hour before":    {"y/a:-1h,-1h y/b:-1h,-1h z/c:0s,0s z/d:up", "c"},
		"servers elsewhere were stopped":        {"z/a:0s,0s z/b:off,off,off z/c:up", "a"},
	} {
		var found []string
		for _, h := range silentAmong(t, c.hypervisors) {
			if h.Alibi == "" {
				found = append(found, h.Hypervisor)
			}
		}
		assert.Equal(t, c.want, strings.Join(found, " "), name)
	}
}

func TestWhatIsSaidOfASuspect(t *testing.T) {
	assert.Equal(t, []SilentHypervisor{{Hypervisor: "a", Nodes: []string{"a0", "a2"}, Since: silenceStart.Add(10 * time.Second)}},
		silentAmong(t, "z/a:10s,off,0s z/b:up"))
	assert.Equal(t, []SilentHypervisor{{Hypervisor: "a", Nodes: []string{"a0", "a1"}, Since: silenceStart, WholeZone: "y"}},
		silentAmong(t, "y/a:0s,0s z/b:up"))
}

func TestWhyASilentHypervisorIsNotSuspected(t *testing.T) {
	for hypervisors, want := range map[string]Alibi{
		"z/a:0s z/b:up":                    OnlyOneNode,
		"z/a:0s,1h z/b:up":                 NotTogether,
		"z/a:0s,0s z/b:0s z/c:up":          ClusterUnwell,
		"y/a:0s,0s y/b:0s z/c:up,up,up,up": ZoneUnwell,
	} {
		assert.Equal(t, want, silentAmong(t, hypervisors)[0].Alibi, hypervisors)
	}
}
