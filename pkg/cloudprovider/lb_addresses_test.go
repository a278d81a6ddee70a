package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var external = with(cluster.InternalAnnotation, "false")

func TestGoingInternalAndBack(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		assert.Equal(w, "10.0.8.10", cluster.Address(w.change("web", cluster.Internal)))
		assert.Empty(w, w.floatingAddresses())
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("web", external)))

		w.change("web", cluster.Internal, with("keep-floatingip", "true"))
		assert.Equal(w, []string{"203.0.113.11 free"}, w.floatingAddresses())
		assert.Equal(w, "203.0.113.11", cluster.Address(w.change("web", external)))

		w.configure("[LoadBalancer]\ninternal-lb=true")
		assert.Equal(w, "10.0.8.10", cluster.Address(w.settled("web")))
	})
}

func TestOnlyAFloatingIPAllocatedForTheServiceIsReleased(t *testing.T) {
	for _, lacking := range [][]string{nil, {"standard-attr-tag"}} {
		serve(t, "", func(w *world) {
			w.cloud.Configure(func(s *simcloud.Settings) { s.LacksExtensions = lacking })
			w.expose("web", with("keep-floatingip", "true"))
			w.withdraw("web")
			assert.Equal(w, "203.0.113.10", cluster.Address(w.expose("web", cluster.At("203.0.113.10"))))
			w.change("web", cluster.At(""))
			w.withdraw("web")
			assert.Equal(w, []string{"203.0.113.10 free"}, w.floatingAddresses(), "it was its namesake's")

			w.expose("unreadable")
			w.alter("unreadable", with("keep-floatingip", "yes"))
			w.expose("plain")
			w.withdraw("unreadable", "plain")
			assert.Equal(w, []string{"203.0.113.10 free", "203.0.113.11 free"}, w.floatingAddresses())

			w.expose("moved")
			w.cloud.Set("floatingips", simcloud.Text(w.cloud.List("floatingips")[2], "id"), object{"port_id": "a server's"})
			w.withdraw("moved")
			assert.Contains(w, w.floatingAddresses(), "203.0.113.13", "someone has put it to another use")
		})
	}
}

func TestLoadBalancerIPConverges(t *testing.T) {
	serve(t, "", func(w *world) {
		w.spareIP("203.0.113.100")
		w.spareIP("203.0.113.101")
		w.expose("web")
		assert.Equal(w, "203.0.113.100", cluster.Address(w.change("web", cluster.At("203.0.113.100"))))
		assert.Equal(w, "203.0.113.101", cluster.Address(w.change("web", cluster.At("203.0.113.101"))))
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101"}, w.floatingAddresses())

		assert.Equal(w, "203.0.113.101", cluster.Address(w.change("web", cluster.At("203.0.113.200"))), "the cloud refuses it")
		assert.Contains(w, w.warnings("web"), "spec.loadBalancerIP")
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101"}, w.floatingAddresses())
		assert.Empty(w, cluster.Address(w.expose("rival", cluster.At("203.0.113.101"))))
		assert.Contains(w, w.event("rival", "LoadBalancerIPNotApplied").Message, "in use")

		w.cloud.Configure(func(s *simcloud.Settings) { s.AllowsChosenFloatingIP = true })
		w.withdraw("rival")
		time.Sleep(5 * time.Minute)
		assert.Equal(w, "203.0.113.200", cluster.Address(w.service("web")))
		w.withdraw("web")
		assert.Equal(w, []string{"203.0.113.100 free", "203.0.113.101 free"}, w.floatingAddresses())
	})
}

func TestANewInternalAddressReplacesTheLoadBalancerOnceItWorks(t *testing.T) {
	serve(t, "", func(w *world) {
		assert.Equal(w, "10.0.1.1", cluster.Address(w.expose("web", cluster.Internal, cluster.At("10.0.1.1"))))
		for _, impossible := range []string{"10.0.0.10", "192.0.2.1"} {
			assert.Equal(w, "10.0.1.1", cluster.Address(w.change("web", cluster.At(impossible))))
			assert.Contains(w, w.warnings("web"), impossible)
		}
		writes := w.writesDuring(func() { assert.Equal(w, "10.0.1.2", cluster.Address(w.change("web", cluster.At("10.0.1.2")))) })
		assert.Contains(w, writes[len(writes)-1], "DELETE")
		assert.Equal(w, "10.0.1.2", w.only("loadbalancers")["vip_address"])
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
	})
}

func TestChoosingAFloatingSubnet(t *testing.T) {
	serve(t, "floating-subnet=ext-b\n[LoadBalancerClass \"c\"]\nfloating-subnet-tags=y", func(w *world) {
		for _, subnet := range []object{
			{"id": "s0", "name": "ext-full", "cidr": "198.18.0.0/30"},
			{"id": "s1", "name": "ext-a", "cidr": "198.18.1.0/24", "tags": []string{"x"}},
			{"id": "s2", "name": "ext-b", "cidr": "198.18.2.0/24", "tags": []string{"x", "y"}},
			{"id": "s3", "cidr": "198.18.3.0/24"},
		} {
			subnet["network_id"] = simcloud.PublicNetworkID
			w.cloud.Put("subnets", subnet)
		}
		name := func(v string) option { return with("floating-subnet", v) }
		tags := func(v string) option { return with("floating-subnet-tags", v) }
		for _, c := range []struct {
			options []option
			want    string
		}{
			{nil, "198.18.2."},
			{[]option{name("ext-*")}, "198.18.1."},
			{[]option{name("ext-{b,c}")}, "198.18.2."},
			{[]option{name("!ext-*")}, "198.18.3."},
			{[]option{name("~.*b")}, "198.18.2."},
			{[]option{name("!~ext-(a|full)")}, "198.18.2."},
			{[]option{tags("z,x")}, "198.18.1."},
			{[]option{tags("&x,y")}, "198.18.2."},
			{[]option{tags("!x,y")}, "198.18.3."},
			{[]option{tags("!&x,y")}, "198.18.1."},
			{[]option{name("ext-?"), tags("y")}, "198.18.2."},
			{[]option{with("floating-subnet-id", "s3"), name("ext-a")}, "198.18.3."},
			{[]option{with("class", "c"), name("ext-a")}, "198.18.2."},
		} {
			s := w.expose("web", c.options...)
			assert.Contains(w, cluster.Address(s), c.want, s.Annotations)
			w.withdraw("web")
		}
		assert.Empty(w, cluster.Address(w.expose("none", name("~ext"))))
		assert.Contains(w, w.warnings("none"), "no subnet of network")
	})
}

func TestAFailedSearchForTheExternalNetworkIsNotTheLackOfOne(t *testing.T) {
	serve(t, "", func(w *world) {
		cure := w.cloud.Inject(simcloud.Fault{Path: "/networks", Status: http.StatusBadGateway})
		assert.Empty(w, cluster.Address(w.expose("web")))
		w.event("web", "LoadBalancerExternalNetworkSearchFailed")
		cure()
		assert.Equal(w, "203.0.113.10", cluster.Address(w.settled("web")))

		w.cloud.Remove("networks", simcloud.PublicNetworkID)
		assert.Equal(w, "10.0.8.11", cluster.Address(w.expose("private")))
		w.event("private", "LoadBalancerForcedInternal")
	})
}

func TestAnAddressThatCannotBeAttachedCostsNotTheOldOne(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.cloud.Inject(simcloud.Fault{Method: http.MethodPut, Path: w.spareIP("203.0.113.100"), Status: http.StatusNotFound,
			Body: `{"NeutronError": {"type": "ExternalGatewayForFloatingIPNotFound", "message": "External network x is not reachable from subnet y."}}`})
		assert.Equal(w, "203.0.113.10", cluster.Address(w.change("web", cluster.At("203.0.113.100"))))
		assert.Equal(w, []string{"203.0.113.10", "203.0.113.100 free"}, w.floatingAddresses())
		assert.Contains(w, w.warnings("web"), "not reachable")
		assert.Empty(w, w.writesDuring(func() { time.Sleep(time.Hour) }), "each try would interrupt the traffic")
	})
}
