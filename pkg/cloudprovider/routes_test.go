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
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	routed = "[Route]\nrouter-id=" + simcloud.RouterID + "\n"
	period = 10 * time.Second
)

// route runs a test on a Neutron with extraroute-atomic, and on one without.
func route(t *testing.T, test func(w *world)) {
	t.Helper()
	for _, lacking := range [][]string{nil, {"extraroute-atomic"}} {
		simulate(t, func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.LacksExtensions = lacking })
			w.turnOnRoutes()
			test(w)
		})
	}
}

func (w *world) turnOnRoutes() {
	w.clusterCIDR = "10.244.0.0/16,fd00::/48"
	w.configure(routed)
}

// podNode boots a server at 10.0.0.n, and registers its Node with 10.244.n.0/24.
func (w *world) podNode(n int, options ...cluster.NodeOption) simcloud.Server {
	s := w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", n), Ports: []simcloud.Port{{Network: "private", IPs: []string{fmt.Sprint("10.0.0.", n), fmt.Sprint("2001:db8:1::", n)}}}})
	w.register(s.Name, append([]cluster.NodeOption{cluster.Ready, cluster.SystemUUID(s.ID), cluster.PodCIDRs(fmt.Sprintf("10.244.%d.0/24", n))}, options...)...)
	return s
}

func (w *world) deleteNode(name string) {
	require.NoError(w, w.api.Tracker().Delete(nodeResource, "", name))
}

func (w *world) routes() []string { return simcloud.Routes(w.only("routers")) }

func (w *world) addRoute(destination, hop string) {
	routes, _ := w.only("routers")["routes"].([]any)
	w.cloud.Set("routers", simcloud.RouterID, object{"routes": append(routes, object{"destination": destination, "nexthop": hop})})
}

func (w *world) pairs(s simcloud.Server) []string {
	return simcloud.Texts(w.byID("ports", s.Ports[0].ID), "allowed_address_pairs", "ip_address")
}

func (w *world) setPairs(s simcloud.Server, addresses ...string) {
	pairs := []object{}
	for _, address := range addresses {
		pairs = append(pairs, object{"ip_address": address})
	}
	w.cloud.Set("ports", s.Ports[0].ID, object{"allowed_address_pairs": pairs})
}

func TestARouteAndItsPairAreOneUnit(t *testing.T) {
	route(t, func(w *world) {
		// The first InternalIP is IPv6.
		w.configure(routed + "[Networking]\naddress-sort-order=2001:db8::/32")
		a := w.podNode(5, cluster.PodCIDRs("10.244.5.0/24", "fd00:0:0:5::/64"))
		w.setPairs(a, "10.244.0.0/16", "10.0.0.200")
		w.addRoute("0.0.0.0/0", "10.0.0.5")
		w.addRoute("192.168.0.0/24", "10.0.0.99")
		others := w.routes()
		w.start()
		w.within(2*period, a.Name, cluster.IsRouted)
		assert.ElementsMatch(w, append([]string{"10.244.5.0/24 via 10.0.0.5", "fd00:0:0:5::/64 via 2001:db8:1::5"}, others...), w.routes())
		all := []string{"10.244.0.0/16", "10.0.0.200", "10.244.5.0/24", "fd00:0:0:5::/64"}
		assert.Equal(w, all, w.pairs(a))
		w.assertAtRest()

		w.setPairs(a, all[:2]...)
		writes := len(w.nodeWrites())
		time.Sleep(period + time.Second)
		assert.Equal(w, all, w.pairs(a))
		assert.Len(w, w.nodeWrites(), writes, "the Node's network never turned unavailable")

		w.stop()
		w.deleteNode(a.Name)
		w.start()
		time.Sleep(period)
		assert.Equal(w, others, w.routes())
		assert.Equal(w, all[:2], w.pairs(a))
		assert.Empty(w, w.byID("ports", a.Ports[0].ID)["tags"])
	})
}

func TestOCCMsRoutesAreAdoptedUnchanged(t *testing.T) {
	route(t, func(w *world) {
		legacy := loadLegacy()
		legacy.Services = nil
		legacy.Nodes[0].Spec.PodCIDRs = append(legacy.Nodes[0].Spec.PodCIDRs, "fd00:0:0:1::/64")
		w.inherit(legacy)
		w.addRoute("FD00:0000:0:1::/64", legacy.Nodes[0].Status.Addresses[1].Address)
		w.turnOnRoutes()
		before := w.routes()
		writes := w.writesDuring(func() { w.start(); time.Sleep(time.Minute) })
		assert.Equal(w, before, w.routes())
		assert.Len(w, slices.DeleteFunc(writes, func(write string) bool { return strings.Contains(write, "/tags/") }), 1, "the pair that the IPv6 route lacked")

		w.stop()
		id := uuid.NewUUID()
		w.alter("kubernetes", func(s *v1.Service) { s.UID = id })
		w.start()
		time.Sleep(period)
		assert.Equal(w, before, w.routes(), "a new cluster ID deletes nothing")
		port := simcloud.Where(w.cloud, "ports", "device_id", strings.TrimPrefix(legacy.Nodes[1].Spec.ProviderID, "openstack:///"))[0]
		assert.ElementsMatch(w, []string{"openstack-ccm_cluster_" + string(id), "openstack-ccm_route_10.244.2.0_24"}, port["tags"])

		w.deleteNode("node-1")
		time.Sleep(2 * period)
		assert.Len(w, w.routes(), 2, "it is removed as it is spelt")
	})
}

func TestAChangedNextHopLeavesNoSecondRoute(t *testing.T) {
	route(t, func(w *world) {
		old := w.podNode(5)
		w.start()
		w.within(2*period, old.Name, cluster.IsRouted)
		w.stop()
		w.deleteNode(old.Name)
		next := w.podNode(6, cluster.PodCIDRs("10.244.5.0/24"))
		w.start()
		time.Sleep(2 * period)
		assert.Equal(w, []string{"10.244.5.0/24 via 10.0.0.6"}, w.routes())
		assert.Empty(w, w.pairs(old))
		assert.Equal(w, []string{"10.244.5.0/24"}, w.pairs(next))

		w.cloud.Rewire(next.ID, func(ports []simcloud.Port) []simcloud.Port { ports[0].IPs = []string{"10.0.0.66"}; return ports })
		time.Sleep(refreshPeriod + 2*period)
		assert.Equal(w, []string{"10.244.5.0/24 via 10.0.0.66"}, w.routes())
		assert.Equal(w, []string{"10.244.5.0/24"}, w.pairs(next))
	})
}

func TestADeadRouteDoesNotBlackholeAReusedCIDR(t *testing.T) {
	route(t, func(w *world) {
		w.addRoute("10.244.5.0/24", "10.0.0.99")
		w.addRoute("10.244.6.0/24", "10.0.0.98")
		w.podNode(5)
		w.start()
		time.Sleep(3 * period)
		assert.Equal(w, []string{"10.244.5.0/24 via 10.0.0.5"}, w.routes())
	})
}

func TestAnotherClusterOnTheRouterIsSafe(t *testing.T) {
	route(t, func(w *world) {
		w.endTrace() // Either cluster may write first.
		other := newWorld(w.ctx, w.T, w.cloud, w.trace)
		other.turnOnRoutes()
		var want []string
		for n := 10; n < 30; n++ {
			[]*world{w, other}[n%2].podNode(n)
			want = append(want, fmt.Sprintf("10.244.%d.0/24 via 10.0.0.%[1]d", n))
		}
		w.start()
		other.start()
		time.Sleep(3 * period)
		assert.Equal(w, want, w.routes(), "both wrote at once")

		other.stop()
		w.addRoute("10.244.99.0/24", w.boot("under-occm").IP())
		clash := w.podNode(40, cluster.PodCIDRs("10.244.11.0/24"))
		before := w.routes()
		w.start()
		time.Sleep(time.Minute)
		assert.Equal(w, before, w.routes())
		assert.Empty(w, w.pairs(clash))
		assert.False(w, cluster.IsRouted(w.node(clash.Name)))
		assert.Contains(w, w.event(clash.Name, "RouteConflict").Message, "10.0.0.11")
		assert.InDelta(w, 11, w.metric("cloudprovider_openstack_routes_foreign", ""), 0)
	})
}

func TestAHopThatWeCannotSeeIsNotDead(t *testing.T) {
	for name, share := range map[string]func(*world){
		"another project's network": func(w *world) {
			w.cloud.Set("networks", simcloud.PrivateNetworkID, object{"project_id": simcloud.OtherProjectID, "shared": true})
			w.cloud.Configure(func(s *simcloud.Settings) { s.AllowsPairsOnOthersNetworks = true })
		},
		"ours, shared with one project": func(w *world) { w.cloud.Put("rbac-policies", object{"object_id": simcloud.PrivateNetworkID}) },
	} {
		route(t, func(w *world) {
			share(w)
			w.addRoute("10.244.99.0/24", w.cloud.Boot(simcloud.Server{Name: "theirs", ProjectID: simcloud.OtherProjectID}).IP())
			before := w.routes()
			ours := w.podNode(5)
			w.start()
			w.within(2*period, ours.Name, cluster.IsRouted)
			w.cloud.Delete(ours.ID)
			w.deleteNode(ours.Name)
			time.Sleep(2 * period)
			assert.Equal(w, before, w.routes(), name)
		})
	}
}

func TestAFormerNodesRouteDoesNotCountForOneThatWaits(t *testing.T) {
	route(t, func(w *world) {
		w.addRoute("10.244.5.0/24", w.boot("former").IP())
		w.register("stuck", cluster.Ready, cluster.PodCIDRs("10.244.5.0/24"))
		w.start()
		time.Sleep(3 * period)
		assert.False(w, cluster.IsRouted(w.node("stuck")))
	})
}

func TestOfTwoNodesWithOneCIDRTheOlderKeepsIt(t *testing.T) {
	route(t, func(w *world) {
		w.podNode(6)
		w.start()
		time.Sleep(2 * period)
		w.podNode(5, cluster.PodCIDRs("10.244.6.0/24"))
		time.Sleep(2 * period)
		assert.Equal(w, []string{"10.244.6.0/24 via 10.0.0.6"}, w.routes())
		assert.Contains(w, w.event("node-5", "RouteConflict").Message, "node-6")
	})
}

func TestAPolicyAgainstTagsCostsLittle(t *testing.T) {
	route(t, func(w *world) {
		w.cloud.Inject(simcloud.Fault{Path: "/tags", Status: http.StatusForbidden, Body: `{"NeutronError": {"type": "PolicyNotAuthorized", "message": "no"}}`})
		a := w.podNode(5)
		w.start()
		w.within(2*period, a.Name, cluster.IsRouted)
		assert.Empty(w, w.writesDuring(func() { time.Sleep(30 * time.Minute) }))
	})
}

func TestAPairThatSomeoneAddsMeanwhileSurvives(t *testing.T) {
	route(t, func(w *world) {
		a := w.podNode(5)
		w.start()
		isRead := func(r simcloud.Request) bool {
			return r.Method == http.MethodGet && strings.HasSuffix(r.Path, a.Ports[0].ID)
		}
		for !slices.ContainsFunc(w.cloud.Requests(), isRead) {
			time.Sleep(10 * time.Millisecond)
		}
		w.setPairs(a, "10.0.0.200")
		w.within(period, a.Name, cluster.IsRouted)
		assert.Equal(w, []string{"10.0.0.200", "10.244.5.0/24"}, w.pairs(a))
	})
}

func TestPortsAndCloudsWithoutPairs(t *testing.T) {
	for _, lacking := range [][]string{nil, {"allowed-address-pairs", "port-security", "standard-attr-tag", "security-group"}} {
		simulate(t, func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.LacksExtensions = lacking })
			w.turnOnRoutes()
			a := w.podNode(5)
			w.cloud.Rewire(a.ID, func(ports []simcloud.Port) []simcloud.Port { ports[0].IsUnfiltered = true; return ports })
			w.start()
			w.within(2*period, a.Name, cluster.IsRouted)
			assert.Empty(w, w.pairs(a))
			w.assertAtRest()
			w.deleteNode(a.Name)
			time.Sleep(2 * period)
			assert.Empty(w, w.routes())
		})
	}
}

func TestDoubtMakesNoRouteStale(t *testing.T) {
	route(t, func(w *world) {
		a := w.podNode(5)
		w.podNode(6)
		w.start()
		time.Sleep(2 * period)
		require.Len(w, w.routes(), 2)
		assert.Empty(w, w.writesDuring(func() {
			for _, fault := range []simcloud.Fault{
				{Path: "/ports", Status: http.StatusInternalServerError},
				{Path: "/ports", Status: http.StatusOK, Body: "{}"},
				{Path: "/subnets", Status: http.StatusNotFound, Body: simcloud.ProxyPage},
				{Path: "/routers", Truncates: true},
			} {
				cure := w.cloud.Inject(fault)
				w.start()
				time.Sleep(3 * period)
				cure()
			}
			// Its kubelet registers it anew, and Nova is down.
			w.stop()
			w.cloud.Inject(simcloud.Fault{Path: "/compute", Status: http.StatusServiceUnavailable})
			w.deleteNode(a.Name)
			w.register(a.Name, cluster.Ready, cluster.PodCIDRs("10.244.5.0/24"))
			w.edit("node-6", func(n *v1.Node) { n.Status.Addresses = nil })
			w.start()
			time.Sleep(3 * period)
		}))
		assert.True(w, cluster.IsRouted(w.node("node-6")))
	})
}

func TestLimitsAreNamedAndFailOnlyWhatExceedsThem(t *testing.T) {
	route(t, func(w *world) {
		full := w.podNode(9)
		w.setPairs(full, strings.Fields("10.1.0.0 10.1.0.1 10.1.0.2 10.1.0.3 10.1.0.4 10.1.0.5 10.1.0.6 10.1.0.7 10.1.0.8 10.1.0.9")...)
		for n := 10; n < 50; n++ {
			w.podNode(n)
		}
		w.start()
		time.Sleep(3 * period)
		assert.Len(w, w.routes(), 30)
		assert.Regexp(w, `maximum 30.*operator.*max_routes`, w.event("node-49", "RouteLimitReached").Message)
		assert.Regexp(w, `maximum 10.*operator.*max_allowed_address_pair`, w.event(full.Name, "AddressPairLimitReached").Message)
		assert.False(w, cluster.IsRouted(w.node(full.Name)))
		assert.InDelta(w, 10, w.metric("cloudprovider_openstack_routes_failing", "RouteLimitReached"), 0)
		assert.LessOrEqual(w, len(w.writesDuring(func() { time.Sleep(5 * time.Minute) })), 14)

		w.cloud.Configure(func(s *simcloud.Settings) {
			s.MaxRoutes = 100
			s.MaxPairs = 11
		})
		time.Sleep(time.Minute)
		assert.Len(w, w.routes(), 41)
		assert.Zero(w, w.metric("cloudprovider_openstack_routes_failing", "RouteLimitReached"))
	})
}

func TestOneBadNextHopFailsNoOtherNode(t *testing.T) {
	route(t, func(w *world) {
		w.register(w.cloud.Boot(simcloud.Server{Name: "elsewhere", Ports: []simcloud.Port{{Network: "other", IPs: []string{"192.168.0.5"}}}}).Name,
			cluster.Ready, cluster.PodCIDRs("10.244.1.0/24"))
		w.start()
		time.Sleep(period + time.Second)
		w.event("elsewhere", "RouteNextHopMissing")

		// The controller has yet to learn that the router lost its IPv6 interface.
		w.cloud.Remove("ports", "gateway-"+simcloud.SubnetV6ID)
		for n := 10; n < 18; n++ {
			w.podNode(n)
		}
		w.podNode(18, cluster.PodCIDRs("fd00::/64"))
		time.Sleep(2 * period)
		assert.Len(w, w.routes(), 8)
		assert.Contains(w, w.event("node-18", "RouteRefused").Message, "not connected")
	})
}

func TestNeutronDownAtStartTurnsNothingOff(t *testing.T) {
	route(t, func(w *world) {
		a := w.podNode(5, cluster.Untainted, cluster.InternalIPs("10.0.0.5"))
		cure := w.cloud.Inject(simcloud.Fault{Path: "/network", Status: http.StatusServiceUnavailable})
		w.start()
		time.Sleep(time.Hour)
		assert.Contains(w, w.warnings(a.Name), "Cannot route to the Node's pods: Neutron")
		cure()
		w.within(period+2*time.Second, a.Name, cluster.IsRouted)
	})
}

func TestEveryWriteOfARouteCanFail(t *testing.T) {
	for _, fault := range []simcloud.Fault{{Status: http.StatusInternalServerError}, {Hangs: true}, {Hangs: true, IsCarriedOut: true}} {
		for fault.After = range 7 { // The router's three tags, the port's two, the pair and the route.
			for _, isRemoval := range []bool{false, true} {
				route(t, func(w *world) {
					fault.OnlyWrites = true
					fault.Times = 1
					a := w.podNode(5)
					if !isRemoval {
						w.cloud.Inject(fault)
					}
					w.start()
					time.Sleep(period + 5*time.Second)
					if w.deleteNode(a.Name); isRemoval {
						w.cloud.Inject(fault)
						time.Sleep(period)
					}
					w.start()
					time.Sleep(2 * period)
					assert.Empty(w, w.routes(), fault)
					assert.Empty(w, w.pairs(a), fault)
					assert.Empty(w, w.byID("ports", a.Ports[0].ID)["tags"], fault)
				})
			}
		}
	}
}

func TestCostFollowsTheClusterAndNotTheProject(t *testing.T) {
	route(t, func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.MaxRoutes = 100 })
		for i := range 200 {
			w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("other-", i), Ports: []simcloud.Port{{Network: "private", IPs: []string{fmt.Sprint("10.0.1.", i)}}}})
		}
		w.start()
		for n := 10; n < 60; n++ {
			w.podNode(n)
		}
		time.Sleep(3 * period)
		assert.Len(w, w.routes(), 50)
		assert.LessOrEqual(w, len(slices.DeleteFunc(w.cloud.Writes(), func(r simcloud.Request) bool {
			return !strings.Contains(r.Path, "/routers/") || strings.Contains(r.Path, "/tags/")
		})), 2)
		assert.Equal(w, 3, w.cloud.Count("/routers/"+simcloud.RouterID+"/tags/"), "the cluster, and its two ranges")
		for range 12 {
			before := len(w.cloud.Requests())
			time.Sleep(period)
			requests := w.cloud.Requests()[before:]
			assert.LessOrEqual(w, len(requests), 5)
			for _, r := range requests {
				assert.False(w, r.IsWrite() || r.Records > 50, r.Path)
			}
		}
	})
}

func TestASecurityGroupThatBlocksPodsIsDiagnosed(t *testing.T) {
	route(t, func(w *world) {
		a := w.podNode(5)
		group := w.cloud.Put("security-groups", object{})
		w.cloud.Set("ports", a.Ports[0].ID, object{"security_groups": []string{group}})
		allow := func(fields object) {
			fields["security_group_id"] = group
			fields["direction"] = "ingress"
			fields["ethertype"] = "IPv4"
			w.cloud.Put("security-group-rules", fields)
		}
		allow(object{"protocol": "tcp", "port_range_min": 22, "port_range_max": 22})
		allow(object{"remote_ip_prefix": "10.0.0.0/20"})
		w.start()
		time.Sleep(3 * period)
		assert.Contains(w, w.event(a.Name, "PodTrafficBlocked").Message, "--remote-ip 10.244.0.0/16")
		allow(object{"remote_ip_prefix": "10.244.0.0/16"})
		time.Sleep(6 * time.Minute)
		assert.Zero(w, w.metric("cloudprovider_openstack_routes_failing", "PodTrafficBlocked"))
	})
}

func TestARouterWithoutAClusterCIDRStopsNothingElse(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure(routed)
		a := w.podNode(5)
		w.start()
		w.within(time.Second, a.Name, cluster.IsInitialized)
		time.Sleep(time.Minute)
		assert.Zero(w, w.cloud.Count("routers"))
	})
}
