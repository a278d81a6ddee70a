package integration

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// installManifest applies the flat manifest, which has the roles of the chart's default values.
func (w *world) installManifest() {
	w.Kubectl("", "apply", "--filename", filepath.Join(cluster.Root(), "manifests", "openstack-ccm.yaml"))
}

// startAsAccount runs a controller with whatever rights its account has been given.
func (w *world) startAsAccount(lines string, args ...string) *cluster.Process {
	kubeconfig := w.Write("account.kubeconfig", w.AccountKubeconfig("kube-system"))
	return w.RunController(cluster.ControllerOptions{
		CloudConfig: w.configure(lines), Kubeconfig: kubeconfig,
		Args: append([]string{"--v=1", "--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig}, args...),
	})
}

func TestEveryKindOfWriteUnderEachRole(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(*world){
		"the shipped manifest's": (*world).installManifest,
		"OCCM's":                 func(w *world) { w.Kubectl("", "apply", "--filename=testdata/occm-rbac.yaml") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			install(w)
			w.writesEverything(nil)
		})
	}
}

// writesEverything is run under the list of controllers that OCCM's chart passes.
func (w *world) writesEverything(args []string) {
	moving := w.boot("moving")
	stopping := w.boot("stopping")
	dying := w.boot("dying")
	protected := w.boot("protected")
	old := w.boot("old")
	w.Register("moving", cluster.Ready, cluster.PodCIDRs("10.244.1.0/24"))
	w.Expose("web")
	w.Register("stopping")
	w.Register("dying")
	w.Register("late")
	w.Register("protected", cluster.Annotation("node.openstack.org/prevent-deletion", "true"))
	w.Register("old", cluster.Untainted, cluster.Ready, cluster.InternalIPs(old.IP()))
	serving, get := w.servingArgs()
	controller := w.startAsAccount("[Route]\nrouter-id="+simcloud.RouterID,
		append(append(serving, args...), "--controllers=cloud-node,cloud-node-lifecycle,route,service", "--cluster-cidr=10.244.0.0/16")...)
	w.Event("late", "ServerNotFound")
	w.boot("late")
	for _, name := range []string{"moving", "stopping", "dying", "protected", "late"} {
		w.Node(name, cluster.IsInitialized)
	}
	assert.Equal(w, "openstack:///"+old.ID, w.Node("old", cluster.HasLabel(cluster.HostIDLabel, old.HostID())).Spec.ProviderID)

	moved := w.cloud.Migrate(moving.ID, "compute3", "az2")
	w.cloud.Stop(stopping.ID)
	w.cloud.Delete(dying.ID)
	w.cloud.Delete(protected.ID)

	w.Node("stopping", cluster.IsShutDown)
	w.AwaitDeletion("dying")
	w.Event("protected", "NodeDeletionWithheld")
	w.Node("protected")
	w.Event("moving", "LabelChanged")
	assert.Subset(w, w.Node("moving").Labels, map[string]string{
		cluster.HostIDLabel: moved.HostID(), v1.LabelTopologyZone: "az2", v1.LabelFailureDomainBetaZone: "az2",
	})

	w.Node("moving", cluster.IsRouted)
	assert.Equal(w, w.cloud.List("loadbalancers")[0]["id"], cluster.LoadBalancerID(w.Service("web")))
	assert.Contains(w, fmt.Sprint(w.cloud.List("loadbalancers")[0]["tags"]), "openstack-ccm_cluster_")
	w.Change("web", func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeNodePort })
	w.Event("web", "DeletedLoadBalancer")
	assert.Empty(w, w.Kubectl("", "get", "service", "web", "--output=jsonpath={.metadata.annotations}"))
	assert.Empty(w, simcloud.Leftovers(w.cloud))

	assert.Equal(w, "ok", get("/healthz"))
	assert.Zero(w, controller.Stop(syscall.SIGTERM))
	assert.Empty(w, w.leaseHolder())
	assert.Contains(w, controller.Log(), "has all the permissions")
	assert.NotContains(w, controller.Log(), "forbidden")
}

func TestAMissingPermissionIsNamedAtStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.installManifest()
	w.Kubectl("", "patch", "clusterrole", "system:cloud-controller-manager", "--type=json", `--patch=[{"op": "remove", "path": "/rules/0/verbs/5"}]`)
	w.Register(w.boot("a").Name)
	w.AwaitLog(w.startAsAccount(""), `missing="[\"delete nodes\"]"`)
	w.Node("a", cluster.IsInitialized)
}
