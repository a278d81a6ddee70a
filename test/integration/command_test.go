package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestBadInputExitsAtOnce(t *testing.T) {
	t.Parallel()
	binary, err := cluster.Binary()
	require.NoError(t, err)
	broken := filepath.Join(t.TempDir(), "cloud.conf")
	require.NoError(t, os.WriteFile(broken, []byte("[Global]\nauth-url=nope\npassword=\"open\nuse-clouds=maybe\n"), 0o600))

	for want, args := range map[string][]string{
		`(?s)cloud.conf:2: auth-url.*\n.*cloud.conf:3: unclosed quote.*\n.*cloud.conf:4: use-clouds`: {"--cloud-provider=openstack", "--cloud-config=" + broken},
		"--cloud-config is required":          {"--cloud-provider=openstack"},
		"--cloud-provider must be openstack":  {"--cloud-provider=aws", "--cloud-config=" + broken},
		"characters that an HTTP header":      {"--cloud-provider=openstack", "--cloud-config=" + broken, "--user-agent=a\r\nX-Evil: b"},
		"missing bool value for SomeFeature2": {"--feature-gates=SomeFeature2"},
	} {
		command := exec.CommandContext(t.Context(), binary, args...)
		output, _ := command.CombinedOutput()
		assert.Equal(t, 1, command.ProcessState.ExitCode())
		assert.Regexp(t, want, string(output))
	}
}

func TestTheVersionIsOurOwn(t *testing.T) {
	t.Parallel()
	binary, err := cluster.Binary()
	require.NoError(t, err)
	recorded, err := cluster.Output(cluster.Command(filepath.Join(cluster.Root(), "hack", "version"), binary), "")
	require.NoError(t, err)
	printed, err := cluster.Output(cluster.Command(binary, "--version"), "")
	require.NoError(t, err)
	assert.Regexp(t, `^v\d+\.\d+\.\d+`, recorded)
	assert.Equal(t, "openstack-cloud-controller-manager "+recorded, printed)
}

// servingArgs opens the controller's port, and returns a function that reads a path.
func (w *world) servingArgs() (args []string, get func(path string) string) {
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0")
	require.NoError(w, err)
	port := listener.Addr().(*net.TCPAddr).Port
	require.NoError(w, listener.Close())

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	args = []string{"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--authorization-always-allow-paths=/healthz,/metrics"}
	return args, func(path string) string {
		request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, fmt.Sprintf("https://127.0.0.1:%d%s", port, path), nil)
		require.NoError(w, err)
		response, err := client.Do(request)
		require.NoError(w, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		require.NoError(w, err)
		require.Equal(w, http.StatusOK, response.StatusCode, string(body))
		return string(body)
	}
}

func TestInstallersFlagsAndOCCMsMetrics(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	args, get := w.servingArgs()
	controller := w.start("regoin=x\n[Route]\nrouter-id=r", append(args,
		"--v=2", "--cluster-name=kubernetes", "--use-service-account-credentials=false", "--allow-untagged-cloud",
		"--controllers=cloud-node,cloud-node-lifecycle,route,service", "--concurrent-service-syncs=10", "--cluster-cidr=10.244.0.0/16",
		"--user-agent=Gardener/1", "--user-agent=shoot/a,b", "--feature-gates=InPlacePodVerticalScaling=true,ContextualLogging=false")...)
	w.Register(w.boot("a").Name)
	w.Register("b", cluster.ProviderID("openstack:///gone"))
	w.Node("a", cluster.IsInitialized)
	w.Event("b", "ServerNotFound")

	assert.Contains(t, controller.Log(), `cannot change: ["InPlacePodVerticalScaling"]`)
	assert.Contains(t, controller.Log(), `cloud.conf:8: unknown key "regoin"`)
	assert.Regexp(t, `^shoot/a,b Gardener/1 openstack-cloud-controller-manager/`, w.cloud.Requests()[0].UserAgent)
	assert.Equal(t, "ok", get("/healthz"))
	metrics := get("/metrics")
	for _, series := range []string{
		`openstack_api_requests_total{request="server_list"}`,
		`openstack_api_requests_total{request="flavor_get"} 1`,
		`openstack_api_requests_total{request="port_list"} 1`,
		`openstack_api_request_errors_total{request="server_get"}`,
		`openstack_api_request_duration_seconds_bucket{request="port_list",le="0.005"}`,
		`cloudprovider_openstack_nodes_stuck{reason="ServerNotFound"} 1`,
		"rest_client_requests_total", "kubernetes_build_info", "workqueue_depth",
	} {
		assert.Contains(t, metrics, series)
	}
	assert.NotContains(t, metrics, simcloud.Password)
}
