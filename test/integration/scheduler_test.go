//go:build scheduler

package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestTheSchedulerSpreadsTheExampleOverHypervisors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Daemon("kube-scheduler", "--kubeconfig="+w.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	w.start("")
	// The scheduler prefers the roomy Nodes, which all share compute1.
	hostOf := map[string]string{}
	for i, host := range []string{"compute1", "compute1", "compute1", "compute2", "compute3"} {
		name := fmt.Sprint("node-", i)
		cpus := "200m"
		if host == "compute1" {
			cpus = "64"
		}
		hostOf[w.cloud.Boot(simcloud.Server{Name: name, Host: host}).Name] = host
		w.Register(name, cluster.Ready, func(n *v1.Node) {
			n.Status.Allocatable = v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpus), v1.ResourceMemory: resource.MustParse("8Gi"), v1.ResourcePods: resource.MustParse("10")}
		})
		w.Node(name, cluster.IsInitialized)
	}
	w.Kubectl("", "taint", "nodes", "--all", v1.TaintNodeNotReady+"-")

	content, err := os.ReadFile(filepath.Join(cluster.Root(), "manifests", "examples", "spread-over-hypervisors.yaml"))
	require.NoError(t, err)
	var example appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict(content, &example))
	hostsOf := func(namespace string, template v1.PodTemplateSpec) (hosts []string) {
		pods := w.Client.CoreV1().Pods(namespace)
		for i := range *example.Spec.Replicas {
			template.Name = fmt.Sprint("replica-", i)
			pod, err := pods.Create(t.Context(), &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
			require.NoError(t, err)
			require.NoError(t, cluster.Await(t.Context(), func(ctx context.Context) (bool, error) {
				pod, err = pods.Get(ctx, template.Name, metav1.GetOptions{})
				return pod.Spec.NodeName != "", err
			}))
			hosts = append(hosts, hostOf[pod.Spec.NodeName])
		}
		return hosts
	}
	assert.ElementsMatch(t, []string{"compute1", "compute2", "compute3"}, hostsOf("default", example.Spec.Template))

	example.Spec.Template.Spec.TopologySpreadConstraints[0].TopologyKey = v1.LabelHostname
	assert.Equal(t, []string{"compute1", "compute1", "compute1"}, hostsOf("kube-public", example.Spec.Template), "spreading over Nodes is not enough")
}
