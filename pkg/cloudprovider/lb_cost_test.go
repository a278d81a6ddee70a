package cloudprovider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const driftPeriod = 5 * time.Minute

// serveInACrowd is serveUntraced in a project with 300 load balancers and 300 floating IPs of others.
func serveInACrowd(t *testing.T, test func(w *world)) {
	t.Helper()
	serveUntraced(t, func(w *world) {
		w.cloud.PutOthersLoadBalancers(300)
		w.cloud.PutOthersFloatingIPs(300)
		test(w)
	})
}

// addServices adds some, with a pause after each, and returns their names.
func (w *world) addServices(count int, pause time.Duration, options ...option) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("web-", i))
		w.addService(cluster.NewService(names[i], options...))
		time.Sleep(pause)
	}
	return names
}

func (w *world) requirePublished(names []string) {
	w.Helper()
	for _, name := range names {
		require.NotEmpty(w, cluster.Address(w.service(name)), w.warnings(name))
	}
}

func (w *world) loadBalancersOf(name string) []object {
	return simcloud.Where(w.cloud, "loadbalancers", "name", "kube_service_kubernetes_default_"+name)
}

func memberLists(requests []simcloud.Request) int {
	return len(slices.DeleteFunc(requests, func(r simcloud.Request) bool { return r.IsWrite() || !strings.HasSuffix(r.Path, "/members") }))
}

func TestTwoHundredIdleServicesCostAtMost600ReadsAnHour(t *testing.T) {
	serveUntraced(t, func(w *world) {
		names := w.addServices(200, 0, cluster.Ports("80", "443"))
		time.Sleep(2*driftPeriod - time.Minute)
		w.requirePublished(names)

		before := len(w.cloud.Requests())
		assert.Empty(w, w.writesDuring(func() { time.Sleep(time.Hour) }))
		requests := w.cloud.Requests()[before:]
		w.Log(len(requests), "reads")
		assert.LessOrEqual(w, len(requests), 600)
		assert.Equal(w, 12, simcloud.ProjectLists(requests, "listeners"), "each check reads all at once")
	})
}

func TestServicesComeAndGoWithoutListingWhatOthersHave(t *testing.T) {
	for _, pause := range []time.Duration{0, 100 * time.Millisecond, 15 * time.Second} {
		serveInACrowd(t, func(w *world) {
			before := simcloud.Leftovers(w.cloud)
			requests := w.callsDuring(func() {
				names := w.addServices(10, pause, cluster.Ports("80", "443"), cluster.Local)
				time.Sleep(settling)
				w.requirePublished(names)
				w.register(w.boot("late").Name, cluster.Ready)
				time.Sleep(driftPeriod)
				for _, name := range names {
					w.alter(name, deleting)
					time.Sleep(pause)
				}
				time.Sleep(settling)
			})
			assert.Equal(w, before, simcloud.Leftovers(w.cloud))
			for _, collection := range []string{"loadbalancers", "listeners", "pools", "floatingips"} {
				assert.LessOrEqual(w, simcloud.ProjectLists(requests, collection), 5, "%s, with pauses of %s", collection, pause)
			}
		})
	}
}

func TestInACrowdACreateWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		serveInACrowd(t, func(w *world) {
			w.expose("first")
			w.cloud.Inject(simcloud.Fault{Method: http.MethodPost, Path: "loadbalancers", Times: 1, Status: http.StatusGatewayTimeout, IsCarriedOut: true})
			w.addService(cluster.NewService("web"))
			time.Sleep(time.Second)
			if crashes {
				w.start()
			}
			time.Sleep(2 * time.Minute)
			require.Len(w, w.loadBalancersOf("web"), 1)
			assert.Equal(w, w.loadBalancersOf("web")[0]["id"], cluster.LoadBalancerID(w.service("web")))
			assert.Len(w, slices.DeleteFunc(w.cloud.Writes(), func(r simcloud.Request) bool { return !strings.HasSuffix(r.Path, "/loadbalancers") }), 2)
		})
	}
}

func TestInACrowdANamesakeIsReportedHoweverNewItIs(t *testing.T) {
	serveInACrowd(t, func(w *world) {
		w.expose("first")
		id := w.cloud.Put("loadbalancers", object{"name": "kube_service_kubernetes_default_web", "provisioning_status": "ACTIVE"})
		assert.NotContains(w, []string{"", id}, cluster.LoadBalancerID(w.expose("web")))
		assert.Contains(w, w.event("web", "LoadBalancerNotOurs").Message, id)
	})
}

// The in-tree provider's name is the one thing that ties such a load balancer to its Service.
func TestInACrowdALoadBalancerWithNoTagIsAdoptedUnlessItHasGone(t *testing.T) {
	const uid = "11111111-2222-4333-8444-555555555555"
	for _, isGone := range []bool{false, true} {
		serveInACrowd(t, func(w *world) {
			id := w.cloud.Put("loadbalancers", object{
				"name": "a1111111122224333844455555555555", "provisioning_status": "ACTIVE", "admin_state_up": true, "vip_address": "10.0.1.1", "vip_subnet_id": simcloud.SubnetV4ID,
			})
			w.expose("first")
			if isGone {
				w.cloud.Remove("loadbalancers", id)
			}
			s := w.expose("web", cluster.Internal, func(s *v1.Service) { s.UID = uid })
			assert.Equal(w, !isGone, cluster.LoadBalancerID(s) == id)
			w.assertServes("web", "80 TCP>TCP "+both("30080"))
		})
	}
}

// The last list of the project's is from before they came, so only a new one finds them by their names and addresses.
func TestInACrowdEveryNamingIsAdoptedInPlace(t *testing.T) {
	for name, rename := range namings {
		simulateUntraced(t, func(w *world) {
			w.cloud.PutOthersLoadBalancers(300)
			w.cloud.PutOthersFloatingIPs(300)
			w.configure(occm.Config)
			w.start()
			w.expose("first")
			w.withdraw("first")

			legacy := loadLegacy()
			rename(legacy)
			writes := w.writesDuring(func() { w.inherit(legacy) })
			assert.NotContains(w, writes, "POST /load-balancer/v2.0/lbaas/loadbalancers", name)
			for _, s := range legacy.Services {
				assert.Equal(w, cluster.Address(s), cluster.Address(w.service(s.Name)), "%s: %s", name, s.Name)
				assert.NotEmpty(w, cluster.LoadBalancerID(w.service(s.Name)), "%s: %s", name, s.Name)
			}
		})
	}
}

// The tags of 100 Services take two requests, and each answer has the load balancer that the first and the last share.
func TestALoadBalancerThatIsListedTwiceIsNotTakenForTwo(t *testing.T) {
	withUID := func(uid types.UID) option { return func(s *v1.Service) { s.UID = uid } }
	serveInACrowd(t, func(w *world) {
		owner := w.expose("owner", withUID("00000000-0000-4000-8000-000000000000"))
		w.expose("sharer", withUID("ffffffff-ffff-4fff-8fff-ffffffffffff"), with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))
		names := w.addServices(100, 0)
		time.Sleep(driftPeriod)
		w.requirePublished(names)
		assert.Empty(w, w.writesDuring(func() { time.Sleep(driftPeriod) }))
	})
}

// serveChecked gives a test a Service whose members a drift check has just gone by without reading them.
func serveChecked(t *testing.T, test func(w *world, memberID string)) {
	t.Helper()
	serveUntraced(t, func(w *world) {
		w.expose("web")
		time.Sleep(driftPeriod)
		require.Zero(w, memberLists(w.callsDuring(func() { time.Sleep(driftPeriod) })))
		test(w, w.ids("members")[0])
	})
}

// editUnseen changes a member, and leaves no sign of it on its load balancer.
func (w *world) editUnseen(memberID string, fields object) {
	lb := w.only("loadbalancers")
	w.cloud.Set("members", memberID, fields)
	w.cloud.Set("loadbalancers", simcloud.Text(lb, "id"), object{"updated_at": lb["updated_at"]})
}

func TestAChangedMemberIsPutBackInTime(t *testing.T) {
	stranger := object{"address": "10.0.0.99"}
	for name, c := range map[string]struct {
		change func(w *world, memberID string)
		within time.Duration
	}{
		"through the API":                         {func(w *world, id string) { w.cloud.Set("members", id, stranger) }, driftPeriod},
		"with no sign but the pool's list of IDs": {func(w *world, id string) { w.cloud.Remove("members", id) }, driftPeriod},
		"with no sign but the pool's status": {func(w *world, id string) {
			w.editUnseen(id, stranger)
			w.cloud.Set("pools", w.ids("pools")[0], object{"operating_status": "DEGRADED"})
		}, driftPeriod},
		"on a cloud that shows no times": {func(w *world, id string) {
			w.cloud.Set("loadbalancers", w.ids("loadbalancers")[0], object{"updated_at": nil})
			time.Sleep(driftPeriod)
			w.editUnseen(id, stranger)
		}, driftPeriod},
		"with no sign at all": {func(w *world, id string) { w.editUnseen(id, stranger) }, 6*time.Hour + driftPeriod},
		"with no sign, before a pass that is no drift check": {func(w *world, id string) {
			w.editUnseen(id, stranger)
			w.alter("web", with("example.com/touch", "1"))
		}, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			serveChecked(t, func(w *world, memberID string) {
				c.change(w, memberID)
				time.Sleep(c.within)
				w.assertServes("web", "80 TCP>TCP "+both("30080"))
			})
		})
	}
}
