//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestLabRoutes(t *testing.T) {
	j := &joined{T: cluster.ForTest(t), cloud: lab.Connect(t)}
	booted := j.cloud.Boot(servers.CreateOpts{Name: lab.Name("routed"), Max: 3})
	living := booted[0]
	dying := booted[1]
	stranger := booted[2]
	portOf := func(s servers.Server) object { return simcloud.Where(j.cloud, "ports", "device_id", s.ID)[0] }
	ipsOf := func(s servers.Server) []string {
		return slices.Sorted(slices.Values(simcloud.Texts(portOf(s), "fixed_ips", "ip_address")))
	}
	setPairs := func(s servers.Server, addresses ...string) {
		pairs := []object{}
		for _, address := range addresses {
			pairs = append(pairs, object{"ip_address": address})
		}
		j.cloud.Send(http.MethodPut, "ports/"+simcloud.Text(portOf(s), "id"), object{"port": object{"allowed_address_pairs": pairs}})
	}
	hasPairs := func(s servers.Server, want ...string) {
		t.Helper()
		j.until("the pairs", func() (string, string) {
			return fmt.Sprint(slices.Sorted(slices.Values(simcloud.Texts(portOf(s), "allowed_address_pairs", "ip_address")))), fmt.Sprint(want)
		})
	}
	setRoutes := func(routes ...string) {
		spelt := []object{}
		for _, route := range routes {
			destination, hop, _ := strings.Cut(route, " via ")
			spelt = append(spelt, object{"destination": destination, "nexthop": hop})
		}
		j.cloud.Send(http.MethodPut, "routers/"+lab.Setting(t, "ROUTER_ID"), object{"router": object{"routes": spelt}})
	}
	hasRoutes := func(want ...string) {
		t.Helper()
		j.until("the routes", func() (string, string) {
			return fmt.Sprint(simcloud.Routes(j.cloud.List("routers")[0])), fmt.Sprint(slices.Sorted(slices.Values(want)))
		})
	}

	// One as OCCM left it, one that leads nowhere, and one of another cluster's.
	adopted := "10.244.1.0/24 via " + ipsOf(living)[0]
	foreign := "10.244.9.0/24 via " + ipsOf(stranger)[0]
	setRoutes(adopted, "10.244.2.0/24 via 10.0.15.250", foreign)
	setPairs(living, "10.0.15.1", "10.244.1.0/24")
	j.Register(living.Name, cluster.Ready, cluster.PodCIDRs("10.244.1.0/24", "fd00:0:0:1::/64"))
	j.Register(dying.Name, cluster.Ready, cluster.PodCIDRs("10.244.2.0/24"))
	controller := j.RunController(cluster.ControllerOptions{
		CloudConfig: j.configure(""), Args: []string{"--cluster-cidr=10.244.0.0/16,fd00::/48", "--route-reconciliation-period=3s"},
	})
	six := "fd00:0:0:1::/64 via " + ipsOf(living)[1]
	hasRoutes(adopted, six, "10.244.2.0/24 via "+ipsOf(dying)[0], foreign)
	j.Node(dying.Name, cluster.IsRouted)
	j.AwaitLog(controller, "leaving a route inside --cluster-cidr")

	setPairs(living, "10.0.15.1")
	hasPairs(living, "10.0.15.1", "10.244.1.0/24", "fd00:0:0:1::/64")
	j.cloud.Delete(dying.ID)
	j.LoseKubelet(dying.Name)
	hasRoutes(adopted, six, foreign)
	require.NoError(t, j.Client.CoreV1().Nodes().Delete(t.Context(), living.Name, metav1.DeleteOptions{}))
	hasRoutes(foreign)
	hasPairs(living, "10.0.15.1")
	j.until("the tags", func() (string, string) { return fmt.Sprint(portOf(living)["tags"]), "[]" })

	var full []string
	for i := range 30 {
		full = append(full, fmt.Sprintf("192.168.%d.0/24 via 10.0.15.250", i))
	}
	setRoutes(full...)
	j.Register(stranger.Name, cluster.Ready, cluster.PodCIDRs("10.244.3.0/24"))
	assert.Contains(t, j.Event(stranger.Name, "RouteLimitReached").Message, "maximum 30")
	controller.Stop(syscall.SIGKILL)

	// Once another project may have ports on the network, a next hop with none proves nothing.
	setRoutes("10.244.7.0/24 via 10.0.15.250")
	assert.Contains(t, j.plan("--cluster-cidr=10.244.0.0/16"), "remove the route to 10.244.7.0/24")
	share := j.cloud.Send(http.MethodPost, "rbac-policies", object{"rbac_policy": object{
		"object_type": "network", "object_id": portOf(living)["network_id"], "action": "access_as_shared", "target_tenant": lab.Setting(t, "OTHER_PROJECT_ID"),
	}})
	assert.Regexp(t, "10.244.7.0/24 .* is not shown to be ours", j.plan("--cluster-cidr=10.244.0.0/16"))
	j.cloud.Send(http.MethodDelete, "rbac-policies/"+simcloud.Text(share["rbac_policy"].(object), "id"), nil)
	setRoutes()
}
