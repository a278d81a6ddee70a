package cloudprovider

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestAServiceGetsOCCMsNamesAndOurMarks(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		s := w.expose("web", cluster.Local)
		const name = "kube_service_kubernetes_default_web"
		service := "openstack-ccm_service_" + string(s.UID)
		inCluster := "openstack-ccm_cluster_" + string(w.service("kubernetes").UID)

		lb := w.only("loadbalancers")
		ip := w.only("floatingips")
		group := w.only("security-groups")
		assert.Subset(w, lb, object{"name": name, "description": "Kubernetes external service default/web from cluster kubernetes", "vip_subnet_id": simcloud.SubnetV4ID})
		assert.ElementsMatch(w, []string{name, service, inCluster, "openstack-ccm_owner_" + string(s.UID), "openstack-ccm_created"}, lb["tags"])
		assert.Equal(w, "listener_0_"+name, w.only("listeners")["name"])
		assert.ElementsMatch(w, []string{name, service}, w.only("listeners")["tags"])
		assert.Equal(w, "pool_0_"+name, w.only("pools")["name"])
		assert.Subset(w, w.only("healthmonitors"), object{"name": "monitor_0_" + name, "url_path": "/healthz", "expected_codes": "200"})
		assert.Subset(w, w.cloud.List("members")[0], object{"name": "node-0", "subnet_id": simcloud.SubnetV4ID})
		assert.Subset(w, ip, object{"description": "Floating IP for Kubernetes external service default/web from cluster kubernetes", "port_id": lb["vip_port_id"]})
		assert.Subset(w, group, object{"name": "lb-sg-" + string(s.UID) + "-default-web", "description": "Security Group for default/web Service LoadBalancer in cluster kubernetes"})
		assert.ElementsMatch(w, []string{service, inCluster, "openstack-ccm_releasable"}, ip["tags"])
		assert.ElementsMatch(w, []string{service, inCluster}, group["tags"])

		assert.Equal(w, []v1.LoadBalancerIngress{{IP: "203.0.113.10", IPMode: new(v1.LoadBalancerIPModeVIP)}}, s.Status.LoadBalancer.Ingress)
		assert.Equal(w, map[string]string{
			"loadbalancer.openstack.org/load-balancer-id": simcloud.Text(lb, "id"), "loadbalancer.openstack.org/load-balancer-address": "203.0.113.10",
			locationAnnotation: `{"project":"` + simcloud.ProjectID + `","region":"RegionOne","serviceUID":"` + string(s.UID) + `"}`,
		}, s.Annotations)
		assert.Empty(w, w.warnings("web"))
		assert.Positive(w, w.metric("cloudprovider_openstack_reconcile_total", "loadbalancer_ensure"))
		assert.InDelta(w, 1, w.metric("openstack_api_requests_total", "loadbalancer_create"), 0)

		w.assertAtRest()
		w.withdraw("web")
		w.assertNothingLeft()
	})
}

// Each shape is reached from the one before, and also from nothing.
func TestEveryShapeOfServiceConverges(t *testing.T) {
	health := both("30080/32000")
	shapes := []struct {
		options []option
		want    []string
	}{
		{nil, []string{"80 TCP>TCP " + both("30080")}},
		{[]option{cluster.Ports("53/UDP", "53", "99/SCTP"), with("enable-health-monitor", "true")}, []string{
			"53 TCP>TCP " + both("30053") + " TCP", "53 UDP>UDP " + both("30053") + " UDP-CONNECT", "99 SCTP>SCTP " + both("30099") + " SCTP"}},
		{[]option{cluster.Ports("80/UDP", "80"), cluster.Local, with("proxy-protocol", "true")}, []string{"80 TCP>PROXY " + health + " HTTP", "80 UDP>UDP " + health + " HTTP"}},
		{[]option{with("proxy-protocol", "v2"), cluster.Local, with("enable-health-monitor", "false")}, []string{"80 TCP>PROXYV2 " + both("30080")}},
		{[]option{with("x-forwarded-for", "true"), cluster.Sticky}, []string{"80 HTTP>HTTP " + both("30080") + " sticky xff"}},
		{[]option{with("x-forwarded-for", "true"), with("default-tls-container-ref", certificate)}, []string{"80 TERMINATED_HTTPS>HTTP " + both("30080") + " xff"}},
		{[]option{with("default-tls-container-ref", certificate), with("lb-method", "SOURCE_IP")}, []string{"80 TERMINATED_HTTPS>HTTP " + both("30080") + " SOURCE_IP"}},
		{[]option{with("default-tls-container-ref", certificate), with("proxy-protocol", "v1")}, []string{"80 TERMINATED_HTTPS>PROXY " + both("30080")}},
		{[]option{cluster.From("192.0.2.7/24", " 198.51.100.0/24", "2001:db8::/32"), cluster.Sticky}, []string{"80 TCP>TCP " + both("30080") + " sticky from 192.0.2.0/24,198.51.100.0/24"}},
		{[]option{with(v1.AnnotationLoadBalancerSourceRangesKey, "10.0.0.0/8, 10.0.0.0/8 192.0.2.0/24")}, []string{"80 TCP>TCP " + both("30080") + " from 10.0.0.0/8,192.0.2.0/24"}},
		{[]option{func(s *v1.Service) { s.Spec.Ports[0].NodePort = 0 }}, []string{"80 TCP>TCP []"}},
		{[]option{with("node-selector", "kubernetes.io/hostname=node-1, kubernetes.io/os=")}, []string{"80 TCP>TCP [10.0.0.11:30080]"}},
	}
	for _, lines := range []string{"", "provider-requires-serial-api-calls=true\ncascade-delete=false"} {
		serve(t, lines, func(w *world) {
			first := w.expose("changing")
			for _, shape := range shapes {
				w.alter("changing", func(s *v1.Service) {
					fresh := cluster.NewService("", append(shape.options, with("load-balancer-id", cluster.LoadBalancerID(first)))...)
					s.Spec = fresh.Spec
					s.Annotations = fresh.Annotations
				})
				w.expose("fresh", shape.options...)
				w.assertServes("changing", shape.want...)
				w.assertServes("fresh", shape.want...)
				assert.Equal(w, cluster.Address(first), cluster.Address(w.service("changing")))
				assert.Len(w, w.cloud.List("pools"), 2*len(shape.want))
				assert.Empty(w, w.writesDuring(func() { w.change("changing", with("example.com/touched", "1")) }), shape.want)
				w.withdraw("fresh")
			}
			w.withdraw("changing")
			w.assertNothingLeft()
			assert.Empty(w, w.warnings("changing")+w.warnings("fresh"))
			for _, write := range w.cloud.Writes() {
				isBulk := write.Query.Has("cascade") || write.Method == http.MethodPut && strings.HasSuffix(write.Path, "/members")
				assert.False(w, isBulk && lines != "", write.Path)
			}
		})
	}
}

func TestAnnotationsOverrideTheConfiguration(t *testing.T) {
	serve(t, "create-monitor=true\nmonitor-delay=1m\nmonitor-max-retries=2\nflavor-id=small\navailability-zone=a\nlb-method=LEAST_CONNECTIONS\n"+
		"node-selector=none\ndefault-tls-container-ref="+certificate, func(w *world) {
		w.expose("web", with("node-selector", ""), with("default-tls-container-ref", ""), with("flavor-id", "large"), with("lb-method", ""))
		w.assertServes("web", "80 TCP>TCP "+both("30080")+" TCP LEAST_CONNECTIONS")
		assert.Subset(w, w.only("loadbalancers"), object{"flavor_id": "large", "availability_zone": "a"})
		assert.Subset(w, w.only("healthmonitors"), object{"delay": 60.0, "timeout": 3.0, "max_retries": 2.0, "max_retries_down": 3.0})

		before := w.ids("listeners", "pools", "healthmonitors", "members")
		s := w.change("web", with("connection-limit", "9"), with("timeout-client-data", "1"), with("timeout-member-connect", "2"), with("timeout-member-data", "3"),
			with("timeout-tcp-inspect", "4"), with("health-monitor-delay", "5"), with("health-monitor-timeout", "6"), with("health-monitor-max-retries", "7"),
			with("health-monitor-max-retries-down", "8"), with("hostname", "web.example.com"))
		assert.Subset(w, w.only("listeners"), object{
			"connection_limit": 9.0, "timeout_client_data": 1.0, "timeout_member_connect": 2.0, "timeout_member_data": 3.0, "timeout_tcp_inspect": 4.0,
		})
		assert.Subset(w, w.only("healthmonitors"), object{"delay": 5.0, "timeout": 6.0, "max_retries": 7.0, "max_retries_down": 8.0})
		assert.Equal(w, before, w.ids("listeners", "pools", "healthmonitors", "members"))
		assert.Equal(w, []v1.LoadBalancerIngress{{Hostname: "web.example.com"}}, s.Status.LoadBalancer.Ingress)
	})
}

func TestTheStatusWithThePROXYProtocol(t *testing.T) {
	serve(t, "", func(w *world) {
		s := w.expose("web", with("proxy-protocol", "true"))
		assert.Equal(w, v1.LoadBalancerIPModeProxy, *s.Status.LoadBalancer.Ingress[0].IPMode)
		w.configure("[LoadBalancer]\nenable-ingress-hostname=true")
		assert.Equal(w, "203.0.113.10.nip.io", cluster.Address(w.settled("web")))
	})
}

func TestAnExplicitNoTurnsOffTheMonitorOfALocalService(t *testing.T) {
	serve(t, "create-monitor=false", func(w *world) {
		w.expose("web", cluster.Local)
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
		assert.Empty(w, w.warnings("web"))
	})
}

func TestManagedSecurityGroups(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		w.register(w.cloud.Boot(simcloud.Server{Name: "open", Ports: []simcloud.Port{{Network: "private", IPs: []string{"10.0.0.50"}, IsUnfiltered: true}}}).Name)
		w.expose("web", cluster.Ports("80", "53/UDP"), cluster.Local)
		rules := []string{"ingress 30053/udp 10.0.0.0/20", "ingress 30080/tcp 10.0.0.0/20", "ingress 32000/tcp 10.0.0.0/20"}
		assert.Equal(w, rules, w.rules())
		assert.Equal(w, []string{"10.0.0.10", "10.0.0.11"}, w.grouped())

		w.register(w.boot("new").Name)
		w.edit("node-0", cluster.Label(v1.LabelNodeExcludeBalancers, ""))
		ruleIDs := w.ids("security-group-rules")
		time.Sleep(settling)
		assert.Equal(w, []string{"10.0.0.11", "10.0.0.13"}, w.grouped())
		assert.Equal(w, ruleIDs, w.ids("security-group-rules"), "a change of Nodes touches no rule")

		writes := w.writesDuring(func() { w.change("web", cluster.Ports("81", "53/UDP")) })
		assert.Equal(w, "POST /network/v2.0/security-group-rules", writes[0], "a rule is added before one is removed")
		assert.Contains(w, writes[len(writes)-1], "DELETE /network/v2.0/security-group-rules", "and only once the members have moved")
		assert.Equal(w, []string{rules[0], "ingress 30081/tcp 10.0.0.0/20", rules[2]}, w.rules())

		w.configure("")
		time.Sleep(settling)
		assert.Empty(w, w.cloud.List("security-groups"))
		assert.Empty(w, w.grouped())
		assert.Empty(w, w.warnings("web"))
	})
}

func TestOVN(t *testing.T) {
	serve(t, "lb-provider=ovn\nflavor-id=f\navailability-zone=a\n"+managedGroups, func(w *world) {
		w.expose("web", cluster.Local, cluster.From("192.0.2.0/24"), with("timeout-client-data", "1"))
		w.assertServes("web", "80 TCP>TCP "+both("30080")+" TCP SOURCE_IP_PORT")
		assert.Equal(w, []string{"ingress 30080/tcp 192.0.2.0/24", "ingress 32000/tcp 10.0.0.0/20"}, w.rules())
		assert.NotContains(w, w.only("loadbalancers"), "flavor_id")
		w.event("web", "LoadBalancerAvailabilityZonesIgnored")
		w.assertAtRest()

		w.change("web", cluster.From(), with("lb-method", "ROUND_ROBIN"))
		assert.Contains(w, w.rules(), "ingress 30080/tcp 0.0.0.0/0")
		w.event("web", "LoadBalancerLbMethodUnknown")
		assert.Empty(w, w.writesDuring(func() { w.change("web", with("proxy-protocol", "true")) }))
		assert.Contains(w, w.event("web", "LoadBalancerInvalidSetting").Message, "proxy-protocol")
	})
}

// The simulator refuses any field that its version does not have.
func TestOldOctavias(t *testing.T) {
	for _, version := range []int{0, 4, 5, 11, 15} {
		serve(t, "flavor-id=f\navailability-zone=a", func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = version })
			s := w.expose("web", cluster.Ports("53/UDP"), cluster.Local, cluster.From("0.0.0.0/0"), cluster.Families(v1.IPv4Protocol, v1.IPv6Protocol))
			assert.Equal(w, "203.0.113.10", cluster.Address(s), version)
			w.assertServes("web", "53 UDP>UDP "+both("30053")+" UDP-CONNECT")
			w.event("web", "LoadBalancerSingleStack")
			w.alter("web", cluster.Without("load-balancer-id"), func(s *v1.Service) { s.Status = v1.ServiceStatus{} })
			w.assertAtRest()

			shares := w.expose("shares", with("load-balancer-id", cluster.LoadBalancerID(s)))
			assert.Equal(w, version >= 5, cluster.Address(shares) != "", version)
			w.withdraw("web", "shares")
			w.assertNothingLeft()
		})
	}
}

func TestIPv6AndDualStack(t *testing.T) {
	simulate(t, func(w *world) {
		w.register(w.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{{Network: "private", IPs: []string{"10.0.0.5", "2001:db8:1::5"}}}}).Name)
		w.configure("[LoadBalancer]\nsubnet-id=" + simcloud.SubnetV4ID)
		w.start()
		dual := cluster.Families(v1.IPv6Protocol, v1.IPv4Protocol)

		assert.Equal(w, "2001:db8:1::80a", cluster.Address(w.expose("six", cluster.Families(v1.IPv6Protocol), cluster.From("2001:db8::/32", "10.0.0.0/8"))))
		w.assertServes("six", "80 TCP>TCP [2001:db8:1::5:30080] from 2001:db8::/32")
		w.event("six", "LoadBalancerFloatingIPSkipped")
		assert.Equal(w, "2001:db8:1::80b,203.0.113.10", cluster.Address(w.expose("dual", dual)))
		assert.Empty(w, w.warnings("dual"))

		assert.Empty(w, w.writesDuring(func() { w.change("dual", cluster.From("10.0.0.0/8")) }), "at 2.26 that would break the listener")
		w.event("dual", "LoadBalancerSourceRangesIgnored")
		assert.Equal(w, "203.0.113.11", cluster.Address(w.expose("ranged", dual, cluster.From("10.0.0.0/8", "2001:db8::/32"))))
		w.event("ranged", "LoadBalancerSingleStack")

		w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = 28 })
		w.start()
		w.change("dual", cluster.From("10.0.0.0/8", "2001:db8::/32"))
		w.assertServes("dual", "80 TCP>TCP [10.0.0.5:30080] from 10.0.0.0/8,2001:db8::/32")
		assert.Len(w, w.cloud.List("loadbalancers"), 3)

		assert.Equal(w, "203.0.113.12", cluster.Address(w.expose("udp", dual, cluster.Ports("53/UDP"))), "UDP cannot cross from one family to the other")
		w.assertServes("udp", "53 UDP>UDP [10.0.0.5:30053]")
		w.event("udp", "LoadBalancerSingleStack")
	})
}

func TestChoosingSubnets(t *testing.T) {
	const second = "second-subnet"
	simulate(t, func(w *world) {
		w.cloud.Put("subnets", object{"id": second, "network_id": simcloud.NetworkID("second"), "cidr": "10.9.0.0/24"})
		w.cloud.Put("ports", object{"id": "own", "network_id": simcloud.NetworkID("second"), "fixed_ips": []object{{"subnet_id": second, "ip_address": "10.9.0.77"}}})
		w.register(w.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{
			{Network: "private", IPs: []string{"10.0.0.5"}}, {Network: "second", IPs: []string{"10.9.0.5"}},
		}}).Name)
		w.configure("[LoadBalancerClass \"c\"]\nsubnet-id=" + second)
		w.start()
		first := with("subnet-id", simcloud.SubnetV4ID)
		cases := map[string]struct {
			options        []option
			subnet, member string
		}{
			"detected":       {nil, simcloud.SubnetV4ID, "10.0.0.5"},
			"member-subnet":  {[]option{with("member-subnet-id", second)}, simcloud.SubnetV4ID, "10.9.0.5"},
			"network":        {[]option{with("network-id", simcloud.NetworkID("second"))}, second, "10.9.0.5"},
			"port":           {[]option{with("port-id", "own")}, second, "10.0.0.5"},
			"external-class": {[]option{with("class", "c"), first}, second, "10.0.0.5"},
			"internal-class": {[]option{with("class", "c"), first, cluster.Internal}, simcloud.SubnetV4ID, "10.0.0.5"},
		}
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			c := cases[name]
			s := w.expose(name, c.options...)
			assert.Equal(w, c.subnet, w.byID("loadbalancers", cluster.LoadBalancerID(s))["vip_subnet_id"], name)
			w.assertServes(name, "80 TCP>TCP ["+c.member+":30080]")
			w.withdraw(name)
		}
		w.assertNothingLeft()
		w.byID("ports", "own")
	})
}

func TestServicesOfOthersAreLeftAlone(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("classed", func(s *v1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") })
		w.configure("[LoadBalancer]\nenabled=false")
		w.start()
		w.expose("off")
		assert.Zero(w, w.cloud.Count("load-balancer"))
	})
	// Other implementations use the same finalizer, so it does not make a Service ours.
	simulateUntraced(t, func(w *world) {
		w.start()
		w.join(2)
		w.expose("classed", func(s *v1.Service) {
			s.Spec.LoadBalancerClass = new("example.com/other")
			s.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
		})
		time.Sleep(5 * time.Minute) // For the check for drift.
		assert.Empty(w, w.cloud.Writes())
	})
}
