package cloudprovider

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (w *world) setLatency(latency time.Duration) {
	w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = latency })
}

// Reads that overlap may be answered in either order, so the scenarios of a slow Nova have no trace.
func TestASlowNovaStillBringsTheShutdownTaint(t *testing.T) {
	for _, latency := range []time.Duration{20 * time.Second, 55 * time.Second} {
		for _, count := range []int{1, 10} {
			t.Run(fmt.Sprint(count, " Nodes, ", latency), func(t *testing.T) {
				simulateUntraced(t, func(w *world) {
					w.start()
					servers := w.join(count + 1)
					w.setLatency(latency)
					for _, s := range servers[1:] {
						w.cloud.Stop(s.ID)
					}
					time.Sleep(45 * time.Second) // The control plane takes about this long to give up on a kubelet.
					w.loseKubelets(servers)
					time.Sleep(2*latency + 20*time.Second)
					for i, s := range servers {
						assert.Equal(w, i > 0, cluster.IsShutDown(w.node(s.Name)), s.Name)
					}
					assert.Zero(w, w.metric(withheldMetric, "CloudError"))
				})
			})
		}
	}
}

func TestASlowNovaStillProvesADeletion(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		servers := w.join(10)
		w.setLatency(25 * time.Second)
		w.cloud.Delete(servers[0].ID)
		w.cloud.Purge(servers[1].ID)
		w.loseKubelets(servers[:3])
		w.within(time.Minute, servers[0].Name, isDeleted)

		time.Sleep(9 * time.Minute)
		require.NotNil(w, w.node(servers[1].Name), "it went missing at the refresh, less than five minutes ago")
		w.within(5*time.Minute, servers[1].Name, isDeleted)
		assert.Equal(w, 8, w.survivors(servers))
	})
}

func TestASlowNovaStillGivesAnOldNodeItsProviderID(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.setLatency(55 * time.Second)
		s := w.adopt("a", cluster.ProviderID(""), cluster.SystemUUID(uuidOfNoServer(0)))
		w.start()
		w.within(5*time.Minute, "a", func(n *v1.Node) bool { return n.Spec.ProviderID == "openstack:///"+s.ID })
	})
}

func TestALabelFollowsWithin15SecondsThoughNovasClockStepsBack(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		time.Sleep(61 * time.Second)
		w.cloud.Configure(func(s *simcloud.Settings) { s.ClockSkew = -30 * time.Second })
		w.within(15*time.Second, s.Name, onHostOf(w.cloud.Migrate(s.ID, "compute2", "az1")))
	})
}

func TestNodesAreMatchedOnANovaThatFiltersNamesWithLike(t *testing.T) {
	simulate(t, func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.FiltersNamesWithLike = true })
		lastWeek := time.Now().Add(-7 * 24 * time.Hour)
		s := w.cloud.Boot(simcloud.Server{Name: "Worker_1", Updated: lastWeek})
		// The change feed shows only the newer twin.
		w.cloud.Boot(simcloud.Server{Name: "twin", Updated: lastWeek})
		w.boot("twin")
		w.start()
		w.register("worker-1", cluster.Ready)
		w.within(time.Second, "worker-1", cluster.IsInitialized)
		assert.Equal(w, "openstack:///"+s.ID, w.node("worker-1").Spec.ProviderID)

		w.register("twin", cluster.Ready)
		time.Sleep(time.Minute)
		assert.True(w, cluster.IsWaiting(w.node("twin")))
		assert.Contains(w, w.event("twin", "ServerAmbiguous").Message, "2 servers could be this Node")
	})
}

func uuidOfNoServer(i int) string { return fmt.Sprintf("00000000-0000-0000-0000-%012d", i) }

func TestNodesWithNoServerHaveTheProjectListedOnce(t *testing.T) {
	const others = 300
	for name, c := range map[string]struct {
		options func(id string) []cluster.NodeOption
		// histories is how often Nova's changes are read back to the Nodes' last heartbeat.
		histories int
	}{
		"bare metal": {func(id string) []cluster.NodeOption {
			return []cluster.NodeOption{cluster.SystemUUID(id), cluster.Untainted, cluster.Ready, cluster.InternalIPs("192.0.2.1")}
		}, 0},
		"waiting": {func(id string) []cluster.NodeOption {
			return []cluster.NodeOption{cluster.SystemUUID(id), cluster.Ready}
		}, 0},
		"stale": {func(id string) []cluster.NodeOption {
			return []cluster.NodeOption{cluster.SystemUUID(id), cluster.ProviderID("openstack:///" + id), cluster.Untainted, cluster.NotReady}
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				for i := range others {
					w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("other-", i), Updated: time.Now().Add(-time.Minute)})
				}
				for i := range 4 {
					w.register(fmt.Sprint("metal-", i), c.options(uuidOfNoServer(i))...)
				}
				w.start()
				time.Sleep(time.Hour)
				records := 0
				for _, request := range w.cloud.Requests() {
					records += request.Records
				}
				assert.Equal(w, others*(1+c.histories), records)
				assert.NotEmpty(w, w.events("metal-0", ""))
			})
		})
	}
}

func TestADeletionThatADownCellHidIsFoundLater(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		s := w.adopt("a", cluster.NotReady)
		w.cloud.Delete(s.ID)
		time.Sleep(time.Minute)
		w.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell1" })
		w.cloud.Inject(simcloud.Fault{Path: s.ID, Status: http.StatusNotFound, Body: `{"itemNotFound": {"code": 404, "message": "Instance ` + s.ID + ` could not be found."}}`})
		w.start()
		time.Sleep(time.Minute)
		require.InDelta(w, 1, w.metric(withheldMetric, "OtherProjectOrRegion"), 0)

		w.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "" })
		w.within(5*time.Minute, "a", isDeleted)
	})
}
