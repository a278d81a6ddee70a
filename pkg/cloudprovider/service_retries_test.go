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
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// failingServices returns the series of the gauge that are not 0, by reason.
func (w *world) failingServices() map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(w, err)
	byReason := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "cloudprovider_openstack_services_failing" && series.GetGauge().GetValue() != 0 {
				byReason[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
	}
	return byReason
}

// awaitNextTry returns just after a count of tries has grown, when the next try is furthest off.
func (w *world) awaitNextTry(tries func() int) {
	w.Helper()
	before := tries()
	deadline := time.Now().Add(10 * time.Minute)
	for tries() == before {
		require.True(w, time.Now().Before(deadline), "the controller has given up")
		time.Sleep(500 * time.Millisecond)
	}
}

// servicePolicy is an admission policy that refuses every write of a Service until it is lifted.
type servicePolicy struct {
	isLifted atomic.Bool
	refusals atomic.Int32
}

func (p *servicePolicy) tries() int { return int(p.refusals.Load()) }

func (w *world) refuseServiceWrites() *servicePolicy {
	policy := &servicePolicy{}
	w.api.PrependReactor("patch", "services", func(k8stesting.Action) (bool, runtime.Object, error) {
		if policy.isLifted.Load() {
			return false, nil, nil
		}
		policy.refusals.Add(1)
		return true, nil, apierrors.NewForbidden(serviceResource.GroupResource(), "web", errors.New("a policy said no"))
	})
	return policy
}

// loadBalancerCallsInAnHour waits for an hour, and counts the requests for load balancers and floating IPs.
func (w *world) loadBalancerCallsInAnHour() int {
	before := w.cloud.Count("load-balancer") + w.cloud.Count("floatingips")
	time.Sleep(time.Hour)
	return w.cloud.Count("load-balancer") + w.cloud.Count("floatingips") - before
}

func TestARefusedWriteOfAServiceIsReportedAndMadeOnceItIsAllowed(t *testing.T) {
	var idleCalls int
	serveUntraced(t, func(w *world) {
		w.expose("web")
		idleCalls = w.loadBalancerCallsInAnHour()
	})
	isInternal := func(s *v1.Service) bool { return cluster.Address(s) == "10.0.8.10" }
	cases := map[string]struct {
		// isNew is set if the Service does not exist before the policy does.
		isNew     bool
		act       func(*world)
		isWritten func(*v1.Service) bool
	}{
		"the finalizer of a new Service": {
			isNew:     true,
			act:       func(w *world) { w.addService(cluster.NewService("web")) },
			isWritten: func(s *v1.Service) bool { return slices.Contains(s.Finalizers, cleanupFinalizer) },
		},
		"the status, after a change of the Service": {
			act:       func(w *world) { w.alter("web", cluster.Internal) },
			isWritten: isInternal,
		},
		"the status, after a change of the configuration": {
			act:       func(w *world) { w.configure("[LoadBalancer]\ninternal-lb=true") },
			isWritten: isInternal,
		},
		"the finalizer of a deleted Service": {
			act:       func(w *world) { w.alter("web", deleting) },
			isWritten: func(s *v1.Service) bool { return len(s.Finalizers) == 0 },
		},
		"the annotations of a Service that became ClusterIP": {
			act:       func(w *world) { w.alter("web", clusterIP) },
			isWritten: func(s *v1.Service) bool { return len(s.Annotations) == 0 && len(s.Finalizers) == 0 },
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				if !c.isNew {
					w.expose("web")
				}
				policy := w.refuseServiceWrites()
				c.act(w)
				require.False(w, c.isWritten(w.settled("web")))
				assert.Regexp(w, "KubernetesWriteRefused: .*a policy said no", w.warnings("web"))
				assert.Equal(w, map[string]float64{"KubernetesWriteRefused": 1}, w.failingServices())

				before := policy.tries()
				// An hour may hold one check more or less than another.
				assert.LessOrEqual(w, w.loadBalancerCallsInAnHour(), idleCalls+idleCalls/10, "only the checks for drift may call the cloud")
				assert.LessOrEqual(w, policy.tries()-before, 360, "the tries are at least 10 s apart")
				assert.Equal(w, map[string]float64{"KubernetesWriteRefused": 1}, w.failingServices())
				if c.isNew {
					assert.Empty(w, w.cloud.Writes(), "without the finalizer, nothing would delete what was made")
				}

				w.awaitNextTry(policy.tries)
				policy.isLifted.Store(true)
				time.Sleep(15 * time.Second)
				assert.True(w, c.isWritten(w.service("web")), "the write is due within 15 s")
				assert.Empty(w, w.failingServices())
			})
		})
	}
}

func TestPoolsFollowNodesWhileTheStatusIsRefused(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.expose("web")
		policy := w.refuseServiceWrites()
		w.change("web", cluster.Internal)
		require.Positive(w, policy.tries())
		w.register(w.boot("late").Name)
		time.Sleep(30 * time.Second)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
	})
}

// creationFailures each keep any new load balancer from working.
var creationFailures = map[string]func(*world) (cure func()){
	"ERROR at creation": func(w *world) func() {
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = true })
		return func() { w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = false }) }
	},
	"no quota": func(w *world) func() {
		return w.cloud.Inject(simcloud.Fault{Method: http.MethodPost, Path: "loadbalancers", Status: http.StatusForbidden,
			Body: `{"faultcode": "Client", "faultstring": "Quota has been met for resources: Load Balancer"}`})
	},
}

func TestAFailingServiceHasOneBackOffWhateverElseChanges(t *testing.T) {
	// Each is called every 30 s.
	distractions := map[string]func(w *world, round int){
		"nothing else changes": func(*world, int) {},
		"a label that it does not select by changes": func(w *world, round int) {
			w.edit("node-0", cluster.Label("irrelevant", fmt.Sprint(round)))
		},
		"a Node that it does not select comes and goes": func(w *world, round int) {
			w.edit("node-1", cluster.Label(v1.LabelNodeExcludeBalancers, fmt.Sprint(round%2 == 0)))
		},
		// With no address it carries no traffic, and in an autoscaled cluster each try could cost a VM.
		"a Node that it selects comes and goes": func(w *world, round int) {
			w.edit("node-0", cluster.Label(v1.LabelNodeExcludeBalancers, fmt.Sprint(round%2 == 0)))
		},
		"another controller's annotation changes": func(w *world, round int) {
			w.alter("web", func(s *v1.Service) { s.Annotations["example.com/checked"] = fmt.Sprint(round) })
		},
		"its own labels change": func(w *world, round int) {
			w.alter("web", func(s *v1.Service) { s.Labels = map[string]string{"round": fmt.Sprint(round)} })
		},
	}
	for failure, fail := range creationFailures {
		for distraction, distract := range distractions {
			t.Run(failure+"/"+distraction, func(t *testing.T) {
				serveUntraced(t, func(w *world) {
					cure := fail(w)
					w.addService(cluster.NewService("web", with("node-selector", v1.LabelHostname+"=node-0")))
					for round := range 120 {
						time.Sleep(30 * time.Second)
						distract(w, round)
					}
					// A wait that doubles from 5 s to 5 minutes allows 17 tries in the first hour.
					assert.LessOrEqual(w, w.posts("loadbalancers"), 20)
					require.Empty(w, cluster.Address(w.service("web")))

					cure()
					time.Sleep(5 * time.Minute)
					assert.NotEmpty(w, cluster.Address(w.settled("web")), "it has not given up")
				})
			})
		}
	}
}

func TestAFailingServiceThatCarriesTrafficFollowsItsNodesAtOnce(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.expose("web")
		w.change("web", with("connection-limit", "many"))
		time.Sleep(time.Hour)
		w.awaitNextTry(func() int {
			return int(w.metric("cloudprovider_openstack_reconcile_errors_total", "loadbalancer_ensure"))
		})

		w.register(w.boot("late").Name)
		time.Sleep(30 * time.Second)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
	})
}

func TestMembersDoNotWaitForASlot(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.concurrentServiceSyncs = 1
		w.start()
		w.join(2)
		w.expose("web")
		w.change("web", with("connection-limit", "many"))
		time.Sleep(20 * time.Minute)
		w.awaitNextTry(func() int {
			return int(w.metric("cloudprovider_openstack_reconcile_errors_total", "loadbalancer_ensure"))
		})
		w.cloud.Configure(func(s *simcloud.Settings) { s.CreateTime = 4 * time.Minute })
		w.addService(cluster.NewService("slow"))
		time.Sleep(5 * time.Second)

		w.register(w.boot("late").Name)
		time.Sleep(30 * time.Second)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
	})
}

func TestAChangeToItsOwnInputsEndsAServicesBackOff(t *testing.T) {
	changes := map[string]func(*world){
		"its ports":         func(w *world) { w.alter("web", cluster.Ports("81")) },
		"an annotation":     func(w *world) { w.alter("web", with("flavor-id", "small")) },
		"the configuration": func(w *world) { w.configure("[LoadBalancer]\nflavor-id=small") },
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				cure := creationFailures["no quota"](w)
				w.expose("web")
				time.Sleep(time.Hour)
				w.awaitNextTry(func() int { return w.posts("loadbalancers") })
				time.Sleep(time.Second)
				cure()
				require.Empty(w, cluster.Address(w.service("web")))

				change(w)
				assert.NotEmpty(w, cluster.Address(w.settled("web")))
				assert.Empty(w, w.failingServices())
			})
		})
	}
}

func TestAFailingServiceThatIsForceDeletedLeavesTheGauge(t *testing.T) {
	breakLoadBalancer := func(w *world) {
		w.cloud.Set("loadbalancers", cluster.LoadBalancerID(w.service("web")), object{"provisioning_status": "ERROR"})
	}
	cases := map[string]struct {
		fail        func(*world)
		isRecreated bool
	}{
		"its load balancer is in ERROR":     {fail: breakLoadBalancer},
		"another takes its name in no time": {fail: breakLoadBalancer, isRecreated: true},
		"its deletion fails": {fail: func(w *world) {
			w.cloud.Inject(simcloud.Fault{Method: http.MethodDelete, Status: http.StatusServiceUnavailable})
			w.alter("web", deleting)
		}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				w.expose("web")
				c.fail(w)
				time.Sleep(6 * time.Minute)
				require.Len(w, w.failingServices(), 1)

				w.alter("web", withoutFinalizers)
				require.NoError(w, w.api.Tracker().Delete(serviceResource, "default", "web"))
				if c.isRecreated {
					w.addService(cluster.NewService("web"))
				}
				time.Sleep(settling)
				assert.Empty(w, w.failingServices())
				time.Sleep(time.Hour)
				assert.Empty(w, w.failingServices(), "no later try brings it back")
			})
		})
	}
}
