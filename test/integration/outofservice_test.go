package integration

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const outOfServiceOn = "[Nodes]\nout-of-service=true\n"

// adoptOn boots servers on a hypervisor, and registers their Nodes as the controller leaves them.
func (w *world) adoptOn(host string, names []string, options ...cluster.NodeOption) (servers []simcloud.Server) {
	for _, name := range names {
		s := w.cloud.Boot(simcloud.Server{Name: name, Host: host})
		w.Register(name, append([]cluster.NodeOption{
			cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///" + s.ID), cluster.InternalIPs(s.IP()), cluster.Label(cluster.HostIDLabel, s.HostID()),
		}, options...)...)
		servers = append(servers, s)
	}
	return servers
}

// taintsAndLifts stops and starts a server that has a pod, under a running controller. It calls whileBack in between.
func (w *world) taintsAndLifts(whileBack func()) (liftedBecause string) {
	s := w.adoptOn("compute1", []string{"a", "b"})[0]
	for i, nodeName := range []string{"a", "b"} {
		_, err := w.Client.CoreV1().Pods("default").Create(w.Context(), cluster.NewReplica("db", i, nodeName), metav1.CreateOptions{})
		require.NoError(w, err)
	}
	w.cloud.Stop(s.ID)
	w.LoseKubelet("a")
	w.Node("a", cluster.IsOutOfService)
	w.cloud.Start(s.ID)
	require.NoError(w, w.UpdateNodeStatus(w.Context(), "a", cluster.Ready))
	whileBack()
	w.Node("a", cluster.IsInService)
	return w.Event("a", "OutOfServiceTaintLifted").Message
}

// waitsForTheOldPod is for taintsAndLifts, where the controller may list pods.
func (w *world) waitsForTheOldPod() {
	old := cluster.NewReplica("db", 0, "a").Name
	assert.Contains(w, w.Event("a", "OutOfServiceTaintKept").Message, "default/"+old+" are still there")
	w.Kubectl("", "delete", "pod", old, "--force")
}

func TestOutOfServiceWorksWithoutListingPodsAndSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(outOfServiceOn)
	const lacks = `may not list pods(,| or) (list )?volumeattachments`
	assert.Regexp(t, lacks, w.taintsAndLifts(func() {}))
	assert.Regexp(t, "warning +permissions .*"+lacks, w.operate(0, "doctor", "--cloud-config", w.configure(outOfServiceOn)))
	assert.NotRegexp(t, lacks, w.operate(0, "doctor", "--cloud-config", w.configure("")))
}

func TestOutOfServiceWaitsForOldPodsUnderTheExampleRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Kubectl("", "apply", "--filename", filepath.Join(cluster.Root(), "manifests", "examples", "out-of-service-rbac.yaml"))
	w.start(outOfServiceOn)
	assert.Contains(t, w.taintsAndLifts(w.waitsForTheOldPod), "old pods and attachments are gone")
	assert.NotContains(t, w.operate(0, "doctor", "--cloud-config", w.configure(outOfServiceOn)), "may not")
}

func TestTheCommandsShowHypervisorsAndEachOutOfServiceDecision(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dead := w.adoptOn("compute1", []string{"dead-1", "dead-2"})
	control := w.adoptOn("compute2", []string{"control-1", "control-2"}, cluster.ControlPlane)
	w.adoptOn("compute3", []string{"control-3"}, cluster.ControlPlane)
	others := w.adoptOn("compute3", []string{"stopped", "down", "back", "forgotten"})
	controller := w.start("")
	for _, s := range append(append(dead, control...), others...) {
		w.Event(s.Name, "LabelsAdded")
	}
	w.Event("control-3", "LabelsAdded")
	controller.Stop(syscall.SIGKILL)
	w.cloud.Stop(others[0].ID)
	w.cloud.Stop(others[1].ID)
	for _, name := range []string{"dead-1", "dead-2", "stopped", "down"} {
		w.LoseKubelet(name)
	}
	w.Kubectl("", "taint", "node", "down", "back", "node.kubernetes.io/out-of-service=openstack-ccm:NoExecute")
	w.Kubectl("", "taint", "node", "forgotten", "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")

	file := w.configure(outOfServiceOn)
	diagnosis := w.operate(0, "doctor", "--cloud-config", file)
	suspicion := `warning +hypervisor +.*` + dead[0].HostID() + ` may have failed: its Nodes dead-1, dead-2 .*`
	for _, want := range []string{
		suspicion + "as ACTIVE",
		`warning +hypervisor +.*` + control[0].HostID() + ` holds 2 of the 3`,
		`warning +node +dead-1: .*does not get the out-of-service taint: .* as ACTIVE`,
		`warning +node +stopped: it is about to get the out-of-service taint, .* as SHUTOFF`,
		`warning +node +down: .*has the out-of-service taint, and keeps it: .* SHUTOFF`,
		`warning +node +back: its out-of-service taint is about to be lifted`,
		`warning +node +forgotten: .*did not set`,
	} {
		assert.Regexp(t, want, diagnosis)
	}
	planned := w.operate(0, "plan", "--cloud-config", file)
	assert.Regexp(t, `Node stopped\n.*\n  ! add the taint node.kubernetes.io/out-of-service, .*`+others[0].ID+" as SHUTOFF", planned)
	assert.Regexp(t, `Node back\n  \+ remove the taint node.kubernetes.io/out-of-service, because the Node is Ready`, planned)
	assert.True(t, cluster.IsInService(w.Node("stopped")))

	assert.Regexp(t, suspicion+"cannot be read from Nova", w.operate(2, "doctor", "--cloud-config", w.configure("password=wrong")))
	for _, name := range []string{"control-1", "control-2", "control-3"} {
		w.LoseKubelet(name)
	}
	assert.Regexp(t, "of 2 hypervisors are silent, but so is much of the cluster\nok +hypervisor +none is suspected", w.operate(0, "doctor", "--cloud-config", w.configure("")))
}
