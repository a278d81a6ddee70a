package cloudprovider

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const monitoredOVN = ovnProvider + "create-monitor=true\n"

func TestOVNGetsAllItsListenersBeforeAnyMonitor(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		assert.NotEmpty(w, cluster.Address(w.expose("web", cluster.Ports("80", "443", "53/UDP"))))
		assert.Len(w, w.cloud.List("healthmonitors"), 3)
		w.assertAtRest()
		w.change("web", with("enable-health-monitor", "false"))
		assert.Contains(w, w.event("web", "LoadBalancerProviderLimit").Message, "can freeze a pool")
	})
}

func TestOVNsOnlyMonitorMakesWayForANewListener(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.change("web", cluster.Ports("80", "443"))
		assert.Len(w, w.cloud.List("healthmonitors"), 2)
		assert.Empty(w, w.warnings("web"))
	})
}

func TestAPortThatOVNRefusesCostsNoOtherItsMonitor(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.cloud.Inject(simcloud.Fault{Path: "/listeners", OnlyWrites: true, Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal})
		w.change("web", cluster.Ports("80", "443"))
		time.Sleep(30 * time.Second)
		assert.Len(w, w.cloud.List("healthmonitors"), 1)
	})
}

func TestOVNServesSCTPWithNoMonitor(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		assert.NotEmpty(w, cluster.Address(w.expose("web", cluster.Ports("80/SCTP"))))
		assert.Empty(w, w.cloud.List("healthmonitors"))
		assert.Contains(w, w.event("web", "LoadBalancerProviderLimit").Message, "no health monitor for SCTP")
	})
}

func TestOVNSaysThatItIgnoresAffinityAndItsPoolSurvivesTheUpdate(t *testing.T) {
	serveOnThree(t, ovnProvider, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.change("web", cluster.Sticky)
		assert.Equal(w, "ACTIVE", w.only("pools")["provisioning_status"])
		assert.Contains(w, w.event("web", "LoadBalancerProviderLimit").Message, "session affinity")
	})
}

func TestAFailedMonitorOnOVNIsDeletedAtOnce(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMonitors = true })
		assert.NotEmpty(w, cluster.Address(w.expose("web")))
		assert.Empty(w, w.cloud.List("healthmonitors"))
		assert.Contains(w, w.warnings("web"), "ovn drops all traffic")

		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMonitors = false })
		time.Sleep(5 * time.Minute)
		w.cloud.Set("healthmonitors", simcloud.Text(w.only("healthmonitors"), "id"), object{"provisioning_status": "ERROR"})
		time.Sleep(5 * time.Minute)
		assert.Equal(w, "ACTIVE", w.only("healthmonitors")["provisioning_status"])
	})
}

func TestANewNodePortIsSentToOVNTwice(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		writes := w.writesDuring(func() { w.change("web", func(s *v1.Service) { s.Spec.Ports[0].NodePort = 31000 }) })
		require.Len(w, writes, 2)
		assert.Equal(w, writes[0], writes[1])
		assert.Equal(w, "0 1 2", w.roles(31000))
	})
}

func TestAMonitoredMemberOnOVNNamesItsPortsSubnet(t *testing.T) {
	serveOnThree(t, monitoredOVN, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.cloud.Set("members", w.ids("members")[0], object{"subnet_id": simcloud.SubnetV6ID})
		time.Sleep(5 * time.Minute)
		assert.Len(w, simcloud.Where(w.cloud, "members", "subnet_id", simcloud.SubnetV4ID), 3)

		w.register("metal", cluster.Untainted, cluster.Ready, cluster.ProviderID("rke2://metal"), cluster.InternalIPs("10.0.0.99"))
		time.Sleep(settling)
		assert.Contains(w, w.event("web", "LoadBalancerProviderLimit").Message, "no port of Node metal")
	})
}

func TestOVNSaysWhichGroupVoidsTheSourceRanges(t *testing.T) {
	serveOnThree(t, ovnProvider+managedGroups, func(w *world, _ []simcloud.Server) {
		w.expose("web", cluster.From("192.0.2.0/24"))
		require.Empty(w, w.warnings("web"))
		group := w.cloud.Put("security-groups", object{"name": "workers"})
		rule := w.cloud.Put("security-group-rules", object{
			"security_group_id": group, "direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", "port_range_min": 30000, "port_range_max": 32767,
		})
		ports := w.cloud.List("ports")
		port := ports[slices.IndexFunc(ports, func(p object) bool { return strings.HasPrefix(simcloud.Text(p, "device_owner"), "compute:") })]
		w.cloud.Set("ports", simcloud.Text(port, "id"), object{"security_groups": append(simcloud.Texts(port, "security_groups"), group)})
		time.Sleep(5 * time.Minute)
		message := w.event("web", "LoadBalancerSourceRangesIgnored").Message
		assert.Contains(w, message, "lets 0.0.0.0/0 reach node port 30080")
		assert.Contains(w, message, rule)
	})
}
