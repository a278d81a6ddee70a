package cloudprovider

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/cleanup"
	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These scenarios run cleanup on what the real controller has left. test/integration has the command.

func (w *world) clusterID() string { return string(w.service("kubernetes").UID) }

// planCleanup goes by the cluster's name, and by its ID too if that is given.
func (w *world) planCleanup(ctx context.Context, id string, ranges ...netip.Prefix) (*cleanup.Plan, error) {
	cfg, err := config.Load(w.configPath)
	require.NoError(w, err)
	scope := cloud.NewSet(ctx, cfg, openstack.NewClient(cfg.Cloud, openstack.Options{Transport: w.cloud})).Default()
	survey, err := cleanup.Read(ctx, scope)
	if err != nil {
		return nil, err
	}
	found, err := cleanup.Identify([]*cleanup.Survey{survey}, w.clusterName, id)
	if err != nil {
		return nil, err
	}
	return cleanup.NewPlan(ctx, survey, found, cleanup.Options{Ranges: ranges})
}

// cleanUp deletes, and returns a line for each resource that it has left.
func (w *world) cleanUp(id string, ranges ...netip.Prefix) (left []string) {
	w.Helper()
	plan, err := w.planCleanup(w.ctx, id, ranges...)
	require.NoError(w, err)
	plan.Run(w.ctx, func(string, int, int) {})
	for _, r := range plan.Resources {
		assert.NoError(w, r.Err)
		assert.Equal(w, r.ShouldDelete, r.IsDeleted, r)
		if !r.ShouldDelete {
			left = append(left, fmt.Sprintf("%s %s: %s", r.Kind, r.Name, r.Reason))
		}
	}
	return left
}

// cleanUpUnderFault runs a cleanup while the cloud has a fault in its writes, and interrupts it after a time. It reports whether it came to that.
func (w *world) cleanUpUnderFault(id string, fault simcloud.Fault, timeout time.Duration) (_ *cleanup.Plan, wasInterrupted bool) {
	w.Helper()
	ctx, interrupt := context.WithTimeout(w.ctx, timeout)
	defer interrupt()
	plan, err := w.planCleanup(ctx, id)
	require.NoError(w, err)
	fault.OnlyWrites = true
	remove := w.cloud.Inject(fault)
	defer remove()
	plan.Run(ctx, func(string, int, int) {})
	return plan, ctx.Err() != nil
}

// buildBusyCluster starts a cluster that has routes, and load balancers of each kind.
func (w *world) buildBusyCluster(lines string) (servers []simcloud.Server) {
	w.clusterCIDR = "10.244.0.0/16"
	w.configure(routed + "[LoadBalancer]\n" + lines)
	w.start()
	servers = []simcloud.Server{w.podNode(5), w.podNode(6)}
	w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(w.expose("web", cluster.Local))), cluster.Ports("81"))
	w.expose("internal", cluster.Internal, cluster.Ports("82"))
	w.expose("heir", with("load-balancer-id", cluster.LoadBalancerID(w.expose("leaver", cluster.Ports("83")))), cluster.Ports("84"))
	w.withdraw("leaver")
	require.Len(w, w.routes(), 2)
	return servers
}

// destroy does what Cluster API does first: the servers go, with their ports and the controller.
func (w *world) destroy(servers ...simcloud.Server) {
	w.halt()
	for _, s := range servers {
		w.cloud.Delete(s.ID)
	}
}

func (w *world) assertCleanedUp() {
	w.Helper()
	assert.Empty(w, simcloud.Leftovers(w.cloud))
	assert.Empty(w, w.routes())
	assert.Empty(w, w.only("routers")["tags"])
}

func TestCleanupRemovesAllThatAClusterMade(t *testing.T) {
	for _, lines := range []string{"", managedGroups, "cascade-delete=false", "lb-provider=ovn\ncreate-monitor=false\n" + managedGroups} {
		for _, areServersGone := range []bool{true, false} {
			simulateUntraced(t, func(w *world) {
				servers := w.buildBusyCluster(lines)
				w.halt()
				if areServersGone {
					w.destroy(servers...)
				}
				var plan *cleanup.Plan
				assert.Empty(w, w.writesDuring(func() {
					var err error
					plan, err = w.planCleanup(w.ctx, "")
					require.NoError(w, err)
				}))
				assert.Len(w, plan.Servers, map[bool]int{false: 2}[areServersGone], lines)

				assert.Empty(w, w.cleanUp(""), lines)
				w.assertCleanedUp()
				if !areServersGone {
					assert.Empty(w, w.pairs(servers[0]))
					assert.Empty(w, simcloud.Where(w.cloud, "ports", "device_id", servers[0].ID)[0]["tags"])
				}
				if lines == "cascade-delete=false" {
					assert.False(w, slices.ContainsFunc(w.cloud.Writes(), func(r simcloud.Request) bool { return r.Query.Has("cascade") }))
				}
			})
		}
	}
}

func TestACleanupThatIsStoppedAtAnyWriteCanBeRunAgain(t *testing.T) {
	faults := map[string]simcloud.Fault{
		"interrupted before": {Hangs: true},
		"interrupted after":  {Hangs: true, IsCarriedOut: true},
		"refused once":       {Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal, Times: 1},
	}
	var (
		before simcloud.Snapshot
		writes int
	)
	simulateUntraced(t, func(w *world) {
		w.buildBusyCluster(managedGroups)
		// The cluster only shares this one, so its security group is all that proves its listener.
		other := w.neighbour()
		w.expose("guest", with("load-balancer-id", cluster.LoadBalancerID(other.expose("host", cluster.Ports("90")))), cluster.Ports("91"))
		other.halt()
		w.halt()
		before = w.cloud.Snapshot()
		writes = len(w.writesDuring(func() { w.cleanUp(w.clusterID()) }))
	})
	require.Greater(t, writes, 20)

	for name, fault := range faults {
		for n := range cases(writes) {
			simulateUntraced(t, func(w *world) {
				w.cloud.Restore(before)
				w.configure(routed)
				id := strings.TrimPrefix(simcloud.Texts(w.only("routers"), "tags")[0], "openstack-ccm_cluster_")
				fault.After = n
				w.cleanUpUnderFault(id, fault, 20*time.Second)

				w.cleanUp(id)
				host := w.only("loadbalancers")
				assert.Equal(w, []string{"90 TCP>TCP [10.0.0.12:30090]"}, simcloud.Describe(w.cloud, simcloud.Text(host, "id")), "%s write %d", name, n)
				assert.NotContains(w, fmt.Sprint(host["tags"]), "guest", "%s write %d", name, n)
				left := simcloud.Leftovers(w.cloud)
				assert.Equal(w, []int{1, 0}, []int{left["floatingips"], left["security-groups"]}, "%s write %d", name, n)
				assert.Empty(w, w.routes(), "%s write %d", name, n)
				assert.Empty(w, w.only("routers")["tags"], "%s write %d", name, n)
			})
		}
	}
}

// This cluster has no security groups to prove anything by, and the second run is given only its name.
func TestACleanupThatIsStoppedIsTakenUpByTheNameAlone(t *testing.T) {
	for n := range cases(16) {
		simulateUntraced(t, func(w *world) {
			w.turnOnRoutes()
			w.start()
			w.podNode(5)
			w.expose("web")
			other := w.neighbour()
			other.clusterName = "other"
			other.start()
			spare := w.spareIP("203.0.113.100")
			shared := cluster.LoadBalancerID(w.expose("shared", cluster.At("203.0.113.100")))
			other.expose("guest", with("load-balancer-id", shared), cluster.Ports("81"))
			w.halt()

			w.cleanUpUnderFault("", simcloud.Fault{After: n, Hangs: true, IsCarriedOut: true}, 20*time.Second)

			w.cleanUp("")
			assert.Len(w, simcloud.Describe(w.cloud, shared), 1, n)
			other.withdraw("guest")
			w.cloud.Remove("floatingips", spare)
			w.assertCleanedUp()
		})
	}
}

// In each of these clusters, all the proof for one resource lies in another.
func TestACleanupThatIsStoppedKeepsTheProofThatItStillNeeds(t *testing.T) {
	share := func(w *world) {
		w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(w.expose("web"))), cluster.Ports("81"))
	}
	for name, tc := range map[string]struct {
		lines    string
		settings func(*simcloud.Settings)
		build    func(w *world)
		// hasGuest adds a Service of another cluster to the load balancer.
		hasGuest bool
	}{
		"members prove a sharer":               {lines: "cascade-delete=false", build: share},
		"a floating IP proves a load balancer": {settings: func(s *simcloud.Settings) { s.OctaviaVersion = 4 }, build: func(w *world) { w.expose("web") }},
		"a load balancer proves a security group": {
			lines: managedGroups, settings: func(s *simcloud.Settings) { s.LacksExtensions = []string{"standard-attr-tag"} },
			build: func(w *world) { w.expose("web", cluster.Internal) },
		},
		"members prove a sharer on a load balancer that stays": {build: share, hasGuest: true},
	} {
		t.Run(name, func(t *testing.T) {
			for n, wasStopped := 0, true; wasStopped; n++ {
				simulateUntraced(t, func(w *world) {
					if tc.settings != nil {
						w.cloud.Configure(tc.settings)
					}
					w.configure("[LoadBalancer]\n" + tc.lines)
					w.start()
					servers := w.join(2)
					tc.build(w)
					var other *world
					if tc.hasGuest {
						other = w.neighbour()
						other.clusterName = "other"
						other.configure("[LoadBalancer]\nmax-shared-lb=3")
						other.start()
						other.expose("guest", with("load-balancer-id", w.ids("loadbalancers")[0]), cluster.Ports("82"))
					}
					w.destroy(servers...)

					_, wasStopped = w.cleanUpUnderFault("", simcloud.Fault{After: n, Hangs: true, IsCarriedOut: true}, time.Minute)
					require.True(w, wasStopped || n > 1, "the cleanup has several writes")

					left := w.cleanUp("")
					if tc.hasGuest {
						assert.Len(w, w.cloud.List("listeners"), 1, "write %d: %s", n, left)
						other.withdraw("guest")
					}
					assert.Empty(w, simcloud.Leftovers(w.cloud), "write %d: %s", n, left)
				})
			}
		})
	}
}

func TestCleanupKeepsTheProofOfWhatItFailedToDelete(t *testing.T) {
	for name, refused := range map[string]simcloud.Fault{
		"a route, which the router's tags prove":                      {Path: "remove_extraroutes"},
		"a security group without tags, which its load balancer does": {Path: "security-groups"},
	} {
		simulateUntraced(t, func(w *world) {
			w.clusterCIDR = "10.244.0.0/16"
			w.configure(routed + "[LoadBalancer]\n" + managedGroups)
			w.start()
			server := w.podNode(5)
			w.expose("web")
			w.destroy(server)
			group := simcloud.Where(w.cloud, "security-groups", "name", "lb-sg-"+string(w.service("web").UID)+"-default-web")[0]
			w.cloud.Set("security-groups", simcloud.Text(group, "id"), object{"tags": []string{}})

			refused.Status, refused.Body = http.StatusForbidden, simcloud.OctaviaRefusal
			plan, wasInterrupted := w.cleanUpUnderFault("", refused, time.Hour)
			require.False(w, wasInterrupted, name)
			require.True(w, slices.ContainsFunc(plan.Resources, func(r *cleanup.Resource) bool { return r.Err != nil }), name)

			assert.Empty(w, w.cleanUp(""), name)
			w.assertCleanedUp()
		})
	}
}

func TestAListenerThatIsServedAgainLosesTheTagOfACleanup(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		w.join(2)
		w.expose("web")
		w.halt()
		tags := simcloud.Texts(w.only("listeners"), "tags")
		w.cloud.Set("listeners", w.ids("listeners")[0], object{"tags": append(slices.Clone(tags), "openstack-ccm_cluster_earlier")})
		w.start()
		time.Sleep(settling)
		assert.ElementsMatch(w, tags, simcloud.Texts(w.only("listeners"), "tags"))
	})
}

func TestCleanupSparesALoadBalancerThatIsJoinedMeanwhile(t *testing.T) {
	for name, join := range map[string]func(w *world, lb object){
		"by a tag": func(w *world, lb object) {
			w.cloud.Set("loadbalancers", simcloud.Text(lb, "id"), object{"tags": append(simcloud.Texts(lb, "tags"), "kube_service_other_default_web")})
		},
		"by a listener": func(w *world, lb object) {
			w.cloud.Put("listeners", object{"loadbalancer_id": lb["id"], "protocol_port": 81})
		},
	} {
		simulateUntraced(t, func(w *world) {
			w.start()
			w.join(2)
			w.expose("web")
			w.halt()
			plan, err := w.planCleanup(w.ctx, "")
			require.NoError(w, err)
			join(w, w.only("loadbalancers"))
			assert.Empty(w, w.writesDuring(func() { plan.Run(w.ctx, func(string, int, int) {}) }), name)
			assert.ErrorContains(w, plan.Resources[0].Err, "a Service may be joining it", name)
		})
	}
}

func TestCleanupSparesAFloatingIPThatIsTakenMeanwhile(t *testing.T) {
	for _, change := range []object{{"port_id": "a server's"}, {"tags": []string{"openstack-ccm_cluster_another"}}} {
		simulateUntraced(t, func(w *world) {
			w.start()
			w.join(2)
			w.expose("web")
			w.halt()
			plan, err := w.planCleanup(w.ctx, "")
			require.NoError(w, err)
			w.cloud.Set("floatingips", simcloud.Text(w.only("floatingips"), "id"), change)
			assert.Empty(w, w.writesDuring(func() { plan.Run(w.ctx, func(string, int, int) {}) }), change)
		})
	}
}

func TestALoadBalancerWaitsForItsFloatingIPAndNotForAnother(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		w.join(2)
		w.expose("web")
		w.halt()
		plan, err := w.planCleanup(w.ctx, "")
		require.NoError(w, err)
		mend := w.cloud.Inject(simcloud.Fault{Path: "floatingips", OnlyWrites: true, Status: http.StatusForbidden, Body: simcloud.OctaviaRefusal})
		plan.Run(w.ctx, func(string, int, int) {})
		assert.Len(w, w.cloud.List("loadbalancers"), 1)
		mend()

		w.cloud.Set("floatingips", simcloud.Text(w.only("floatingips"), "id"), object{"port_id": nil})
		w.cloud.Inject(simcloud.Fault{
			Path: "floatingips", OnlyWrites: true, Status: http.StatusConflict, Body: `{"NeutronError": {"type": "FipInUseByPortForwarding", "message": "It has forwardings."}}`,
		})
		assert.Regexp(w, "floating IP .*: it is in use: .*It has forwardings", w.cleanUp(""))
		assert.Empty(w, w.cloud.List("loadbalancers"))
	})
}

func TestCleanupLeavesTheAddressesThatAreToBeKept(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		servers := w.join(2)
		keep := with("keep-floatingip", "true")
		w.spareIP("203.0.113.100")
		shared := w.expose("owner")
		w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(shared)), cluster.Ports("81"), keep)
		kept := []string{cluster.Address(w.expose("kept", keep)), cluster.Address(w.expose("chosen", cluster.At("203.0.113.100"))), cluster.Address(shared)}
		// This one is annotated only once it has a fault, and is then deleted.
		kept = append(kept, cluster.Address(w.expose("late")))
		w.change("late", keep, with("proxy-protocol", "v9"))
		w.withdraw("late")
		// These are annotated once no plan can be made for them.
		for _, status := range []string{"ERROR", "PENDING_UPDATE"} {
			name := strings.ToLower(status[:5])
			id := cluster.LoadBalancerID(w.expose(name))
			w.cloud.Set("loadbalancers", id, object{"provisioning_status": status})
			kept = append(kept, cluster.Address(w.change(name, keep)))
			time.Sleep(6 * time.Minute)
			w.cloud.Set("loadbalancers", id, object{"provisioning_status": "ERROR"})
		}
		w.expose("no-longer", keep)
		w.change("no-longer", cluster.Without("keep-floatingip"))
		w.destroy(servers...)

		assert.Len(w, w.cleanUp(""), 6)
		for i := range kept {
			kept[i] += " free"
		}
		assert.ElementsMatch(w, kept, w.floatingAddresses())
		assert.Empty(w, w.cloud.List("loadbalancers"))
	})
}

func TestCleanupTakesNothingOfAClusterOfTheSameName(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		servers := w.join(2)
		other := w.neighbour()
		w.expose("web")
		theirs := cluster.LoadBalancerID(other.expose("web"))
		shared := w.expose("shared")
		other.expose("guest", with("load-balancer-id", cluster.LoadBalancerID(shared)), cluster.Ports("81"))
		w.destroy(servers...)

		_, err := w.planCleanup(w.ctx, "")
		assert.ErrorContains(w, err, `2 clusters are named "kubernetes", so give --cluster-id`)
		assert.ErrorContains(w, err, other.clusterID())

		left := strings.Join(w.cleanUp(w.clusterID()), "\n")
		assert.Contains(w, left, "load balancer kube_service_kubernetes_default_web: it is tagged with another cluster's ID")
		assert.Contains(w, left, "load balancer kube_service_kubernetes_default_shared: it also serves a Service that is not shown to be this cluster's")
		assert.ElementsMatch(w, []string{theirs, cluster.LoadBalancerID(shared)}, w.ids("loadbalancers"))
		assert.Equal(w, []string{"81 TCP>TCP [10.0.0.12:30081]"}, simcloud.Describe(w.cloud, cluster.LoadBalancerID(shared)))

		// The guest is its last user now, and takes it along, with its floating IP.
		other.withdraw("guest", "web")
		assert.Empty(w, simcloud.Leftovers(w.cloud))
	})
}

func TestCleanupLeavesTheRoutesOfOthers(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.turnOnRoutes()
		w.start()
		ours := w.podNode(5)
		time.Sleep(settling)
		w.destroy(ours)
		stranger := w.boot("stranger")
		w.addRoute("10.244.9.0/24", stranger.IP())
		w.addRoute("192.168.0.0/24", "10.0.0.99")
		w.configure("") // The router's tags are enough to find it.

		assert.Len(w, w.cleanUp(""), 3, "two routes, and the router's tags")
		assert.Equal(w, []string{"10.244.9.0/24 via " + stranger.IP(), "192.168.0.0/24 via 10.0.0.99"}, w.routes())
		assert.NotEmpty(w, w.only("routers")["tags"], "they are needed, should that next hop go too")
	})
}

func TestCleanupTakesAPortsTagsOffWithTheRoutesOfItsOwnRouter(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.turnOnRoutes()
		w.start()
		w.podNode(5)
		time.Sleep(settling)
		w.halt()
		w.configure("[Route]\nrouter-id=" + w.cloud.Put("routers", object{"routes": []object{}}))

		plan, err := w.planCleanup(w.ctx, "")
		require.NoError(w, err)
		var kinds []cleanup.Kind
		for _, r := range plan.Resources {
			kinds = append(kinds, r.Kind)
		}
		assert.Equal(w, []cleanup.Kind{cleanup.Route, cleanup.PortPairs, cleanup.RouterTags}, kinds)
	})
}

func TestCleanupAfterFormatVersion1(t *testing.T) {
	paths, err := filepath.Glob("testdata/formats/1/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				saved := w.restore(path)
				addresses := w.cloud.List("floatingips")
				w.destroy(saved.Cloud.Servers...)
				var ranges []netip.Prefix
				if saved.ClusterCIDR != "" {
					routes := w.routes()
					require.NotEmpty(w, routes)
					assert.Contains(w, strings.Join(w.cleanUp(""), "\n"), "give --cluster-cidr")
					assert.Equal(w, routes, w.routes())
					for cidr := range strings.SplitSeq(saved.ClusterCIDR, ",") {
						ranges = append(ranges, netip.MustParsePrefix(cidr))
					}
				}

				left := w.cleanUp("", ranges...)
				if saved.ClusterCIDR != "" {
					assert.Empty(w, w.routes())
				}
				assert.Empty(w, w.cloud.List("loadbalancers"), left)
				assert.Zero(w, simcloud.Leftovers(w.cloud)["security-groups"], left)
				assert.Len(w, w.cloud.List("floatingips"), len(addresses), "none has a record of keep-floatingip: %s", left)
			})
		})
	}
}
