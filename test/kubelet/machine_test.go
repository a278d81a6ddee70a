//go:build kubelet

package kubelet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	nodeName = "control-1"
	// nodeIP is the one that hack/with-namespaces assigns.
	nodeIP = "192.0.2.10"
	// serviceIP is where pods look for the API server. There is no kube-proxy, so the machine has that address itself.
	serviceIP  = "10.96.0.1"
	pauseImage = "localhost/pause:test"
	socket     = "/run/containerd/containerd.sock"
)

// machine is a first control-plane node, with no CNI and no DNS.
type machine struct {
	cluster.T

	image string
}

func startMachine(t *testing.T) machine {
	t.Helper()
	require.NotEmpty(t, os.Getenv("CGROUP"), "this runs a kubelet, so it must be in its own namespaces: use make e2e-kubelet")
	_, err := cluster.Output(cluster.Command("ip", "address", "add", serviceIP+"/32", "dev", "lo"), "")
	require.NoError(t, err)

	m := machine{image: os.Getenv("IMAGE"), T: cluster.ForTest(t, func(server *envtest.APIServer) {
		server.Address = serviceIP
		server.Port = "443"
		server.Configure().Set("bind-address", "0.0.0.0").Set("service-cluster-ip-range", "10.96.0.0/24").Disable("disable-admission-plugins")
	})}
	// The rest of the machine does without that address, so that the test can take it away.
	kubeconfig, err := os.ReadFile(m.Kubeconfig)
	require.NoError(t, err)
	m.Write("kubeconfig", strings.ReplaceAll(string(kubeconfig), serviceIP, "localhost"))

	common := []string{"--kubeconfig=" + m.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	m.Daemon("kube-scheduler", common...)
	m.Daemon("kube-controller-manager", append(common, "--cloud-provider=external", "--flex-volume-plugin-dir="+m.Dir,
		"--root-ca-file="+m.Write("ca.pem", string(m.Config.CAData)))...)
	m.startContainerd()
	m.startKubelet()
	return m
}

func (m machine) startContainerd() {
	m.Daemon("containerd", "--config="+m.Write("containerd.toml", fmt.Sprintf(`
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
cni.conf_dir = %q
`, pauseImage, filepath.Join(m.Dir, "no-cni"))))

	m.Setenv("BUILDER", "buildah")
	m.Setenv("STORAGE_DRIVER", "vfs")
	m.Setenv("BUILDAH_ISOLATION", "chroot")
	root := cluster.Root()
	m.Exec("", filepath.Join(root, "hack", "image"), "build")
	m.Exec("", "buildah", "build", "--tag", pauseImage, "--file", filepath.Join(root, "test", "kubelet", "testdata", "pause", "Dockerfile"), filepath.Join(root, "build", "pause"))
	for i, image := range []string{m.image, pauseImage} {
		archive := filepath.Join(m.Dir, fmt.Sprint(i, ".tar"))
		m.Exec("", "buildah", "push", image, "docker-archive:"+archive+":"+image)
		m.Exec("", "ctr", "--address", socket, "--namespace", "k8s.io", "images", "import", "--snapshotter", "native", archive)
	}
}

func (m machine) startKubelet() {
	// The cgroup must exist in every hierarchy. There is one with cgroup v2.
	hierarchies, err := filepath.Glob("/sys/fs/cgroup/*/tasks")
	require.NoError(m, err)
	if len(hierarchies) == 0 {
		hierarchies = []string{"/sys/fs/cgroup/cgroup.procs"}
	}
	for _, file := range hierarchies {
		require.NoError(m, os.MkdirAll(filepath.Join(filepath.Dir(file), os.Getenv("CGROUP")), 0o755))
	}
	m.Daemon("kubelet", "--cloud-provider=external", "--kubeconfig="+m.Kubeconfig, "--hostname-override="+nodeName, "--config="+m.Write("kubelet.yaml", fmt.Sprintf(`
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://%s
cgroupRoot: /%s
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 0%%, nodefs.available: 0%%, imagefs.available: 0%%}
volumePluginDir: /var/lib/kubelet/volume-plugins
resolvConf: ""
syncFrequency: 2s
registerWithTaints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
`, socket, os.Getenv("CGROUP"))))
	m.await("the Node registers", "node/"+nodeName, "get", "nodes", "--output=name")
	m.Kubectl("", "label", "node", nodeName, "node-role.kubernetes.io/control-plane=true")
}

// await runs kubectl until its output holds some text.
func (m machine) await(what, text string, args ...string) {
	m.Helper()
	var output string
	err := cluster.Await(m.Context(), func(context.Context) (bool, error) {
		output = m.Kubectl("", args...)
		return strings.Contains(output, text), nil
	})
	if err != nil {
		m.Fatalf("waiting until %s: %q lacks %q\n%s\n%s", what, output, text, m.Kubectl("", "describe", "pods", "--all-namespaces"), controllerLog())
	}
}

func controllerLog() string {
	var log strings.Builder
	files, _ := filepath.Glob("/var/log/pods/kube-system_openstack-*/*/*.log")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		log.Write(content)
	}
	return log.String()
}
