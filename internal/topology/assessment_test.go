package topology

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// threeZones has Nodes named for their zone and hypervisor. a1 and a1x share one, the host of "a" is unknown, and "bare" has no labels.
var threeZones = placed("a1 r/a/p/1", "a1x r/a/p/1", "a2 r/a/p/2", "b3 r/b/p/3", "b4 r/b/p/4", "d5 r/d/p/5", "a r/a/p/", "bare ///")

// podsOn takes the Nodes of a workload's pods, each with a state after a colon unless it is ready.
func podsOn(newPod func(string, int, string) *v1.Pod, name, nodes string) []*v1.Pod {
	var pods []*v1.Pod
	for i, spec := range strings.Fields(nodes) {
		node, state, _ := strings.Cut(spec, ":")
		pod := cluster.ReadyPod(newPod(name, i, node))
		switch state {
		case "starting":
			pod.Status.Conditions[0].Status = v1.ConditionFalse
		case "terminating":
			pod.DeletionTimestamp = new(metav1.Now())
		case "failed":
			pod.Status.Phase = v1.PodFailed
		case "unowned":
			pod.OwnerReferences = nil
		case "elsewhere":
			pod.Namespace = "elsewhere"
		case "foreign":
			pod.OwnerReferences[0].APIVersion = "apps.example.com/v1"
		}
		pods = append(pods, pod)
	}
	return pods
}

func assessPods(pods []*v1.Pod, pdbs []*policyv1.PodDisruptionBudget, sets ...*appsv1.StatefulSet) *Assessment {
	counted := NewPods(threeZones, pdbs, sets)
	for _, pod := range pods {
		counted.Add(pod)
	}
	return Assess(threeZones, counted, nil)
}

// losses returns "hypervisor:lost" and then "zone:lost" for each risk that lostIn picks.
func losses(a *Assessment, lostIn func(Risks) []int) string {
	var found []string
	for _, d := range append(Hypervisors(threeZones), Zones(threeZones)...) {
		for _, lost := range lostIn(a.Of(d)) {
			found = append(found, fmt.Sprint(d.Hypervisor, d.Zone, ":", lost))
		}
	}
	return strings.Join(found, " ")
}

func TestTheQuorumOfZones(t *testing.T) {
	for why, c := range map[string]struct {
		nodes []string
		want  []string
	}{
		"one in each of three":      {[]string{"c1 r/a/p/1", "c2 r/b/p/2", "c3 r/d/p/3"}, nil},
		"two of three":              {[]string{"c1 r/a/p/1", "c2 r/a/p/2", "c3 r/b/p/3", "w r/b/p/3"}, []string{"r/a [c1 c2] of 3"}},
		"half":                      {[]string{"c1 r/a//", "c2 r/b//"}, []string{"r/a [c1] of 2", "r/b [c2] of 2"}},
		"one name in three regions": {[]string{"c1 r/nova//", "c2 s/nova//", "c3 t/nova//"}, nil},
		"unknown zones are not one": {[]string{"c1 r//p/1", "c2 r//p/2", "c3 r/a/p/3"}, nil},
	} {
		var got []string
		for _, zone := range Assess(placed(c.nodes...), nil, nil).OfZones() {
			for _, r := range zone.QuorumRisks {
				got = append(got, fmt.Sprint(zone.fullName(), " ", r.Nodes, " of ", r.Of))
			}
		}
		assert.Equal(t, c.want, got, why)
	}
}

func TestTheReplicasOfZones(t *testing.T) {
	for why, c := range map[string]struct{ pods, want string }{
		"one hypervisor":                     {"a1 a1x", "1:2 a:2"},
		"two hypervisors of one zone":        {"a1 a2", "a:2"},
		"an unknown host in that zone":       {"a1 a", "a:2"},
		"two zones":                          {"a1 b3", ""},
		"an unknown zone":                    {"a1 bare", ""},
		"the other is not ready":             {"a1 b3:starting", "1:1 a:1"},
		"the others are not placed":          {"a1 :starting :starting", "1:1 a:1"},
		"one of those together is not ready": {"a1 a1x:starting", "1:2 a:2"},
		"none is ready":                      {"a1:starting b3:starting", ""},
		"a single replica":                   {"a1", ""},
	} {
		assert.Equal(t, c.want, losses(assessPods(podsOn(cluster.NewReplica, "web", c.pods), nil), func(risks Risks) (lost []int) {
			for _, r := range risks.WorkloadRisks {
				lost = append(lost, r.Replicas)
			}
			return lost
		}), why)
	}
}

func TestTheRisksOfZonesStayApartFromThoseOfHypervisors(t *testing.T) {
	a := assessPods(podsOn(cluster.NewReplica, "web", "a1 a1x"), nil)
	require.Len(t, a.OfHypervisors().WorkloadRisks, 1)
	assert.Equal(t, cluster.HostIDLabel, a.OfHypervisors().WorkloadRisks[0].Constraint.TopologyKey)

	zones := a.OfZones()
	require.Len(t, zones, 3)
	assert.Equal(t, v1.LabelTopologyZone, zones[0].WorkloadRisks[0].Constraint.TopologyKey)
	encoded, err := json.Marshal(zones[1])
	require.NoError(t, err)
	assert.JSONEq(t, `{"region": "r", "zone": "b", "quorumRisks": [], "workloadRisks": [], "budgetRisks": [], "statefulSetRisks": [], "loadBalancerRisks": []}`, string(encoded))
}
