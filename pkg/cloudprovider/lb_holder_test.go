package cloudprovider

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests are of a floating IP that a Service uses, and that was not allocated for it.

const spareAddress = "203.0.113.100"

func (w *world) floatingIP(address string) object {
	w.Helper()
	ips := simcloud.Where(w.cloud, "floatingips", "floating_ip_address", address)
	require.Len(w, ips, 1, "%s is released", address)
	return ips[0]
}

func (w *world) detachByHand(address string) {
	w.cloud.Set("floatingips", simcloud.Text(w.floatingIP(address), "id"), object{"port_id": nil})
}

func (w *world) vipPortOf(name string) string {
	return simcloud.Text(w.byID("loadbalancers", cluster.LoadBalancerID(w.service(name))), "vip_port_id")
}

func (w *world) assertLeadsTo(address, name string) {
	w.Helper()
	time.Sleep(15 * time.Minute)
	assert.Equal(w, w.vipPortOf(name), w.floatingIP(address)["port_id"], w.warnings(name))
}

// handOver moves the address that was allocated for "first" to "second", as the manual says.
func (w *world) handOver(second ...option) (address string) {
	w.spareIP(spareAddress)
	address = cluster.Address(w.expose("first", with("keep-floatingip", "true")))
	w.change("first", cluster.At(spareAddress))
	w.expose("second", append(second, cluster.At(address))...)
	return address
}

func TestAnAddressThatWasHandedOverStaysWithItsUser(t *testing.T) {
	stopKeeping := cluster.Without("keep-floatingip")
	for name, harm := range map[string]func(w *world, address string){
		"the first asks for it again": func(w *world, address string) {
			w.detachByHand(address)
			w.change("first", cluster.At(address))
		},
		"the first forges its record": func(w *world, address string) {
			w.change("first", byHostname)
			w.detachByHand(address)
			w.change("first", posingAs(address))
		},
		"the first is deleted while it is detached": func(w *world, address string) {
			w.change("first", stopKeeping)
			w.detachByHand(address)
			w.withdraw("first")
		},
		"the first names its port, and is deleted": func(w *world, _ string) {
			w.change("first", stopKeeping, with("port-id", w.vipPortOf("second")))
			w.withdraw("first")
		},
	} {
		for status, second := range map[string][]option{"an address": nil, "a host name": {byHostname}} {
			t.Run(name+", and the second publishes "+status, func(t *testing.T) {
				serveUntraced(t, func(w *world) {
					address := w.handOver(second...)
					harm(w, address)
					w.assertLeadsTo(address, "second")
				})
			})
		}
	}
}

func TestASharerDoesNotTakeItsOwnersAddressToALoadBalancerOfItsOwn(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.spareIP(spareAddress)
		id := cluster.LoadBalancerID(w.expose("owner", cluster.At(spareAddress)))
		w.expose("sharer", with("load-balancer-id", id), cluster.Ports("81"))
		w.cloud.Remove("loadbalancers", id)
		w.detachByHand(spareAddress)
		assert.NotEqual(w, spareAddress, cluster.Address(w.change("sharer", cluster.Sticky)))
		w.assertLeadsTo(spareAddress, "owner")
	})
}

func TestAHostnameServiceGetsItsUnlistedAddressBack(t *testing.T) {
	for name, asked := range map[string]string{"it asks for it": spareAddress, "it no longer does": ""} {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				w.spareIP(spareAddress)
				w.expose("web", byHostname, cluster.At(spareAddress))
				w.change("web", cluster.At(asked))
				w.configure("[LoadBalancer]\n" + isolation)
				time.Sleep(settling)
				w.detachByHand(spareAddress)
				w.assertLeadsTo(spareAddress, "web")
			})
		})
	}
}

func TestAnAddressIsLeftAsItWasFound(t *testing.T) {
	for name, leave := range map[string]func(w *world){
		"for another": func(w *world) { w.spareIP("203.0.113.101"); w.change("web", cluster.At("203.0.113.101")) },
		"for the VIP": func(w *world) { w.change("web", cluster.Internal, cluster.At("")) },
		"by deletion": func(w *world) { w.withdraw("web") },
		"by its type": func(w *world) { w.change("web", clusterIP) },
	} {
		t.Run(name, func(t *testing.T) {
			serveUntraced(t, func(w *world) {
				w.cloud.Set("floatingips", w.spareIP(spareAddress), object{"tags": []any{"theirs"}})
				tags := func() string { return strings.Join(simcloud.Texts(w.floatingIP(spareAddress), "tags"), " ") }
				web := w.expose("web", cluster.At(spareAddress))
				assert.Equal(w, "theirs openstack-ccm_user_"+string(web.UID), tags())
				leave(w)
				assert.Equal(w, "theirs", tags())
			})
		})
	}
}
