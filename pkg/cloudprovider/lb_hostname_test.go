package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests are of Services whose status has a host name. Their address is only in an annotation, which their author can write too.

var byHostname = with("hostname", "shop.example.com")

// posingAs asks for an address, and forges the record of having it.
func posingAs(address string) option {
	return func(s *v1.Service) {
		byHostname(s)
		cluster.At(address)(s)
		with("load-balancer-address", address)(s)
	}
}

func TestADetachedAddressStaysWithAServiceThatPublishesAHostname(t *testing.T) {
	const address = "203.0.113.100"
	for name, thief := range map[string]func(*world){
		"a new Service": func(w *world) { w.expose("thief", cluster.At(address)) },
		"one that forges the annotation": func(w *world) {
			w.expose("thief", byHostname)
			w.change("thief", posingAs(address))
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The owner's drift check and the sharer's come in either order.
			serveUntraced(t, func(w *world) {
				id := w.spareIP(address)
				web := w.expose("web", cluster.At(address), byHostname)
				w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(web)), cluster.Ports("81"))
				portID := w.byID("floatingips", id)["port_id"]
				w.cloud.Set("floatingips", id, object{"port_id": nil})
				thief(w)
				assert.Contains(w, w.warnings("thief"), "is the address of Service default/")

				w.withdraw("thief")
				time.Sleep(10 * time.Minute)
				assert.Equal(w, portID, w.byID("floatingips", id)["port_id"], "its sharer does not keep it from it: %s", w.warnings("web"))
			})
		})
	}
}

func TestADetachedAddressIsNotTakenFromAHostnameServiceThatHasNoSharer(t *testing.T) {
	serve(t, "", func(w *world) {
		id := w.spareIP("203.0.113.100")
		w.expose("web", cluster.At("203.0.113.100"), byHostname)
		w.cloud.Set("floatingips", id, object{"port_id": nil})
		assert.Empty(w, cluster.Address(w.expose("thief", cluster.At("203.0.113.100"))))
		assert.Contains(w, w.warnings("thief"), "is the address of Service default/web")
	})
}

func TestAServiceCannotReserveAnAddressByItsAnnotation(t *testing.T) {
	serve(t, "", func(w *world) {
		w.spareIP("203.0.113.100")
		w.expose("squatter", inOtherNamespace, byHostname)
		w.change("squatter", posingAs("203.0.113.100"), with("x-forwarded-for", "a value that freezes it"))
		assert.Equal(w, "203.0.113.100", cluster.Address(w.expose("web", cluster.At("203.0.113.100"))), w.warnings("web"))
	})
}

func TestAHostnameServiceOnANamedPortCanBecomeInternal(t *testing.T) {
	serve(t, "", func(w *world) {
		id := w.spareIP("203.0.113.100")
		w.expose("web", with("port-id", w.sparePort("10.0.1.1")), cluster.At("203.0.113.100"), byHostname)
		w.change("web", cluster.Internal, cluster.At(""))
		assert.Empty(w, simcloud.Text(w.byID("floatingips", id), "port_id"), w.warnings("web"))
	})
}

func TestAHostnameIsNoWayToMakeAnInternalSharerPublic(t *testing.T) {
	serve(t, "", func(w *world) {
		owner := w.expose("owner", cluster.Internal, byHostname)
		vip := simcloud.Text(w.only("loadbalancers"), "vip_address")
		w.halt()
		w.joinUnderOCCM(cluster.NewService("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Internal, cluster.Ports("81")), vip)
		w.start()
		w.settled("sharer")
		w.change("owner", external, cluster.Without("load-balancer-address"))
		assert.Empty(w, w.floatingAddresses())
		assert.Contains(w, w.warnings("owner"), "would make the internal Service default/sharer public")
	})
}
