//go:build kubelet

// Package kubelet runs the built image, from the shipped manifests, under a real kubelet.
package kubelet

import (
	"crypto/x509"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// workload tolerates every taint of the Node but the one that the controller removes.
const workload = `
apiVersion: v1
kind: Pod
metadata: {name: workload}
spec:
  hostNetwork: true
  dnsPolicy: Default
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  containers: [{name: pause, image: "` + pauseImage + `"}]
`

func TestTheFirstNodeOfACluster(t *testing.T) {
	m := startMachine(t)
	cloud := simcloud.New()
	server := httptest.NewServer(cloud)
	defer server.Close()
	first := cloud.Boot(simcloud.Server{Name: nodeName, Ports: []simcloud.Port{{Network: "private", IPs: []string{nodeIP}}}})
	manifests := filepath.Join(cluster.Root(), "manifests")
	storeConfig := func(lines string) {
		secret := m.Kubectl("", "create", "secret", "generic", "cloud-config", "--namespace=kube-system", "--dry-run=client", "--output=yaml",
			"--from-literal=cloud.conf="+simcloud.CloudConf(server.URL)+lines)
		m.Kubectl(secret, "apply", "--filename=-")
	}
	controllerPods := func(template string) []string {
		return []string{"get", "pods", "--namespace=kube-system", "--output=jsonpath={range .items[*]}" + template + "{end}"}
	}
	join := func(name string) {
		cloud.Boot(simcloud.Server{Name: name})
		m.Kubectl(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]}}", name),
			"create", "--filename=-")
		m.await(name+" is initialized", "openstack:///", "get", "node", name, "--output=jsonpath={.spec.providerID}")
	}

	t.Log("The cluster hangs without the controller")
	node := m.Node(nodeName, cluster.IsWaiting)
	require.True(t, cluster.HasTaint(node, v1.TaintNodeNotReady))
	m.await("pods are admitted", "serviceaccount/default", "get", "serviceaccounts", "--output=name")
	m.Kubectl(workload, "create", "--filename=-")
	m.await("the workload is refused", "untolerated taint", "get", "pod", "workload", "--output=jsonpath={.status.conditions}")

	t.Log("The flat manifest, as it is shipped, initializes the Node")
	storeConfig("")
	m.Kubectl("", "apply", "--filename", filepath.Join(manifests, "openstack-ccm.yaml"))
	m.await("the controller is ready", "true", controllerPods("{.status.containerStatuses[0].ready}")...)
	node = m.Node(nodeName, cluster.IsInitialized)
	assert.Equal(t, "openstack:///"+first.ID, node.Spec.ProviderID)
	assert.Subset(t, node.Labels, map[string]string{
		cluster.HostIDLabel: first.HostID(), v1.LabelTopologyZone: "az1", v1.LabelTopologyRegion: simcloud.Region, v1.LabelInstanceTypeStable: "m1.small",
	})
	assert.Contains(t, cluster.Addresses(node), "InternalIP "+nodeIP)
	assert.True(t, cluster.HasTaint(node, v1.TaintNodeNotReady), "there is still no CNI")
	m.await("the workload runs", "Running", "get", "pod", "workload", "--output=jsonpath={.status.phase}")
	assertImageIsBare(m)

	t.Log("doctor works in the pod, which has no kubeconfig")
	container := strings.TrimPrefix(m.Kubectl("", controllerPods("{.status.containerStatuses[0].containerID}")...), "containerd://")
	assert.Regexp(t, `ok +permissions.*\nok +lease.*\nok +node +1 of 1 `, m.Exec("", "ctr", "--address", socket, "--namespace", "k8s.io", "tasks", "exec", "--exec-id", "doctor", container,
		"/bin/openstack-cloud-controller-manager", "doctor", "--cloud-config", "/etc/config/cloud.conf"))

	t.Log("A new password in the Secret takes no restart")
	identity := controllerPods("{.status.containerStatuses[0].containerID} {.status.containerStatuses[0].restartCount}")
	before := m.Kubectl("", identity...)
	cloud.Configure(func(s *simcloud.Settings) { s.Password = "rotated-pw" })
	cloud.RevokeTokens()
	storeConfig("password=rotated-pw\n")
	join("after-rotation")
	assert.Equal(t, before, m.Kubectl("", identity...))
	assert.True(t, strings.HasSuffix(before, " 0"), before)
	assert.Contains(t, controllerLog(), "has all the permissions")
	assert.NotRegexp(t, "forbidden|rotated-pw|"+simcloud.Password, controllerLog())

	t.Log("The chart works where the API server's Service address does not")
	m.Kubectl("", "delete", "--cascade=foreground", "--filename", filepath.Join(manifests, "openstack-ccm.yaml"))
	m.Exec("", "ip", "address", "delete", serviceIP+"/32", "dev", "lo")
	m.Exec("", "helm", "install", "ccm", filepath.Join(manifests, "chart"), "--namespace=kube-system", "--set=apiServer.host=localhost,apiServer.port=443,secret.name=own",
		"--set-file=cloudConfigContents="+m.Write("cloud.conf", simcloud.CloudConf(server.URL)+"password=rotated-pw\n"))
	join("under-the-chart")
}

func assertImageIsBare(m machine) {
	assert.Equal(m, "1001:1001 []", m.Exec("", "buildah", "inspect", "--type=image", "--format={{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", m.image))
	container := strings.TrimSpace(m.Exec("", "buildah", "from", "--pull-never", m.image))
	root := os.DirFS(strings.TrimSpace(m.Exec("", "buildah", "mount", container)))
	var files []string
	require.NoError(m, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	require.Equal(m, []string{"LICENSE", "bin/openstack-cloud-controller-manager", "etc/ssl/certs/ca-certificates.crt"}, files)
	roots, err := fs.ReadFile(root, files[2])
	require.NoError(m, err)
	assert.True(m, x509.NewCertPool().AppendCertsFromPEM(roots))
	assert.Greater(m, strings.Count(string(roots), "BEGIN CERTIFICATE"), 80)
}
