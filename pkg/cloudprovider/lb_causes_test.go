package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests have the cloud refuse something, and look at the cause and the remedy that the Event gives.

func TestAQuotaIsNamed(t *testing.T) {
	for table, named := range map[string]string{"loadbalancers": "Load Balancer", "floatingips": "floatingip"} {
		serve(t, "", func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.Quotas = map[string]int{table: 0} })
			w.expose("web")
			assert.Contains(w, w.event("web", "CloudQuotaExceeded").Message, named)
		})
	}
}

func TestABusyProjectIsAskedAgainAtOnce(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Inject(simcloud.Fault{Method: http.MethodPost, Path: "loadbalancers", Times: 2, Status: http.StatusServiceUnavailable, Body: simcloud.ProjectBusy})
		w.addService(cluster.NewService("web"))
		time.Sleep(3 * time.Second)
		w.only("loadbalancers")
		assert.Empty(w, w.warnings("web"))
	})
}

func TestTheFloatingIPComesFromTheNetworkThatTheRouterIsOn(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Put("networks", object{"id": "z-second", "router:external": true})
		w.cloud.Put("subnets", object{"network_id": "z-second", "cidr": "198.51.100.0/24"})
		for network, address := range map[string]string{"z-second": "198.51.100.10", simcloud.PublicNetworkID: "203.0.113.10"} {
			w.endTrace()
			w.cloud.Set("routers", simcloud.RouterID, object{"external_gateway_info": object{"network_id": network}})
			assert.Equal(w, address, cluster.Address(w.expose("web")), w.warnings("web"))
			w.withdraw("web")
		}
	})
}

func TestWithNoProviderSetACloudWithoutAmphoraUsesItsOwn(t *testing.T) {
	serve(t, "lb-provider=amphora", func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.Providers = []string{"ovn"} })
		assert.Empty(w, cluster.Address(w.expose("web")))
		assert.Contains(w, w.event("web", "LoadBalancerRequestRefused").Message, `Change lb-provider under [LoadBalancer] in the cloud config (now "amphora")`)
		w.configure("")
		assert.NotEmpty(w, cluster.Address(w.settled("web")))
		w.assertServes("web", "80 TCP>TCP "+both("30080")+" SOURCE_IP_PORT")
	})
}

func TestARefusedValueIsTracedToItsSetting(t *testing.T) {
	for setting, c := range map[string]struct {
		config  string
		options []option
	}{
		"monitor-delay under [LoadBalancer]":                             {"create-monitor=true\nmonitor-delay=1s", []option{cluster.Ports("53/UDP")}},
		"the annotation loadbalancer.openstack.org/health-monitor-delay": {"create-monitor=true", []option{cluster.Ports("53/UDP"), with("health-monitor-delay", "2")}},
		`subnet-id under [LoadBalancerClass "gold"]`:                     {"[LoadBalancerClass \"gold\"]\nsubnet-id=mistyped", []option{with("class", "gold")}},
		"the annotation loadbalancer.openstack.org/floating-network-id":  {"", []option{with("floating-network-id", "mistyped")}},
		"the annotation loadbalancer.openstack.org/port-id":              {"", []option{with("port-id", "mistyped")}},
		"member-subnet-id under [LoadBalancer]":                          {"member-subnet-id=mistyped", nil},
		"spec.loadBalancerIP":                                            {"", []option{cluster.At("203.0.113.200")}},
	} {
		t.Run(setting, func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				w.configure("[LoadBalancer]\n" + c.config)
				w.start()
				w.join(1)
				w.expose("web", c.options...)
				assert.Contains(w, w.event("web", "LoadBalancerRequestRefused").Message, ". Change "+setting)
			})
		})
	}
}

func TestWithoutCascadeMembersGoBeforeTheirPool(t *testing.T) {
	for _, serial := range []string{"false", "true"} {
		serve(t, "provider-requires-serial-api-calls="+serial, func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.DeletesOnlyEmptyPools = true })
			w.expose("web", cluster.Ports("80", "81"), cluster.Local)
			w.change("web", cluster.Ports("80"))
			assert.Contains(w, w.event("web", "LoadBalancerRequestRefused").Message, "is still in use")

			w.configure("[LoadBalancer]\ncascade-delete=false\nprovider-requires-serial-api-calls=" + serial)
			time.Sleep(settling)
			w.only("pools")
			w.withdraw("web")
			w.assertNothingLeft()
		})
	}
}
