package cloudprovider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	servicecontroller "k8s.io/cloud-provider/controllers/service"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// state is all that a cloud holds for Services, less what may differ between two good runs.
func (w *world) state() string {
	lines := []string{fmt.Sprint(simcloud.Leftovers(w.cloud), w.rules(), w.grouped())}
	for _, lb := range w.cloud.List("loadbalancers") {
		lines = append(lines, fmt.Sprint(lb["name"], len(simcloud.Texts(lb, "tags")), simcloud.Describe(w.cloud, simcloud.Text(lb, "id"))))
	}
	for _, ip := range w.cloud.List("floatingips") {
		lines = append(lines, fmt.Sprint("attached=", ip["port_id"] != nil, " tags=", len(simcloud.Texts(ip, "tags"))))
	}
	services, err := w.api.CoreV1().Services("").List(w.ctx, metav1.ListOptions{})
	require.NoError(w, err)
	for _, s := range services.Items {
		lines = append(lines, fmt.Sprint(s.Name, s.Finalizers, len(s.Status.LoadBalancer.Ingress), len(s.Annotations)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestEveryWriteOfEveryPlanCanFail(t *testing.T) {
	rich := []option{cluster.Ports("80", "53/UDP"), cluster.Local}
	serving := func(lines string, options ...option) func(*world) {
		return func(w *world) {
			w.cloud.Put("secrets", object{"id": "good"})
			w.cloud.Configure(func(s *simcloud.Settings) { s.AllowsChosenFloatingIP = true })
			w.configure("[LoadBalancer]\n" + lines)
			w.start()
			w.join(2)
			if options != nil {
				w.expose("web", options...)
			}
		}
	}
	altering := func(options ...option) func(*world) { return func(w *world) { w.alter("web", options...) } }
	inherited := func(naming string) func(*world) {
		return func(w *world) {
			legacy := loadLegacy()
			namings[naming](legacy)
			legacy.Services = slices.DeleteFunc(legacy.Services, func(s *v1.Service) bool { return s.Name != "plain" })
			w.inherit(legacy)
		}
	}
	plans := map[string]struct{ prepare, act func(*world) }{
		"create":             {serving(managedGroups), func(w *world) { w.addService(cluster.NewService("web", rich...)) }},
		"change the pool":    {serving(managedGroups, cluster.Local), altering(cluster.Ports("80", "81"), with("proxy-protocol", "true"), cluster.From("10.0.0.0/8"))},
		"change to TLS":      {serving("", rich...), altering(cluster.Ports("80"), with("default-tls-container-ref", certificate))},
		"change the address": {serving("", cluster.Sticky), altering(cluster.At("203.0.113.99"))},
		"move the address":   {serving("", cluster.Internal), altering(cluster.At("10.0.1.1"))},
		"delete":             {serving(managedGroups+"cascade-delete=false", rich...), altering(deleting)},
		"leave in turn": {func(w *world) {
			serving("", cluster.Sticky)(w)
			w.expose("second", with("load-balancer-id", cluster.LoadBalancerID(w.service("web"))), cluster.Ports("81"))
		}, func(w *world) {
			w.alter("web", deleting)
			time.Sleep(100 * time.Millisecond)
			w.alter("second", deleting)
		}},
		"adopt":            {inherited("in-tree"), func(w *world) { w.start() }},
		"delete unadopted": {inherited("OCCM 1.14 to 1.22"), func(w *world) { w.alter("plain", deleting); w.start() }},
	}
	faults := map[string]simcloud.Fault{
		"fails":         {Status: http.StatusInternalServerError},
		"times out":     {Hangs: true, IsCarriedOut: true},
		"killed before": {Hangs: true},
		"killed after":  {Hangs: true, IsCarriedOut: true},
	}
	for name, p := range plans {
		var want string
		var writes int
		simulate(t, func(w *world) {
			p.prepare(w)
			writes = len(w.writesDuring(func() { p.act(w); time.Sleep(settling) }))
			want = w.state()
		})
		require.GreaterOrEqual(t, writes, 4, name)
		for how, fault := range faults {
			for fault.After = range cases(writes) {
				simulateUntraced(t, func(w *world) {
					p.prepare(w)
					fault.OnlyWrites = true
					fault.Times = 1
					w.cloud.Inject(fault)
					p.act(w)
					if strings.HasPrefix(how, "killed") {
						time.Sleep(40 * time.Second)
						w.start()
					} else if fault.Hangs {
						time.Sleep(3 * time.Minute)
					}
					time.Sleep(140 * time.Second)
					require.Equal(w, want, w.state(), "%s: write %d %s\n%s", name, fault.After, how, w.warnings("web"))
				})
			}
		}
	}
}

func TestACreateThatLandsLateIsNotKeptTwiceOrLeaked(t *testing.T) {
	for _, isDeleted := range []bool{false, true} {
		serve(t, "", func(w *world) {
			w.cloud.Inject(simcloud.Fault{Method: http.MethodPost, Path: "loadbalancers", Times: 1, Status: http.StatusGatewayTimeout})
			w.addService(cluster.NewService("web"))
			time.Sleep(time.Second)
			if isDeleted {
				w.alter("web", deleting)
				time.Sleep(30 * time.Second)
			} else {
				time.Sleep(3 * time.Minute)
			}
			uid := string(w.service("web").UID)
			w.cloud.Put("loadbalancers", object{"provisioning_status": "ACTIVE", "tags": []string{"openstack-ccm_owner_" + uid, "openstack-ccm_service_" + uid}})
			time.Sleep(6 * time.Minute)
			if isDeleted {
				w.assertNothingLeft()
			} else {
				assert.Equal(w, cluster.LoadBalancerID(w.service("web")), w.only("loadbalancers")["id"])
			}
		})
	}
}

func TestAFailedLookupIsNeverTheLackOfSomething(t *testing.T) {
	for _, path := range []string{"/load-balancer/", "lbaas/loadbalancers", "lbaas/listeners", "lbaas/pools", "floatingips", "security-groups"} {
		for _, fault := range []simcloud.Fault{
			{Status: http.StatusNotFound, Body: simcloud.ProxyPage},
			{Status: http.StatusNotFound, Body: `{"faultcode": "Client", "faultstring": "Not Found", "NeutronError": {"type": "HTTPNotFound", "message": "m"}}`},
			{Status: http.StatusOK, Body: "{}"},
			{Status: http.StatusServiceUnavailable},
		} {
			serve(t, managedGroups, func(w *world) {
				w.expose("second", with("load-balancer-id", cluster.LoadBalancerID(w.expose("web"))), cluster.Ports("81"))
				before := w.state()
				fault.Path = path
				fault.Method = http.MethodGet
				w.cloud.Inject(fault)
				assert.Empty(w, w.writesDuring(func() { w.start(); time.Sleep(settling) }), fault)
				assert.Equal(w, before, w.state())
				assert.NotEmpty(w, w.change("web", deleting).Finalizers, fault)
				assert.Contains(w, simcloud.Describe(w.cloud, cluster.LoadBalancerID(w.service("second"))), "81 TCP>TCP "+both("30081"))
			})
		}
	}
}

func TestDriftIsRepaired(t *testing.T) {
	first := func(w *world, table string) string { return simcloud.Text(w.cloud.List(table)[0], "id") }
	drifts := map[string]func(*world){
		"listener settings": func(w *world) { w.cloud.Set("listeners", first(w, "listeners"), object{"allowed_cidrs": []string{}}) },
		"detached address":  func(w *world) { w.cloud.Set("floatingips", first(w, "floatingips"), object{"port_id": nil}) },
		"stranger in pool":  func(w *world) { w.cloud.Set("members", first(w, "members"), object{"address": "10.0.0.99"}) },
		"group off a port": func(w *world) {
			w.cloud.Set("ports", simcloud.Text(simcloud.Where(w.cloud, "ports", "status", "ACTIVE")[0], "id"), object{"security_groups": []string{}})
		},
	}
	for _, table := range []string{"loadbalancers", "listeners", "pools", "members", "healthmonitors", "security-group-rules"} {
		drifts["lost "+table] = func(w *world) { w.cloud.Remove(table, first(w, table)) }
	}
	for name, drift := range drifts {
		serve(t, managedGroups, func(w *world) {
			s := w.expose("web", cluster.Local, cluster.From("192.0.2.0/24"))
			want := w.state()
			drift(w)
			require.NotEqual(w, want, w.state(), name)
			time.Sleep(5 * time.Minute)
			assert.Equal(w, want, w.state(), name)
			assert.Equal(w, cluster.Address(s), cluster.Address(w.service("web")), name)
		})
	}
}

func TestPoolsFollowNodesAndAreNeverEmptiedOnDoubt(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		w.expose("web")
		members := func(want string) {
			w.Helper()
			time.Sleep(10 * time.Second)
			w.assertServes("web", "80 TCP>TCP "+want)
		}
		w.register("stuck", cluster.InternalIPs("10.0.0.200"))
		w.register("metal", cluster.Untainted, cluster.Ready, cluster.ProviderID("other://x"), cluster.InternalIPs("192.0.2.9"))
		members("[10.0.0.10:30080 10.0.0.11:30080 192.0.2.9:30080]")
		w.edit("metal", func(n *v1.Node) { n.Status.Addresses[0].Address = "192.0.2.8" })
		w.edit("node-0", func(n *v1.Node) { n.Status.Addresses = nil })
		members("[10.0.0.10:30080 10.0.0.11:30080 192.0.2.8:30080]")
		assert.Equal(w, []string{"10.0.0.10", "10.0.0.11"}, w.grouped())
		w.edit("metal", func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: servicecontroller.ToBeDeletedTaint}} })
		members(both("30080"))

		for _, selector := range []string{"pool=none", "a!=b"} {
			assert.Empty(w, w.writesDuring(func() { w.change("web", with("node-selector", selector)) }))
		}
		w.event("web", "LoadBalancerNoMembers")
		w.event("web", "LoadBalancerInvalidSetting")
	})
}

func TestAnUpdateIsAnnouncedOnlyOnceItIsMade(t *testing.T) {
	for _, lines := range []string{"", "provider-requires-serial-api-calls=true"} {
		serve(t, lines, func(w *world) {
			w.expose("web")
			restore := w.cloud.Inject(simcloud.Fault{Path: "members", OnlyWrites: true, Status: http.StatusServiceUnavailable})
			w.register(w.boot("new").Name)
			time.Sleep(20 * time.Second)
			w.assertServes("web", "80 TCP>TCP "+both("30080"))
			assert.Empty(w, w.events("web", "UpdatedLoadBalancer"))

			restore()
			time.Sleep(10 * time.Minute)
			assert.Len(w, w.cloud.List("members"), 3)
			assert.EqualValues(w, 1, w.event("web", "UpdatedLoadBalancer").Count)
		})
	}
}

func TestNodesThatJoinTogetherCostOneWritePerPool(t *testing.T) {
	serve(t, "", func(w *world) {
		for i := range 5 {
			w.addService(cluster.NewService(fmt.Sprint("web-", i), cluster.Ports("80", "81", "82")))
		}
		time.Sleep(settling)
		assert.Len(w, w.writesDuring(func() {
			for i := range 20 {
				w.register(w.boot(fmt.Sprint("new-", i)).Name)
				time.Sleep(300 * time.Millisecond)
			}
			time.Sleep(settling)
		}), 15)
		assert.Len(w, w.cloud.List("members"), 15*22)

		calls := w.cloud.Count("load-balancer")
		w.edit("node-0", cluster.Label("irrelevant", "1"))
		time.Sleep(30 * time.Second)
		assert.Equal(w, calls, w.cloud.Count("load-balancer"))
	})
}

func TestALoadBalancerInErrorIsMadeAnewOnlyIfItNeverServed(t *testing.T) {
	serve(t, "", func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = true })
		assert.Empty(w, cluster.Address(w.expose("web")))
		assert.Contains(w, w.warnings("web"), "before it served")
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = false })
		time.Sleep(settling)
		s := w.settled("web")
		assert.Equal(w, cluster.LoadBalancerID(s), w.only("loadbalancers")["id"])

		w.cloud.Set("pools", simcloud.Text(w.only("pools"), "id"), object{"provisioning_status": "PENDING_CREATE"})
		time.Sleep(5 * time.Minute)
		assert.Contains(w, w.warnings("web"), "its pool or a member is in PENDING_CREATE")
		w.cloud.Set("loadbalancers", cluster.LoadBalancerID(s), object{"provisioning_status": "ERROR"})
		w.assertAtRest()
		assert.Contains(w, w.warnings("web"), "failover")
		assert.Equal(w, cluster.Address(s), cluster.Address(w.service("web")))
		w.withdraw("web")
		w.assertNothingLeft()
	})
}

func TestABusyOrStuckLoadBalancerHoldsUpNoOther(t *testing.T) {
	serve(t, "", func(w *world) {
		stuck := w.expose("stuck")
		w.expose("fine")
		w.cloud.Set("loadbalancers", cluster.LoadBalancerID(stuck), object{"provisioning_status": "PENDING_UPDATE"})
		w.cloud.Inject(simcloud.Fault{OnlyWrites: true, Times: 3, Status: http.StatusConflict,
			Body: `{"faultcode": "Client", "faultstring": "Load Balancer x is immutable and cannot be updated."}`})
		w.register(w.boot("late").Name)
		time.Sleep(10 * time.Second)
		w.assertServes("fine", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
		assert.Empty(w, w.warnings("fine"))
		time.Sleep(5 * time.Minute)
		assert.Contains(w, w.event("stuck", "LoadBalancerPending").Message, "has been PENDING_UPDATE since 2000-01-01T00:00")

		w.stop()
		time.Sleep(time.Second)
		calls := len(w.cloud.Requests())
		time.Sleep(time.Minute)
		assert.Len(w, w.cloud.Requests(), calls, "the wait ends with the controller")
	})
}

func TestASlowOrAbsentOctaviaHoldsUpNoNode(t *testing.T) {
	for name, breakIt := range map[string]func(*world) func(){
		"CloudEndpointMissing": func(w *world) func() {
			w.cloud.Configure(func(s *simcloud.Settings) { s.Services = s.Services[:2] })
			return func() { w.cloud.Configure(func(s *simcloud.Settings) { s.Services = s.Services[:4] }) }
		},
		"timed out": func(w *world) func() { return w.cloud.Inject(simcloud.Fault{Path: "load-balancer", Hangs: true}) },
		"slow down": func(w *world) func() {
			return w.cloud.Inject(simcloud.Fault{Path: "load-balancer", Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"120"}}})
		},
	} {
		simulate(t, func(w *world) {
			cure := breakIt(w)
			for i := range 20 {
				w.addService(cluster.NewService(fmt.Sprint("web-", i)))
			}
			w.start()
			time.Sleep(settling)
			w.register(w.boot("a").Name)
			w.within(time.Second, "a", cluster.IsInitialized)
			time.Sleep(settling)
			assert.Contains(w, w.warnings("web-0"), name)
			assert.LessOrEqual(w, w.cloud.Count("tokens"), 4)
			if name == "CloudEndpointMissing" {
				w.withdraw("web-1")
			}
			cure()
			time.Sleep(6 * time.Minute)
			assert.NotEmpty(w, cluster.Address(w.service("web-0")), name)
		})
	}
}
