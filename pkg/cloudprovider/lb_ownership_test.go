package cloudprovider

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// inherit installs what an earlier provider left, an hour ago, and starts no controller.
func (w *world) inherit(legacy *occm.Legacy) {
	legacy.Install(w.cloud)
	for _, node := range legacy.Nodes {
		cluster.Ready(node)
		require.NoError(w, w.api.Tracker().Add(node))
	}
	for _, service := range legacy.Services {
		w.addService(service.DeepCopy())
	}
	w.configure(occm.Config)
	time.Sleep(time.Hour)
}

func loadLegacy() *occm.Legacy {
	legacy := occm.Load()
	for _, node := range legacy.Nodes {
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady}}
	}
	return legacy
}

// beforeTags is OCCM 1.14 to 1.22, which had no sharing, tags or annotations of its own.
func beforeTags(l *occm.Legacy) {
	isShared := func(o object) bool { return strings.Contains(simcloud.Text(o, "name"), "shares-plain") }
	l.Services = slices.DeleteFunc(l.Services, func(s *v1.Service) bool { return s.Name == "shares-plain" })
	delete(l.Members, simcloud.Text(l.Pools[slices.IndexFunc(l.Pools, isShared)], "id"))
	l.Listeners = slices.DeleteFunc(l.Listeners, isShared)
	l.Pools = slices.DeleteFunc(l.Pools, isShared)
	l.SecurityGroups[slices.IndexFunc(l.SecurityGroups, isShared)]["name"] = "default"
	for _, o := range slices.Concat(l.LoadBalancers, l.Listeners) {
		o["tags"] = []string{}
	}
	for _, s := range l.Services {
		cluster.Without("load-balancer-id")(s)
		cluster.Without("load-balancer-address")(s)
	}
	for _, members := range l.Members {
		for i, m := range members {
			m["name"] = fmt.Sprintf("member_%d_%s_kube_service_kubernetes_default_x_", i, m["name"])
		}
	}
}

func inTree(l *occm.Legacy) {
	beforeTags(l)
	for _, s := range l.Services {
		name := "kube_service_kubernetes_default_" + s.Name
		old := ("a" + strings.ReplaceAll(string(s.UID), "-", ""))[:32]
		for _, o := range slices.Concat(l.LoadBalancers, l.Listeners, l.Pools, l.HealthMonitors) {
			if parts := strings.SplitN(simcloud.Text(o, "name"), "_", 3); o["name"] == name {
				o["name"] = old
				o["description"] = "Kubernetes external service " + old
			} else if parts[len(parts)-1] == name {
				o["name"] = parts[0] + "_" + old + "_" + parts[1]
			}
		}
	}
	for _, ip := range l.FloatingIPs {
		ip["description"] = ""
	}
}

var namings = map[string]func(*occm.Legacy){
	"OCCM 1.36":         func(*occm.Legacy) {},
	"OCCM 1.14 to 1.22": beforeTags,
	"OCCM 1.21, unnamed": func(l *occm.Legacy) {
		beforeTags(l)
		for _, o := range slices.Concat(l.Listeners, l.HealthMonitors) {
			o["name"] = ""
		}
		for i, pool := range l.Pools {
			pool["name"] = fmt.Sprintf("%s_%d_pool", pool["protocol"], i)
		}
	},
	"OCCM 1.25 to 1.28": func(l *occm.Legacy) {
		for _, m := range l.HealthMonitors {
			m["name"] = "monitor_80_kube_service_kubernetes_default_ingress)"
		}
	},
	"in-tree": inTree,
	"in-tree, then OCCM": func(l *occm.Legacy) {
		annotated := occm.Load().Services
		inTree(l)
		for _, s := range l.Services {
			s.Annotations = annotated[slices.IndexFunc(annotated, func(a *v1.Service) bool { return a.Name == s.Name })].Annotations
		}
	},
}

func serviceNames(services []*v1.Service) (names []string) {
	for _, s := range services {
		names = append(names, s.Name)
	}
	return names
}

func TestEveryNamingIsAdoptedInPlaceAndDeletedCleanly(t *testing.T) {
	everything := []string{"loadbalancers", "listeners", "pools", "members", "healthmonitors", "floatingips", "security-groups", "security-group-rules"}
	for naming, rename := range namings {
		for _, isAdoptedFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(naming, "/adopted=", isAdoptedFirst), func(t *testing.T) {
				simulate(t, func(w *world) {
					legacy := loadLegacy()
					rename(legacy)
					w.inherit(legacy)
					if isAdoptedFirst {
						before := w.ids(everything...)
						for _, write := range w.writesDuring(func() { w.start(); time.Sleep(settling) }) {
							assert.Regexp(w, `^PUT .*/(loadbalancers|listeners|tags)/`, write)
						}
						assert.Equal(w, before, w.ids(everything...))
						for _, s := range legacy.Services {
							assert.Equal(w, s.Status.LoadBalancer, w.service(s.Name).Status.LoadBalancer)
							assert.NotRegexp(w, `LoadBalancer([^R]|Re[^n])`, strings.ReplaceAll(w.warnings(s.Name), "[LoadBalancer]", ""))
							w.assertOCCMWouldTakeBack(w.service(s.Name))
						}
						w.assertAtRest()
					} else {
						w.endTraceIfShared(serviceNames(legacy.Services))
						for _, s := range legacy.Services {
							w.alter(s.Name, deleting)
						}
						w.start()
					}
					w.withdraw(serviceNames(legacy.Services)...)
					assert.Equal(w, map[string]int{"floatingips": 1}, simcloud.Leftovers(w.cloud))
					assert.Equal(w, []string{"203.0.113.216 free"}, w.floatingAddresses(), "web keeps its own")
				})
			})
		}
	}
}

// assertOCCMWouldTakeBack applies OCCM's rules of ownership.
func (w *world) assertOCCMWouldTakeBack(s *v1.Service) {
	w.Helper()
	name := "kube_service_kubernetes_default_" + s.Name
	lb := w.byID("loadbalancers", cluster.LoadBalancerID(s))
	assert.Contains(w, lb["tags"], name)
	assert.Equal(w, s.Name != "shares-plain", lb["name"] == name)
	users := slices.DeleteFunc(simcloud.Texts(lb, "tags"), func(tag string) bool { return !strings.HasPrefix(tag, "kube_service_") })
	assert.Len(w, users, 1+strings.Count(fmt.Sprint(lb["tags"]), "shares-plain"))
	tagged := slices.DeleteFunc(simcloud.Where(w.cloud, "listeners", "loadbalancer_id", lb["id"]), func(l object) bool {
		return !slices.Contains(simcloud.Texts(l, "tags"), name)
	})
	assert.Len(w, tagged, len(s.Spec.Ports))
}

func TestAdoptionChangesNoAddressAndAddsNoMonitor(t *testing.T) {
	simulate(t, func(w *world) {
		legacy := loadLegacy()
		w.inherit(legacy)
		w.spareIP("203.0.113.100")
		w.alter("plain", cluster.At("203.0.113.100"), cluster.Local, cluster.Families(v1.IPv4Protocol, v1.IPv6Protocol))
		w.alter("internal-dns", cluster.At("10.0.1.1"))
		before := w.ids("loadbalancers", "healthmonitors")
		w.start()
		assert.Equal(w, "203.0.113.248", cluster.Address(w.settled("plain")))
		assert.Equal(w, before, w.ids("loadbalancers", "healthmonitors"))
		for _, reason := range []string{"LoadBalancerIPNotApplied", "LoadBalancerHealthMonitorMissing", "LoadBalancerSingleStack"} {
			w.event("plain", reason)
		}
		w.assertAtRest()

		w.change("internal-dns", cluster.At(""))
		assert.Equal(w, "10.0.1.1", cluster.Address(w.change("internal-dns", cluster.At("10.0.1.1"))), "as the Event says")
	})
}

func TestANewClusterNameOrIDRenamesAndRetags(t *testing.T) {
	for _, isAdoptedFirst := range []bool{true, false} {
		simulate(t, func(w *world) {
			legacy := loadLegacy()
			if !isAdoptedFirst {
				beforeTags(legacy)
			}
			w.inherit(legacy)
			if isAdoptedFirst {
				w.start()
				time.Sleep(settling)
			}
			before := w.ids("loadbalancers", "listeners", "pools", "floatingips")
			id := uuid.NewUUID()
			w.stop()
			w.clusterName = "prod"
			w.alter("kubernetes", func(s *v1.Service) { s.UID = id })
			w.start()
			lb := w.byID("loadbalancers", cluster.LoadBalancerID(w.settled("plain")))

			assert.Equal(w, before, w.ids("loadbalancers", "listeners", "pools", "floatingips"))
			assert.Equal(w, "kube_service_prod_default_plain", lb["name"])
			for _, o := range slices.Concat(w.cloud.List("loadbalancers"), w.cloud.List("listeners")) {
				assert.NotContains(w, fmt.Sprint(o["tags"]), "kube_service_kubernetes")
			}
			assert.Equal(w, 1, strings.Count(fmt.Sprint(lb["tags"]), "_cluster_"))
			assert.Contains(w, lb["tags"], "openstack-ccm_cluster_"+string(id))
			w.event("plain", "LoadBalancerRename")
			w.withdraw(serviceNames(legacy.Services)...)
			assert.Equal(w, map[string]int{"floatingips": 1}, simcloud.Leftovers(w.cloud))
		})
	}
}

func (w *world) neighbour() *world {
	other := newWorld(w.ctx, w.T, w.cloud, w.trace)
	other.register(w.boot("neighbour").Name, cluster.Ready)
	other.start()
	return other
}

func TestAClusterOfTheSameNameTakesNothing(t *testing.T) {
	for _, isMarked := range []bool{true, false} {
		simulate(t, func(w *world) {
			w.inherit(loadLegacy())
			if isMarked {
				w.start()
				time.Sleep(settling)
			}
			theirs := func() (objects []object) {
				for _, table := range []string{"loadbalancers", "listeners", "pools", "members", "floatingips"} {
					objects = append(objects, w.cloud.List(table)...)
				}
				return objects
			}
			before := theirs()
			other := w.neighbour()
			s := other.expose("plain")
			assert.NotContains(w, []string{"", "203.0.113.248"}, cluster.Address(s))
			other.event("plain", "LoadBalancerNotOurs")
			other.withdraw("plain")
			assert.Equal(w, before, theirs())

			// Naming an ID is not enough to delete it, or to take its ports.
			other.expose("thief", with("load-balancer-id", cluster.LoadBalancerID(w.service("web"))), cluster.Ports("8080"))
			assert.Contains(w, other.event("thief", "LoadBalancerNotOurs").Message, "port 8080/TCP")
			other.withdraw("thief")
			assert.Equal(w, before, theirs())
		})
	}
}

func TestSharingWithAnotherClusterRenamesNothing(t *testing.T) {
	for _, otherName := range []string{"kubernetes", "other"} {
		serve(t, "", func(w *world) {
			s := w.expose("web")
			before := w.only("loadbalancers")
			other := w.neighbour()
			other.clusterName = otherName
			other.start()
			assert.Equal(w, cluster.Address(s), cluster.Address(other.expose("web", with("load-balancer-id", cluster.LoadBalancerID(s)), cluster.Ports("81"))))
			time.Sleep(10 * time.Minute)
			w.assertServes("web", "80 TCP>TCP "+both("30080"), "81 TCP>TCP [10.0.0.12:30081]")
			other.withdraw("web")
			assert.Equal(w, before["name"], w.only("loadbalancers")["name"])
			assert.ElementsMatch(w, before["tags"], w.only("loadbalancers")["tags"])
			w.assertServes("web", "80 TCP>TCP "+both("30080"))
		})
	}
}

func TestSharing(t *testing.T) {
	for _, order := range [][]string{{"owner", "second", "third"}, {"third", "second", "owner"}} {
		serve(t, "max-shared-lb=3", func(w *world) {
			shared := with("load-balancer-id", cluster.LoadBalancerID(w.expose("owner", with("x-forwarded-for", "true"))))
			w.expose("clash", shared)
			w.event("clash", "LoadBalancerNotOurs")
			w.expose("internal", shared, cluster.Internal, cluster.Ports("90"))
			w.event("internal", "LoadBalancerNotShareable")
			w.addService(cluster.NewService("second", shared, cluster.Ports("81")))
			assert.Equal(w, "203.0.113.10", cluster.Address(w.expose("third", shared, cluster.Ports("80/UDP"))))
			w.expose("fourth", shared, cluster.Ports("84"))
			assert.Contains(w, w.event("fourth", "LoadBalancerNotShareable").Message, "max-shared-lb")
			w.withdraw("clash", "internal", "fourth")
			w.assertServes("owner", "80 HTTP>HTTP "+both("30080")+" xff", "80 UDP>UDP "+both("30080"), "81 TCP>TCP "+both("30081"))

			for i, name := range order {
				assert.Len(w, w.cloud.List("listeners"), 3-i)
				assert.Equal(w, []string{"203.0.113.10"}, w.floatingAddresses())
				w.withdraw(name)
			}
			w.assertNothingLeft()
		})
	}
}

func TestALoadBalancerMadeElsewhereIsOnlyUsed(t *testing.T) {
	serve(t, "", func(w *world) {
		id := w.cloud.Put("loadbalancers", object{
			"name": "terraform", "provisioning_status": "ACTIVE", "vip_address": "10.0.1.1", "vip_port_id": "vip", "vip_subnet_id": simcloud.SubnetV4ID, "tags": []string{"team"},
		})
		w.cloud.Put("listeners", object{"loadbalancer_id": id, "protocol": "TCP", "protocol_port": 22})
		assert.Empty(w, cluster.Address(w.expose("web", with("load-balancer-id", id))))
		assert.Contains(w, w.warnings("web"), "has no floating IP")
		w.cloud.Set("floatingips", w.spareIP("203.0.113.100"), object{"port_id": "vip"})
		before := w.only("loadbalancers")
		assert.Equal(w, "203.0.113.100", cluster.Address(w.settled("web")))

		s := w.change("web", clusterIP)
		assert.Equal(w, map[string]string{"loadbalancer.openstack.org/load-balancer-id": id}, s.Annotations, "the user wrote that one")
		after := w.only("loadbalancers")
		delete(after, "updated_at")
		assert.Equal(w, before, after)
		assert.Equal(w, []string{"22 TCP"}, simcloud.Describe(w.cloud, id))
		assert.Equal(w, []string{"203.0.113.100"}, w.floatingAddresses())
	})
}

func TestWhatOthersAddToOurLoadBalancerStays(t *testing.T) {
	serve(t, "", func(w *world) {
		s := w.expose("web")
		listener := w.only("listeners")
		w.cloud.Set("listeners", simcloud.Text(listener, "id"), object{"tags": []string{"team"}})
		w.cloud.Put("listeners", object{"loadbalancer_id": cluster.LoadBalancerID(s), "name": "metrics", "protocol": "PROMETHEUS", "protocol_port": 9100})
		time.Sleep(6 * time.Minute)
		assert.ElementsMatch(w, append(simcloud.Texts(listener, "tags"), "team"), w.cloud.List("listeners")[0]["tags"])
		w.assertServes("web", "80 TCP>TCP "+both("30080"), "9100 PROMETHEUS")
	})
}

func TestMovingToASharedLoadBalancerLeavesNothingBehind(t *testing.T) {
	serve(t, "", func(w *world) {
		owner := w.expose("owner")
		w.expose("mover")
		shared := with("load-balancer-id", cluster.LoadBalancerID(owner))
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("mover", shared)), "its port is taken there")
		assert.Len(w, w.cloud.List("loadbalancers"), 2)
		assert.Equal(w, cluster.Address(owner), cluster.Address(w.change("mover", cluster.Ports("81"))))
		w.only("loadbalancers")
		w.only("floatingips")
	})
}

func TestARestoredServiceKeepsItsAddressOnRequest(t *testing.T) {
	serve(t, managedGroups, func(w *world) {
		backup := w.expose("web")
		takeOver := with("take-over-from", string(backup.UID))
		restored := func(name string) *v1.Service {
			return &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: backup.DeepCopy().Annotations}, Spec: backup.Spec}
		}
		w.stop()
		other := w.neighbour()
		other.configure("[LoadBalancer]\n" + managedGroups)
		other.addService(restored("web"))
		renamed := restored("renamed")
		takeOver(renamed)
		other.addService(renamed)
		assert.Empty(w, w.writesDuring(func() { time.Sleep(settling) }))
		assert.Contains(w, other.warnings("web"), "set the annotation loadbalancer.openstack.org/take-over-from to that UID")
		assert.Contains(w, other.warnings("web"), string(backup.UID))
		assert.Contains(w, other.warnings("renamed"), "had another namespace or name")
		other.withdraw("renamed")

		before := w.ids("loadbalancers", "listeners", "pools", "floatingips")
		assert.Equal(w, cluster.Address(backup), cluster.Address(other.change("web", takeOver)))
		assert.Equal(w, before, w.ids("loadbalancers", "listeners", "pools", "floatingips"))
		other.assertServes("web", "80 TCP>TCP [10.0.0.12:30080]")
		other.change("web", cluster.Without("take-over-from"))
		other.withdraw("web")
		w.assertNothingLeft()
	})
}

func TestAStaleIDWedgesNothing(t *testing.T) {
	serve(t, "", func(w *world) {
		s := w.expose("web", with("load-balancer-id", "long-gone"))
		assert.Equal(w, w.only("loadbalancers")["id"], cluster.LoadBalancerID(s))
		w.event("web", "LoadBalancerRecreated")
		assert.Empty(w, w.writesDuring(func() { w.change("web", with("load-balancer-id", "long-gone")) }), "as when git puts it back")

		assert.Empty(w, w.change("web", clusterIP).Annotations)
		w.assertNothingLeft()
		assert.NotEmpty(w, cluster.Address(w.change("web", func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeLoadBalancer })))

		w.cloud.Remove("loadbalancers", cluster.LoadBalancerID(w.service("web")))
		w.withdraw("web")
		w.assertNothingLeft()
	})
}

func TestTheWrongProjectMakesAndForgetsNothing(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.expose("deleted")
		assert.Empty(w, w.writesDuring(func() {
			w.configure("username=other\ntenant-name=other")
			time.Sleep(settling)
			assert.NotEmpty(w, w.change("deleted", deleting).Finalizers)
		}))
		assert.Contains(w, w.event("web", "LoadBalancerNotOurs").Message, "is not in project "+simcloud.OtherProjectID)
	})
}
