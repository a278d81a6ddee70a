//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const cloudLabel = "topology.openstack.org/cloud"

func TestLabTwoCloudsOfWhichOneStops(t *testing.T) {
	home := &joined{T: cluster.ForTest(t), cloud: lab.Connect(t)}
	edge := &joined{T: home.T, cloud: lab.StartSecond(t)}
	leftBefore := simcloud.Leftovers(home.cloud)
	// The second lab's own file, with its name on every section.
	config := home.configure(strings.ReplaceAll(edge.cloud.CloudConf(), "]\n", " \"edge\"]\n"))
	flags := []string{"--cloud-name=edge", "--cluster-cidr=10.244.0.0/16", "--route-reconciliation-period=3s"}
	start := func() {
		home.controller = home.RunController(cluster.ControllerOptions{CloudConfig: config, Args: flags})
	}
	hasRoutes := func(j *joined, want ...string) {
		t.Helper()
		j.until("the routes", func() (string, string) {
			return fmt.Sprint(simcloud.Routes(j.cloud.List("routers")[0])), fmt.Sprint(want)
		})
	}
	ipOf := func(s servers.Server) string { return home.Node(s.Name).Status.Addresses[0].Address }

	inHome := home.cloud.Boot(servers.CreateOpts{Name: lab.Name("home"), Max: 3})
	inEdge := edge.cloud.Boot(servers.CreateOpts{Name: lab.Name("edge"), Max: 2})
	twin := home.cloud.Boot(servers.CreateOpts{Name: lab.Name("twin")})[0]
	otherTwin := edge.cloud.Boot(servers.CreateOpts{Name: twin.Name})[0]
	home.cloud.Send(http.MethodPut, "routers/"+home.cloud.Setting("ROUTER_ID"), object{"router": object{"routes": []object{}}})
	start()

	t.Log("Each Node, Service and route is in its own cloud")
	home.Register(inHome[0].Name, cluster.Ready, cluster.PodCIDRs("10.244.1.0/24"))
	home.Register(inEdge[0].Name, cluster.Ready, cluster.PodCIDRs("10.244.2.0/24"), cluster.ProviderID("openstack:///"+inEdge[0].ID))
	home.Register(inEdge[1].Name, cluster.Ready, cluster.SystemUUID(inEdge[1].ID))
	home.Register(twin.Name)
	assertDescribes(t, home.Node(inHome[0].Name, cluster.IsInitialized, cluster.HasLabel(cloudLabel, "default")), inHome[0], "m1.small")
	for _, s := range inEdge {
		assertDescribes(t, home.Node(s.Name, cluster.IsInitialized, cluster.HasLabel(cloudLabel, "edge")), s, "m1.small")
	}
	assert.Regexp(t, twin.ID+".*"+otherTwin.ID, home.Event(twin.Name, "ServerAmbiguous").Message)
	hasRoutes(home, "10.244.1.0/24 via "+ipOf(inHome[0]))
	hasRoutes(edge, "10.244.2.0/24 via "+ipOf(inEdge[0]))
	edge.servers = inEdge
	edge.Expose("far", with("cloud", "edge"))
	farAddress := edge.publishes("far", "203.0.113.")
	edge.serves("far", "80 TCP>TCP "+edge.members("30080"))

	t.Log("Edge stops, and the controller starts anew without it")
	edge.cloud.Delete(inEdge[1].ID)
	home.controller.Stop(syscall.SIGTERM)
	edge.cloud.Run("down")
	for _, s := range inEdge {
		home.LoseKubelet(s.Name)
	}
	start()
	home.Register(inHome[1].Name, cluster.Ready, cluster.SystemUUID(inHome[1].ID))
	home.Register(inHome[2].Name, cluster.Ready)
	home.Node(inHome[1].Name, cluster.IsInitialized)
	assert.Contains(t, home.Event(inHome[2].Name, "CloudUnreachable").Message, `"edge"`)
	home.servers = inHome[:2]
	home.Expose("near", cluster.Ports("81"))
	home.publishes("near", "203.0.113.")
	home.serves("near", "81 TCP>TCP "+home.members("30081"))
	home.cloud.Delete(inHome[0].ID)
	home.LoseKubelet(inHome[0].Name)
	home.AwaitDeletion(inHome[0].Name)
	hasRoutes(home)
	time.Sleep(11 * time.Second) // Two turns for the framework to do harm.
	for _, s := range inEdge {
		assert.Contains(t, home.Event(s.Name, "NodeDeletionWithheld").Message, `"edge"`)
		home.Node(s.Name)
	}
	assert.True(t, cluster.IsWaiting(home.Node(inHome[2].Name)), "edge may hold its twin")
	stdout, _, code, err := cluster.Operate(home.Kubeconfig, "doctor", "--cloud-config", config, "--cloud-name=edge")
	require.NoError(t, err)
	assert.Equal(t, 2, code)
	assert.Regexp(t, `(?s)ok +login +default.*failed +login +edge`, stdout)

	t.Log("Edge returns, and the same process carries on")
	edge.cloud.Run("up")
	home.Node(inHome[2].Name, cluster.IsInitialized)
	home.AwaitDeletion(inEdge[1].Name)
	assert.Equal(t, farAddress, cluster.Address(home.Service("far")))
	hasRoutes(edge, "10.244.2.0/24 via "+ipOf(inEdge[0]))
	home.Withdraw("near")
	home.Withdraw("far")
	assert.Empty(t, edge.cloud.List("loadbalancers"))
	assert.Empty(t, edge.cloud.List("floatingips"))
	assert.Equal(t, leftBefore, simcloud.Leftovers(home.cloud))
}
