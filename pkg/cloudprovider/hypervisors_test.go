package cloudprovider

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	quorumAtRisk    = "QuorumOnOneHypervisor"
	quorumMetric    = "cloudprovider_openstack_hypervisor_quorum_nodes"
	suspected       = "HypervisorSuspected"
	suspectedMetric = "cloudprovider_openstack_hypervisor_suspected_nodes"
)

// joinOn boots some servers on a hypervisor, and lets the running controller initialize their Nodes.
func (w *world) joinOn(zone, host string, count int, options ...cluster.NodeOption) []simcloud.Server {
	servers := make([]simcloud.Server, count)
	for i := range servers {
		servers[i] = w.cloud.Boot(simcloud.Server{Name: fmt.Sprint(host, "-", i), Host: host, Zone: zone, Status: "ACTIVE"})
		w.register(servers[i].Name, append([]cluster.NodeOption{cluster.Ready, cluster.SystemUUID(servers[i].ID)}, options...)...)
		w.within(5*time.Second, servers[i].Name, cluster.IsInitialized)
	}
	return servers
}

// warned returns the names of those Nodes that have had an Event with a reason.
func (w *world) warned(reason string, servers ...[]simcloud.Server) (names []string) {
	for _, group := range servers {
		for _, s := range group {
			if len(w.events(s.Name, reason)) > 0 {
				names = append(names, s.Name)
			}
		}
	}
	return names
}

func TestAMigrationThatGathersTheQuorumIsWarnedOfUntilItIsMended(t *testing.T) {
	simulate(t, func(w *world) {
		var servers []simcloud.Server
		for _, host := range []string{"a", "b", "c"} {
			s := w.adopt(host, cluster.ControlPlane)
			servers = append(servers, w.cloud.Migrate(s.ID, host, "az1"))
		}
		w.start()
		workers := w.joinOn("az1", "a", 2)
		time.Sleep(time.Minute)
		assert.Empty(w, w.warned(quorumAtRisk, servers, workers))

		calls := len(w.cloud.Requests())
		w.cloud.Migrate(servers[1].ID, "a", "az1")
		time.Sleep(15 * time.Second)
		assert.Equal(w, []string{"a", "b"}, w.warned(quorumAtRisk, servers, workers))
		assert.Regexp(w, servers[0].HostID()+` holds 2 of the 3 control-plane Nodes \(a, b\).*anti-affinity`, w.event("b", quorumAtRisk).Message)
		assert.InDelta(w, 2, w.metric(quorumMetric, servers[0].HostID()), 0)
		assert.LessOrEqual(w, len(w.cloud.Requests())-calls, 2, "only the polls")

		time.Sleep(time.Hour)
		assert.InDelta(w, 2, w.metric(quorumMetric, servers[0].HostID()), 0)
		w.cloud.Migrate(servers[1].ID, "d", "az1")
		time.Sleep(15 * time.Second)
		assert.Zero(w, w.metric(quorumMetric, servers[0].HostID()))
	})
}

func TestOneControlPlaneNodeIsNotNaggedAndTwoAre(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		first := w.joinOn("az1", "a", 1, cluster.ControlPlane)
		time.Sleep(time.Hour)
		assert.Empty(w, w.warned(quorumAtRisk, first))

		second := w.joinOn("az1", "b", 1, cluster.ControlPlane)
		time.Sleep(5 * time.Second)
		assert.Contains(w, w.event(second[0].Name, quorumAtRisk).Message, "Run three")
		w.joinOn("az1", "c", 1, cluster.ControlPlane)
		time.Sleep(5 * time.Second)
		assert.Zero(w, w.metric(quorumMetric, first[0].HostID())+w.metric(quorumMetric, second[0].HostID()))
	})
}

func TestADeadHypervisorIsNamedAndNothingIsDoneAboutIt(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure(outOfServiceOn)
		w.start()
		dead := w.joinOn("az1", "a", 3)
		well := w.joinOn("az1", "b", 2)
		time.Sleep(10 * time.Second)
		writes := len(w.nodeWrites())
		w.loseKubelets(dead[:2])
		time.Sleep(10 * time.Second)
		w.loseKubelets(dead[2:])
		time.Sleep(30 * time.Second)
		assert.Equal(w, []string{"a-0", "a-1", "a-2"}, w.warned(suspected, dead, well))
		message := w.event("a-1", suspected).Message
		for _, part := range []string{dead[0].HostID(), "a-0, a-1, a-2", "Nova still shows their servers as ACTIVE", simcloud.ProjectID, dead[0].ID} {
			assert.Contains(w, message, part)
		}
		assert.InDelta(w, 3, w.metric(suspectedMetric, dead[0].HostID()), 0)

		for _, status := range []string{"HARD_REBOOT", "MIGRATING", "ACTIVE"} {
			w.cloud.Update(dead[2].ID, func(s *simcloud.Server) { s.Status = status })
			time.Sleep(15 * time.Second)
		}
		// A stop on a dead host never ends.
		w.cloud.Update(dead[0].ID, func(s *simcloud.Server) { s.TaskState = "powering-off" })
		time.Sleep(time.Hour)
		assert.InDelta(w, 3, w.metric(suspectedMetric, dead[0].HostID()), 0)
		assert.Len(w, w.nodeWrites(), writes)

		w.edit("a-1", cluster.Ready)
		time.Sleep(5 * time.Second)
		assert.Zero(w, w.metric(suspectedMetric, dead[0].HostID()))
	})
}

func TestASuspicionDoesNotSpeakForANovaThatIsDown(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		dead := w.joinOn("az1", "a", 2)
		w.joinOn("az2", "b", 1)
		w.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
		time.Sleep(40 * time.Second)
		w.loseKubelets(dead)
		time.Sleep(30 * time.Second)
		message := w.event("a-0", suspected).Message
		assert.Contains(w, message, "cannot be read from Nova")
		assert.Contains(w, message, "No Node in zone az1 reports")
		assert.NotContains(w, message, "ACTIVE")
	})
}

func TestSilencesThatAreNotAHypervisors(t *testing.T) {
	// oneByOne changes the Nodes of each hypervisor in turn, as far apart as Kubernetes notices them.
	oneByOne := func(w *world, change cluster.NodeOption, hosts ...[]simcloud.Server) {
		for i, servers := range hosts {
			if i > 0 {
				time.Sleep(15 * time.Second / time.Duration(len(hosts)-1))
			}
			for _, s := range servers {
				w.edit(s.Name, change)
			}
		}
	}
	for name, history := range map[string]func(w *world, a, b, c, d []simcloud.Server){
		"the API server goes and returns": func(w *world, a, b, c, d []simcloud.Server) {
			oneByOne(w, cluster.NotReady, a, b, c, d)
			time.Sleep(10 * time.Minute)
			oneByOne(w, cluster.Ready, a, b, c, d)
		},
		"a zone goes and returns": func(w *world, a, b, _, _ []simcloud.Server) {
			oneByOne(w, cluster.NotReady, a, b)
			time.Sleep(10 * time.Minute)
			oneByOne(w, cluster.Ready, a, b)
		},
		"the kubelets say that they are not ready": func(w *world, a, _, _, _ []simcloud.Server) {
			oneByOne(w, cluster.Unwell, a)
		},
		"the servers are paused, and are slow to return": func(w *world, a, _, _, _ []simcloud.Server) {
			for _, status := range []string{"PAUSED", "ACTIVE"} {
				for _, s := range a {
					w.cloud.Update(s.ID, func(s *simcloud.Server) { s.Status = status })
				}
				w.loseKubelets(a)
				time.Sleep(time.Minute)
			}
		},
		"the servers are stopped, and boot under a new controller": func(w *world, a, _, _, _ []simcloud.Server) {
			w.cloud.Stop(a[0].ID)
			w.cloud.Stop(a[1].ID)
			w.loseKubelets(a)
			time.Sleep(time.Minute)
			w.cloud.Start(a[0].ID)
			w.cloud.Start(a[1].ID)
			w.start()
		},
		"the servers are evacuated under a Nova whose clock is behind, and boot under a new controller": func(w *world, a, _, _, _ []simcloud.Server) {
			w.stop()
			w.cloud.Configure(func(s *simcloud.Settings) { s.ClockSkew = -time.Hour })
			w.loseKubelets(a)
			time.Sleep(10 * time.Minute)
			w.cloud.Evacuate(a[0].ID, "spare")
			w.cloud.Evacuate(a[1].ID, "spare")
			w.start()
		},
		"the servers are migrated to an empty hypervisor, and are slow to report": func(w *world, a, _, _, _ []simcloud.Server) {
			w.loseKubelets(a)
			time.Sleep(3 * time.Second)
			w.cloud.Migrate(a[0].ID, "spare", "az1")
			w.cloud.Migrate(a[1].ID, "spare", "az1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				w.start()
				a, b := w.joinOn("az1", "a", 2), w.joinOn("az1", "b", 2)
				c, d := w.joinOn("az2", "c", 4), w.joinOn("az2", "d", 4)
				history(w, a, b, c, d)
				time.Sleep(2 * time.Minute)
				assert.Empty(w, w.warned(suspected, a, b, c, d))
			})
		})
	}
}
