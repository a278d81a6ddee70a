package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestAnAddressAloneClaimsNothing(t *testing.T) {
	simulate(t, func(w *world) {
		w.inherit(loadLegacy())
		before := w.byID("loadbalancers", cluster.LoadBalancerID(w.service("plain")))
		other := w.neighbour()
		other.expose("plain", func(s *v1.Service) { s.Status = w.service("plain").Status })
		assert.NotEqual(w, before["id"], cluster.LoadBalancerID(other.service("plain")), "it forwards to none of this cluster's Nodes")
		other.assertServes("plain", "80 TCP>TCP [10.0.0.13:30080]")
		assert.Equal(w, "203.0.113.10", cluster.Address(other.service("plain")))
		other.withdraw("plain")
		assert.Equal(w, before, w.byID("loadbalancers", simcloud.Text(before, "id")))
		assert.Contains(w, w.floatingAddresses(), "203.0.113.248")
	})
}

func TestASharerCannotTakeOverFromTheOwner(t *testing.T) {
	serve(t, "", func(w *world) {
		owner := w.expose("owner")
		other := w.neighbour()
		other.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))
		other.change("sharer", with("take-over-from", string(owner.UID)))
		assert.Contains(w, other.warnings("sharer"), "had another namespace or name")
		other.withdraw("sharer")
		w.assertServes("owner", "80 TCP>TCP "+both("30080"))
	})
}

func TestASharerThatDropsTheAnnotationGetsItsOwn(t *testing.T) {
	serve(t, "", func(w *world) {
		owner := w.expose("owner")
		w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("81"))
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("sharer", cluster.Without("load-balancer-id"))))
		w.assertServes("owner", "80 TCP>TCP "+both("30080"))
		w.assertServes("sharer", "81 TCP>TCP "+both("30081"))
	})
}

func TestPoolsFollowNodesWhileAnIDCannotBeUsed(t *testing.T) {
	serve(t, "", func(w *world) {
		id := cluster.LoadBalancerID(w.expose("web"))
		w.change("web", with("load-balancer-id", cluster.LoadBalancerID(w.expose("same-port"))))
		w.register(w.boot("late").Name)
		time.Sleep(5 * time.Minute)
		assert.Equal(w, []string{"80 TCP>TCP [10.0.0.10:30080 10.0.0.11:30080 10.0.0.12:30080]"}, simcloud.Describe(w.cloud, id))
	})
}
