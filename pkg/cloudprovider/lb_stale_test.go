package cloudprovider

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests give the controller a view that is wrong: of another region, or of tags that OCCM did not keep up.

const locationAnnotation = "topology.openstack.org/load-balancer-location"

func withoutLocation(s *v1.Service) { delete(s.Annotations, locationAnnotation) }

func TestAnotherRegionOrProjectMakesAndForgetsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		config, elsewhere, reason string
		// Octavia answers 403, and not 404, for the ID of another project's load balancer.
		withReason float64
	}{
		"region":  {"region=" + simcloud.EmptyRegion, simcloud.EmptyRegion, "LoadBalancerElsewhere", 3},
		"project": {otherProject, simcloud.OtherProjectID, "LoadBalancerNotOurs", 2},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, "", func(w *world) {
				web := w.expose("web")
				w.expose("deleted")
				assert.Empty(w, cluster.Address(w.expose("unpublished", cluster.At("203.0.113.200"))))
				w.configure(c.config)
				time.Sleep(3 * time.Second)
				assert.Empty(w, w.writesDuring(func() {
					for _, name := range []string{"deleted", "unpublished"} {
						assert.NotEmpty(w, w.change(name, deleting).Finalizers, name)
					}
					w.start()
					time.Sleep(10 * time.Minute)
				}))
				assert.Equal(w, withoutConditions(web), withoutConditions(w.service("web")))
				assert.Regexp(w, c.reason+": .*"+c.elsewhere+".* remove the annotations "+locationAnnotation, w.warnings("web"))
				assert.InDelta(w, c.withReason, w.metric("cloudprovider_openstack_services_failing", c.reason), 0)

				w.configure("")
				w.withdraw("web", "deleted", "unpublished")
				w.assertNothingLeft()
			})
		})
	}
}

func TestAServiceIsMovedToAnotherProjectOnPurpose(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.expose("deleted")
		w.configure(otherProject + "[LoadBalancer]\nsubnet-id=there")
		w.cloud.Put("subnets", object{"id": "there", "network_id": "there", "cidr": "10.9.0.0/24", "project_id": simcloud.OtherProjectID})
		time.Sleep(time.Hour)
		w.change("deleted", deleting)

		w.alter("deleted", withoutLocation, cluster.Without("load-balancer-id"))
		w.alter("web", withoutLocation, cluster.Without("load-balancer-id"), cluster.Internal)
		time.Sleep(30 * time.Second)
		assert.Empty(w, w.service("deleted").Finalizers)
		assert.Equal(w, "10.9.0.10", cluster.Address(w.service("web")), w.warnings("web"))
		assert.Contains(w, w.service("web").Annotations[locationAnnotation], simcloud.OtherProjectID)
	})
}

func TestWhatAReloadDeletesIsLoggedFirst(t *testing.T) {
	var (
		mu    sync.Mutex
		lines []string
	)
	serve(t, managedGroups, func(w *world) {
		w.expose("web")
		w.halt()
		klog.SetLogger(funcr.New(func(_, args string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, args)
		}, funcr.Options{}))
		defer klog.SetLogger(logr.Discard())
		w.start()
		time.Sleep(settling)
		w.configure("")
		time.Sleep(settling)
		w.halt()
	})
	first := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "off port") })
	require.GreaterOrEqual(t, first, 0)
	assert.Regexp(t, "about to change a load balancer.*delete security group", lines[first])
}

// deleteUnderOCCM does what OCCM does when one of two Services on a load balancer is deleted. It knows nothing of our tags.
func (w *world) deleteUnderOCCM(s *v1.Service) {
	name := "kube_service_kubernetes_default_" + s.Name
	for _, l := range w.cloud.List("listeners") {
		if slices.Contains(simcloud.Texts(l, "tags"), name) {
			w.cloud.Remove("pools", simcloud.Text(l, "default_pool_id"))
			w.cloud.Remove("listeners", simcloud.Text(l, "id"))
		}
	}
	id := cluster.LoadBalancerID(s)
	w.cloud.Set("loadbalancers", id, object{"tags": slices.DeleteFunc(simcloud.Texts(w.byID("loadbalancers", id), "tags"), func(tag string) bool { return tag == name })})
	require.NoError(w, w.api.Tracker().Delete(serviceResource, "default", s.Name))
}

// joinUnderOCCM does what OCCM does for a new Service with one TCP port and load-balancer-id. It keeps a listener that is there.
func (w *world) joinUnderOCCM(s *v1.Service, address string) {
	name := "kube_service_kubernetes_default_" + s.Name
	id := cluster.LoadBalancerID(s)
	if tags := simcloud.Texts(w.byID("loadbalancers", id), "tags"); !slices.Contains(tags, name) {
		w.cloud.Set("loadbalancers", id, object{"tags": append(tags, name)})
		port := s.Spec.Ports[0]
		poolID := w.cloud.Put("pools", object{"loadbalancer_id": id, "name": "pool_0_" + name, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"})
		w.cloud.Put("listeners", object{"loadbalancer_id": id, "name": "listener_0_" + name, "tags": []string{name}, "protocol": "TCP", "protocol_port": port.Port, "default_pool_id": poolID})
		w.cloud.Put("members", object{"pool_id": poolID, "name": "node-0", "address": "10.0.0.10", "protocol_port": port.NodePort})
	}
	s.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
	s.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: address}}
	w.addService(s)
}

func TestAStayUnderOCCMLocksNobodyOutAndLeaksNothing(t *testing.T) {
	remade := func(name string) func(*world) {
		return func(w *world) {
			old := w.service(name)
			w.deleteUnderOCCM(old)
			w.joinUnderOCCM(restoredFrom(old), cluster.Address(old))
		}
	}
	// Its finalizer is taken off first, so its listeners stay, with the old UID.
	forciblyRemade := func(name string) func(*world) {
		return func(w *world) {
			old := w.service(name)
			require.NoError(w, w.api.Tracker().Delete(serviceResource, "default", name))
			w.joinUnderOCCM(restoredFrom(old), cluster.Address(old))
		}
	}
	deleted := func(name string) func(*world) { return func(w *world) { w.deleteUnderOCCM(w.service(name)) } }
	for name, c := range map[string]struct {
		meanwhile func(*world)
		remaining []string
	}{
		"the owner is made anew":           {remade("owner"), []string{"sharer", "owner"}},
		"the owner is forcibly made anew":  {forciblyRemade("owner"), []string{"owner", "sharer"}},
		"the sharer is made anew":          {remade("sharer"), []string{"owner", "sharer"}},
		"the sharer is forcibly made anew": {forciblyRemade("sharer"), []string{"sharer", "owner"}},
		"the owner is deleted":             {deleted("owner"), []string{"sharer"}},
		"the sharer is deleted":            {deleted("sharer"), []string{"owner"}},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, "", func(w *world) {
				owner := w.expose("owner")
				w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))
				w.halt()
				c.meanwhile(w)
				w.endTrace()
				w.start()
				w.register(w.boot("late").Name)
				time.Sleep(settling)
				assert.Len(w, simcloud.Where(w.cloud, "members", "name", "late"), len(c.remaining))
				w.assertAtRest()
				for _, name := range c.remaining {
					assert.Empty(w, w.warnings(name))
					assert.Equal(w, cluster.Address(owner), cluster.Address(w.service(name)))
					w.withdraw(name)
				}
				w.assertNothingLeft()
			})
		})
	}
}

func TestASharerOfAnInternalLoadBalancerIsServedAfterOCCM(t *testing.T) {
	for _, isInternal := range []string{"true", "false"} {
		serve(t, "", func(w *world) {
			owner := w.expose("owner", cluster.Internal)
			vip := cluster.Address(owner)
			w.halt()
			w.joinUnderOCCM(cluster.NewService("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), with(cluster.InternalAnnotation, isInternal), cluster.Ports("81")), vip)
			w.start()
			assert.Equal(w, vip, cluster.Address(w.change("sharer", cluster.Ports("81", "82"))))
			w.assertServes("sharer", "80 TCP>TCP "+both("30080"), "81 TCP>TCP "+both("30081"), "82 TCP>TCP "+both("30082"))
			assert.Empty(w, w.events("sharer", "SyncLoadBalancerFailed"))
			assert.Empty(w, w.floatingAddresses())

			w.change("owner", external)
			assert.Equal(w, isInternal == "true", len(w.floatingAddresses()) == 0, "the owner does not make an internal Service public")
		})
	}
}

// Two clusters can have the same names for Nodes and Services, and a Service's author chooses its node ports.
func TestASharerInAnotherClusterIsNotMistakenForAFormerSelf(t *testing.T) {
	serve(t, "max-shared-lb=3", func(w *world) {
		shared := with("load-balancer-id", cluster.LoadBalancerID(w.expose("owner")))
		w.expose("web", cluster.Ports("81"))
		other := w.neighbour()
		theirs := other.expose("web", shared, cluster.Ports("81"))
		listenerID := simcloud.Text(simcloud.Where(w.cloud, "listeners", "name", "listener_0_kube_service_kubernetes_default_web")[1], "id")
		listener := func() object { return w.byID("listeners", listenerID) }
		assert.Contains(w, simcloud.Texts(listener(), "tags"), "openstack-ccm_service_"+string(theirs.UID))
		other.halt()
		w.cloud.Put("members", object{"pool_id": listener()["default_pool_id"], "name": "node-0", "address": "10.9.0.10", "protocol_port": 30081})

		w.change("web", shared)
		assert.Contains(w, simcloud.Texts(listener(), "tags"), "openstack-ccm_service_"+string(theirs.UID))
		assert.Contains(w, w.warnings("web"), "belongs to listener")
	})
}
