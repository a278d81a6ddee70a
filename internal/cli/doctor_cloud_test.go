package cli

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestDoctorChecksTheRouterAndItsNetworks(t *testing.T) {
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	t.Setenv("KUBECONFIG", write(""))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBERNETES_MASTER", "")

	const isFine = `ok +router .*\nskipped +cluster`
	for name, c := range map[string]struct {
		routerID, owner string
		hasPortSecurity bool
		code            int
		want            string
	}{
		"our own network":            {simcloud.RouterID, simcloud.ProjectID, true, exitFine, isFine},
		"another's, with no filters": {simcloud.RouterID, simcloud.OtherProjectID, false, exitFine, isFine},
		"another's, with port security": {simcloud.RouterID, simcloud.OtherProjectID, true, exitFine,
			`warning +router +network ` + simcloud.PrivateNetworkID + ` is project ` + simcloud.OtherProjectID + `'s.*\n.*network of their own project`},
		"a wrong ID": {"absent", simcloud.ProjectID, true, exitFailed, `failed +router .*router-id "absent" under \[Route\].*could not be found`},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := simcloud.New()
			cloud.Set("networks", simcloud.PrivateNetworkID, simcloud.Object{"project_id": c.owner, "port_security_enabled": c.hasPortSecurity})
			// The gateway's network is always another's, and has no Nodes.
			cloud.Set("networks", simcloud.PublicNetworkID, simcloud.Object{"port_security_enabled": true})
			cloud.Put("ports", simcloud.Object{"network_id": simcloud.PublicNetworkID, "device_id": simcloud.RouterID, "device_owner": "network:router_gateway"})
			server := httptest.NewServer(cloud)
			defer server.Close()

			var output strings.Builder
			file := write(simcloud.CloudConf(server.URL) + "[Route]\nrouter-id=" + c.routerID)
			assert.Equal(t, c.code, run(t.Context(), "ccm", []string{"doctor", "--cloud-config", file}, Controller{}, &output, &output))
			assert.Regexp(t, c.want, output.String())
		})
	}
}
