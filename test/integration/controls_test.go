package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func (w *world) awaitCondition(name, condition string) {
	w.Helper()
	w.Kubectl("", "wait", "--for=condition="+condition, "--timeout=3m", "service/"+name)
}

func TestConditionsPlanAndDoctorShowTheControls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register(w.boot("a").Name, cluster.Ready)
	w.start("")
	w.Node("a", cluster.IsInitialized)
	w.Expose("web")
	w.awaitCondition("web", "LoadBalancerReady")
	require.NotEmpty(t, cluster.Address(w.Service("web")))

	w.Change("web", cluster.With("paused", "true"))
	w.awaitCondition("web", "LoadBalancerDegraded")
	require.Equal(t, "LoadBalancerPaused", w.Kubectl("", "get", "service/web", `--output=jsonpath={.status.conditions[?(@.type=="LoadBalancerDegraded")].reason}`))
	for _, command := range []string{"doctor", "plan"} {
		assert.Regexp(t, `warning +service +default/web: .*paused`, w.operate(0, command, "--cloud-config", w.configure("")))
	}
	w.Change("web", cluster.Without("paused"))
	w.awaitCondition("web", "LoadBalancerDegraded=False")

	w.Change("web", cluster.With("allow-replace", "true"))
	other := w.Write("other.conf", w.confWith("[LoadBalancer]\nflavor-id=large"))
	assert.Regexp(t, `(?s)create a load balancer to replace.*! move floating IP.*! delete load balancer`, w.operate(0, "plan", "--cloud-config", other))
}

// The flags are those of docs/classes.md.
func TestATrialRunsBesideAnotherController(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register(w.boot("a").Name, cluster.Ready)
	w.start("")
	w.Node("a", cluster.IsInitialized)
	w.RunController(cluster.ControllerOptions{
		Kubeconfig:  w.Kubeconfig,
		CloudConfig: w.Write("trial.conf", w.confWith("[LoadBalancer]\nservice-class=example.com/octavia\nserve-unclassed=false")),
		Args:        []string{"--controllers=service", "--leader-elect-resource-name=openstack-ccm-trial", "--secure-port=0"},
	})
	w.Expose("plain")
	w.Expose("trial", cluster.Ports("81"), func(s *v1.Service) { s.Spec.LoadBalancerClass = new("example.com/octavia") })
	w.awaitCondition("plain", "LoadBalancerReady")
	require.NoError(t, cluster.Await(t.Context(), func(context.Context) (bool, error) { return cluster.Address(w.Service("trial")) != "", nil }))
	assert.Len(t, w.cloud.List("loadbalancers"), 2)
	leases, err := w.Client.CoordinationV1().Leases(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=openstack-ccm-trial"})
	require.NoError(t, err)
	assert.Len(t, leases.Items, 1)

	w.Withdraw("trial")
	assert.Equal(t, cluster.LoadBalancerID(w.Service("plain")), w.cloud.List("loadbalancers")[0]["id"])
	assert.Len(t, w.cloud.List("floatingips"), 1)
}
