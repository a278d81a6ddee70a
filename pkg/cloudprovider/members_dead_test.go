package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
				assert.EqualValues(w, 1, w.metric(nodesDown, "Off"))
				time.Sleep(settling)
				assert.Empty(w, w.warnings("web"))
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
			assert.EqualValues(w, 2, w.metric(nodesDown, "Doubtful"))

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

func TestAnOutageOfNovaTakesNoNodeOut(t *testing.T) {
	serveOnThree(t, "", func(w *world, _ []simcloud.Server) {
		w.expose("web")
		w.cloud.Inject(simcloud.Fault{Path: "/servers", Status: http.StatusNotFound, Body: simcloud.ProxyPage})
		w.assertAtRest()
	})
}
