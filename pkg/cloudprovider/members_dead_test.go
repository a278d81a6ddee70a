package cloudprovider

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const nodesDown = "cloudprovider_openstack_load_balancer_nodes_down"

func (w *world) startServer(s simcloud.Server) {
	w.cloud.Update(s.ID, func(s *simcloud.Server) { s.Status = "ACTIVE" })
}

func TestANodeWhoseServerIsOffLeavesWhileItStillSaysReady(t *testing.T) {
	for name, c := range map[string]struct {
		lines string
		end   func(*simcloud.Cloud, string)
	}{
		"stopped, on amphora":                 {"", (*simcloud.Cloud).Stop},
		"shelved, under a monitor":            {"create-monitor=true", (*simcloud.Cloud).Shelve},
		"deleted, on ovn, with source ranges": {ovnProvider + managedGroups, (*simcloud.Cloud).Delete},
	} {
		t.Run(name, func(t *testing.T) {
			serveOnThree(t, c.lines, func(w *world, servers []simcloud.Server) {
				w.expose("web", cluster.From("192.0.2.0/24"))
				c.end(w.cloud, servers[1].ID)
				w.assertRolesAfter(11500*time.Millisecond, "0 2")
				assert.InDelta(w, 1, w.metric(nodesDown, "Off"), 0)
				time.Sleep(settling)
				assert.Empty(w, w.warnings("web"))
				assert.Contains(w, w.event("web", "UpdatedLoadBalancer").Message, "Node node-1 is off")
			})
		})
	}
}

func TestUnderLocalANodeThatIsOffLeavesThoughItsPodSaysReady(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.exposeLocal()
		w.placePods("web", "node-0", "node-1")
		w.cloud.Stop(servers[1].ID)
		w.assertRolesAfter(11*time.Second, "0 (2)")
		w.assertAtRest()
	})
}

func TestANodeReturnsOnlyOnceItsKubeletIsBack(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.expose("web")
		w.cloud.Stop(servers[1].ID)
		w.assertRolesAfter(15*time.Second, "0 2")
		w.startServer(servers[1])
		w.assertRolesAfter(25*time.Second, "0 2")
		w.edit("node-1", cluster.NotReady)
		w.assertRolesAfter(time.Minute, "0 2")
		w.edit("node-1", cluster.Ready)
		w.assertRolesAfter(oneUpdate, "0 1 2")
		assert.Zero(w, w.metric(nodesDown, "Off"))
	})
}

func TestASilentNodeStandsBack(t *testing.T) {
	for lines, want := range map[string]string{"": "0 (1) 2", ovnProvider: "0 2"} {
		serveOnThree(t, lines, func(w *world, _ []simcloud.Server) {
			w.expose("web")
			w.edit("node-1", cluster.NotReady)
			w.assertRolesAfter(8*time.Second, want)
			w.assertAtRest()
			w.edit("node-1", cluster.Ready)
			w.assertRolesAfter(oneUpdate, "0 1 2")
		})
	}
}

func TestWhenMostNodesFallSilentNothingChangesAndItSaysWhy(t *testing.T) {
	serveOnThree(t, ovnProvider, func(w *world, _ []simcloud.Server) {
		w.exposeLocal()
		w.placePods("web", "node-0", "node-1", "node-2")
		w.expose("cluster", cluster.Ports("81"))
		assert.Empty(w, w.writesDuring(func() {
			// Kubernetes marks them in two rounds, and their pods with them.
			w.edit("node-0", cluster.NotReady)
			w.placePods("web", "node-0:starting", "node-1", "node-2")
			time.Sleep(5 * time.Second)
			w.edit("node-1", cluster.NotReady)
			w.placePods("web", "node-0:starting", "node-1:starting", "node-2")
			time.Sleep(20 * time.Minute)
			assert.InDelta(w, 2, w.metric(nodesDown, "Suspect"), 0)

			w.edit("node-0", cluster.Ready)
			w.placePods("web", "node-0", "node-1:starting", "node-2")
			time.Sleep(10 * time.Second)
			w.edit("node-1", cluster.Ready)
			w.placePods("web", "node-0", "node-1", "node-2")
			time.Sleep(settling)
		}))
		for _, name := range []string{"web", "cluster"} {
			assert.Contains(w, w.event(name, "LoadBalancerTooManyNodesDown").Message, "they stay members")
		}
	})
}

func TestANodeThatFlapsCausesFewUpdates(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.expose("web")
		assert.Len(w, w.writesDuring(func() {
			for range 30 {
				w.edit("node-1", cluster.NotReady)
				time.Sleep(10 * time.Second)
				w.edit("node-1", cluster.Ready)
				time.Sleep(10 * time.Second)
			}
		}), 3)
		w.assertRolesAfter(30*time.Second, "0 1 2")
	})
}

func TestAServerThatNovaDoesNotShowIsNotTakenForOff(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.expose("web")
		w.cloud.Purge(servers[1].ID)
		w.assertAtRest()
		assert.Zero(w, w.metric(nodesDown, "Off"))
	})
}

func TestAStoppedServerLeavesFiftyLoadBalancersInTime(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		for i := range 50 {
			w.addService(cluster.NewService(fmt.Sprint("web-", i)))
		}
		time.Sleep(settling)
		w.cloud.Configure(func(s *simcloud.Settings) { s.ChangeTime = 3 * time.Second })
		// The worst moment is just after a poll.
		for before := len(w.cloud.Requests()); len(w.cloud.Requests()) == before; {
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		w.cloud.Stop(servers[1].ID)
		time.Sleep(15 * time.Second)
		assert.Len(w, w.cloud.List("members"), 2*50)
		assert.Len(w, simcloud.Where(w.cloud, "loadbalancers", "provisioning_status", "ACTIVE"), 50)
	})
}

func TestARemovalThatFailsInOctaviaIsRepeatedWithABackOff(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.expose("web")
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMembers = true })
		w.cloud.Stop(servers[1].ID)
		assert.Len(w, w.writesDuring(func() { time.Sleep(time.Minute) }), 4)
		assert.Contains(w, w.warnings("web"), "may not be in force")
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksMembers = false })
		time.Sleep(time.Minute)
		assert.Empty(w, simcloud.Where(w.cloud, "members", "provisioning_status", "ERROR"))
		w.assertAtRest()
	})
}

func TestToExcludeADeadNodeDoesNotBringItBack(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.exposeLocal()
		w.placePods("web", "node-0", "node-1")
		w.cloud.Stop(servers[1].ID)
		w.assertRolesAfter(15*time.Second, "0 (2)")
		assert.Empty(w, w.writesDuring(func() {
			w.edit("node-1", cluster.Label("node.kubernetes.io/exclude-from-external-load-balancers", "true"))
			time.Sleep(settling)
		}))
	})
}

func TestARestartAmongManyDeadNodesDoesNotBringBackOneThatHadLeft(t *testing.T) {
	serveOnThree(t, ovnProvider, func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.edit("node-0", cluster.NotReady)
		time.Sleep(2 * time.Minute)
		w.edit("node-1", cluster.NotReady)
		w.assertRolesAfter(time.Minute, "1 2")
		w.assertAtRest()
	})
}

func TestANodeOnProbationServesIfItHasTheOnlyPod(t *testing.T) {
	serveOnThree(t, ovnProvider, func(w *world, servers []simcloud.Server) {
		w.exposeLocal()
		for range 2 {
			w.cloud.Stop(servers[0].ID)
			w.assertRolesAfter(15*time.Second, "1 2")
			w.startServer(servers[0])
			time.Sleep(11 * time.Second)
			w.edit("node-0", cluster.Ready)
			w.assertRolesAfter(oneUpdate, "0")
		}
	})
}

func TestOnlyServicesOnTheDeadNodesAreToldOfThem(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.edit("node-2", cluster.Label("edge", "true"))
		w.expose("web", with("node-selector", "edge"))
		w.edit("node-0", cluster.NotReady)
		w.edit("node-1", cluster.NotReady)
		time.Sleep(settling)
		assert.Empty(w, w.warnings("web"))
	})
}

func TestADrainingNodeLeavesOnceItsServerIsOff(t *testing.T) {
	serveOnThree(t, "", func(w *world, servers []simcloud.Server) {
		w.exposeLocal()
		w.placePods("web", "node-0", "node-1:terminating")
		w.edit("node-0", func(n *v1.Node) { n.DeletionTimestamp = new(metav1.Now()) })
		w.assertRolesAfter(settling, "0 1 (2)")
		w.cloud.Stop(servers[0].ID)
		w.assertRolesAfter(12*time.Second, "1 (2)")
	})
}
