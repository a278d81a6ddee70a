//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// The order is Cluster API's: the servers and their ports, and then the router, the subnet and the network.
func TestLabDiagnosisAndTeardown(t *testing.T) {
	j := &joined{T: cluster.ForTest(t), cloud: lab.Connect(t)}
	name := lab.Name("doomed")
	create := func(kind string, fields object) string {
		return simcloud.Text(j.cloud.Send(http.MethodPost, kind+"s", object{kind: fields})[kind].(object), "id")
	}
	external := simcloud.Text(simcloud.Where(j.cloud, "networks", "router:external", true)[0], "id")
	network := create("network", object{"name": name})
	subnet := create("subnet", object{"network_id": network, "ip_version": 4, "cidr": "10.6.0.0/24"})
	router := create("router", object{"name": name, "external_gateway_info": object{"network_id": external}})
	j.cloud.Send(http.MethodPut, "routers/"+router+"/add_router_interface", object{"subnet_id": subnet})
	server := j.cloud.Boot(servers.CreateOpts{Name: name, Networks: []servers.Network{{UUID: network}}})[0]
	before := simcloud.Leftovers(j.cloud)

	config := j.configure(managedGroups + "\nsubnet-id=" + subnet + "\n[Route]\nrouter-id=" + router)
	j.Register(server.Name, cluster.Ready, cluster.SystemUUID(server.ID), cluster.PodCIDRs("10.244.1.0/24"))
	controller := j.RunController(cluster.ControllerOptions{CloudConfig: config, Args: []string{"--cluster-name=" + name, "--cluster-cidr=10.244.0.0/16"}})
	j.Node(server.Name, cluster.IsRouted)
	j.Expose("web")
	j.Expose("kept", cluster.Ports("81"), with("keep-floatingip", "true"))
	web := j.Service("web")
	kept := cluster.Address(j.Service("kept"))
	controller.Stop(syscall.SIGTERM)

	operate := func(kubeconfig string, wantCode int, args ...string) string {
		t.Helper()
		stdout, stderr, code, err := cluster.Operate(kubeconfig, append(args, "--cloud-config", config, "--cluster-name", name)...)
		require.NoError(t, err)
		require.Equal(t, wantCode, code, stdout+stderr)
		t.Log(stdout)
		return stdout
	}
	listener := simcloud.Text(simcloud.Where(j.cloud, "listeners", "loadbalancer_id", cluster.LoadBalancerID(web))[0], "id")
	assert.Contains(t, operate(j.Kubeconfig, 0, "doctor", "service", "web"), "listener "+listener)
	assert.Contains(t, operate(j.Kubeconfig, 0, "doctor", "node", server.Name), "0 failed, 0 warnings")
	rule := simcloud.Where(j.cloud, "security-group-rules", "port_range_min", json.Number("30080"))[0]
	j.cloud.Send(http.MethodDelete, "security-group-rules/"+simcloud.Text(rule, "id"), nil)
	assert.Contains(t, operate(j.Kubeconfig, 2, "doctor", "service", "web"), "FIRST BROKEN HOP: no security group")

	assert.Contains(t, operate("", 2, "cleanup", "--delete"), server.ID)
	j.cloud.Delete(server.ID)
	j.until("the server's ports", func() (string, string) {
		return fmt.Sprint(simcloud.Where(j.cloud, "ports", "device_id", server.ID)), "[]"
	})
	assert.Regexp(t, `(?s)Left:\n +floating IP .* `+kept+`\n.*keep-floatingip.*7 deleted, 0 still to delete, 1 left`, operate("", 0, "cleanup", "--delete"))

	// Each of these is refused while anything of the cluster's is left.
	j.cloud.Send(http.MethodPut, "routers/"+router+"/remove_router_interface", object{"subnet_id": subnet})
	for _, path := range []string{"routers/" + router, "subnets/" + subnet, "networks/" + network} {
		j.cloud.Send(http.MethodDelete, path, nil)
	}
	j.cloud.Send(http.MethodDelete, "floatingips/"+simcloud.Text(simcloud.Where(j.cloud, "floatingips", "floating_ip_address", kept)[0], "id"), nil)
	assert.Equal(t, before, simcloud.Leftovers(j.cloud))
}
