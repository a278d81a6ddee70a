//go:build lab

// Package e2e runs the real binary against a real API server and a real OpenStack.
package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

func assertDescribes(t *testing.T, node *v1.Node, server servers.Server, instanceType string) {
	t.Helper()
	require.NotEmpty(t, server.HostID)
	assert.Equal(t, "openstack:///"+server.ID, node.Spec.ProviderID)
	assert.Subset(t, node.Labels, map[string]string{
		cluster.HostIDLabel:        server.HostID,
		v1.LabelTopologyZone:       server.AvailabilityZone,
		v1.LabelTopologyRegion:     "RegionOne",
		v1.LabelInstanceTypeStable: instanceType,
	})
}

func TestLabInitializesNodes(t *testing.T) {
	cloud := lab.Connect(t)
	name := lab.Name("e2e")
	flavorName := lab.Name("deleted")
	plain := cloud.Boot(servers.CreateOpts{Name: strings.ToUpper(name) + "_Plain"})[0]
	unrelated := cloud.BootWithDeletedFlavor(lab.Name("tf-pool"), flavorName)
	wired := cloud.BootWired(name + "-wired")
	cloud.AddFloatingIP(wired)
	twin1 := cloud.Boot(servers.CreateOpts{Name: name + "-twin"})[0]
	twin2 := cloud.Boot(servers.CreateOpts{Name: name + "-twin"})[0]

	global := "[Global]\nauth-url=" + strings.TrimSuffix(cloud.AuthURL, "/v3") + "\n"
	for method, content := range map[string]string{
		"password": cloud.CloudConf(),
		"application credential": fmt.Sprintf("clouds:\n  lab:\n    auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %s}\n",
			cloud.AuthURL, lab.Setting(t, "APPCRED_ID"), lab.Password),
		"application credential by name": global + "application-credential-name=demo-appcred\nusername=demo\ndomain-id=default\napplication-credential-secret=" + lab.Password,
		"token":                          global + "tenant-name=demo\ndomain-name=Default\nos-endpoint-type=internalURL\ntoken=" + cloud.Run("token", "demo"),
	} {
		t.Run(method, func(t *testing.T) {
			c := cluster.ForTest(t)
			c.Register(name + "-plain.novalocal")
			c.Register("worker-a", cluster.SystemUUID(unrelated.ID))
			c.Register(wired.Name)
			c.Register(twin1.Name)
			controller := c.RunController(cluster.ControllerOptions{CloudConfig: c.Write("cloud-config", content), Args: []string{"--v=6"}})

			assertDescribes(t, c.Node(name+"-plain.novalocal", cluster.IsInitialized), plain, "m1.small")
			assertDescribes(t, c.Node("worker-a", cluster.IsInitialized), unrelated, flavorName)
			assert.Regexp(t,
				`^InternalIP 10\.0\.\S+,InternalIP 2001:db8:1:\S+,InternalIP `+lab.SecondIP+`,InternalIP `+lab.SubportIP+`,ExternalIP 203\.0\.113\.\d+,Hostname `,
				strings.Join(cluster.Addresses(c.Node(wired.Name, cluster.IsInitialized)), ","))
			message := c.Event(twin1.Name, "ServerAmbiguous").Message
			assert.Contains(t, message, twin1.ID)
			assert.Contains(t, message, twin2.ID)
			assert.NotContains(t, controller.Log(), "gAAAA", "the start of every Fernet token")
		})
	}
}

func TestLabRefusedCredentials(t *testing.T) {
	c := cluster.ForTest(t)
	c.Register("a")
	c.RunController(cluster.ControllerOptions{CloudConfig: c.Write("cloud.conf", lab.Connect(t).CloudConf()+"\n[Global]\npassword=wrong#tail")})
	assert.Regexp(t, `answered 401 .*password is cut short`, c.Event("a", "CloudCredentialsRefused").Message)
}

func TestLabColdStartWith60WaitingNodes(t *testing.T) {
	waiting := lab.Connect(t).Boot(servers.CreateOpts{Name: lab.Name("cold"), Max: 60})
	c := cluster.ForTest(t)
	for _, server := range waiting {
		c.Register(server.Name, cluster.SystemUUID(server.ID))
	}
	controller := c.RunController(cluster.ControllerOptions{CloudConfig: lab.Setting(t, "CLOUD_CONF"), Args: []string{"--v=6"}})
	for _, server := range waiting {
		assertDescribes(t, c.Node(server.Name, cluster.IsInitialized), server, "m1.small")
	}
	calls := strings.Count(controller.Log(), `"OpenStack request"`)
	t.Logf("60 Nodes took %d calls", calls)
	assert.GreaterOrEqual(t, calls, 3, "a login, servers and ports")
	assert.LessOrEqual(t, calls, 15)
}
