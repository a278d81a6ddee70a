package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	scsKey       = "topology.scs.community/host-id"
	novaZoneKey  = "topology.openstack.org/nova-zone"
	changeMetric = "cloudprovider_openstack_node_label_changes_total"
	wrongMetric  = "cloudprovider_openstack_nodes_mislabelled"
)

func zoneLabels(zone string) cluster.NodeOption {
	return func(n *v1.Node) {
		n.Labels[v1.LabelTopologyZone] = zone
		n.Labels[v1.LabelFailureDomainBetaZone] = zone
	}
}

func TestLabelsFollowTheServerWithin15Seconds(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("[Labels]\nhost-id-key=" + scsKey)
		w.start()
		s := w.join(1)[0]
		assert.Equal(w, s.HostID(), w.node(s.Name).Labels[scsKey])
		time.Sleep(10500 * time.Millisecond) // Just after a poll.
		require.Len(w, w.nodeWrites(), 2, "the extra key came in the single pass")

		moved := w.cloud.Migrate(s.ID, "compute2", "az1")
		w.within(15*time.Second, s.Name, onHostOf(moved))
		assert.Equal(w, moved.HostID(), w.node(s.Name).Labels[scsKey])
		assert.Equal(w, "Changed "+cluster.HostIDLabel+" from "+s.HostID()+" to "+moved.HostID(), w.events(s.Name, "LabelChanged")[0].Message)
		assert.InDelta(w, 1, w.metric(changeMetric, cluster.HostIDLabel), 0)

		resized := w.cloud.Update(s.ID, func(s *simcloud.Server) {
			s.Status = "VERIFY_RESIZE"
			s.Host = "compute3"
			s.Zone = "az2"
			s.Flavor = simcloud.Large
		})
		w.within(15*time.Second, s.Name, onHostOf(resized))
		time.Sleep(time.Minute)
		assert.Subset(w, w.node(s.Name).Labels, map[string]string{
			v1.LabelTopologyZone: "az2", v1.LabelFailureDomainBetaZone: "az2", v1.LabelInstanceTypeStable: "m1.large", v1.LabelInstanceType: "m1.large",
		})
		assert.Len(w, w.nodeWrites(), 4, "one write for each change, and the framework reverts none")

		before := w.node(s.Name).Labels
		w.cloud.Shelve(s.ID)
		time.Sleep(time.Minute)
		assert.Equal(w, before, w.node(s.Name).Labels, "an empty answer blanks nothing")
		unshelved := w.cloud.Migrate(s.ID, "compute4", "az3")
		w.within(15*time.Second, s.Name, onHostOf(unshelved))
		assert.Equal(w, "az3", w.node(s.Name).Labels[v1.LabelTopologyZone])
	})
}

// Nova shows an evacuation as REBUILD, and the kubelet is down all the while.
func TestAnEvacuatedServerKeepsItsNodeAndTheLabelsFollow(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.edit(s.Name, cluster.NotReady)
		w.cloud.Update(s.ID, func(s *simcloud.Server) { s.Status = "REBUILD" })
		time.Sleep(10 * time.Minute)
		require.NotNil(w, w.node(s.Name))
		assert.Empty(w, w.node(s.Name).Spec.Taints)

		evacuated := w.cloud.Migrate(s.ID, "compute2", "az2")
		w.within(15*time.Second, s.Name, onHostOf(evacuated))
		assert.Equal(w, "az2", w.node(s.Name).Labels[v1.LabelTopologyZone])
	})
}

func TestNodesThatPredateUsAreAdopted(t *testing.T) {
	simulate(t, func(w *world) {
		noProviderID := cluster.ProviderID("")
		servers := []simcloud.Server{
			w.adopt("by-occm", zoneLabels("az1"), cluster.Label(v1.LabelTopologyRegion, "Legacy")),
			w.adopt("by-uuid", noProviderID),
			w.adopt("by-name-and-ip", noProviderID, cluster.SystemUUID("")),
		}
		w.boot("by-name-alone")
		w.register("by-name-alone", cluster.Untainted, cluster.Ready, cluster.InternalIPs("192.0.2.1"))
		w.start()

		for _, s := range servers {
			w.within(3*time.Second, s.Name, onHostOf(s))
			node := w.node(s.Name)
			assert.Equal(w, "openstack:///"+s.ID, node.Spec.ProviderID)
			assert.Subset(w, node.Labels, map[string]string{
				v1.LabelTopologyZone: "az1", v1.LabelInstanceTypeStable: "m1.small", novaZoneKey: "az1",
				"topology.openstack.org/project-id": simcloud.ProjectID, "topology.openstack.org/nova-region": simcloud.Region,
			})
			assert.Contains(w, w.event(s.Name, "LabelsAdded").Message, s.HostID())
		}
		assert.Equal(w, "Legacy", w.node("by-occm").Labels[v1.LabelTopologyRegion], "a region is only set if it is missing")
		assert.Equal(w, simcloud.Region, w.node("by-uuid").Labels[v1.LabelTopologyRegion])
		w.event("by-uuid", "ProviderIDSet")

		time.Sleep(time.Minute)
		calls := w.cloud.Count("/servers")
		for range 10 {
			w.edit("by-name-alone", cluster.Ready)
			time.Sleep(time.Second)
		}
		assert.Equal(w, 1, w.cloud.Count("/servers")-calls, "one poll: heartbeats cause no search")
		assert.Empty(w, w.node("by-name-alone").Spec.ProviderID)
		assert.Contains(w, w.event("by-name-alone", "ServerNotFound").Message, "192.0.2.1")

		time.Sleep(time.Hour)
		w.start()
		time.Sleep(time.Minute)
		assert.Len(w, w.nodeWrites(), len(servers), "nothing is written when nothing differs")
	})
}

func TestAHostLabelChangedByHandComesBack(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
		for _, edit := range []cluster.NodeOption{withoutLabel(cluster.HostIDLabel), cluster.Label(cluster.HostIDLabel, "mine")} {
			w.edit(s.Name, edit)
			w.within(time.Second, s.Name, onHostOf(s))
		}
	})
}

func TestZonePolicy(t *testing.T) {
	for policy, want := range map[string]struct{ atInit, afterMove, older string }{
		"follow": {"az1", "az2", "pinned"},
		"always": {"az1", "az2", "az1"},
		"keep":   {"preset", "az1", "pinned"},
	} {
		t.Run(policy, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.configure("[Labels]\nzone=" + policy)
				w.adopt("older", zoneLabels("pinned"))
				w.register(w.boot("preset").Name, cluster.Ready, cluster.Label(v1.LabelTopologyZone, "preset"))
				w.start()
				moving := w.join(1)[0]
				w.cloud.Migrate(moving.ID, "compute3", "az2")
				time.Sleep(time.Minute)

				mismatches := 0
				for name, zones := range map[string][2]string{"preset": {want.atInit, "az1"}, moving.Name: {want.afterMove, "az2"}, "older": {want.older, "az1"}} {
					assert.Subset(w, w.node(name).Labels, map[string]string{v1.LabelTopologyZone: zones[0], v1.LabelFailureDomainBetaZone: zones[0], novaZoneKey: zones[1]}, name)
					if zones[0] == zones[1] {
						assert.Empty(w, w.events(name, "ZoneMismatch"), name)
						continue
					}
					mismatches++
					assert.Regexp(w, zones[0]+".*"+zones[1], w.event(name, "ZoneMismatch").Message)
				}
				assert.InDelta(w, mismatches, w.metric(wrongMetric, "ZoneMismatch"), 0)
			})
		})
	}
}

func TestAZoneSetByHandStaysAndAMoveWhileWeWereDownIsFollowed(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		servers := w.join(2)
		w.edit(servers[0].Name, zoneLabels("by-hand"))
		time.Sleep(time.Second)
		w.stop()
		for i, s := range servers {
			servers[i] = w.cloud.Migrate(s.ID, "compute3", "az2")
		}
		time.Sleep(time.Hour)
		w.start()
		for i, zone := range []string{"by-hand", "az2"} {
			w.within(3*time.Second, servers[i].Name, onHostOf(servers[i]))
			assert.Equal(w, zone, w.node(servers[i].Name).Labels[v1.LabelTopologyZone])
		}
	})
}

func TestInstanceTypesThatAreAlreadyTrue(t *testing.T) {
	simulate(t, func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.MaxMicroversion = 1 })
		inTree := w.adopt("in-tree", cluster.Label(v1.LabelInstanceTypeStable, simcloud.Small.ID))
		retired := w.adopt("retired", cluster.Label(v1.LabelInstanceTypeStable, "old.large"))
		w.cloud.Update(retired.ID, func(s *simcloud.Server) { s.Flavor = simcloud.Flavor{ID: "9", Name: "old.large"} })
		w.start()
		time.Sleep(time.Minute)
		assert.Equal(w, simcloud.Small.ID, w.node("in-tree").Labels[v1.LabelInstanceTypeStable])
		assert.Equal(w, "old.large", w.node("retired").Labels[v1.LabelInstanceTypeStable])

		w.cloud.Update(inTree.ID, func(s *simcloud.Server) { s.Flavor = simcloud.Large })
		w.within(15*time.Second, "in-tree", cluster.HasLabel(v1.LabelInstanceTypeStable, "m1.large"))
	})
}

func TestAFlavorsIDThatIsUsedAgainChangesNoLabel(t *testing.T) {
	simulate(t, func(w *world) {
		w.adopt("old", cluster.Label(v1.LabelInstanceTypeStable, simcloud.Small.Name))
		w.cloud.AddFlavor(simcloud.Flavor{ID: simcloud.Small.ID, Name: "gpu.huge"})
		w.start()
		time.Sleep(time.Minute)
		assert.Equal(w, simcloud.Small.Name, w.node("old").Labels[v1.LabelInstanceTypeStable])
	})
}

func TestAnUnreadableFlavorDoesNotHoldBackTheHost(t *testing.T) {
	simulate(t, func(w *world) {
		cure := w.cloud.Inject(simcloud.Fault{Path: "/flavors", Status: http.StatusInternalServerError})
		s := w.adopt("a")
		w.start()
		w.within(5*time.Second, "a", onHostOf(s))
		cure()
		w.within(15*time.Second, "a", cluster.HasLabel(v1.LabelInstanceTypeStable, "m1.small"))
	})
}

func TestACloudThatIsDownAtStart(t *testing.T) {
	for _, fault := range []simcloud.Fault{{Status: http.StatusServiceUnavailable}, {Hangs: true}, {Path: "/compute", Hangs: true}} {
		run := simulate
		if fault.Hangs {
			// Which of the callers that share a request see it time out, and report that, is a race.
			run = simulateUntraced
		}
		run(t, func(w *world) {
			var servers []simcloud.Server
			for _, name := range []string{"a1", "a2", "a3", "a4", "a5"} {
				servers = append(servers, w.adopt("old-"+name))
				w.register(w.boot("new-" + name).Name)
			}
			cure := w.cloud.Inject(fault)
			w.start()
			time.Sleep(time.Hour + 500*time.Millisecond)
			cure()
			time.Sleep(15 * time.Second)
			for _, s := range servers {
				assert.True(w, onHostOf(s)(w.node(s.Name)), "%s, after %+v", s.Name, fault)
				assert.True(w, cluster.IsInitialized(w.node("new"+s.Name[3:])), s.Name)
			}
		})
	}
}

func TestALabelWhoseKeyLeavesHostIDKeyStaysUntilItIsRemovedByHand(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("[Labels]\nhost-id-key=" + scsKey)
		w.start()
		s := w.join(1)[0]
		w.configure("")
		time.Sleep(time.Minute)
		w.within(15*time.Second, s.Name, onHostOf(w.cloud.Migrate(s.ID, "compute2", "az1")))
		assert.Equal(w, s.HostID(), w.node(s.Name).Labels[scsKey])

		w.edit(s.Name, withoutLabel(scsKey))
		time.Sleep(10 * time.Minute)
		assert.NotContains(w, w.node(s.Name).Labels, scsKey)
	})
}
