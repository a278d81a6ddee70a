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

// These tests have Octavia accept something and not do it, or refuse one thing while the members need to change.

const threeMembers = "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]"

func TestAPartThatEndsInErrorIsReportedAndRepairedWithABackOff(t *testing.T) {
	for table, breaks := range map[string]func(*simcloud.Settings) *bool{
		"listeners":      func(s *simcloud.Settings) *bool { return &s.BreaksListeners },
		"pools":          func(s *simcloud.Settings) *bool { return &s.BreaksPools },
		"members":        func(s *simcloud.Settings) *bool { return &s.BreaksMembers },
		"healthmonitors": func(s *simcloud.Settings) *bool { return &s.BreaksMonitors },
	} {
		t.Run(table, func(t *testing.T) {
			serve(t, "create-monitor=true", func(w *world) {
				failing := func() float64 { return w.metric("cloudprovider_openstack_services_failing", "LoadBalancerInError") }
				w.cloud.Configure(func(s *simcloud.Settings) { *breaks(s) = true })
				w.expose("web")
				assert.Contains(w, w.event("web", "LoadBalancerInError").Message, "in ERROR")
				assert.InDelta(w, 1, failing(), 0)
				w.endTrace()
				assert.InDelta(w, 14, len(w.writesDuring(func() { time.Sleep(time.Hour) })), 2)

				w.cloud.Configure(func(s *simcloud.Settings) { *breaks(s) = false })
				time.Sleep(6 * time.Minute)
				assert.Empty(w, simcloud.Where(w.cloud, table, "provisioning_status", "ERROR"))
				assert.Zero(w, failing())
			})
		})
	}
}

func TestABatchThatIsAcceptedAndDroppedIsReportedAndSentAgain(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Inject(simcloud.Fault{Method: http.MethodPut, Path: "members", Times: 2, Status: http.StatusAccepted})
		w.expose("web")
		assert.Contains(w, w.event("web", "LoadBalancerInError").Message, "does not show the result")
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
	})
}

func TestWhatIsSwitchedOffByHandIsSwitchedOn(t *testing.T) {
	for _, table := range []string{"loadbalancers", "listeners", "pools", "members", "healthmonitors"} {
		serve(t, "create-monitor=true", func(w *world) {
			w.expose("web")
			w.cloud.Set(table, w.ids(table)[0], object{"admin_state_up": false})
			assert.Len(w, w.writesDuring(func() { time.Sleep(5 * time.Minute) }), 1, table)
			assert.Empty(w, simcloud.Where(w.cloud, table, "admin_state_up", false))
			if table == "loadbalancers" || table == "listeners" {
				assert.Contains(w, w.event("web", "LoadBalancerSwitchedOff").Message, "is switched on again")
			}
		})
	}
}

func TestANodeWithAnotherProviderIDGetsTheGroupByItsAddress(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		w.register("rke2", cluster.Untainted, cluster.Ready, cluster.ProviderID("rke2://rke2"), cluster.InternalIPs(w.boot("rke2").IP()))
		w.expose("web")
		w.assertServes("web", threeMembers)
		assert.Equal(w, []string{"10.0.0.10", "10.0.0.11", "10.0.0.12"}, w.grouped())
		assert.Empty(w, w.warnings("web"))

		w.register("portless", cluster.Untainted, cluster.Ready, cluster.ProviderID("rke2://portless"), cluster.InternalIPs("10.0.0.200"))
		w.register("ipv6", cluster.Untainted, cluster.Ready, cluster.ProviderID("rke2://ipv6"), cluster.InternalIPs("2001:db8::1"))
		time.Sleep(settling)
		assert.Contains(w, w.warnings("web"), "Node portless is a member without the security group")
		assert.Contains(w, w.warnings("web"), "Node ipv6 is no member, since it has no IPv4 address")
	})
}

func TestNoRefusalFreezesMembersThatServe(t *testing.T) {
	unchanged := func(*v1.Service) {}
	for name, refuse := range map[string]func(*world) option{
		"a member subnet that does not exist": func(*world) option { return with("member-subnet-id", "gone") },
		"one that cannot be read":             func(*world) option { return with("member-subnet-id", "not / an ID") },
		"a class that has been removed":       func(*world) option { return with("class", "gone") },
		"Barbican is down": func(w *world) option {
			w.cloud.Inject(simcloud.Fault{Path: "key-manager", Status: http.StatusBadGateway})
			return with("default-tls-container-ref", certificate)
		},
		"the load balancer's tags": func(w *world) option {
			w.cloud.Inject(simcloud.Fault{Method: http.MethodPut, Path: "loadbalancers", Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal})
			lb := w.only("loadbalancers")
			w.cloud.Set("loadbalancers", simcloud.Text(lb, "id"), object{"tags": simcloud.Texts(lb, "tags")[:1]})
			return unchanged
		},
		"the release of the floating IP": func(w *world) option {
			w.cloud.Inject(simcloud.Fault{Method: http.MethodDelete, Status: http.StatusBadRequest, Body: `{"NeutronError": {"type": "BadRequest", "message": "no"}}`})
			return cluster.Internal
		},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, "", func(w *world) {
				w.expose("web")
				w.change("web", refuse(w))
				w.register(w.boot("late").Name)
				time.Sleep(settling)
				w.assertServes("web", threeMembers)
				assert.NotEmpty(w, w.warnings("web"))
			})
		})
	}
}
