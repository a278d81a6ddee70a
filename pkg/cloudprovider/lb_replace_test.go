package cloudprovider

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var (
	allowReplace = with("allow-replace", "true")
	largeFlavor  = with("flavor-id", "large")
)

// servedBy returns the load balancer that the one floating IP leads to.
func (w *world) servedBy() object {
	w.Helper()
	lbs := simcloud.Where(w.cloud, "loadbalancers", "vip_port_id", w.only("floatingips")["port_id"])
	require.Len(w, lbs, 1, "the floating IP leads nowhere")
	return lbs[0]
}

// watchServing requires, twice a second for a while, that the floating IP leads to both Nodes.
func (w *world) watchServing(duration time.Duration) {
	w.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		lines := simcloud.Describe(w.cloud, simcloud.Text(w.servedBy(), "id"))
		require.Len(w, lines, 1)
		require.Contains(w, lines[0], both("30080"))
	}
}

func (w *world) assertReplaced(before *v1.Service) {
	w.Helper()
	after := w.service("web")
	assert.Equal(w, before.Status.LoadBalancer, after.Status.LoadBalancer)
	assert.NotEqual(w, cluster.LoadBalancerID(before), cluster.LoadBalancerID(after))
	assert.Equal(w, cluster.LoadBalancerID(after), w.only("loadbalancers")["id"], w.warnings("web"))
	assert.Equal(w, cluster.LoadBalancerID(after), w.servedBy()["id"])
}

func TestALoadBalancerIsReplacedUnderItsAddress(t *testing.T) {
	for name, c := range map[string]struct {
		change       option
		field, value string
	}{
		"flavor":   {largeFlavor, "flavor_id", "large"},
		"zone":     {with("availability-zone", "az2"), "availability_zone", "az2"},
		"provider": {with("lb-provider", "ovn"), "provider", "ovn"},
		"subnet":   {with("subnet-id", "other"), "vip_subnet_id", "other"},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, managedGroups, func(w *world) {
				w.cloud.Put("subnets", object{"id": "other", "network_id": simcloud.PrivateNetworkID, "cidr": "10.7.0.0/24"})
				before := w.expose("web", with("member-subnet-id", simcloud.SubnetV4ID))
				assert.Empty(w, w.writesDuring(func() { w.change("web", c.change) }))
				assert.Regexp(w, fmt.Sprintf(`LoadBalancerNotReplaced: .* is %q, .*allow-replace`, c.value), w.warnings("web"))
				w.assertConditions("web", "True EnsuredLoadBalancer", "True LoadBalancerNotReplaced")

				w.alter("web", allowReplace)
				w.watchServing(45 * time.Second)
				assert.Equal(w, c.value, w.servedBy()[c.field])
				assert.Len(w, w.cloud.List("loadbalancers"), 2, "the old one drains")
				assert.Contains(w, w.rules(), "ingress 30080/tcp 10.0.0.0/20", "and can still reach the Nodes")
				w.watchServing(settling)
				w.assertReplaced(before)
				assert.Len(w, w.rules(), 1)
				assert.Contains(w, fmt.Sprint(w.events("web", "UpdatedLoadBalancer")), "Moved the floating IP")
				w.assertConditions("web", "True EnsuredLoadBalancer", "False EnsuredLoadBalancer")
				w.assertAtRest()
				w.withdraw("web")
				w.assertNothingLeft()
			})
		})
	}
}

func TestAReplacementThatWouldChangeAnAddressIsRefused(t *testing.T) {
	for why, prepare := range map[string]func(w *world){
		"is internal":  func(w *world) { w.expose("web", cluster.Internal) },
		"IPv6 address": func(w *world) { w.expose("web", cluster.Families(v1.IPv4Protocol, v1.IPv6Protocol)) },
		"others have listeners": func(w *world) {
			w.expose("mail", cluster.Ports("25"), with("load-balancer-id", cluster.LoadBalancerID(w.expose("web"))))
		},
		"only shares it": func(w *world) {
			w.expose("web", with("load-balancer-id", cluster.LoadBalancerID(w.expose("mail", cluster.Ports("25")))))
		},
	} {
		t.Run(why, func(t *testing.T) {
			serve(t, "", func(w *world) {
				prepare(w)
				assert.Empty(w, w.writesDuring(func() { w.change("web", allowReplace, largeFlavor) }))
				assert.Regexp(w, "LoadBalancerNotReplaced: .*cannot be replaced, since .*"+why, w.warnings("web"))
			})
		})
	}
}

// replaceAt runs a replacement from amphora to ovn, which changes the security group too.
func replaceAt(t *testing.T, disturb func(w *world, before *v1.Service)) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		w.configure("[LoadBalancer]\n" + managedGroups)
		w.start()
		w.join(2)
		before := w.expose("web")
		disturb(w, before)
		w.withdraw("web")
		w.assertNothingLeft()
	})
}

var toOVN = []option{allowReplace, with("lb-provider", "ovn")}

func TestAReplacementSurvivesAFaultAtEveryWrite(t *testing.T) {
	var writes []string
	replaceAt(t, func(w *world, _ *v1.Service) {
		writes = w.writesDuring(func() {
			w.alter("web", toOVN...)
			time.Sleep(3 * time.Minute)
		})
	})
	require.GreaterOrEqual(t, len(writes), 8, "a load balancer, a rule, a listener, a pool, members, the move, and two deletions")

	for name, fault := range map[string]simcloud.Fault{
		"refused":               {Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal},
		"failed":                {Status: http.StatusInternalServerError},
		"done, but not told so": {Status: http.StatusGatewayTimeout, IsCarriedOut: true},
		"done, and killed":      {Hangs: true, IsCarriedOut: true},
	} {
		for n := range cases(len(writes)) {
			t.Run(fmt.Sprint(name, " ", n), func(t *testing.T) {
				t.Log(writes[n])
				replaceAt(t, func(w *world, before *v1.Service) {
					fault.OnlyWrites = true
					fault.After = n
					fault.Times = 1
					w.cloud.Inject(fault)
					w.alter("web", toOVN...)
					w.watchServing(2 * time.Minute)
					if fault.Hangs {
						w.start()
					}
					w.watchServing(2 * time.Minute)
					time.Sleep(5 * time.Minute)
					w.assertReplaced(before)
					assert.Equal(w, []string{"ingress 30080/tcp 0.0.0.0/0"}, w.rules())
				})
			})
		}
	}
}

func TestAReplacementCanBeGivenUpAtAnyMoment(t *testing.T) {
	for name, giveUp := range map[string]option{
		"no longer allowed":  cluster.Without("allow-replace"),
		"the value put back": with("lb-provider", "amphora"),
		"deleted":            func(*v1.Service) {},
	} {
		for n := range cases(11) {
			after := time.Duration(1+3*n) * time.Second
			t.Run(fmt.Sprint(name, " after ", after), func(t *testing.T) {
				replaceAt(t, func(w *world, before *v1.Service) {
					w.alter("web", toOVN...)
					time.Sleep(after)
					w.halt()
					hasMoved := w.servedBy()["provider"] == "ovn"
					w.alter("web", giveUp)
					w.start()
					if name == "deleted" {
						return
					}
					w.watchServing(4 * time.Minute)
					assert.Equal(w, before.Status.LoadBalancer, w.service("web").Status.LoadBalancer)
					assert.Equal(w, w.only("loadbalancers")["id"], cluster.LoadBalancerID(w.service("web")))
					assert.Equal(w, hasMoved && name == "no longer allowed", w.servedBy()["provider"] == "ovn")
				})
			})
		}
	}
}

func TestTheAddressWaitsUntilTheNewMonitorFindsAMember(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		setOnline := func() {
			for _, id := range w.ids("members") {
				w.cloud.Set("members", id, object{"operating_status": "ONLINE"})
			}
		}
		w.change("web", with("enable-health-monitor", "true"))
		setOnline()
		w.alter("web", allowReplace, largeFlavor)
		time.Sleep(20 * time.Minute)
		assert.Equal(w, cluster.LoadBalancerID(before), w.servedBy()["id"])
		assert.Regexp(w, "still serves, and its replacement is held up: .*has found no member of port 80/TCP well", w.warnings("web"))
		w.assertConditions("web", "True EnsuredLoadBalancer", "True LoadBalancerReplacing")

		setOnline()
		time.Sleep(7 * time.Minute)
		w.assertReplaced(before)
	})
}

func TestASuccessorThatBreaksLeavesTheOldOneServing(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = true })
		w.alter("web", allowReplace, largeFlavor)
		time.Sleep(time.Hour)
		assert.Equal(w, cluster.LoadBalancerID(before), w.servedBy()["id"])
		assert.Contains(w, w.warnings("web"), "the new one went into ERROR")
		assert.Less(w, w.posts("loadbalancers"), 20, "the tries thin out")

		w.cloud.Configure(func(s *simcloud.Settings) { s.BreaksNewLoadBalancers = false })
		time.Sleep(15 * time.Minute)
		w.assertReplaced(before)
	})
}

func TestTheOldOneFollowsTheNodesWhileItsSuccessorIsBuilt(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.CreateTime = 4 * time.Minute })
		w.alter("web", allowReplace, largeFlavor)
		time.Sleep(30 * time.Second)
		w.adopt("late")
		time.Sleep(10 * time.Second)
		w.assertServes("web", "80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]")
		time.Sleep(6 * time.Minute)
		w.assertReplaced(before)
	})
}

func TestASuccessorCanDoWhatTheOldProviderCannot(t *testing.T) {
	serve(t, "", func(w *world) {
		before := w.expose("web", with("lb-provider", "ovn"))
		w.alter("web", allowReplace, with("lb-provider", "amphora"), with("x-forwarded-for", "true"))
		w.watchServing(4 * time.Minute)
		w.assertReplaced(before)
		w.assertServes("web", "80 HTTP>HTTP "+both("30080")+" xff")
	})
}

// Octavia may show a setting in other words than it was given.
func TestALoadBalancerIsReplacedOnlyOnceForTheSameSettings(t *testing.T) {
	replaceAt(t, func(w *world, _ *v1.Service) {
		w.change("web", allowReplace, with("availability-zone", "AZ2"))
		time.Sleep(settling)
		w.cloud.Set("loadbalancers", simcloud.Text(w.only("loadbalancers"), "id"), object{"availability_zone": "az2"})
		w.assertAtRest()
	})
}

func TestTheOldOneKeepsItsRuleWhenTheMemberSubnetFollowsSubnetID(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.cloud.Put("subnets", object{"id": "other", "network_id": simcloud.PrivateNetworkID, "cidr": "10.7.0.0/24"})
		w.alter("web", allowReplace, with("subnet-id", "other"))
		for len(w.cloud.List("loadbalancers")) > 1 || w.servedBy()["id"] == cluster.LoadBalancerID(before) {
			if w.servedBy()["id"] == cluster.LoadBalancerID(before) {
				require.Contains(w, w.rules(), "ingress 30080/tcp 10.0.0.0/20")
			}
			require.Less(w, time.Since(before.CreationTimestamp.Time), time.Hour)
			time.Sleep(time.Second)
		}
		assert.Equal(w, []string{"ingress 30080/tcp 10.7.0.0/24"}, w.rules())
	})
}

func TestAnIgnoredLoadBalancerIPStaysIgnoredOnTheSuccessor(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.halt()
		lb := w.only("loadbalancers")
		w.cloud.Set("loadbalancers", simcloud.Text(lb, "id"), object{"tags": append(lb["tags"].([]any), "openstack-ccm_ignored-ip_203.0.113.99")})
		w.alter("web", cluster.At("203.0.113.99"), allowReplace, largeFlavor)
		w.start()
		time.Sleep(4 * time.Minute)
		w.assertReplaced(before)
	})
}

func TestALoadBalancerInErrorCanBeReplaced(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.cloud.Set("loadbalancers", cluster.LoadBalancerID(before), object{"provisioning_status": "ERROR"})
		w.alter("web", allowReplace, largeFlavor)
		time.Sleep(5 * time.Minute)
		w.assertReplaced(before)
	})
}

// ovn shows every member as ONLINE from the moment that it has a monitor.
func TestANewMonitorGetsTheTimeToFindItsMembersDown(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		setMembers := func(status string) {
			for _, id := range w.ids("members") {
				w.cloud.Set("members", id, object{"operating_status": status})
			}
		}
		w.alter("web", append([]option{with("enable-health-monitor", "true")}, toOVN...)...)
		for range 40 * 4 {
			setMembers("ONLINE")
			time.Sleep(250 * time.Millisecond)
		}
		require.Len(w, w.cloud.List("healthmonitors"), 2)
		assert.Equal(w, cluster.LoadBalancerID(before), w.servedBy()["id"])
		time.Sleep(3 * time.Minute)
		w.assertReplaced(before)
	})
}

func TestUnderACapTheMembersOfBothKeepTheGroup(t *testing.T) {
	replaceAt(t, func(w *world, before *v1.Service) {
		w.change("web", with("max-members", "2"), with("enable-health-monitor", "true"))
		for i := range 40 {
			w.adopt(fmt.Sprint("late-", i))
		}
		for _, id := range w.ids("members") {
			w.cloud.Set("members", id, object{"operating_status": "ONLINE"})
		}
		w.change("web", allowReplace, largeFlavor)
		require.Len(w, w.cloud.List("members"), 4)
		assert.Empty(w, w.writesDuring(func() { time.Sleep(time.Minute) }))
		assert.Equal(w, cluster.LoadBalancerID(before), w.servedBy()["id"])
		assert.Subset(w, w.grouped(), membersIn(w.cloud))
	})
}

func TestTrafficFollowsAPodAtAnyMomentOfAReplacement(t *testing.T) {
	for after := time.Second; after < time.Minute; after += 4 * time.Second {
		simulateUntraced(t, func(w *world) {
			w.start()
			w.join(2)
			w.exposeLocal(cluster.Ports("80", "81", "82"), with("enable-health-monitor", "false"), with("max-members", "1"))
			w.cloud.Configure(func(s *simcloud.Settings) { s.ChangeTime = 3 * time.Second })
			w.alter("web", allowReplace, largeFlavor)
			time.Sleep(after)
			w.placePods("web", "node-1")
			// That is a write for each pool, and the one to the successor that may be under way.
			time.Sleep(16 * time.Second)
			for range 2 * 90 {
				require.NotContains(w, fmt.Sprint(simcloud.Describe(w.cloud, simcloud.Text(w.servedBy(), "id"))), "10.0.0.10", "after %s", after)
				time.Sleep(500 * time.Millisecond)
			}
			assert.Equal(w, "large", w.servedBy()["flavor_id"])
		})
	}
}
