package cloudprovider

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These tests have one Service reach for what is another's, with isolate-namespaces off.

// sparePort returns the ID of a port that no server or load balancer has.
func (w *world) sparePort(address string) string {
	return w.cloud.Put("ports", object{
		"network_id": simcloud.PrivateNetworkID, "device_id": "", "device_owner": "",
		"fixed_ips": []object{{"subnet_id": simcloud.SubnetV4ID, "ip_address": address}},
	})
}

// foreignLoadBalancer returns the ID of one that was made by hand, with port 6443 and the floating IP 203.0.113.99.
func (w *world) foreignLoadBalancer() string {
	portID := w.sparePort("10.0.1.99")
	id := w.cloud.Put("loadbalancers", object{
		"name": "api-server", "provisioning_status": "ACTIVE", "vip_address": "10.0.1.99", "vip_port_id": portID, "vip_subnet_id": simcloud.SubnetV4ID,
	})
	w.cloud.Put("listeners", object{"loadbalancer_id": id, "protocol": "TCP", "protocol_port": 6443})
	w.cloud.Set("floatingips", w.spareIP("203.0.113.99"), object{"port_id": portID})
	return id
}

// restoredFrom returns a Service as a backup tool makes it: with the annotations, and with no UID or status.
func restoredFrom(backup *v1.Service) *v1.Service {
	backup = backup.DeepCopy()
	return &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: backup.Namespace, Name: backup.Name, Annotations: backup.Annotations}, Spec: backup.Spec}
}

func TestAHugeSelectorIsRefusedAndStopsNoOtherService(t *testing.T) {
	serve(t, "", func(w *world) {
		w.addService(cluster.NewService("huge", cluster.Local, with("node-selector", strings.Repeat("a,", 130_000))))
		assert.NotEmpty(w, cluster.Address(w.expose("web")))
		assert.Regexp(w, "node-selector .* has 260000 characters, where the limit is 4096", w.event("huge", "LoadBalancerInvalidSetting").Message)
	})
}

func TestAPortsFloatingIPIsNeverDetached(t *testing.T) {
	serve(t, "", func(w *world) {
		portID := w.sparePort("10.0.1.1")
		w.cloud.Set("floatingips", w.spareIP("203.0.113.100"), object{"port_id": portID})
		assert.Empty(w, w.writesDuring(func() { w.expose("web", with("port-id", portID), cluster.Internal) }))
		assert.Contains(w, w.event("web", "LoadBalancerNotOurs").Message, "203.0.113.100")

		assert.Equal(w, "203.0.113.100", cluster.Address(w.change("web", external)), "a public Service may use it")
		w.change("web", cluster.Internal, cluster.Without("port-id"))
		assert.Contains(w, w.warnings("web"), "before the load balancer was made")
		w.withdraw("web")
		assert.Equal(w, []string{"203.0.113.100"}, w.floatingAddresses())
	})
}

func TestAPortHoldsOneLoadBalancer(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.start()
		node := w.join(1)[0]
		onPort := with("port-id", w.sparePort("10.0.1.1"))
		w.addService(cluster.NewService("first", onPort))
		w.addService(cluster.NewService("second", onPort))
		w.expose("third", with("port-id", node.Ports[0].ID))
		w.only("loadbalancers")
		assert.Contains(w, w.warnings("first")+w.warnings("second"), "holds the address of load balancer")
		assert.Contains(w, w.warnings("third"), "is in use by")
	})
}

func TestAnAddressThatIsDetachedForAMomentStaysItsServices(t *testing.T) {
	for _, asked := range []string{"", "203.0.113.100"} {
		serve(t, "", func(w *world) {
			w.spareIP("203.0.113.100")
			address := cluster.Address(w.expose("web", cluster.At(asked)))
			ip := simcloud.Where(w.cloud, "floatingips", "floating_ip_address", address)[0]
			w.cloud.Set("floatingips", simcloud.Text(ip, "id"), object{"port_id": nil})
			assert.Empty(w, cluster.Address(w.expose("thief", cluster.At(address))))
			assert.Contains(w, w.warnings("thief"), "is the address of Service default/web")
			time.Sleep(5 * time.Minute)
			assert.Equal(w, ip["port_id"], w.byID("floatingips", simcloud.Text(ip, "id"))["port_id"])

			w.change("web", with("keep-floatingip", "true"))
			w.withdraw("web")
			time.Sleep(5 * time.Minute)
			assert.Equal(w, address, cluster.Address(w.service("thief")), "as the Event says")
		})
	}
}

func TestAFloatingIPWithPortForwardingsIsLeft(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.cloud.Set("floatingips", w.ids("floatingips")[0], object{"port_id": nil, "port_forwardings": []object{{"external_port": 22}}})
		w.withdraw("web")
		w.only("floatingips")
		assert.Contains(w, w.warnings("web"), "left to whoever forwards its ports")
	})
}

func TestTheLimitOnSharingCountsAForeignUser(t *testing.T) {
	serve(t, "max-shared-lb=1", func(w *world) {
		shared := with("load-balancer-id", w.foreignLoadBalancer())
		assert.Empty(w, w.writesDuring(func() { w.expose("web", shared) }))
		assert.Contains(w, w.event("web", "LoadBalancerNotShareable").Message, "whoever made it")
		w.configure("[LoadBalancer]\nmax-shared-lb=2")
		assert.Equal(w, "203.0.113.99", cluster.Address(w.settled("web")))
	})
}

func TestTheLoserOfATakeOverSaysWhatHappened(t *testing.T) {
	serve(t, "", func(w *world) {
		original := w.expose("web")
		other := w.neighbour()
		other.addService(restoredFrom(original))
		assert.Contains(w, other.warnings(other.settled("web").Name), "If it still runs in another cluster, that takes its traffic")
		taker := other.change("web", with("take-over-from", string(original.UID)))
		time.Sleep(5 * time.Minute)
		assert.Contains(w, w.event("web", "LoadBalancerTakenOver").Message, string(taker.UID))
		assert.Empty(w, w.writesDuring(func() { w.withdraw("web") }))
	})
}

func TestAPortsFloatingIPIsStillSparedOnALoadBalancerThatWasMadeAnew(t *testing.T) {
	serve(t, "", func(w *world) {
		portID := w.sparePort("10.0.1.1")
		w.cloud.Set("floatingips", w.spareIP("203.0.113.100"), object{"port_id": portID})
		first := cluster.LoadBalancerID(w.expose("web", with("port-id", portID)))
		w.cloud.Remove("loadbalancers", first)
		time.Sleep(10 * time.Minute)
		assert.NotEqual(w, first, cluster.LoadBalancerID(w.change("web", cluster.Internal)))
		assert.Equal(w, portID, w.only("floatingips")["port_id"])
	})
}
