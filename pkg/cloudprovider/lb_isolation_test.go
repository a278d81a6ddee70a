package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const isolation = "isolate-namespaces=true\n"

// reaches are the ways for a Service to name something that its namespace did not make. Each returns what an operator would list to allow it.
var reaches = map[string]func(*world) (naming option, allowance string){
	"a foreign load balancer": func(w *world) (option, string) {
		id := w.foreignLoadBalancer()
		return with("load-balancer-id", id), "allow-id=" + id
	},
	"another namespace's load balancer": func(w *world) (option, string) {
		id := cluster.LoadBalancerID(w.expose("victim", cluster.Ports("443")))
		return with("load-balancer-id", id), "allow-id=" + id
	},
	"a port": func(w *world) (option, string) {
		id := w.sparePort("10.0.1.1")
		return with("port-id", id), "allow-id=" + id
	},
	"a floating IP": func(w *world) (option, string) {
		w.spareIP("203.0.113.100")
		return cluster.At("203.0.113.100"), "allow-ip=203.0.113.96/28"
	},
	"a certificate": func(*world) (option, string) {
		return with("default-tls-container-ref", certificate), "allow-tls-ref=" + certificate
	},
	"a subnet": func(*world) (option, string) {
		return with("subnet-id", simcloud.SubnetV4ID), "allow-id=" + simcloud.SubnetV4ID
	},
	"an external network": func(*world) (option, string) {
		return with("floating-network-id", simcloud.PublicNetworkID), "allow-id=" + simcloud.PublicNetworkID
	},
}

func TestAnIsolatedServiceGetsNothingUntilItIsAllowed(t *testing.T) {
	for name, reach := range reaches {
		t.Run(name, func(t *testing.T) {
			serve(t, isolation, func(w *world) {
				naming, allowance := reach(w)
				assert.Empty(w, w.writesDuring(func() { w.expose("web", inOtherNamespace, naming) }))
				assert.Contains(w, w.event("web", "LoadBalancerNotAllowed").Message, `[LoadBalancerNamespace "tenant"]`)
				assert.Zero(w, w.cloud.Count("key-manager/v1"), "a refusal does not tell whether a secret exists")

				w.configure("[LoadBalancer]\n" + isolation + "[LoadBalancerNamespace \"tenant\"]\n" + allowance)
				assert.NotEmpty(w, cluster.Address(w.settled("web")), w.warnings("web"))
			})
		})
	}
}

func TestTurningIsolationOnCutsOffNoService(t *testing.T) {
	for name, reach := range reaches {
		t.Run(name, func(t *testing.T) {
			serve(t, "", func(w *world) {
				naming, _ := reach(w)
				before := w.expose("web", inOtherNamespace, naming)
				assert.Empty(w, w.writesDuring(func() {
					w.configure("[LoadBalancer]\n" + isolation)
					time.Sleep(settling)
				}))
				assert.Contains(w, w.event("web", "LoadBalancerNotAllowed").Message, "What exists stays")
				w.assertAtRest()

				w.register(w.boot("late").Name)
				assert.Equal(w, before.Status.LoadBalancer, w.change("web", cluster.Sticky).Status.LoadBalancer)
				assert.Regexp(w, `10.0.0.12:30080\] sticky`, simcloud.Describe(w.cloud, cluster.LoadBalancerID(before)))
			})
		})
	}
}

func TestAServingServiceGainsNothingThatItIsNotAllowed(t *testing.T) {
	for _, name := range []string{"a foreign load balancer", "a floating IP", "a certificate"} {
		t.Run(name, func(t *testing.T) {
			serve(t, isolation, func(w *world) {
				naming, _ := reaches[name](w)
				before := w.expose("web", inOtherNamespace)
				assert.Empty(w, w.writesDuring(func() { assert.Equal(w, before.Status.LoadBalancer, w.change("web", naming).Status.LoadBalancer) }))
				w.event("web", "LoadBalancerNotAllowed")
				w.register(w.boot("late").Name)
				time.Sleep(settling)
				assert.Equal(w, []string{"80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]"}, simcloud.Describe(w.cloud, cluster.LoadBalancerID(before)))
			})
		})
	}
}

func TestANamespaceMayNameWhatItMade(t *testing.T) {
	serve(t, isolation, func(w *world) {
		owner := w.expose("owner", with("keep-floatingip", "true"))
		address := cluster.Address(owner)
		assert.Equal(w, address, cluster.Address(w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))))
		w.withdraw("sharer")
		w.withdraw("owner")
		assert.Empty(w, cluster.Address(w.expose("stranger", inOtherNamespace, cluster.At(address))))
		assert.Equal(w, address, cluster.Address(w.expose("heir", cluster.At(address))))
		assert.Empty(w, w.warnings("sharer")+w.warnings("heir"))
	})
}

func TestIsolationForbidsTakingFromAnotherCluster(t *testing.T) {
	for _, isOurs := range []bool{true, false} {
		simulate(t, func(w *world) {
			w.inherit(loadLegacy())
			if isOurs {
				w.start()
			}
			original := w.settled("plain")
			other := w.neighbour()
			other.configure("[LoadBalancer]\n" + isolation)
			time.Sleep(settling)
			copied := restoredFrom(original)
			with("take-over-from", string(original.UID))(copied)
			assert.Empty(w, w.writesDuring(func() {
				other.addService(copied)
				other.settled("plain")
				other.event("plain", "LoadBalancerNotAllowed")
				other.withdraw("plain")
			}))
		})
	}
}

func TestIsolationAdoptsWhatServedUnderOCCM(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		legacy := loadLegacy()
		w.inherit(legacy)
		w.configure(occm.Config + "\n[LoadBalancer]\n" + isolation)
		w.start()
		w.register(w.boot("late").Name, cluster.Ready)
		time.Sleep(settling)
		assert.Len(w, simcloud.Where(w.cloud, "members", "name", "late"), len(legacy.Pools))
		for _, s := range legacy.Services {
			assert.Equal(w, s.Status.LoadBalancer, w.service(s.Name).Status.LoadBalancer)
			assert.Empty(w, w.events(s.Name, "SyncLoadBalancerFailed"))
		}
	})
}

func TestATenantThatSharesKeepsItsPortUnderIsolation(t *testing.T) {
	serve(t, "", func(w *world) {
		id := cluster.LoadBalancerID(w.expose("owner"))
		w.expose("web", inOtherNamespace, with("load-balancer-id", id), cluster.Ports("81"))
		w.configure("[LoadBalancer]\n" + isolation)
		time.Sleep(settling)
		w.change("web", cluster.Ports("82"))
		w.withdraw("owner")
		assert.Equal(w, []string{"81 TCP>TCP " + both("30081")}, simcloud.Describe(w.cloud, id))
	})
}
