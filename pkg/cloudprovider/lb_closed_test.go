package cloudprovider

import (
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

		w.change("web", with("default-tls-container-ref", certificate))
		assert.Subset(w, w.ids("listeners", "pools", "members"), before, "the new listener would do, and its pool would not")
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
	// The load balancer takes 10 s, and its listener and pool 3 s more.
	for _, delay := range []time.Duration{3 * time.Second, 12 * time.Second} {
		serve(t, "", func(w *world) {
			w.addService(cluster.NewService("web"))
			time.Sleep(delay)
			assert.Equal(w, "10.0.8.10", cluster.Address(w.change("web", cluster.Internal, with("timeout-client-dat", "1"))))
			assert.False(w, slices.ContainsFunc(w.cloud.Writes(), func(r simcloud.Request) bool { return strings.Contains(r.Path, "floatingips") }), delay)
			assert.Contains(w, w.event("web", "LoadBalancerUnknownAnnotation").Message, "timeout-client-dat")
		})
	}
}

func TestNoPortOpensUntilTheFloatingIPIsOff(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.cloud.Inject(simcloud.Fault{Path: "floatingips", OnlyWrites: true, Status: http.StatusForbidden, Body: `{"NeutronError": {"type": "PolicyNotAuthorized", "message": "no"}}`})
		w.change("web", cluster.Internal, cluster.Ports("80", "22"))
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
	})
}

func TestSourceRangesThatOctaviaFailedToApplyPublishNothing(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksListeners = true })
		assert.Empty(w, cluster.Address(w.expose("web", cluster.From("192.0.2.0/24"))))
		assert.Empty(w, w.floatingAddresses())
		assert.Contains(w, w.warnings("web"), "may not be in force")
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksListeners = false })
		time.Sleep(5 * time.Minute)
		assert.Equal(w, "203.0.113.10", cluster.Address(w.service("web")))
	})
}

func TestWithOVNANodeThatCannotEnforceTheRangesIsNoMember(t *testing.T) {
	serve(t, "lb-provider=ovn\n"+managedGroups, func(w *world) {
		w.expose("web", cluster.From("192.0.2.0/24"))
		w.register(w.cloud.Boot(simcloud.Server{Name: "open", Ports: []simcloud.Port{{Network: "private", IPs: []string{"10.0.0.50"}, IsUnfiltered: true}}}).Name)
		w.register(w.boot("late").Name)
		time.Sleep(settling)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.13:30080] SOURCE_IP_PORT")
	})
}
