package cloudprovider

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const stuckMetric = "cloudprovider_openstack_nodes_stuck"

func TestAStuckNodeSaysWhyAndRecoversWithin15Seconds(t *testing.T) {
	fault := func(f simcloud.Fault) func(*world) func() {
		return func(w *world) func() {
			w.boot("a")
			w.register("a")
			return w.cloud.Inject(f)
		}
	}
	setting := func(change func(*simcloud.Settings)) func(*world) func() {
		return func(w *world) func() {
			w.boot("a")
			w.register("a")
			var before simcloud.Settings
			w.cloud.Configure(func(s *simcloud.Settings) { before = *s; change(s) })
			return func() { w.cloud.Configure(func(s *simcloud.Settings) { *s = before }) }
		}
	}
	for name, c := range map[string]struct {
		reason, mentions string
		// cause registers the Node "a", and returns the cure.
		cause func(*world) func()
	}{
		"no server": {"ServerNotFound", `no server in this project is named "a"`, func(w *world) func() {
			w.register("a")
			return func() { w.boot("a") }
		}},
		"twins": {"ServerAmbiguous", "2 servers could be this Node", func(w *world) func() {
			w.boot("a")
			twin := w.boot("a")
			w.register("a")
			return func() { w.cloud.Delete(twin.ID) }
		}},
		"node IP, until it is attached": {"NodeIPMismatch", "10.0.0.10", func(w *world) func() {
			s := w.boot("a")
			w.register("a", cluster.SystemUUID(s.ID), cluster.NodeIP("203.0.113.9"))
			return func() {
				w.cloud.Rewire(s.ID, func(p []simcloud.Port) []simcloud.Port { p[0].FloatingIP = "203.0.113.9"; return p })
			}
		}},
		"node IP, until it is corrected": {"NodeIPMismatch", "10.0.0.10", func(w *world) func() {
			s := w.boot("a")
			w.register("a", cluster.NodeIP("192.0.2.1"))
			return func() {
				w.endTrace() // The edit wakes both the framework and our retry, and either may be first.
				w.edit("a", cluster.NodeIP(s.IP()))
			}
		}},
		"no host": {"ServerNotReady", "BUILD", func(w *world) func() {
			s := w.cloud.Boot(simcloud.Server{Name: "a", Status: "BUILD"})
			w.register("a")
			return func() {
				w.cloud.Update(s.ID, func(s *simcloud.Server) {
					s.Status = "ACTIVE"
					s.Host = "compute1"
				})
			}
		}},
		"password":        {"CloudCredentialsRefused", "401", setting(func(s *simcloud.Settings) { s.Password = "other" })},
		"catalog":         {"CloudEndpointMissing", "network", setting(func(s *simcloud.Settings) { s.Services = []string{"compute"} })},
		"cell down":       {"ServerNotFound", `"a"`, setting(func(s *simcloud.Settings) { s.DownCell = "cell1" })},
		"Keystone down":   {"CloudUnreachable", "503", fault(simcloud.Fault{Path: "/identity", Status: http.StatusServiceUnavailable})},
		"Neutron down":    {"CloudUnreachable", "Neutron", fault(simcloud.Fault{Path: "/network", Status: http.StatusBadGateway})},
		"Keystone silent": {"CloudUnreachable", "not answered", fault(simcloud.Fault{Path: "/identity", Hangs: true})},
		"Nova silent":     {"CloudUnreachable", "not answered", fault(simcloud.Fault{Path: "/compute", Hangs: true})},
	} {
		// The framework's back-off has reached 1,000 s by the second of these.
		for _, wait := range []time.Duration{12300 * time.Millisecond, 35 * time.Minute} {
			t.Run(fmt.Sprint(name, " for ", wait), func(t *testing.T) {
				simulate(t, func(w *world) {
					cure := c.cause(w)
					w.start()
					time.Sleep(wait)

					require.True(w, cluster.IsWaiting(w.node("a")))
					assert.Empty(w, w.nodeWrites())
					events := w.events("a", "")
					require.NotEmpty(w, events)
					// Silence that ends in a timeout may get a second, more exact, Event.
					assert.True(w, len(events) == 1 || len(events) == 2 && strings.Contains(events[1].Message, "timed out after"), "%v", events)
					event := events[0]
					assert.Equal(w, c.reason, event.Reason)
					assert.Equal(w, v1.EventTypeWarning, event.Type)
					assert.Contains(w, event.Message, c.mentions)
					assert.Regexp(w, `\. [A-Z].+\.$`, event.Message, "a remedy follows the cause")
					assert.EqualValues(w, 1+wait/(10*time.Minute), events[len(events)-1].Count)
					assert.InDelta(w, 1, w.metric(stuckMetric, c.reason), 0)

					cure()
					w.within(15*time.Second, "a", cluster.IsInitialized)
					assert.Zero(w, w.metric(stuckMetric, c.reason))
				})
			})
		}
	}
}

func TestStuckNodesHoldUpNoOtherAndCostLittle(t *testing.T) {
	simulate(t, func(w *world) {
		for i := range 2000 {
			w.cloud.Boot(simcloud.Server{Name: fmt.Sprintf("node-%04d", i), Updated: time.Now().Add(-time.Hour)})
		}
		for i := range 40 {
			w.register(fmt.Sprintf("node-%04d", 3000+i), cluster.SystemUUID(fmt.Sprintf("00000000-0000-0000-0000-%012d", i)))
		}
		w.start()
		time.Sleep(time.Minute)

		before := len(w.cloud.Requests())
		time.Sleep(2 * time.Minute)
		requests := w.cloud.Requests()[before:]
		assert.LessOrEqual(w, len(requests), 2*20, "at most 20 calls a minute")
		for _, request := range requests {
			assert.Zero(w, request.Records)
		}

		w.register("node-0007")
		w.within(1500*time.Millisecond, "node-0007", cluster.IsInitialized)
	})
}

func TestAServerThatNeverAnswersHoldsUpNoOtherNode(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		silent := w.boot("silent")
		fine := w.boot("fine")
		w.cloud.Inject(simcloud.Fault{Path: silent.ID, Hangs: true})
		w.register("silent", cluster.SystemUUID(silent.ID))
		w.register("fine", cluster.SystemUUID(fine.ID))
		w.within(time.Second, "fine", cluster.IsInitialized)
	})
}

func TestAServerAndItsPortsAreReadTogether(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		w.join(1)
		time.Sleep(2 * time.Second)
		before := len(w.cloud.Requests())
		s := w.boot("a")
		w.register("a", cluster.SystemUUID(s.ID))
		time.Sleep(60 * time.Millisecond)
		assert.True(w, cluster.IsInitialized(w.node("a")), "in one round trip")
		assert.Len(w, w.cloud.Requests()[before:], 2)
	})
}

func TestASlowCloudStillInitializes(t *testing.T) {
	for _, count := range []int{1, 20} {
		initialize := func(w *world, options ...cluster.NodeOption) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 25 * time.Second })
			for i := range count {
				w.register(w.boot(fmt.Sprint("node-", i)).Name, options...)
			}
			w.start()
			w.within(2*time.Minute, "node-0", cluster.IsInitialized)
		}
		simulate(t, func(w *world) { initialize(w, cluster.Ready) })
		// The lifecycle controller may or may not warn of a Node that is not ready, as it is initialized.
		simulateUntraced(t, func(w *world) { initialize(w) })
	}
}

func TestAServerRecreatedUnderTheSameName(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		old := w.boot("a")
		w.register("a")
		w.within(time.Second, "a", cluster.IsInitialized)

		require.NoError(w, w.api.Tracker().Delete(nodeResource, "", "a"))
		w.cloud.Delete(old.ID)
		reborn := w.boot("a")
		w.register("a")
		w.within(time.Second, "a", cluster.IsInitialized)
		assert.Equal(w, "openstack:///"+reborn.ID, w.node("a").Spec.ProviderID)
	})
}

func TestTwoNodesNeverShareAServerByName(t *testing.T) {
	// Either Node may get the server.
	simulateUntraced(t, func(w *world) {
		w.boot("a")
		w.register("a.one")
		w.register("a.two")
		w.start()
		time.Sleep(time.Minute)
		assert.NotEqual(w, cluster.IsWaiting(w.node("a.one")), cluster.IsWaiting(w.node("a.two")))
	})
}

// refuse makes the API server reject a kind of write until it is cured.
func (w *world) refuse(verb, subresource string) (cure func()) {
	var isCured atomic.Bool
	w.api.PrependReactor(verb, "nodes", func(action k8stesting.Action) (bool, runtime.Object, error) {
		return !isCured.Load() && action.GetSubresource() == subresource, nil, errors.New("a webhook said no")
	})
	return func() { isCured.Store(true) }
}

func TestWritesThatFailAreMadeUpFor(t *testing.T) {
	for _, write := range [][2]string{{"update", ""}, {"patch", "status"}} {
		simulate(t, func(w *world) {
			cure := w.refuse(write[0], write[1])
			w.start()
			w.register(w.boot("a").Name)
			time.Sleep(21 * time.Minute)
			require.False(w, cluster.IsInitialized(w.node("a")))
			cure()
			w.within(15*time.Second, "a", cluster.IsInitialized)
		})
	}
}

func TestAddressesAreRefreshedInBulkAndWrittenOnlyIfChanged(t *testing.T) {
	simulate(t, func(w *world) {
		var last simcloud.Server
		for i := range 150 {
			last = w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", i), Ports: []simcloud.Port{
				{Network: "private", IPs: []string{fmt.Sprint("10.0.0.", i), fmt.Sprint("2001:db8::1:", i)}},
			}})
			w.register(last.Name, cluster.Ready)
		}
		w.start()
		time.Sleep(65 * time.Second) // Between two polls.
		require.Len(w, w.nodeWrites(), 2*150)

		w.cloud.Rewire(last.ID, func(p []simcloud.Port) []simcloud.Port { p[0].FloatingIP = "203.0.113.9"; return p })
		before := len(w.cloud.Requests())
		time.Sleep(refreshPeriod)
		assert.Contains(w, cluster.Addresses(w.node(last.Name)), "ExternalIP 203.0.113.9")
		assert.Len(w, w.nodeWrites(), 2*150+1)
		assert.LessOrEqual(w, len(w.cloud.Requests())-before, 30+3, "the polls, one list and two of ports")
	})
}

func TestAFailedRefreshLeavesAddressesAloneAndFillsInMissingOnesLater(t *testing.T) {
	simulate(t, func(w *world) {
		has := w.boot("has")
		lacks := w.boot("lacks")
		w.register("has", cluster.Untainted, cluster.ProviderID("openstack:///"+has.ID), cluster.InternalIPs(has.IP()))
		w.register("lacks", cluster.Untainted, cluster.ProviderID("openstack:///"+lacks.ID))
		cure := w.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
		w.start()
		time.Sleep(time.Minute)
		assert.Empty(w, w.nodeWrites())
		cure()
		w.within(15*time.Second, "lacks", cluster.IsInitialized)
	})
}
