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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics/legacyregistry"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests hold the Service controller to what operators know from the framework's:
// its Events, metrics, flag, rights and interface.

// cleanupFinalizer is spelt out, so that tests notice if the product's changes.
const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// serveUntraced starts a controller, and two Nodes at 10.0.0.10 and .11.
func serveUntraced(t *testing.T, test func(w *world)) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		w.start()
		w.join(2)
		test(w)
	})
}

// ofAnotherClass hands a Service to another implementation, which publishes an address.
func ofAnotherClass(s *v1.Service) {
	s.Spec.Type = v1.ServiceTypeLoadBalancer
	s.Spec.LoadBalancerClass = new("example.com/other")
	s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}}
}

// posts returns how many requests so far were to create something in a collection.
func (w *world) posts(collection string) (count int) {
	for _, request := range w.cloud.Writes() {
		if request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/"+collection) {
			count++
		}
	}
	return count
}

// eventOrigins returns an object's Events as "type reason (source)".
func (w *world) eventOrigins(name string) (lines []string) {
	for _, e := range w.events(name, "") {
		lines = append(lines, fmt.Sprintf("%s %s (%s)", e.Type, e.Reason, e.Source.Component))
	}
	return lines
}

func TestTheEventsOfAServiceKeepTheFrameworksReasonsAndSource(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		w.expose("early")
		assert.Contains(w, w.eventOrigins("early"), "Warning UnAvailableLoadBalancer (service-controller)")

		w.join(2)
		w.expose("bad", with("proxy-protocol", "v3"))
		assert.Subset(w, w.eventOrigins("bad"), []string{
			"Warning SyncLoadBalancerFailed (service-controller)",
			"Warning LoadBalancerInvalidSetting (cloud-provider-openstack)",
		})
		assert.Contains(w, w.event("bad", "SyncLoadBalancerFailed").Message, "proxy-protocol")
		assert.Empty(w, w.events("bad", "EnsuredLoadBalancer"))

		w.expose("web")
		w.register(w.boot("late").Name)
		time.Sleep(settling)
		w.withdraw("web")
		assert.ElementsMatch(w, []string{
			"Normal EnsuringLoadBalancer (service-controller)",
			"Normal EnsuredLoadBalancer (service-controller)",
			"Normal UpdatedLoadBalancer (cloud-provider-openstack)",
			"Normal DeletingLoadBalancer (service-controller)",
			"Normal DeletedLoadBalancer (service-controller)",
		}, w.eventOrigins("web"))
	})
}

func TestTheServiceControllerKeepsTheFrameworksMetrics(t *testing.T) {
	controllermetrics.Register()
	serveUntraced(t, func(w *world) {
		w.expose("web")
		families, err := legacyregistry.DefaultGatherer.Gather()
		require.NoError(w, err)
		var names, running []string
		for _, family := range families {
			names = append(names, family.GetName())
			for _, series := range family.GetMetric() {
				if family.GetName() == "running_managed_controllers" && series.GetGauge().GetValue() == 1 {
					running = append(running, series.GetLabel()[1].GetValue()) // The labels are manager and name.
				}
			}
		}
		assert.Subset(w, names, []string{
			"service_controller_loadbalancer_sync_total",
			"service_controller_nodesync_error_total",
			"service_controller_nodesync_latency_seconds",
			"service_controller_update_loadbalancer_host_latency_seconds",
		})
		assert.Contains(w, running, "service")
		assert.Positive(w, w.metric("workqueue_adds_total", "service"))
	})
}

func TestConcurrentServiceSyncsLimitsHowManyServicesAreBuiltAtOnce(t *testing.T) {
	const services = 6
	for _, limit := range []int32{1, 4, 16} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				w.concurrentServiceSyncs = limit
				w.start()
				w.join(2)
				for i := range services {
					w.addService(cluster.NewService(fmt.Sprint("web-", i)))
				}
				time.Sleep(8 * time.Second) // A load balancer takes 10 s.
				assert.Equal(w, min(int(limit), services), w.posts("loadbalancers"))

				time.Sleep(2 * settling)
				for i := range services {
					assert.NotEmpty(w, cluster.Address(w.service(fmt.Sprint("web-", i))), i)
				}
			})
		})
	}
}

func TestAServiceOfAnotherClassIsLeftAlone(t *testing.T) {
	for name, finalizers := range map[string][]string{
		"with no finalizer":                  nil,
		"with the finalizer that we use too": {cleanupFinalizer},
	} {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				w.addService(cluster.NewService("theirs", ofAnotherClass, func(s *v1.Service) { s.Finalizers = finalizers }))
				w.change("theirs", cluster.Ports("81"))
				w.register(w.boot("late").Name)
				time.Sleep(settling)
				w.start()
				time.Sleep(10 * time.Minute)

				assert.Equal(w, []string{"list", "watch"}, w.serviceVerbs())
				assert.Empty(w, w.events("theirs", ""))
				assert.Empty(w, w.cloud.Writes())
			})
		})
	}
}

// serviceVerbs returns the kinds of request that the controller has made for Services, sorted.
func (w *world) serviceVerbs() []string {
	verbs := sets.New[string]()
	for _, action := range w.api.Actions() {
		if action.GetResource() == serviceResource {
			verbs.Insert(strings.TrimSpace(action.GetVerb() + " " + action.GetSubresource()))
		}
	}
	return sets.List(verbs)
}

// OCCM's role has no "get services", so not even a conflict may lead to one.
func TestServicesAreOnlyListedWatchedAndPatchedThroughTheirStatus(t *testing.T) {
	serveUntraced(t, func(w *world) {
		// Someone else gets in just before every other write.
		var patches atomic.Int32
		w.api.PrependReactor("patch", "services", func(k8stesting.Action) (bool, runtime.Object, error) {
			count := patches.Add(1)
			if count%2 == 0 {
				return false, nil, nil
			}
			stored, err := w.api.Tracker().Get(serviceResource, "default", "web")
			if err != nil {
				return true, nil, err
			}
			stored.(*v1.Service).Labels = map[string]string{"edit": fmt.Sprint(count)}
			err = w.api.Tracker().Update(serviceResource, stored, "default")
			if err != nil {
				return true, nil, err
			}
			return true, nil, apierrors.NewConflict(serviceResource.GroupResource(), "web", errors.New("the object has been modified"))
		})

		assert.Equal(w, "203.0.113.10", cluster.Address(w.expose("web")))
		assert.Equal(w, "10.0.8.10", cluster.Address(w.change("web", cluster.Internal)))
		assert.Empty(w, w.change("web", clusterIP).Finalizers)
		w.assertNothingLeft()
		assert.Empty(w, w.warnings("web"), "a conflict is no refusal")
		assert.Equal(w, []string{"list", "patch status", "watch"}, w.serviceVerbs())
	})
}

func TestTheCloudsLoadBalancerInterfaceWorksBesideTheController(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		cloud := w.start()
		w.join(2)
		balancer, isSupported := cloud.LoadBalancer()
		require.True(w, isSupported)
		nodes := []*v1.Node{w.node("node-0"), w.node("node-1")}

		w.addService(cluster.NewService("web"))
		assert.Equal(w, "kube_service_prod_default_web", balancer.GetLoadBalancerName(w.ctx, "prod", w.service("web")))
		ensured, err := balancer.EnsureLoadBalancer(w.ctx, w.clusterName, w.service("web"), nodes)
		require.NoError(w, err)
		require.Len(w, ensured.Ingress, 1)
		assert.Equal(w, "203.0.113.10", ensured.Ingress[0].IP)
		assert.Equal(w, []string{"80 TCP>TCP " + both("30080")}, simcloud.Describe(w.cloud, simcloud.Text(w.only("loadbalancers"), "id")))

		found, exists, err := balancer.GetLoadBalancer(w.ctx, w.clusterName, w.settled("web"))
		require.NoError(w, err)
		assert.True(w, exists)
		assert.Equal(w, ensured, found)
		assert.NoError(w, balancer.UpdateLoadBalancer(w.ctx, w.clusterName, w.service("web"), nodes))
		assert.Equal(w, 1, w.posts("loadbalancers"))

		w.alter("web", deleting)
		require.NoError(w, balancer.EnsureLoadBalancerDeleted(w.ctx, w.clusterName, w.service("web")))
		w.assertNothingLeft()

		w.configure("[LoadBalancer]\nenabled=false")
		_, isSupported = w.start().LoadBalancer()
		assert.False(w, isSupported)
	})
}
