package cloudprovider

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	withheld       = "NodeDeletionWithheld"
	withheldMetric = "cloudprovider_openstack_node_deletions_withheld"
	protection     = "node.openstack.org/prevent-deletion"
	otherProject   = "username=other\ntenant-name=other\n"
)

func (w *world) loseKubelets(servers []simcloud.Server) {
	for _, s := range servers {
		w.edit(s.Name, cluster.NotReady)
	}
}

func (w *world) survivors(servers []simcloud.Server) (count int) {
	for _, s := range servers {
		if w.node(s.Name) != nil {
			count++
		}
	}
	return count
}

func TestNodesOfDeletedServersGoWithin20Seconds(t *testing.T) {
	for name, absence := range map[string]time.Duration{"while running": 0, "while not running": 72 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.start()
				servers := w.join(100)
				time.Sleep(10500 * time.Millisecond)
				if absence > 0 {
					w.stop()
				}
				for _, s := range servers[10:] {
					w.cloud.Delete(s.ID)
				}
				// The control plane was down too, so it marks the Nodes only now.
				time.Sleep(absence)
				w.loseKubelets(servers[5:])
				calls := len(w.cloud.Requests())
				if absence > 0 {
					w.start()
				}

				time.Sleep(20 * time.Second)
				assert.Zero(w, w.survivors(servers[10:]))
				assert.Equal(w, 10, w.survivors(servers[:10]))
				assert.LessOrEqual(w, len(w.cloud.Requests())-calls, 15)
			})
		})
	}
}

func TestAReadyNodeIsNeverDeleted(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.cloud.Delete(s.ID)
		time.Sleep(time.Hour)
		require.NotNil(w, w.node(s.Name))
		w.edit(s.Name, cluster.NotReady)
		w.within(7*time.Second, s.Name, isDeleted)
	})
}

func TestServersThatAreOffGetTheShutdownTaint(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		servers := w.join(8)
		statuses := []string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SUSPENDED", "SOFT_DELETED", "ACTIVE", "ERROR", "PAUSED"}
		for i, s := range servers {
			w.cloud.Update(s.ID, func(s *simcloud.Server) { s.Status = statuses[i] })
		}
		w.loseKubelets(servers)
		time.Sleep(20 * time.Second)
		for i, s := range servers {
			assert.Equal(w, i < 5, cluster.IsShutDown(w.node(s.Name)), statuses[i])
		}

		w.cloud.Migrate(servers[0].ID, "compute1", "az1")
		w.edit(servers[0].Name, cluster.Ready)
		time.Sleep(time.Hour)
		assert.False(w, cluster.IsShutDown(w.node(servers[0].Name)))
		assert.Equal(w, 8, w.survivors(servers))
	})
}

func TestAStartThatTheFeedMissedDoesNotBringTheTaint(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.cloud.Stop(s.ID)
		time.Sleep(15 * time.Second)
		w.cloud.Migrate(s.ID, "compute1", "az1")
		w.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell1" })
		time.Sleep(time.Minute)
		w.edit(s.Name, cluster.NotReady)
		time.Sleep(time.Minute)
		assert.False(w, cluster.IsShutDown(w.node(s.Name)))
	})
}

func TestNoLiveNodeIsDeletedOrTainted(t *testing.T) {
	fault := func(f simcloud.Fault) func(*world) { return func(w *world) { w.cloud.Inject(f) } }
	for name, c := range map[string]struct {
		spoil func(*world)
		cause string
	}{
		"a proxy's 404": {fault(simcloud.Fault{Path: "/compute", Status: http.StatusNotFound, Body: simcloud.ProxyPage}), "CloudError"},
		"Keystone's 404": {func(w *world) {
			w.cloud.RevokeTokens()
			w.cloud.Inject(simcloud.Fault{Path: "/identity", Status: http.StatusNotFound, Body: simcloud.KeystoneNotFound})
		}, "CloudError"},
		"Keystone's 404 in Nova's place": {fault(simcloud.Fault{Path: "/compute", Status: http.StatusNotFound, Body: simcloud.KeystoneNotFound}), "CloudError"},
		"a 5xx":                          {fault(simcloud.Fault{Path: "/compute", Status: http.StatusInternalServerError}), "CloudError"},
		"a timeout":                      {fault(simcloud.Fault{Path: "/compute", Hangs: true}), "CloudError"},
		"a truncated reply":              {fault(simcloud.Fault{Path: "/compute", Truncates: true}), "CloudError"},
		"a down cell":                    {func(w *world) { w.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell1" }) }, "CloudError"},
		"the wrong project":              {func(w *world) { w.configure(otherProject) }, "OtherProjectOrRegion"},
		"the wrong region":               {func(w *world) { w.configure("region=" + simcloud.EmptyRegion) }, "OtherProjectOrRegion"},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart ", restarts), func(t *testing.T) {
				simulate(t, func(w *world) {
					w.start()
					servers := w.join(10)
					time.Sleep(10 * time.Second)
					c.spoil(w)
					if restarts {
						w.start()
					}
					writes := len(w.nodeWrites())
					w.loseKubelets(servers)
					time.Sleep(40 * time.Minute)

					assert.Len(w, w.nodeWrites(), writes)
					assert.Equal(w, 10, w.survivors(servers))
					assert.NotEmpty(w, w.events(servers[3].Name, withheld))
					assert.InDelta(w, 10, w.metric(withheldMetric, c.cause), 0)
				})
			})
		}
	}
}

// Here the share of missing servers is small, so only the record of the region
// stands between the other region's Node and its deletion.
func TestNodesOfOtherProjectsRegionsAndProvidersAreLeftAlone(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("[Nodes]\nunmanaged-selector=metal")
		w.start()
		w.join(30)
		const id = "00000000-0000-0000-0000-000000000001"
		recorded := func(project, region string) cluster.NodeOption {
			return func(n *v1.Node) {
				n.Labels["topology.openstack.org/project-id"] = project
				n.Labels["topology.openstack.org/nova-region"] = region
			}
		}
		deleted := w.boot("unmanaged")
		w.cloud.Delete(deleted.ID)
		nodes := map[string][]cluster.NodeOption{
			"other-region":   {cluster.ProviderID("openstack:///" + id), recorded(simcloud.ProjectID, "RegionTwo")},
			"other-project":  {cluster.ProviderID("openstack:///" + id), recorded(simcloud.OtherProjectID, simcloud.Region)},
			"never-seen":     {cluster.ProviderID("openstack:///" + id)},
			"no-such-name":   {},
			"regional":       {cluster.ProviderID("openstack://RegionTwo/" + deleted.ID)},
			"other-provider": {cluster.ProviderID("aws:///" + deleted.ID)},
			"unmanaged":      {cluster.ProviderID("openstack:///" + deleted.ID), cluster.Label("metal", "")},
		}
		writes := len(w.nodeWrites())
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			w.register(name, append(nodes[name], cluster.Untainted, cluster.NotReady)...)
		}
		w.register(w.boot("unmanaged-new").Name, cluster.Label("metal", ""))
		time.Sleep(time.Hour)

		assert.Len(w, w.nodeWrites(), writes)
		assert.InDelta(w, 3, w.metric(withheldMetric, "OtherProjectOrRegion"), 0)
		assert.InDelta(w, 1, w.metric(withheldMetric, "NoProviderID"), 0)
		assert.Contains(w, w.event("no-such-name", withheld).Message, "a name proves nothing")
		for _, name := range []string{"regional", "other-provider", "unmanaged"} {
			assert.Empty(w, w.events(name, ""), name)
		}
		assert.Contains(w, w.event("unmanaged-new", "NodeUnmanaged").Message, "Remove its taint")
		for _, request := range w.cloud.Requests() {
			assert.NotContains(w, request.Path, deleted.ID)
			assert.NotContains(w, request.Query.Get("name"), "[uU]")
		}

		w.endTrace() // The edit wakes both the framework and our retry, and either may be first.
		w.edit("unmanaged-new", withoutLabel("metal"))
		w.within(time.Second, "unmanaged-new", cluster.IsInitialized)
	})
}

func TestAPurgedServersNodeGoesOnlyAfterTwoDenialsAGracePeriodApart(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		servers := w.join(10)
		w.stop()
		w.cloud.Purge(servers[0].ID)
		w.cloud.Purge(servers[1].ID)
		w.loseKubelets(servers[:2])
		w.start()

		time.Sleep(4 * time.Minute)
		assert.InDelta(w, 2, w.metric(withheldMetric, "GracePeriod"), 0)
		w.cloud.Inject(simcloud.Fault{Path: servers[1].ID, Status: http.StatusNotFound, Body: simcloud.ProxyPage})
		time.Sleep(time.Minute)
		require.Equal(w, 2, w.survivors(servers[:2]))
		w.within(15*time.Second, servers[0].Name, isDeleted)
		time.Sleep(time.Hour)
		assert.NotNil(w, w.node(servers[1].Name), "a proxy's 404 is no second denial")
	})
}

func TestAServerThatShowsAgainRestartsTheGracePeriod(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(10)[0]
		w.stop()
		w.cloud.Purge(s.ID)
		w.edit(s.Name, cluster.NotReady)
		w.start()
		time.Sleep(2 * time.Minute)

		s.Updated = time.Time{}
		w.cloud.Boot(s)
		time.Sleep(15 * time.Second)
		assert.Zero(w, w.metric(withheldMetric, "GracePeriod"))
		w.cloud.Purge(s.ID)
		time.Sleep(7 * time.Minute)
		require.NotNil(w, w.node(s.Name), "it went missing again at the refresh, less than five minutes ago")
		w.within(2*time.Minute, s.Name, isDeleted)
	})
}

func TestManyPurgedServersAtOnceAreNoProof(t *testing.T) {
	for _, c := range []struct{ nodes, purged, survivors int }{{10, 3, 10}, {10, 2, 8}, {3, 1, 2}, {2, 1, 2}, {1, 1, 1}} {
		simulate(t, func(w *world) {
			w.start()
			servers := w.join(c.nodes)
			for _, s := range servers[:c.purged] {
				w.cloud.Purge(s.ID)
			}
			// Servers of ready Nodes count as missing too.
			w.loseKubelets(servers[:min(c.purged, 2)])
			time.Sleep(time.Hour)
			assert.Equal(w, c.survivors, w.survivors(servers), "%+v", c)
			assert.Equal(w, c.survivors == c.nodes, w.metric(withheldMetric, "TooManyMissing") > 0)
		})
	}
}

func TestTheAnnotationProtectsANode(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.edit(s.Name, cluster.NotReady, cluster.Annotation(protection, "yes please"))
		w.cloud.Delete(s.ID)
		time.Sleep(time.Hour)
		assert.Contains(w, w.events(s.Name, withheld)[0].Message, protection)
		assert.InDelta(w, 1, w.metric(withheldMetric, "Protected"), 0)

		w.edit(s.Name, cluster.Annotation(protection, "false"))
		w.within(10*time.Second, s.Name, isDeleted)
		time.Sleep(2 * time.Second)
		assert.Zero(w, w.metric(withheldMetric, "Protected"))
	})
}

func TestANodeThatLivesOnInAReplacementServerIsKeptAndReported(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.cloud.Delete(s.ID)
		replacement := w.boot(s.Name)
		w.edit(s.Name, cluster.SystemUUID(replacement.ID))
		time.Sleep(time.Minute)
		assert.Contains(w, w.event(s.Name, "ProviderIDStale").Message, replacement.ID)

		w.edit(s.Name, cluster.NotReady)
		w.start()
		time.Sleep(time.Hour)
		assert.InDelta(w, 1, w.metric(withheldMetric, "ServerReplaced"), 0)
		w.cloud.Delete(replacement.ID)
		w.within(20*time.Second, s.Name, isDeleted)
	})
}

func TestANodeWithNoProviderIDGetsOneAndSoCanGoLater(t *testing.T) {
	simulate(t, func(w *world) {
		s := w.adopt("a", cluster.ProviderID(""), cluster.SystemUUID(""))
		w.start()
		time.Sleep(time.Minute)
		w.cloud.Delete(s.ID)
		w.edit("a", cluster.NotReady)
		w.within(20*time.Second, "a", isDeleted)
	})
}

func TestANewNodeUnderADeadOnesNameIsNotDeletedInItsPlace(t *testing.T) {
	simulate(t, func(w *world) {
		cloud := w.start()
		s := w.join(1)[0]
		w.refuse("delete", "")
		w.cloud.Delete(s.ID)
		w.edit(s.Name, cluster.NotReady)
		time.Sleep(20 * time.Second)
		dead := w.node(s.Name)
		exists, err := cloud.instances.InstanceExists(w.Context(), dead)
		require.NoError(w, err)
		require.False(w, exists)

		require.NoError(w, w.api.Tracker().Delete(nodeResource, "", s.Name))
		w.register(w.boot(s.Name).Name)
		synctest.Wait()
		exists, err = cloud.instances.InstanceExists(w.Context(), dead)
		require.NoError(w, err)
		assert.True(w, exists)
	})
}

func TestADeletionNamesTheUIDOfTheDeadNode(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		dead := w.node(s.Name).UID
		w.cloud.Delete(s.ID)
		w.edit(s.Name, cluster.NotReady)
		time.Sleep(time.Minute)

		var preconditions []*metav1.Preconditions
		for _, action := range w.api.Actions() {
			if action.Matches("delete", "nodes") {
				preconditions = append(preconditions, action.(k8stesting.DeleteAction).GetDeleteOptions().Preconditions)
			}
		}
		assert.Equal(w, []*metav1.Preconditions{{UID: &dead}}, preconditions)
	})
}

func TestALaggingCacheDeletesNoNodeThatHasChanged(t *testing.T) {
	for name, change := range map[string]cluster.NodeOption{
		"recovered": cluster.Ready,
		"protected": cluster.Annotation(protection, "true"),
		"replaced":  func(n *v1.Node) { n.UID = "new" },
	} {
		simulate(t, func(w *world) {
			w.start()
			s := w.join(1)[0]
			w.edit(s.Name, cluster.NotReady)
			// Only a read shows the change, and the watch does not.
			latest := w.node(s.Name)
			change(latest)
			w.api.PrependReactor("get", "nodes", func(k8stesting.Action) (bool, runtime.Object, error) { return true, latest.DeepCopy(), nil })
			w.cloud.Delete(s.ID)
			time.Sleep(time.Minute)
			assert.NotNil(w, w.node(s.Name), name)
		})
	}
}

// A list lacks both the replacement in the down cell and the IDs of no server.
func TestAReplacementInADownCellKeepsItsNode(t *testing.T) {
	simulate(t, func(w *world) {
		var servers []simcloud.Server
		for i := range 30 {
			firmware := fmt.Sprintf("00000000-0000-0000-0000-%012d", i)
			if i%10 == 9 {
				firmware = w.cloud.Boot(simcloud.Server{Name: "replacement", Cell: "cell2"}).ID
			}
			servers = append(servers, w.adopt(fmt.Sprint("node-", i), cluster.NotReady, cluster.SystemUUID(firmware)))
			w.cloud.Delete(servers[i].ID)
		}
		w.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell2" })
		w.start()
		time.Sleep(20 * time.Minute)
		assert.Equal(w, 3, w.survivors([]simcloud.Server{servers[9], servers[19], servers[29]}))
		assert.Equal(w, 3, w.survivors(servers))
	})
}
