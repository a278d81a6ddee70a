package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// workersIn returns Nodes n0, n1 and so on, on hypervisors h0, h1 and so on, which take turns at the zones.
func workersIn(total int, zones ...string) []topology.Node {
	var nodes []*v1.Node
	for i := range total {
		nodes = append(nodes, cluster.NewNode(fmt.Sprint("n", i), cluster.Label(v1.LabelTopologyRegion, "r"),
			cluster.Label(v1.LabelTopologyZone, zones[i%len(zones)]), cluster.Label(cluster.HostIDLabel, fmt.Sprint("h", i))))
	}
	return topology.NodesOf(nodes)
}

func surveyOf(nodes []topology.Node, pods *topology.Pods) *survey {
	found := &survey{assessment: topology.Assess(nodes, pods, nil)}
	found.coverage, found.checks = coverageOf(false, nil)
	return found
}

func textOf(t *testing.T, r result) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, write(&text, "text", r))
	return text.String()
}

func TestABudgetHasOneLineHoweverManyHypervisorsBreakIt(t *testing.T) {
	nodes := workersIn(500, "a")
	for needed, want := range map[string]string{
		"501": "h7 breaks PodDisruptionBudget default/web, which allows no disruption: it takes 2 of 501 healthy pods. It is also at risk from 499 other hypervisors: h0,",
		"502": "PodDisruptionBudget default/web is already broken: it has 501 ready pods, and needs 502",
	} {
		pods := topology.NewPods(nodes, []*policyv1.PodDisruptionBudget{cluster.NewBudget("web", cluster.MinAvailable(needed))}, nil)
		for i, n := range nodes {
			pods.Add(cluster.ReadyPod(cluster.NewReplica("web", i, n.Name)))
		}
		pods.Add(cluster.ReadyPod(cluster.NewReplica("web", 500, "n7")))
		p := newPlacement(nodes, surveyOf(nodes, pods), true)
		assert.Len(t, p.BudgetRisks, 500)
		text := textOf(t, p)
		assert.Contains(t, text, want)
		assert.Equal(t, 1, strings.Count(text, "default/web"))
		assert.Equal(t, needed == "502", strings.Contains(text, "Apart from what is broken already"))
	}
}

func TestLongListsAreCutUnlessAllIsAsked(t *testing.T) {
	nodes := workersIn(120, "a", "b")
	var sets []*appsv1.StatefulSet
	for i := range 12 {
		sets = append(sets, cluster.NewStatefulSet(fmt.Sprint("db-", i), 3), cluster.NewStatefulSet(fmt.Sprint("down-", i), 7))
	}
	pods := topology.NewPods(nodes, nil, sets)
	for _, set := range sets {
		for i, node := range []string{"n0", "n0", "n1"} {
			pods.Add(cluster.ReadyPod(cluster.NewStatefulPod(set.Name, i, node)))
		}
	}
	found := surveyOf(nodes, pods)
	zone := topology.Zones(nodes)[0]

	assert.Regexp(t, `(?s)Before anything fails:.*  and 2 more; --all.*If one hypervisor.*  and 2 more StatefulSets; --all`, textOf(t, newPlacement(nodes, found, false)))
	assert.Regexp(t, `(?s)takes 60 Nodes: n0, .* and 50 more; --all.*  and 14 more StatefulSets; --all`, textOf(t, newLoss(nodes, zone, found, false)))
	assert.NotContains(t, textOf(t, newPlacement(nodes, found, true)), "--all")
	assert.NotContains(t, textOf(t, newLoss(nodes, zone, found, true)), "--all")
}

func TestWhatIsSaidOfZonesWhenNothingIsAtRisk(t *testing.T) {
	moved := cluster.NewNode("moved", cluster.Label(v1.LabelTopologyZone, "old"), cluster.Label(nodeinfo.ZoneLabel, "new"))
	for want, nodes := range map[string][]topology.Node{
		`\nEvery Node is in zone r/a, so its loss takes the whole cluster.\n$`:                  workersIn(2, "a"),
		`(?s)Every Node whose zone is known is in zone r/a,.*zone is unknown for 1 Node: n1`:    workersIn(2, "a", ""),
		`no one zone's loss would take all the replicas`:                                        workersIn(2, "a", "b"),
		`load balancer.\n\nwarning +zones +the zone is unknown for 2 Nodes`:                     workersIn(2, ""),
		`(?s)No Node's hypervisor is known.*zone old,.*Nova has another zone for 1 Node: moved`: topology.NodesOf([]*v1.Node{moved}),
	} {
		assert.Regexp(t, want, textOf(t, newPlacement(nodes, surveyOf(nodes, nil), false)))
	}
}

func TestTheNameOfAnOwnerCannotActOnTheTerminal(t *testing.T) {
	nodes := workersIn(2, "a", "b")
	pods := topology.NewPods(nodes, nil, nil)
	for i := range 2 {
		pods.Add(cluster.NewReplica("web\x1b[2J%d", i, "n0"))
	}
	found := surveyOf(nodes, pods)
	for _, r := range []result{newPlacement(nodes, found, false), newLoss(nodes, topology.Zones(nodes)[0], found, false)} {
		assert.Contains(t, textOf(t, r), `Deployment default/web\x1b[2J%d.`)
		assert.NotContains(t, textOf(t, r), "\x1b")
	}
}
