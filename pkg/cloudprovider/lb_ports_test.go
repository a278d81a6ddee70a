package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestThreeKindsOfPortOnOneService(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web", cluster.Ports("443", "80", "22"),
			with("x-forwarded-for", "true"), with("x-forwarded-for.p2", "false"),
			with("default-tls-container-ref.443", certificate), with("timeout-client-data.22", "3600000"))
		w.assertServes("web", "22 TCP>TCP "+both("30022"), "443 TERMINATED_HTTPS>HTTP "+both("30443")+" xff", "80 HTTP>HTTP "+both("30080")+" xff")
		assert.Len(w, simcloud.Where(w.cloud, "listeners", "timeout_client_data", 3600000.0), 1)
		assert.Empty(w, w.warnings("web"))

		changed := w.change("web", with("proxy-protocol.22", "v2"), with("connection-limit.ssh", "5"))
		w.assertServes("web", "22 TCP>PROXYV2 "+both("30022"), "443 TERMINATED_HTTPS>HTTP "+both("30443")+" xff", "80 HTTP>HTTP "+both("30080")+" xff")
		assert.Equal(w, v1.LoadBalancerIPModeProxy, *changed.Status.LoadBalancer.Ingress[0].IPMode)
		assert.Regexp(w, `LoadBalancerUnknownAnnotation: .*no port's name or number.*connection-limit.ssh`, w.warnings("web"))
		w.assertConditions("web", isReady, "True LoadBalancerUnknownAnnotation")
		w.assertAtRest()
	})
}

func TestAMissingCertificateOfOnePortOpensNothing(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web", cluster.Ports("443", "444"), with("default-tls-container-ref", certificate), with("default-tls-container-ref.444", certificate+"-not"))
		assert.Contains(w, w.warnings("web"), "cannot be read")
		w.assertNothingLeft()
	})
}

func TestOnlyTheHeadersThatWeSetAreRemoved(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web", with("x-forwarded-for", "true"), with("x-forwarded-proto", "true"))
		assert.Equal(w, object{"X-Forwarded-For": "true", "X-Forwarded-Proto": "true"}, w.only("listeners")["insert_headers"])

		w.cloud.Set("listeners", w.ids("listeners")[0], object{"insert_headers": object{"X-Forwarded-For": "true", "X-Forwarded-Proto": "true", "X-Forwarded-Port": "true"}})
		w.assertAtRest()
		w.change("web", cluster.Without("x-forwarded-proto"))
		assert.Equal(w, object{"X-Forwarded-For": "true", "X-Forwarded-Port": "true"}, w.only("listeners")["insert_headers"])
		w.change("web", with("x-forwarded-port", "false"))
		assert.Equal(w, object{"X-Forwarded-For": "true"}, w.only("listeners")["insert_headers"])
	})
}

func TestAMonitorGoesFromTheHealthPortToTheApplicationAndBack(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web", cluster.Local)
		ofKubeProxy := w.only("healthmonitors")["id"]

		w.change("web", with("health-monitor-url-path", "/ready"), with("health-monitor-expected-codes", "200, 204"))
		w.assertServes("web", "80 TCP>TCP "+both("30080")+" HTTP")
		assert.Subset(w, w.only("healthmonitors"), object{"url_path": "/ready", "expected_codes": "200,204"})
		assert.NotEqual(w, ofKubeProxy, w.only("healthmonitors")["id"], "the old one would have asked the application for /healthz")

		w.change("web", cluster.Without("health-monitor-expected-codes"))
		assert.Equal(w, "200", w.only("healthmonitors")["expected_codes"])
		w.change("web", cluster.Without("health-monitor-url-path"))
		w.assertServes("web", "80 TCP>TCP "+both("30080/32000")+" HTTP")
		assert.Equal(w, "/healthz", w.only("healthmonitors")["url_path"])
		w.cloud.Set("healthmonitors", w.ids("healthmonitors")[0], object{"expected_codes": "200,204"})
		w.assertAtRest()
	})
}

func TestTwoProvidersServeSideBySide(t *testing.T) {
	serve(t, "", func(w *world) {
		plain := w.expose("plain")
		onOVN := w.expose("fast", with("lb-provider", "ovn"))
		assert.Equal(w, "amphora", w.byID("loadbalancers", cluster.LoadBalancerID(plain))["provider"])
		assert.Equal(w, "ovn", w.byID("loadbalancers", cluster.LoadBalancerID(onOVN))["provider"])
		w.assertServes("fast", "80 TCP>TCP "+both("30080")+" SOURCE_IP_PORT")

		w.cloud.Configure(func(s *simcloud.Settings) { s.Providers = []string{"amphora"} })
		assert.Empty(w, cluster.Address(w.expose("other", with("lb-provider", "f5"))), "the cloud's default does not stand in")
		assert.Contains(w, w.warnings("other"), "Change the annotation loadbalancer.openstack.org/lb-provider")
	})
}

func TestTheAnnotationIPAsksForAnAddressOfEachFamily(t *testing.T) {
	serve(t, "", func(w *world) {
		w.spareIP("203.0.113.77")
		dualStack := cluster.Families(v1.IPv4Protocol, v1.IPv6Protocol)
		assert.Equal(w, "203.0.113.77,2001:db8:1::77", cluster.Address(w.expose("web", dualStack, with("ip", "2001:db8:1::77, 203.0.113.77"))))
		assert.Equal(w, "10.0.0.78,2001:db8:1::78", cluster.Address(w.expose("inner", dualStack, cluster.Internal, with("ip", "10.0.0.78,2001:db8:1::78"))))
		assert.Empty(w, w.warnings("web")+w.warnings("inner"))

		assert.Empty(w, w.writesDuring(func() { w.change("web", with("ip", "203.0.113.77,2001:db8:1::79")) }))
		assert.Regexp(w, "LoadBalancerIPNotApplied: .*2001:db8:1::79", w.warnings("web"))

		w.expose("thief", with("ip", "203.0.113.77"))
		time.Sleep(time.Minute)
		assert.Contains(w, w.warnings("thief"), "the annotation loadbalancer.openstack.org/ip 203.0.113.77 is in use")
	})
}
