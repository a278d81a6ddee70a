package cloudprovider

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func withoutFinalizers(s *v1.Service) { s.Finalizers = nil }

func TestANewServiceGetsItsStatusAndItsEventsOnce(t *testing.T) {
	serveUntraced(t, func(w *world) {
		require.Equal(w, "203.0.113.10", cluster.Address(w.expose("web")))
		time.Sleep(20 * time.Minute) // The checks for drift add nothing.

		var statusWrites []string
		for _, action := range w.api.Actions() {
			patch, isPatch := action.(k8stesting.PatchAction)
			if isPatch && action.GetResource() == serviceResource && strings.Contains(string(patch.GetPatch()), `"ingress"`) {
				statusWrites = append(statusWrites, string(patch.GetPatch()))
			}
		}
		assert.Len(w, statusWrites, 1)

		counts := map[string]int32{}
		for _, event := range w.events("web", "") {
			counts[event.Reason] += event.Count
		}
		assert.Equal(w, map[string]int32{"EnsuringLoadBalancer": 1, "EnsuredLoadBalancer": 1}, counts)
	})
}

func TestWhatWeMadeIsDeletedWhenAServiceGoesToAnotherClass(t *testing.T) {
	// The API server lets the class change only together with the type.
	handOver := func(w *world) {
		w.alter("web", clusterIP)
		time.Sleep(3 * time.Second)
		require.NotEmpty(w, w.cloud.List("loadbalancers"))
		w.alter("web", ofAnotherClass)
	}
	cases := map[string]func(*world){
		"while the load balancer is created": func(w *world) {
			w.addService(cluster.NewService("web"))
			time.Sleep(3 * time.Second)
			handOver(w)
		},
		"while Octavia is down": func(w *world) {
			w.expose("web")
			cure := w.cloud.Inject(simcloud.Fault{Path: "load-balancer", Status: http.StatusServiceUnavailable})
			handOver(w)
			assert.Equal(w, []string{cleanupFinalizer}, w.settled("web").Finalizers, "it stays until the deletion has worked")
			cure()
		},
		"while no controller runs": func(w *world) {
			w.expose("web")
			w.stop()
			handOver(w)
			w.start()
		},
	}
	for name, act := range cases {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				act(w)
				time.Sleep(5 * time.Minute)
				s := w.settled("web")
				w.assertNothingLeft()
				assert.Empty(w, s.Finalizers)
				assert.Empty(w, s.Annotations)
				assert.Equal(w, "192.0.2.1", cluster.Address(s), "the status is the other implementation's")
				assert.Empty(w, w.failingServices())
			})
		})
	}
}

func TestASharerFollowsTheOwnersNewAddressAtOnce(t *testing.T) {
	for _, isRestarted := range []bool{false, true} {
		t.Run(fmt.Sprint("restarted=", isRestarted), func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				owner := w.expose("owner")
				sharer := w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))
				require.Equal(w, "203.0.113.10", cluster.Address(sharer))
				if isRestarted {
					w.start()
					time.Sleep(settling)
				}

				// The second change is there in case a check for drift happens to follow the first.
				for _, address := range []string{"203.0.113.100", "203.0.113.101"} {
					w.spareIP(address)
					w.alter("owner", cluster.At(address))
					time.Sleep(10 * time.Second)
					require.Equal(w, address, cluster.Address(w.service("owner")))
					sharer = w.service("sharer")
					assert.Equal(w, address, cluster.Address(sharer))
					assert.Equal(w, address, sharer.Annotations[cluster.AnnotationPrefix+"load-balancer-address"])
				}
			})
		})
	}
}

func TestAFinalizerThatIsRemovedByHandIsPutBack(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.expose("web")
		assert.Empty(w, w.writesDuring(func() {
			w.alter("web", withoutFinalizers)
			time.Sleep(5 * time.Second)
		}))
		assert.Equal(w, []string{cleanupFinalizer}, w.service("web").Finalizers)

		w.register(w.boot("late").Name)
		time.Sleep(settling)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
	})
}

func TestARenameIsAnnouncedOnlyOnceItIsMade(t *testing.T) {
	const name = "kube_service_prod_default_web"
	serveUntraced(t, func(w *world) {
		w.expose("web")
		cure := w.cloud.Inject(simcloud.Fault{OnlyWrites: true, Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal})
		w.clusterName = "prod"
		require.NotEmpty(w, w.writesDuring(func() {
			w.start()
			time.Sleep(settling)
		}))
		require.NotEqual(w, name, w.only("loadbalancers")["name"])
		assert.Empty(w, w.events("web", "LoadBalancerRename"))

		cure()
		time.Sleep(10 * time.Minute)
		assert.Equal(w, name, w.only("loadbalancers")["name"])
		event := w.event("web", "LoadBalancerRename")
		assert.Contains(w, event.Message, name)
		assert.EqualValues(w, 1, event.Count)
	})
}

// newNodeVersion gives a Node a new annotation, and returns a pointer that is nil once no copy of that
// version is in memory. Copies of a Node share their strings, so the annotation lasts as long as any does.
func (w *world) newNodeVersion(name string, version int) weak.Pointer[byte] {
	value := strings.Repeat(fmt.Sprint(version, " "), 1000)
	w.edit(name, cluster.Annotation("example.com/version", value))
	return weak.Make(unsafe.StringData(value))
}

func TestNoServiceKeepsAnOldCopyOfANodeInMemory(t *testing.T) {
	serveUntraced(t, func(w *world) {
		old := map[string]weak.Pointer[byte]{}
		for version, name := range []string{"first", "second", "third"} {
			old[name] = w.newNodeVersion("node-0", version)
			require.NotEmpty(w, cluster.Address(w.expose(name)))
		}
		// An informer may still hold the version before the last.
		w.newNodeVersion("node-0", 3)
		current := w.newNodeVersion("node-0", 4)
		time.Sleep(time.Second)

		runtime.GC()
		require.NotNil(w, current.Value(), "a version that is in use must be seen to be")
		for name, version := range old {
			assert.Nil(w, version.Value(), "the Node is still in memory as it was when Service %s was made", name)
		}
	})
}

// manyPorts gives a Service the ports from 1 to count.
func manyPorts(count int) option {
	var ports []string
	for i := range count {
		ports = append(ports, fmt.Sprint(i+1))
	}
	return cluster.Ports(ports...)
}

func TestAPlanStopsBetweenStepsOnceItsInputsHaveChanged(t *testing.T) {
	assertReleased := func(w *world) {
		w.assertNothingLeft()
		assert.Empty(w, w.service("web").Finalizers)
	}
	cases := map[string]struct {
		change option
		check  func(*world)
	}{
		"the Service is deleted": {deleting, assertReleased},
		"it becomes ClusterIP":   {clusterIP, assertReleased},
		"it keeps only one port": {manyPorts(1), func(w *world) {
			w.assertServes("web", "1 TCP>TCP "+both("30001"))
			assert.Equal(w, "203.0.113.10", cluster.Address(w.service("web")))
		}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				w.addService(cluster.NewService("web", manyPorts(100)))
				time.Sleep(30 * time.Second)
				made := w.posts("listeners")
				require.Positive(w, made)
				require.Less(w, made, 50)

				w.change("web", c.change)
				require.LessOrEqual(w, w.posts("listeners"), made+1, "only a step that was under way is finished")
				c.check(w)
				assert.Empty(w, w.warnings("web"), "a plan that is stopped has not failed")
				assert.Empty(w, w.events("web", "SyncLoadBalancerFailed"))
			})
		})
	}
}

func TestALongPlanEndsThoughNodesKeepJoining(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.addService(cluster.NewService("web", manyPorts(20)))
		for i := range 30 {
			time.Sleep(10 * time.Second)
			w.register(w.boot(fmt.Sprint("new-", i)).Name)
		}
		assert.Equal(w, "203.0.113.10", cluster.Address(w.service("web")))
		time.Sleep(settling)
		assert.Len(w, w.cloud.List("members"), 20*32)
	})
}
