package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// The host IDs of newFragileWorld. Two of them start alike.
var (
	hostA = strings.Repeat("a", 56)
	hostB = "ab" + strings.Repeat("b", 54)
	hostC = strings.Repeat("c", 56)
	hostD = strings.Repeat("d", 56)
)

// newFragileWorld returns a cluster with every kind of risk, all of them in zone az1.
func newFragileWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	place := func(name, zone, host string, options ...cluster.NodeOption) {
		w.Register(name, append(options, cluster.Label(v1.LabelTopologyRegion, "RegionOne"), cluster.Label(v1.LabelTopologyZone, zone), cluster.Label(cluster.HostIDLabel, host))...)
	}
	place("control-1", "az1", hostA, cluster.ControlPlane)
	place("control-2", "az1", hostB, cluster.ControlPlane)
	place("control-3", "az2", hostC, cluster.ControlPlane)
	place("on-a", "az1", hostA)
	place("on-b", "az1", hostB)
	place("on-c", "az2", hostC)
	place("on-d", "az2", hostD)

	w.runReplicas("web", "on-a", "on-a", "on-c")
	w.protect(cluster.NewBudget("web", cluster.MaxUnavailable("30%")))
	w.runStatefulSet("db", "on-a", "on-a", "on-c")
	w.runStatefulSet("cache", "on-b", "on-b", "on-b")
	slice := cluster.NewEndpointSlice(w.Expose("shop"), "on-a", "on-a", "on-c:starting")
	_, err := w.Client.DiscoveryV1().EndpointSlices("default").Create(t.Context(), slice, metav1.CreateOptions{})
	require.NoError(t, err)
	return w
}

func (w *world) runReplicas(deployment string, nodes ...string) {
	w.Helper()
	for i, node := range nodes {
		require.NoError(w, w.RunPod(w.Context(), cluster.NewReplica(deployment, i, node)))
	}
}

func (w *world) runStatefulSet(name string, nodes ...string) {
	w.Helper()
	_, err := w.Client.AppsV1().StatefulSets("default").Create(w.Context(), cluster.NewStatefulSet(name, int32(len(nodes))), metav1.CreateOptions{})
	require.NoError(w, err)
	for i, node := range nodes {
		require.NoError(w, w.RunPod(w.Context(), cluster.NewStatefulPod(name, i, node)))
	}
}

func (w *world) protect(budget *policyv1.PodDisruptionBudget) {
	w.Helper()
	_, err := w.Client.PolicyV1().PodDisruptionBudgets("default").Create(w.Context(), budget, metav1.CreateOptions{})
	require.NoError(w, err)
}

// topologyJSON returns the JSON of topology by its keys.
func (w *world) topologyJSON(args ...string) map[string]string {
	w.Helper()
	output := w.operate(0, append([]string{"topology", "-o", "json"}, args...)...)
	assert.NotContains(w, output, "null")
	var raw map[string]json.RawMessage
	require.NoError(w, json.Unmarshal([]byte(output), &raw))
	byKey := map[string]string{}
	for key, value := range raw {
		byKey[key] = string(value)
	}
	return byKey
}

func TestTopologyReportsEveryKindOfRisk(t *testing.T) {
	t.Parallel()
	w := newFragileWorld(t)
	_, risks, _ := strings.Cut(w.operate(0, "topology"), "\n\n")
	assert.Equal(t, `If one hypervisor fails:
  ! abbbbbbb takes all 3 replicas of StatefulSet default/cache. Add to its pods' spec:
      topologySpreadConstraints: [{"maxSkew":1,"topologyKey":"topology.openstack.org/host-id","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"cache"}},"nodeTaintsPolicy":"Honor"}]
  ! aaaaaaaa breaks PodDisruptionBudget default/web: it takes 2 of 3 healthy pods, and 2 must stay
      Spread its pods over more hypervisors, or loosen the budget.
  ! aaaaaaaa takes the majority of StatefulSet default/db: it leaves 1 of 3 replicas ready
      If it needs a majority, spread its pods so that no hypervisor has half of them.
  ! aaaaaaaa takes all 2 ready endpoints of load balancer default/shop
      Keep ready pods behind it in at least two hypervisors.

If one zone fails:
  ! RegionOne/az1 takes the control plane's quorum: it holds 2 of 3 (control-1, control-2)
      Spread three or more control-plane Nodes so that no zone has half of them.
  ! RegionOne/az1 takes all 3 replicas of StatefulSet default/cache. Add to its pods' spec:
      topologySpreadConstraints: [{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"cache"}},"nodeTaintsPolicy":"Honor"}]
  ! RegionOne/az1 breaks PodDisruptionBudget default/web: it takes 2 of 3 healthy pods, and 2 must stay
      Spread its pods over more zones, or loosen the budget.
  ! RegionOne/az1 takes the majority of StatefulSet default/db: it leaves 1 of 3 replicas ready
      If it needs a majority, spread its pods so that no zone has half of them.
  ! RegionOne/az1 takes all 2 ready endpoints of load balancer default/shop
      Keep ready pods behind it in at least two zones.
`, risks)

	got := w.topologyJSON()
	const spread = "If it needs a majority, spread its pods so that no hypervisor has half of them"
	for key, want := range map[string]string{
		"quorumRisks":   `[]`,
		"alreadyBroken": `[]`,
		"checks":        `[]`,
		"budgetRisks": fmt.Sprintf(`[{"namespace": "default", "name": "web", "hypervisor": %q, "lost": 2, "healthy": 3, "desiredHealthy": 2,
			"alreadyBroken": false, "remedy": "Spread its pods over more hypervisors, or loosen the budget"}]`, hostA),
		"statefulSetRisks": fmt.Sprintf(`[
			{"namespace": "default", "name": "cache", "hypervisor": %q, "lost": 3, "ready": 3, "replicas": 3, "alreadyBroken": false, "remedy": %q},
			{"namespace": "default", "name": "db", "hypervisor": %q, "lost": 2, "ready": 3, "replicas": 3, "alreadyBroken": false, "remedy": %q}]`, hostB, spread, hostA, spread),
		"loadBalancerRisks": fmt.Sprintf(`[{"namespace": "default", "name": "shop", "hypervisor": %q, "endpoints": 2,
			"remedy": "Keep ready pods behind it in at least two hypervisors"}]`, hostA),
	} {
		assert.JSONEq(t, want, got[key], key)
	}
	assert.Equal(t, 1, strings.Count(got["workloadRisks"], `"name"`), "the zone's finding is not among them")
	assert.Regexp(t, `(?s)"zone": "az1".*"control-2".*"cache".*"web".*"db".*"shop".*"zone": "az2",\s+"quorumRisks": \[\]`, got["zoneRisks"])
	assert.NotContains(t, got["zoneRisks"], `"hypervisor"`)

	// The disruption controller knows that the Deployment should have six replicas.
	_, err := w.Client.PolicyV1().PodDisruptionBudgets("default").Patch(t.Context(), "web", types.MergePatchType,
		[]byte(`{"status": {"observedGeneration": 1, "expectedPods": 6, "desiredHealthy": 4}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	text := w.operate(0, "topology")
	assert.Contains(t, text, "Before anything fails:\n  ! PodDisruptionBudget default/web is already broken: it has 3 ready pods, and needs 4\n")
	assert.Equal(t, 1, strings.Count(text, "default/web"))
	assert.JSONEq(t, `[{"namespace": "default", "kind": "PodDisruptionBudget", "name": "web", "ready": 3, "needed": 4,
		"remedy": "Find out why its pods are missing or not ready, or loosen the budget"}]`, w.topologyJSON()["alreadyBroken"])
	assert.Contains(t, w.operate(0, "topology", "--without=c"), "takes 1 of 3 healthy pods of PodDisruptionBudget default/web, which is already broken")
}

func TestTopologyWithoutOneHypervisorOrZone(t *testing.T) {
	t.Parallel()
	w := newFragileWorld(t)
	for _, name := range []string{hostA, "aaaaaaaa", "aa"} {
		assert.Equal(t, `The loss of hypervisor aaaaaaaa takes 2 Nodes: control-1*, on-a
* is the control plane.

  ! aaaaaaaa breaks PodDisruptionBudget default/web: it takes 2 of 3 healthy pods, and 2 must stay
      Spread its pods over more hypervisors, or loosen the budget.
  ! aaaaaaaa takes the majority of StatefulSet default/db: it leaves 1 of 3 replicas ready
      If it needs a majority, spread its pods so that no hypervisor has half of them.
  ! aaaaaaaa takes all 2 ready endpoints of load balancer default/shop
      Keep ready pods behind it in at least two hypervisors.
`, w.operate(0, "topology", "--without", name))
	}
	for _, name := range []string{"az1", "RegionOne/az1"} {
		text := w.operate(0, "topology", "--without", name)
		assert.Regexp(t, `(?s)^The loss of zone RegionOne/az1 takes 4 Nodes: control-1\*, control-2\*, on-a, on-b\n.*quorum.*/cache.*/web.*/db.*/shop`, text)
		assert.NotRegexp(t, "az2|hypervisor", text)
	}
	assert.Regexp(t, `takes 1 Node: on-d\n\nAs far as can be seen, it would not take the control plane's quorum, .*load balancer.\n$`, w.operate(0, "topology", "--without=d"))

	assert.JSONEq(t, fmt.Sprintf(`{"without": {"region": "RegionOne", "hypervisor": %q}, "nodes": [{"name": "on-d", "controlPlane": false}], "checks": [],
		"risks": {"quorumRisks": [], "workloadRisks": [], "budgetRisks": [], "statefulSetRisks": [], "loadBalancerRisks": []}}`, hostD),
		w.operate(0, "topology", "--without=d", "-o", "json"))
	ofZone := w.topologyJSON("--without=az1")
	assert.JSONEq(t, `{"region": "RegionOne", "zone": "az1"}`, ofZone["without"])
	assert.Regexp(t, `(?s)"control-2".*"cache".*"web".*"db".*"shop"`, ofZone["risks"])

	assert.Equal(t, fmt.Sprintf("Error: --without: \"a\" is ambiguous. Give one of these:\n  hypervisor  %s\n  hypervisor  %s\n", hostA, hostB), w.operate(1, "topology", "--without=a"))
	assert.Regexp(t, `(?s)no hypervisor or zone is called "az3\\x1b".*RegionOne/az2.*`+hostD, w.operate(1, "topology", "--without=az3\x1b"))
	assert.Contains(t, w.operate(1, "topology", "--without=on-d"), "on-d is a Node, on hypervisor "+hostD)
	assert.Contains(t, w.operate(1, "topology", "--without=az1", "--without=az2"), "one hypervisor or zone at a time")
	assert.Contains(t, w.operate(1, "topology", "--without="), "--without is empty")
	assert.Contains(t, w.operate(1, "topology", "--without=az1", "--check"), "cannot be used together")
}

func TestTopologyCountsOnNoControlPlaneNodeThatIsDown(t *testing.T) {
	t.Parallel()
	w := newFragileWorld(t)
	assert.Contains(t, w.operate(0, "topology", "--without=c"), "would not take the control plane's quorum")
	w.LoseKubelet("control-2")
	assert.Contains(t, w.operate(0, "topology", "--without=c"), "takes the control plane's quorum: it holds 1 of 3 (control-3), with control-2 down already")

	w.Register("regionless", cluster.Label(v1.LabelTopologyZone, "az1"))
	assert.Regexp(t, "warning +zones +the region is unknown for 1 Node.*: regionless", w.operate(0, "topology", "--without=RegionOne/az1"))
}

func TestTopologyDoesWithoutWhatItMayNotList(t *testing.T) {
	t.Parallel()
	w := newFragileWorld(t)
	// What each check finds in the cluster, and what it says if it finds nothing.
	findings := map[string]struct{ risk, claim string }{
		"workloads":    {"all 3 replicas", "all the replicas"},
		"budgets":      {"PodDisruptionBudget default/web", "break a PodDisruptionBudget"},
		"statefulsets": {"StatefulSet default/db", "majority of a StatefulSet"},
		"services":     {"load balancer default/shop", "endpoint of a load balancer"},
	}
	skippedWithout := map[string][]string{
		"pods":                            {"workloads", "budgets", "statefulsets"},
		"poddisruptionbudgets.policy":     {"budgets"},
		"statefulsets.apps":               {"statefulsets"},
		"services":                        {"services"},
		"endpointslices.discovery.k8s.io": {"services"},
	}
	for lacking, skipped := range skippedWithout {
		resources := []string{"nodes"}
		for resource := range skippedWithout {
			if resource != lacking {
				resources = append(resources, resource)
			}
		}
		kubeconfig := w.kubeconfigThatLists("no-"+strings.Split(lacking, ".")[0], resources...)
		text := operate(t, kubeconfig, 0, "topology")
		harmless := operate(t, kubeconfig, 0, "topology", "--without=d")
		assert.Contains(t, text, "takes the control plane's quorum")
		assert.NotContains(t, text, "Before anything fails", "pods that may not be listed are not missing")
		assert.NotContains(t, operate(t, kubeconfig, 0, "topology", "-o", "json"), "null")
		for name, f := range findings {
			if !slices.Contains(skipped, name) {
				assert.Contains(t, text, f.risk, lacking)
				assert.Contains(t, harmless, f.claim, lacking)
				continue
			}
			assert.NotContains(t, text, f.risk, lacking)
			assert.NotContains(t, harmless, f.claim, lacking)
			for _, output := range []string{text, harmless} {
				assert.Regexp(t, "skipped +"+name+" +"+lacking+" may not be listed", output)
			}
		}
	}
	assert.Contains(t, operate(t, w.kubeconfigThatLists("no-nodes", "pods"), 1, "topology"), "listing Nodes: nodes is forbidden")
}

// kubeconfigThatLists returns the path of a kubeconfig that may list some resources, and do nothing else.
func (w *world) kubeconfigThatLists(name string, resources ...string) string {
	w.Helper()
	w.Kubectl("", "create", "namespace", name)
	w.Kubectl("", "create", "serviceaccount", "cloud-controller-manager", "--namespace", name)
	w.Kubectl("", "create", "clusterrole", name, "--verb=list", "--resource="+strings.Join(resources, ","))
	w.Kubectl("", "create", "clusterrolebinding", name, "--clusterrole", name, "--serviceaccount", name+":cloud-controller-manager")
	kubeconfig := w.Write(name+".kubeconfig", w.AccountKubeconfig(name))
	// The API server learns of a binding a moment after it is stored.
	require.NoError(w, cluster.Await(w.Context(), func(context.Context) (bool, error) {
		_, err := cluster.Output(cluster.Command("kubectl", "auth", "can-i", "list", resources[0], "--all-namespaces", "--kubeconfig", kubeconfig, "--cache-dir", w.Dir+"/cache"), "")
		return err == nil, nil
	}))
	return kubeconfig
}
