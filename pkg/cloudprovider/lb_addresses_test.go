package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var external = with(cluster.InternalAnnotation, "false")

func TestGoingInternalAndBack(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		assert.Equal(w, "10.0.8.10", cluster.Address(w.change("web", cluster.Internal)))
		assert.Empty(w, w.floatingAddresses())
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("web", external)))

		w.change("web", cluster.Internal, with("keep-floatingip", "true"))
		assert.Equal(w, []string{"203.0.113.11 free"}, w.floatingAddresses())
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("web", external)))

		w.configure("[LoadBalancer]\ninternal-lb=true")
		assert.Equal(w, "10.0.8.10", cluster.Address(w.settled("web")))
	})
}

func TestOnlyAFloatingIPAllocatedForTheServiceIsReleased(t *testing.T) {
	for _, lacking := range [][]string{nil, {"standard-attr-tag"}} {
		serve(t, "", func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.LacksExtensions = lacking })
			w.expose("web", with("keep-floatingip", "true"))
			w.withdraw("web")
			assert.Equal(w, "203.0.113.10", cluster.Address(w.expose("web", cluster.At("203.0.113.10"))))
			w.change("web", cluster.At(""))
			w.withdraw("web")
			assert.Equal(w, []string{"203.0.113.10 free"}, w.floatingAddresses(), "it was its namesake's")

			w.expose("unreadable")
			w.alter("unreadable", with("keep-floatingip", "yes"))
			w.expose("plain")
			w.withdraw("unreadable", "plain")
			assert.Equal(w, []string{"203.0.113.10 free", "203.0.113.11 free"}, w.floatingAddresses())

			w.expose("moved")
			w.cloud.Set("floatingips", simcloud.Text(w.cloud.List("floatingips")[2], "id"), object{"port_id": "a server's"})
			w.withdraw("moved")
			assert.Contains(w, w.floatingAddresses(), "203.0.113.13", "someone has put it to another use")
		})
	}
}

func TestLoadBalancerIPConverges(t *testing.T) {
	serve(t, "", func(w *world) {
		w.spareIP("203.0.113.100")
		w.spareIP("203.0.113.101")
		w.expose("web")
		assert.Equal(w, "203.0.113.100", cluster.Address(w.change("web", cluster.At("203.0.113.100"))))
		assert.Equal(w, "203.0.113.101", cluster.Address(w.change("web", cluster.At("203.0.113.101"))))
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101"}, w.floatingAddresses())

		assert.Equal(w, "203.0.113.101", cluster.Address(w.change("web", cluster.At("203.0.113.200"))), "the cloud refuses it")
		assert.Contains(w, w.warnings("web"), "spec.loadBalancerIP")
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101"}, w.floatingAddresses())
		assert.Empty(w, cluster.Address(w.expose("rival", cluster.At("203.0.113.101"))))
		assert.Contains(w, w.event("rival", "LoadBalancerIPNotApplied").Message, "in use")

		w.cloud.Configure(func(s *simcloud.Settings) { s.AllowsChosenFloatingIP = true })
		w.withdraw("rival")
		time.Sleep(5 * time.Minute)
		assert.Equal(w, "203.0.113.200", cluster.Address(w.service("web")))
		w.withdraw("web")
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101 free"}, w.floatingAddresses())
	})
}

func TestANewInternalAddressReplacesTheLoadBalancerOnceItWorks(t *testing.T) {
	serve(t, "", func(w *world) {
		assert.Equal(w, "10.0.1.1", cluster.Address(w.expose("web", cluster.Internal, cluster.At("10.0.1.1"))))
		for _, impossible := range []string{"10.0.0.10", "192.0.2.1"} {
			assert.Equal(w, "10.0.1.1", cluster.Address(w.change("web", cluster.At(impossible))))
			assert.Contains(w, w.warnings("web"), impossible)
		}
		writes := w.writesDuring(func() { assert.Equal(w, "10.0.1.2", cluster.Address(w.change("web", cluster.At("10.0.1.2")))) })
		assert.Contains(w, writes[len(writes)-1], "DELETE")
		assert.Equal(w, "10.0.1.2", w.only("loadbalancers")["vip_address"])
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
	})
}

func TestChoosingAFloatingSubnet(t *testing.T) {
	serve(t, "floating-subnet=ext-b\n[LoadBalancerClass \"c\"]\nfloating-subnet-tags=y", func(w *world) {
		for _, subnet := range []object{
			{"id": "s0", "name": "ext-full", "cidr": "198.18.0.0/30"},
			{"id": "s1", "name": "ext-a", "cidr": "198.18.1.0/24", "tags": []string{"x"}},
			{"id": "s2", "name": "ext-b", "cidr": "198.18.2.0/24", "tags": []string{"x", "y"}},
			{"id": "s3", "cidr": "198.18.3.0/24"},
		} {
			subnet["network_id"] = simcloud.PublicNetworkID
			w.cloud.Put("subnets", subnet)
		}
		name, tags := func(v string) option { return with("floating-subnet", v) }, func(v string) option { return with("floating-subnet-tags", v) }
		for _, c := range []struct {
			options []option
			want    string
		}{
			{nil, "198.18.2."},
			{[]option{name("ext-*")}, "198.18.1."},
			{[]option{name("ext-{b,c}")}, "198.18.2."},
			{[]option{name("!ext-*")}, "198.18.3."},
			{[]option{name("~.*b")}, "198.18.2."},
			{[]option{name("!~ext-(a|full)")}, "198.18.2."},
			{[]option{tags("z,x")}, "198.18.1."},
			{[]option{tags("&x,y")}, "198.18.2."},
			{[]option{tags("!x,y")}, "198.18.3."},
			{[]option{tags("!&x,y")}, "198.18.1."},
			{[]option{name("ext-?"), tags("y")}, "198.18.2."},
			{[]option{with("floating-subnet-id", "s3"), name("ext-a")}, "198.18.3."},
			{[]option{with("class", "c"), name("ext-a")}, "198.18.2."},
		} {
			s := w.expose("web", c.options...)
			assert.Contains(w, cluster.Address(s), c.want, s.Annotations)
			w.withdraw("web")
		}
		assert.Empty(w, cluster.Address(w.expose("none", name("~ext"))))
		assert.Contains(w, w.warnings("none"), "no subnet of network")
	})
}

func TestAFailedSearchForTheExternalNetworkIsNotTheLackOfOne(t *testing.T) {
	serve(t, "", func(w *world) {
		cure := w.cloud.Inject(simcloud.Fault{Path: "/networks", Status: http.StatusBadGateway})
		assert.Empty(w, cluster.Address(w.expose("web")))
		w.event("web", "LoadBalancerExternalNetworkSearchFailed")
		cure()
		assert.Equal(w, "203.0.113.10", cluster.Address(w.settled("web")))

		w.cloud.Remove("networks", simcloud.PublicNetworkID)
		assert.Equal(w, "10.0.8.11", cluster.Address(w.expose("private")))
		w.event("private", "LoadBalancerForcedInternal")
	})
}

func TestNothingIsOpenedOnABadValueAndNothingIsBroken(t *testing.T) {
	bad := map[string]option{
		"openstack-internal-load-balancer": with(cluster.InternalAnnotation, "True"),
		"spec.loadBalancerSourceRanges":    cluster.From("10.0.0.0/33"),
		"load-balancer-source-ranges":      with(v1.AnnotationLoadBalancerSourceRangesKey, "everyone"),
		"none is IPv4":                     cluster.From("2001:db8::/32"),
		"spec.loadBalancerIP":              cluster.At("soon"),
		"timeout-client-data":              with("timeout-client-data", "50s"),
		"health-monitor-max-retries":       with("health-monitor-max-retries", "11"),
		"proxy-protocol":                   with("proxy-protocol", "v3"),
		"cannot both be on":                func(s *v1.Service) { with("proxy-protocol", "v1")(s); with("x-forwarded-for", "true")(s) },
		"floating-subnet":                  with("floating-subnet", "["),
		"LoadBalancerLbMethodUnknown":      with("lb-method", "FASTEST"),
		"hostname":                         with("hostname", "a\x1b[2J"),
		"flavor-id":                        with("flavor-id", "../x?y"),
		"must end in containers":           with("default-tls-container-ref", "https://elsewhere.example.com/x"),
		"Secret not found":                 with("default-tls-container-ref", "https://elsewhere.example.com/v1/secrets/missing"),
	}
	for want, option := range bad {
		serve(t, "", func(w *world) {
			before := w.expose("working")
			assert.Empty(w, w.writesDuring(func() {
				w.alter("working", option, cluster.Ports("80", "443"))
				assert.Empty(w, cluster.Address(w.expose("new", option)))
			}), want)
			assert.Equal(w, cluster.Address(before), cluster.Address(w.service("working")))
			for _, name := range []string{"working", "new"} {
				assert.Contains(w, w.warnings(name), want)
				assert.NotContains(w, w.warnings(name), "\x1b")
			}

			w.register(w.boot("late").Name)
			time.Sleep(settling)
			w.assertServes("working", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
			w.withdraw("working", "new")
			w.assertNothingLeft()
		})
	}
}

func TestWhatOnlyOctaviaCanRefuseBreaksNothing(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = 21 })
		w.cloud.Put("secrets", object{"id": "garbage", "is_garbage": true})
		w.expose("web")
		before := w.ids("listeners", "pools", "members")
		w.change("web", with("default-tls-container-ref", "https://barbican.example.com/v1/secrets/garbage"))
		assert.Contains(w, w.warnings("web"), "default-tls-container-ref")
		assert.Equal(w, before, w.ids("listeners", "pools", "members"))
		w.change("web", cluster.Without("default-tls-container-ref"), with("proxy-protocol", "v2"))
		assert.Contains(w, w.warnings("web"), "PROXYV2")
		assert.Equal(w, before, w.ids("listeners", "pools", "members"))
		assert.InDelta(w, 1, w.metric("cloudprovider_openstack_services_failing", "LoadBalancerRequestRefused"), 0)

		w.register(w.boot("late").Name)
		time.Sleep(settling)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
	})
}

func TestSourceRangesThatCannotBeEnforcedPublishNothing(t *testing.T) {
	for name, c := range map[string]struct {
		lines   string
		prepare func(*world)
	}{
		"old Octavia": {prepare: func(w *world) { w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = 11 }) }},
		"ovn":         {"lb-provider=ovn", func(*world) {}},
		"ovn with no port security": {"lb-provider=ovn\n" + managedGroups, func(w *world) {
			w.register(w.cloud.Boot(simcloud.Server{Name: "open", Ports: []simcloud.Port{{Network: "private", IPs: []string{"10.0.0.50"}, IsUnfiltered: true}}}).Name)
		}},
	} {
		serve(t, c.lines, func(w *world) {
			c.prepare(w)
			assert.Empty(w, cluster.Address(w.expose("web", cluster.From("192.0.2.0/24"))), name)
			w.event("web", "LoadBalancerSourceRangesIgnored")
			assert.Empty(w, w.ids("listeners", "floatingips"), name)
		})
	}
}

func TestAServiceMadeInternalWhileItIsCreatedIsNeverPublic(t *testing.T) {
	serve(t, "", func(w *world) {
		w.addService(cluster.NewService("web"))
		time.Sleep(3 * time.Second)
		assert.Equal(w, "10.0.8.10", cluster.Address(w.change("web", cluster.Internal, with("timeout-client-dat", "1"))))
		assert.NotContains(w, w.cloud.Writes()[len(w.cloud.Writes())-1].Path, "floatingips")
		assert.Contains(w, w.event("web", "LoadBalancerUnknownAnnotation").Message, "timeout-client-dat")
	})
}
