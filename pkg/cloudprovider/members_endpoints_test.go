package cloudprovider

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestMembersFollowAPodThatMoves(t *testing.T) {
	for name, c := range map[string]struct{ lines, before, during, after string }{
		"amphora":                   {"", "0 (1) (2)", "0 1 (2)", "(0) 1 (2)"},
		"amphora, one by one":       {"provider-requires-serial-api-calls=true", "0 (1) (2)", "0 1 (2)", "(0) 1 (2)"},
		"amphora, with no monitors": {"create-monitor=false", "0 (1) (2)", "0 1 (2)", "(0) 1 (2)"},
		"ovn":                       {ovnProvider, "0", "0 1", "1"},
		"ovn, one by one":           {ovnProvider + "provider-requires-serial-api-calls=true", "0", "0 1", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			serveOnThree(t, c.lines, func(w *world, _ []simcloud.Server) {
				w.exposeLocal()
				w.assertRolesAfter(0, c.before)
				w.placePods("web", "node-0", "node-1:starting")
				w.assertRolesAfter(oneUpdate, c.before)
				w.placePods("web", "node-0", "node-1")
				w.assertRolesAfter(oneUpdate, c.during)
				w.placePods("web", "node-0:terminating", "node-1")
				w.assertRolesAfter(oneUpdate, c.after)
				assert.Empty(w, w.warnings("web"))
				w.assertAtRest()
			})
		})
	}
}

// requestDelay returns how long after a change of pods the first write of members is sent.
func (w *world) requestDelay(pods ...string) time.Duration {
	changedAt := time.Now()
	calls := w.callsDuring(func() {
		w.placePods("web", pods...)
		time.Sleep(settling)
	})
	i := slices.IndexFunc(calls, simcloud.Request.IsWrite)
	require.GreaterOrEqual(w, i, 0, "nothing was written")
	return calls[i].At.Sub(changedAt)
}

func TestAMoveIsSentWithNoReadBeforeIt(t *testing.T) {
	serveOnThree(t, managedGroups, func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = time.Second })
		assert.Zero(w, w.requestDelay("node-1"), "after the pass that made the load balancer")
		assert.Zero(w, w.requestDelay("node-2"), "after another move")
		w.start()
		time.Sleep(settling)
		assert.Zero(w, w.requestDelay("node-0"), "after a restart")
	})
}

func TestADeploymentsTwoStepsShareOneUpdate(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		writes := w.writesDuring(func() {
			w.placePods("web", "node-0", "node-1")
			time.Sleep(100 * time.Millisecond)
			w.placePods("web", "node-0:terminating", "node-1")
			w.assertRolesAfter(settling, "(0) 1 (2)")
		})
		assert.Len(w, writes, 1)
		assert.Less(w, w.requestDelay("node-1", "node-2"), 200*time.Millisecond, "with no second step")
	})
}

// awaitDriftCheck returns as the first request of the next one is sent.
func (w *world) awaitDriftCheck() {
	isLookup := func(r simcloud.Request) bool { return r.Query.Has("tags-any") }
	for !slices.ContainsFunc(w.callsDuring(func() { time.Sleep(40 * time.Millisecond) }), isLookup) {
		continue
	}
}

func TestAMoveDoesNotQueueBehindOtherServicesReads(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		var ports []string
		for port := range 30 {
			ports = append(ports, fmt.Sprint(1000+port))
		}
		w.cloud.Configure(func(s *simcloud.Settings) { s.ChangeTime = 0 })
		for i := range 10 {
			w.addService(cluster.NewService(fmt.Sprint("other-", i), cluster.Ports(ports...)))
		}
		time.Sleep(2 * settling)
		w.awaitDriftCheck()
		// By now the check of those 300 pools has used up the allowance of requests.
		time.Sleep(1500 * time.Millisecond)
		assert.Zero(w, w.requestDelay("node-1"))
	})
}

func TestAMoveInterruptsItsOwnDriftCheckWhichIsStillMade(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.cloud.Set("listeners", w.ids("listeners")[0], object{"connection_limit": 5})
		w.awaitDriftCheck()
		w.placePods("web", "node-2")
		w.assertRolesAfter(100*time.Millisecond, "(0) (1) 2")
		w.awaitDriftCheck()
		assert.Zero(w, w.requestDelay("node-1"))
		assert.EqualValues(w, -1, w.only("listeners")["connection_limit"])
	})
}

func TestChangesDuringAnUpdateShareTheNext(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.cloud.Configure(func(s *simcloud.Settings) { s.ChangeTime = 3 * time.Second })
		writes := w.writesDuring(func() {
			for _, pods := range [][]string{{"node-1"}, {"node-2"}, {"node-0"}, {"node-0", "node-2"}} {
				w.placePods("web", pods...)
				time.Sleep(500 * time.Millisecond)
			}
			w.assertRolesAfter(settling, "0 (1) 2")
		})
		assert.Len(w, writes, 2)
	})
}

func TestPodsThatChangeNoRoleCostNoCall(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.expose("cluster", cluster.Ports("81"))
		assert.Empty(w, w.callsDuring(func() {
			for _, pods := range [][]string{{"node-0", "node-0"}, {"node-0:terminating", "node-1:starting"}, {"node-0:starting"}, {}, {"node-0"}} {
				w.placePods("web", pods...)
				w.placePods("cluster", append(pods, "node-2")...)
				time.Sleep(5 * time.Second)
			}
		}))
		assert.Equal(w, "0 1 2", w.roles(30081))
	})
}

func TestANodeWithNoPodJoinsAsABackup(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		assert.Len(w, w.writesDuring(func() {
			w.adopt("node-3")
			w.assertRolesAfter(settling, "0 (1) (2) (3)")
		}), 1)
		assert.Zero(w, w.requestDelay("node-3"))
		w.assertRolesAfter(0, "(0) (1) (2) 3")
	})
}

func TestAPodOnANodeThatHasJustJoinedWaitsForItsSecurityGroup(t *testing.T) {
	serveOnThree(t, ovnProvider+managedGroups, func(w *world, _ []simcloud.Server) {
		w.exposeLocal(cluster.From("192.0.2.0/24"))
		writes := w.writesDuring(func() {
			w.adopt("node-3")
			w.placePods("web", "node-3")
			w.assertRolesAfter(oneUpdate, "3")
		})
		require.Len(w, writes, 2)
		assert.Contains(w, writes[0], "/ports/")
	})
}

func TestAnAmphoraWithUDPLeavesPodsToItsMonitors(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal(cluster.Ports("80", "53/UDP"))
		assert.Empty(w, w.callsDuring(func() {
			w.placePods("web", "node-1")
			w.assertRolesAfter(time.Minute, "0 1 2")
		}))
		w.change("web", with("dynamic-members", "true"))
		assert.Equal(w, "(0) 1 (2)", w.roles(30080))
		assert.Equal(w, "1", w.roles(30053))
	})
}

func TestASharerDoesNotResetAnotherServicesUDPFlows(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		dns := w.expose("dns", cluster.Ports("53/UDP"))
		w.exposeLocal(with("load-balancer-id", cluster.LoadBalancerID(dns)), with("enable-health-monitor", "true"))
		w.assertRolesAfter(0, "0 1 2")
	})
}

func TestAUDPSharerThatJoinsEndsTheOwnersUpdates(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.addService(cluster.NewService("dns", cluster.Ports("53/UDP"), with("load-balancer-id", cluster.LoadBalancerID(w.service("web")))))
		w.assertRolesAfter(30*time.Second, "0 1 2")
	})
}

func TestALoadBalancerThatAnotherHasTakenOverIsLeftAlone(t *testing.T) {
	for name, wait := range map[string]time.Duration{"once a drift check has seen that": 5 * time.Minute, "or one write has": 0} {
		t.Run(name, func(t *testing.T) {
			serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
				w.exposeLocal()
				theirs := object{"tags": []string{"kube_service_kubernetes_default_web", "openstack-ccm_service_other", "openstack-ccm_owner_other"}}
				w.cloud.Set("loadbalancers", w.ids("loadbalancers")[0], theirs)
				w.cloud.Set("listeners", w.ids("listeners")[0], theirs)
				if wait == 0 {
					w.placePods("web", "node-1")
				}
				time.Sleep(wait + 10*time.Second)
				assert.Empty(w, w.writesDuring(func() {
					w.placePods("web", "node-2")
					time.Sleep(settling)
				}))
				assert.Contains(w, w.warnings("web"), "LoadBalancerNotOurs")
			})
		})
	}
}

func TestTurningDynamicMembersOffMakesEveryNodeActive(t *testing.T) {
	for _, lines := range []string{"", ovnProvider} {
		serveOnThree(t, lines, func(w *world, servers []simcloud.Server) {
			w.exposeLocal()
			w.configure("[LoadBalancer]\n" + lines + "dynamic-members=false")
			w.assertRolesAfter(settling, "0 1 2")
			assert.Empty(w, w.callsDuring(func() {
				w.placePods("web", "node-1")
				w.cloud.Stop(servers[2].ID)
				time.Sleep(time.Minute)
			}))
			w.change("web", with("dynamic-members", "true"))
			assert.NotContains(w, w.roles(30080), "2")
			w.change("web", with("dynamic-members", "false"))
			w.assertRolesAfter(0, "0 1 2")
		})
	}
}

func TestWithoutThePermissionEverythingElseWorksAndGrantingItNeedsNoRestart(t *testing.T) {
	for _, verb := range []string{"list", "watch"} {
		serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
			w.halt()
			var isGranted atomic.Bool
			forbidden := apierrors.NewForbidden(sliceResource.GroupResource(), "", errors.New("by the test"))
			if verb == "list" {
				w.api.PrependReactor("list", "endpointslices", func(k8stesting.Action) (bool, runtime.Object, error) { return !isGranted.Load(), nil, forbidden })
			}
			w.api.PrependWatchReactor("endpointslices", func(k8stesting.Action) (bool, watch.Interface, error) { return !isGranted.Load(), nil, forbidden })

			w.start()
			w.exposeLocal()
			assert.NotEmpty(w, cluster.Address(w.service("web")))
			assert.Empty(w, w.writesDuring(func() { w.assertRolesAfter(10*time.Minute, "0 1 2") }))
			event := w.event("web", "LoadBalancerEndpointsUnknown")
			assert.Contains(w, event.Message, "list and watch endpointslices")
			assert.EqualValues(w, 1, event.Count)

			isGranted.Store(true)
			w.assertRolesAfter(12*time.Second, "0 (1) (2)")
		})
	}
}

func TestARestartThatCannotReadTheSlicesYetChangesNoMember(t *testing.T) {
	for _, lines := range []string{"", ovnProvider} {
		serveOnThree(t, lines, func(w *world, _ []simcloud.Server) {
			w.exposeLocal()
			w.halt()
			w.api.PrependReactor("list", "endpointslices", func(k8stesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewServiceUnavailable("by the test")
			})
			w.assertAtRest()
			assert.Contains(w, w.event("web", "LoadBalancerEndpointsUnknown").Message, "could not be read")
		})
	}
}

func TestSlicesAreNotWatchedUntilAServiceNeedsThem(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		isWatched := func() bool {
			return slices.ContainsFunc(w.api.Actions(), func(a k8stesting.Action) bool { return a.GetResource() == sliceResource })
		}
		w.expose("cluster", cluster.Ports("81"))
		assert.False(w, isWatched())
		w.exposeLocal()
		assert.True(w, isWatched())
	})
}

func TestMembersFollowPodsWhileTheServiceFails(t *testing.T) {
	for name, fail := range map[string]func(*world){
		"a bad value":         func(w *world) { w.change("web", with("connection-limit", "many")) },
		"a bad node-selector": func(w *world) { w.change("web", with("node-selector", "a b")) },
		"Neutron is down": func(w *world) {
			w.cloud.Inject(simcloud.Fault{Path: "/network", Status: http.StatusServiceUnavailable})
			time.Sleep(6 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			serveOnThree(t, ovnProvider, func(w *world, _ []simcloud.Server) {
				w.exposeLocal()
				fail(w)
				require.NotEmpty(w, w.warnings("web"))
				w.placePods("web", "node-1")
				w.assertRolesAfter(oneUpdate, "1")
			})
		})
	}
}

func TestAMoveThatOctaviaMissedIsMadeSoonAfterItIsBack(t *testing.T) {
	serveOnThree(t, ovnProvider, func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		mend := w.cloud.Inject(simcloud.Fault{Path: "/lbaas", Status: http.StatusServiceUnavailable})
		w.placePods("web", "node-1")
		w.assertRolesAfter(21*time.Minute, "0")
		mend()
		w.assertRolesAfter(20*time.Second, "1")
	})
}

func TestABatchThatFailsIsSentAgain(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMembers = true })
		w.placePods("web", "node-1")
		time.Sleep(500 * time.Millisecond)
		require.Len(w, simcloud.Where(w.cloud, "members", "provisioning_status", "ERROR"), 3)
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMembers = false })
		time.Sleep(2 * oneUpdate)
		assert.Empty(w, simcloud.Where(w.cloud, "members", "provisioning_status", "ERROR"))
	})
}

func TestAMoveFindsAPoolThatWasDeletedByHand(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.cloud.Remove("pools", w.ids("pools")[0])
		w.placePods("web", "node-1")
		w.assertRolesAfter(5*oneUpdate, "(0) 1 (2)")
	})
}

func TestANodeThatIsBeingDrainedServesUntilItsSuccessorDoes(t *testing.T) {
	serveOnThree(t, managedGroups, func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.edit("node-0", func(n *v1.Node) {
			n.Spec.Taints = []v1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: v1.TaintEffectNoSchedule}}
		})
		w.assertRolesAfter(settling, "0 (1) (2)")
		w.placePods("web", "node-0:terminating", "node-1:starting")
		w.assertRolesAfter(oneUpdate, "0 (1) (2)")
		w.placePods("web", "node-0:terminating", "node-1")
		w.assertRolesAfter(oneUpdate, "1 (2)")
		time.Sleep(6 * time.Minute)
		assert.Contains(w, w.grouped(), "10.0.0.10", "without the group, its connections would be cut")
	})
}

func TestAMoveGoesBetweenTheStepsOfASharer(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.addService(cluster.NewService("api", cluster.Ports("81", "82", "83", "84"), with("load-balancer-id", cluster.LoadBalancerID(w.service("web")))))
		time.Sleep(3 * time.Second)
		w.placePods("web", "node-1")
		w.assertRolesAfter(oneUpdate, "(0) 1 (2)")
		assert.NotEmpty(w, cluster.Address(w.settled("api")))
		assert.Empty(w, w.warnings("api"))
	})
}

func TestAMoveThatAStuckLoadBalancerHoldsUpIsReportedAndThenMade(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		id := w.ids("loadbalancers")[0]
		w.cloud.Set("loadbalancers", id, object{"provisioning_status": "PENDING_UPDATE"})
		w.placePods("web", "node-1")
		time.Sleep(5*time.Minute + 10*time.Second)
		assert.Contains(w, w.warnings("web"), "LoadBalancerPending")
		time.Sleep(time.Hour)
		w.cloud.Set("loadbalancers", id, object{"provisioning_status": "ACTIVE"})
		w.assertRolesAfter(18*time.Second, "(0) 1 (2)")
	})
}

func TestPodsThatAreOnNoMemberGiveAWarning(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.adopt("node-3")
		w.placePods("web", "node-3")
		time.Sleep(settling)
		require.Empty(w, w.warnings("web"), "a Node that has just joined is a member")
		w.edit("node-3", cluster.Label(v1.LabelNodeExcludeBalancers, "true"))
		time.Sleep(settling)
		assert.Contains(w, w.event("web", "LoadBalancerNoMembers").Message, "every ready pod")
	})
}
