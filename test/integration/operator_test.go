package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// operate runs a command, requires its exit code, and returns all that it printed.
func operate(t *testing.T, kubeconfig string, wantCode int, args ...string) string {
	t.Helper()
	stdout, stderr, code, err := cluster.Operate(kubeconfig, args...)
	require.NoError(t, err)
	require.Equal(t, wantCode, code, "%v:\n%s%s", args, stdout, stderr)
	assert.NotRegexp(t, "\x1b|"+simcloud.Password, stdout+stderr)
	if wantCode == 1 {
		assert.Empty(t, stdout)
		return stderr
	}
	return stdout
}

func (w *world) operate(wantCode int, args ...string) string {
	w.Helper()
	return operate(w.T.T, w.Kubeconfig, wantCode, args...)
}

type finding struct{ Name, Object, Status, Reason, Message, Remedy string }

type hop struct {
	Kind, ID, Summary, Status, Message string
	FirstBroken                        bool
	Next                               []hop
}

// report is the JSON of every command, spelt out so that a change to it fails.
type report struct {
	Checks  []finding
	Changes []struct {
		Kind, Object, What      string
		Values                  []struct{ Name, Old, New string }
		Disruptive, OpensAccess bool
	}
	Path      hop
	ClusterID string
	Resources []struct{ Kind, ID, Name, Action, Reason, Cloud string }
	Servers   []struct{ ID, Address, Cloud string }
	Orphans   []struct {
		Kind, ID, Name string
		Marked         bool
	}
	Verdict string
	Regions []struct {
		Zones []struct {
			Hypervisors []struct{ Nodes []struct{ ControlPlane bool } }
		}
	}
	QuorumRisks   []struct{ Nodes []string }
	WorkloadRisks []struct{ Constraint v1.TopologySpreadConstraint }
}

func (w *world) report(wantCode int, args ...string) (r report) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.operate(wantCode, append(args, "-o", "json")...)), &r))
	return r
}

func TestTheCommandsFollowKubectlsHabits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, command := range []string{"doctor", "topology", "plan", "cleanup"} {
		help := w.operate(0, command, "--help")
		assert.Contains(t, help, "Examples:")
		assert.NotContains(t, help, "leader-elect")
		assert.Less(t, strings.Count(help, "\n"), 30)
		assert.Regexp(t, `\n  `+command+` `, w.operate(0, "--help"))
		assert.Contains(t, w.operate(1, command, "--leader-eject"), "unknown flag")
		assert.Contains(t, w.operate(1, command, "-o", "yaml\x1b"), "must be text or json")
		assert.Contains(t, w.operate(1, command, "extra"), "takes no arguments")
	}
	assert.Contains(t, w.operate(1, "doctor"), "--cloud-config is required")
	assert.Contains(t, w.operate(1, "plan", "--cloud-config", w.configure(""), "--cluster-cidr=pods"), "--cluster-cidr must be")
	assert.Contains(t, w.operate(1, "plan", "--cloud-config", w.configure("password=wrong")), "401")

	assert.Contains(t, operate(t, "", 1, "topology"), "no cluster is configured")
	assert.Contains(t, operate(t, "", 0, "topology", "--kubeconfig", w.Kubeconfig), "0 Nodes")
	assert.Contains(t, w.operate(1, "topology", "--context=absent"), `context "absent" does not exist`)
	w.Kubectl("", "config", "rename-context", "envtest", "named")
	w.Kubectl("", "config", "unset", "current-context")
	w.operate(0, "topology", "--context=named")
}

func TestTheCommandsOnlyRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/policy.yaml", []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, users: [admin]}]"), 0o600))
	w := newWorld(t, func(server *envtest.APIServer) {
		server.Configure().Set("audit-policy-file", dir+"/policy.yaml").Set("audit-log-path", dir+"/audit.log")
	})
	w.prepareSwap()
	require.NoError(t, os.Truncate(dir+"/audit.log", 0))

	config := w.configure(swapConfig)
	w.operate(2, "doctor", "--cloud-config", config)
	w.operate(0, "topology")
	w.operate(0, "doctor", "service", "default/web", "--cloud-config", config)
	w.operate(2, "doctor", "node", "node-1", "--cloud-config", config)
	w.operate(0, "cleanup", "--cloud-config", config, "--cluster-name=kubernetes", "--orphans")
	assert.Contains(t, w.operate(0, "plan", "--cloud-config", config, swapCIDR), "  ! delete the Node")

	assert.Empty(t, w.cloud.Writes())
	log, err := os.ReadFile(dir + "/audit.log")
	require.NoError(t, err)
	verbs := map[string]bool{}
	for line := range strings.Lines(strings.TrimLeft(string(log), "\x00")) {
		var event struct {
			Verb      string
			ObjectRef struct{ Resource string }
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		if !strings.HasSuffix(event.ObjectRef.Resource, "reviews") {
			verbs[event.Verb] = true
		}
	}
	assert.Equal(t, map[string]bool{"get": true, "list": true}, verbs)
}

func TestDoctorChecksTheFileAndTheCloudWithoutACluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var certificate atomic.Pointer[tls.Certificate]
	pair, certPEM, _ := newCertificate(t)
	certificate.Store(&pair)
	w.serveTLS(&certificate, nil)
	trusting := "ca-file=" + w.Write("ca.pem", certPEM) + "\n"
	doctor := func(wantCode int, lines string) string {
		t.Helper()
		return operate(t, "", wantCode, "doctor", "--cloud-config", w.configure(lines))
	}

	assert.Regexp(t, `(?s)^ok +file.*warning +file.*"regoin".*holds back a reload.*ok +dns.*ok +tls.*ok +login.*ok +roles +load-balancer_member, member.*`+
		`ok +catalog +Nova.*ok +catalog +Octavia.*skipped +cluster.*0 failed, 1 warning`, doctor(0, trusting+"regoin=x"))
	assert.Regexp(t, `(?s)failed +file .*:8: use-clouds.*failed +file .*:9: .*skipped +login`, doctor(2, "use-clouds=maybe\npassword=\"open"))
	// No name has an empty label, so no name server is asked.
	assert.Regexp(t, `failed +dns +a..b does not resolve.*\n.*dnsPolicy`, doctor(2, "auth-url=https://a..b/v3"))
	assert.Regexp(t, `failed +tls .*is issued by .*\n.*ca-file`, doctor(2, ""))
	assert.Regexp(t, `warning +tls .*is not verified`, doctor(0, "tls-insecure=true"))
	assert.Regexp(t, `failed +login .*401.*cut short`, doctor(2, trusting+"password=wrong#"+simcloud.Password))
	assert.Regexp(t, `failed +catalog .*in region "Elsewhere", only .*RegionOne`, doctor(2, trusting+"region=Elsewhere"))
	assert.Regexp(t, `failed +router .*could not be found`, doctor(2, trusting+"[Route]\nrouter-id=absent"))

	w.cloud.Inject(simcloud.Fault{Path: "lbaas", Status: http.StatusForbidden, Body: `{"faultcode": "Client", "faultstring": "Policy\u001b[2J does not allow"}`})
	assert.Regexp(t, `failed +roles .*403.*\n.*load-balancer_member`, doctor(2, trusting))
	w.cloud.Configure(func(s *simcloud.Settings) { s.Services = s.Services[:2] })
	assert.Regexp(t, `warning +catalog .*no public load-balancer endpoint`, doctor(0, trusting))
}

func TestDoctorExplainsEachNodeAndService(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	known := func(s simcloud.Server, options ...cluster.NodeOption) {
		w.Register(s.Name, append(options, cluster.Untainted, cluster.ProviderID("openstack:///"+s.ID))...)
	}
	twin := w.boot("twin")
	other := w.boot("twin")
	protected := w.boot("protected")
	w.Register("twin")
	w.Register("unmatched")
	w.Register(w.boot("waiting").Name)
	w.Register("foreign", cluster.Untainted, cluster.ProviderID("aws:///a/b"))
	known(w.boot("mislabelled"), cluster.Ready, cluster.Label(cluster.HostIDLabel, "stale"))
	known(w.boot("pinned"), cluster.Ready, cluster.Label(v1.LabelTopologyZone, "old"))
	known(protected, cluster.Annotation("node.openstack.org/prevent-deletion", "true"))
	w.cloud.Delete(protected.ID)
	w.Expose("bad", cluster.With("proxy-protocol", "v3\x1b[2J"))
	w.Expose("new", cluster.Ports("81"))

	found := func(wantCode int, args ...string) map[string]string {
		byObject := map[string]string{}
		for _, c := range w.report(wantCode, append([]string{"doctor", "--cloud-config", w.configure("")}, args...)...).Checks {
			if c.Status != "ok" {
				byObject[c.Name+" "+c.Object] += fmt.Sprintln(c.Status, c.Reason, c.Message, c.Remedy)
			}
		}
		return byObject
	}
	before := found(2)
	for object, want := range map[string]string{
		"tls ":                "warning  the credentials go to .* unencrypted",
		"permissions ":        "failed .*may not list nodes",
		"lease ":              "failed  no controller holds kube-system/cloud-controller-manager",
		"node twin":           "failed ServerAmbiguous .*(" + twin.ID + ".*" + other.ID + "|" + other.ID + ".*" + twin.ID + ")",
		"node unmatched":      "failed ServerNotFound",
		"node waiting":        "can be initialized as openstack:///",
		"node mislabelled":    "failed  it is mislabelled.*host-id from stale to",
		"node pinned":         `warning ZoneMismatch its zone label is "old"`,
		"node protected":      "warning NodeDeletionWithheld .*prevent-deletion",
		"service default/bad": "failed LoadBalancerInvalidSetting .*proxy-protocol",
		"service default/new": "warning .*the next step is to create a load balancer",
	} {
		assert.Regexp(t, want, before[object], object)
		delete(before, object)
	}
	assert.Empty(t, before)

	w.Kubectl("", "delete", "node/twin", "node/unmatched", "service/bad")
	w.start("")
	w.givePods(w.Service("new"), "pinned")
	w.Event("mislabelled", "LabelChanged")
	w.Event("pinned", "ZoneMismatch")
	w.Node("waiting", cluster.IsInitialized)
	assert.Len(t, found(0), 3, "plain HTTP, the pinned zone and the protected Node")

	inPod := operate(t, w.Dir+"/shipped.kubeconfig", 0, "doctor", "--cloud-config", w.configure(""))
	assert.Regexp(t, `ok +permissions.*\nok +lease`, inPod)
}

func TestDoctorFailsANodeWithoutARoute(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const routed = "[Route]\nrouter-id=" + simcloud.RouterID
	s := w.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{{Network: "other", IPs: []string{"192.168.0.5"}}}})
	w.Register(s.Name, cluster.Ready, cluster.PodCIDRs("10.244.1.0/24"))
	w.start(routed, swapCIDR)
	w.Node(s.Name, func(n *v1.Node) bool {
		return cluster.IsInitialized(n) && slices.ContainsFunc(n.Status.Conditions, func(c v1.NodeCondition) bool { return c.Reason == "NoRouteCreated" })
	})
	assert.Regexp(t, `failed +node +a.*no InternalIP for 10.244.1.0/24`, w.operate(2, "doctor", "--cloud-config", w.configure(routed)))
}

func TestTopologyAndItsVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	place := func(name, zone, host string, options ...cluster.NodeOption) {
		w.Register(name, append([]cluster.NodeOption{
			cluster.Label(v1.LabelTopologyRegion, "RegionOne"), cluster.Label(v1.LabelTopologyZone, zone),
			cluster.Label(cluster.HostIDLabel, strings.Repeat(host, 56)), cluster.Label("topology.openstack.org/project-id", "p"),
		}, options...)...)
	}
	place("worker-1", "az1", "a")
	place("worker-2", "az2", "c")
	assert.Regexp(t, `skipped +machines +no control-plane Node is visible(.|\n)*scs-0214-v2: incomplete`, w.operate(0, "topology", "--check"))
	place("control-1", "az1", "a", cluster.ControlPlane)
	assert.Contains(t, w.operate(2, "topology", "--check"), "the control plane is the single Node control-1")
	place("control-2", "az1", "a", cluster.ControlPlane)
	assert.Equal(t, "failed", w.report(2, "topology", "--check").Verdict)
	place("control-3", "az1", "b", cluster.ControlPlane)
	assert.Regexp(t, `warning +zones +the control-plane Nodes are all in zone RegionOne/az1(.|\n)*ok +zones +the workers(.|\n)*: passed`, w.operate(0, "topology", "--check"))

	for i, node := range []string{"worker-1", "control-1"} {
		_, err := w.Client.CoreV1().Pods("default").Create(t.Context(), cluster.NewReplica("web", i, node), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	assert.Equal(t, `RegionOne
├─ az1
│  ├─ aaaaaaaa  control-1*, control-2*, worker-1
│  └─ bbbbbbbb  control-3*
└─ az2
   └─ cccccccc  worker-2
5 Nodes. * is the control plane.

If one hypervisor fails:
  ! aaaaaaaa takes the control plane's quorum: it holds 2 of 3 (control-1, control-2)
      Spread three or more control-plane Nodes so that no hypervisor has half of them.
  ! aaaaaaaa takes all 2 replicas of Deployment default/web. Add to its pods' spec:
      topologySpreadConstraints: [{"maxSkew":1,"topologyKey":"topology.openstack.org/host-id","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"web"}},"nodeTaintsPolicy":"Honor"}]

If one zone fails:
  ! RegionOne/az1 takes the control plane's quorum: it holds 3 of 3 (control-1, control-2, control-3)
      Spread three or more control-plane Nodes so that no zone has half of them.
  ! RegionOne/az1 takes all 2 replicas of Deployment default/web. Add to its pods' spec:
      topologySpreadConstraints: [{"maxSkew":1,"topologyKey":"topology.kubernetes.io/zone","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"web"}},"nodeTaintsPolicy":"Honor"}]
`, w.operate(0, "topology"))
	r := w.report(0, "topology")
	assert.True(t, r.Regions[0].Zones[0].Hypervisors[1].Nodes[0].ControlPlane)
	assert.Equal(t, []string{"control-1", "control-2"}, r.QuorumRisks[0].Nodes)
	assert.Equal(t, cluster.HostIDLabel, r.WorkloadRisks[0].Constraint.TopologyKey)

	place("elsewhere", "az1", "d", cluster.Label("topology.openstack.org/project-id", "q"))
	w.Register("bare")
	assert.Regexp(t, `failed +labels +topology.kubernetes.io/region is missing from 1 Node: bare(.|\n)*/zone is missing`, w.operate(2, "topology", "--check"))
	w.installManifest()
	limited := operate(t, w.Write("limited", w.AccountKubeconfig("kube-system")), 0, "topology")
	assert.Regexp(t, `in 2 projects(.|\n)*unknown for 1 Node: bare(.|\n)*skipped +workloads`, limited)
}
