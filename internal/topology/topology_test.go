package topology

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// placed takes Nodes as "name region/zone/project/host". A name that starts with "c" is the control plane.
func placed(specs ...string) []Node {
	var nodes []*v1.Node
	for _, spec := range specs {
		name, place, _ := strings.Cut(spec, " ")
		node := cluster.NewNode(name)
		for i, value := range strings.Split(place, "/") {
			if key := []string{v1.LabelTopologyRegion, v1.LabelTopologyZone, "topology.openstack.org/project-id", cluster.HostIDLabel}[i]; value != "" {
				node.Labels[key] = value
			}
		}
		if name[0] == 'c' {
			cluster.ControlPlane(node)
		}
		nodes = append(nodes, node)
	}
	return NodesOf(nodes)
}

func TestWhatShowsTheControlPlaneToSpanMachines(t *testing.T) {
	for why, c := range map[string]struct {
		nodes []string
		spans bool
	}{
		"two hosts":                       {[]string{"c1 r/a/p/1", "c2 r/a/p/1", "c3 r/a/p/2"}, true},
		"one host":                        {[]string{"c1 r/a/p/1", "c2 r/a/p/1", "w r/b/p/2"}, false},
		"a single Node":                   {[]string{"c1 r/a/p/1"}, false},
		"an unknown host":                 {[]string{"c1 r/a/p/1", "c2 r/a/p/"}, false},
		"two zones":                       {[]string{"c1 r/a//", "c2 r/b//"}, true},
		"two regions":                     {[]string{"c1 r/a/p/1", "c2 s/a/p/1"}, true},
		"a missing zone":                  {[]string{"c1 r/a//", "c2 r///"}, false},
		"one host with a stale zone":      {[]string{"c1 r/a/p/1", "c2 r/b/p/1"}, false},
		"IDs from different projects":     {[]string{"c1 r/a/p/1", "c2 r/a/q/2"}, false},
		"two projects in different zones": {[]string{"c1 r/a/p/1", "c2 r/b/q/2"}, true},
	} {
		assert.Equal(t, c.spans, DistributionOf(placed(c.nodes...)).ControlPlane.SpansMachines, why)
	}
}

func TestARegionLabelSetByHandSplitsNoMachine(t *testing.T) {
	var nodes []*v1.Node
	for _, region := range []string{"old", "new"} {
		nodes = append(nodes, cluster.NewNode(region, cluster.ControlPlane, cluster.Label(v1.LabelTopologyRegion, region),
			cluster.Label("topology.openstack.org/nova-region", "RegionOne"), cluster.Label(cluster.HostIDLabel, "1")))
	}
	assert.False(t, DistributionOf(NodesOf(nodes)).ControlPlane.SpansMachines)
}

func TestQuorum(t *testing.T) {
	assert.Empty(t, QuorumRisks(placed("c1 r/a/p/1", "c2 r/a/p/2", "c3 r/a/p/3", "w r/a/p/3")))
	assert.Empty(t, QuorumRisks(placed("c1 r/a/p/1", "c2 r/a/p/1", "c3 r/a/p/2", "c4 r/a/p/2", "c5 r/a/p/3")))
	assert.Empty(t, QuorumRisks(placed("c1 r/a/p/", "c2 r/a/p/", "c3 r/a/p/1")), "unknown hosts are not one host")
	assert.Equal(t, []QuorumRisk{{Hypervisor: "1", Nodes: []string{"c1", "c3"}, Of: 3}}, QuorumRisks(placed("c1 r/a/p/1", "c2 r/a/p/2", "c3 r/b/p/1")))
	assert.Len(t, QuorumRisks(placed("c1 r/a/p/1", "c2 r/a/p/2")), 2)
}

func TestWorkloads(t *testing.T) {
	nodes := placed("a r/a/p/1", "b r/a/p/1", "far r/a/p/2", "unknown r/a/p/")
	w := NewPods(nodes, nil, nil)
	add := func(name string, change func(*v1.Pod), nodes ...string) {
		for i, node := range nodes {
			pod := cluster.NewReplica(name, i, node)
			change(pod)
			w.Add(pod)
		}
	}
	plain := func(*v1.Pod) {}
	kind := func(kind string) func(*v1.Pod) {
		return func(pod *v1.Pod) {
			pod.OwnerReferences[0].Kind = kind
			pod.Labels["pod-name"] = pod.Name
		}
	}
	add("together", plain, "a", "b", "")
	add("together", func(pod *v1.Pod) {
		pod.OwnerReferences[0].Name = "together-next"
		pod.Labels["pod-template-hash"] = "next"
	}, "a")
	add("together", func(pod *v1.Pod) { pod.Status.Phase = v1.PodFailed }, "far")
	add("together", func(pod *v1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }, "far")
	add("db", kind("StatefulSet"), "a", "a")
	add("spread", plain, "a", "far")
	add("unsure", plain, "unknown", "unknown")
	add("single", plain, "a")
	add("agent", kind("DaemonSet"), "a", "b")
	add("batch", kind("Job"), "a", "b")

	risks := Assess(nodes, w, nil).OfHypervisors().WorkloadRisks
	require.Len(t, risks, 2)
	assert.Equal(t, WorkloadRisk{"default", "Deployment", "together", 3, "1", v1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: cluster.HostIDLabel, WhenUnsatisfiable: v1.DoNotSchedule, NodeTaintsPolicy: new(v1.NodeInclusionPolicyHonor),
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "together"}},
	}, 0}, risks[0])
	assert.Equal(t, map[string]string{"app": "db"}, risks[1].Constraint.LabelSelector.MatchLabels)
}
