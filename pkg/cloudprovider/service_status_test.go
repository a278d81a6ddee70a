package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestAReleasedAddressLeavesTheStatusThoughThePassFails(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.expose("web")
		cure := w.cloud.Inject(simcloud.Fault{
			Method: http.MethodPost, Path: "listeners", Status: http.StatusForbidden,
			Body: `{"faultcode": "Client", "faultstring": "Quota has been met for resources: Listener"}`,
		})
		service := w.change("web", cluster.Internal, cluster.Ports("80", "81"))
		require.Empty(w, w.floatingAddresses())
		assert.Empty(w, service.Status.LoadBalancer.Ingress)

		cure()
		time.Sleep(5 * time.Minute)
		assert.Equal(w, w.only("loadbalancers")["vip_address"], cluster.Address(w.settled("web")))
	})
}

func TestASharerStopsPublishingTheAddressOfAnOwnerThatGoesInternal(t *testing.T) {
	serveUntraced(t, func(w *world) {
		owner := w.expose("owner")
		sharer := w.expose("sharer", cluster.Ports("81"), with("load-balancer-id", cluster.LoadBalancerID(owner)))
		require.Equal(w, cluster.Address(owner), cluster.Address(sharer))

		w.change("owner", cluster.Internal)
		assert.Empty(w, w.service("sharer").Status.LoadBalancer.Ingress)
		assert.Contains(w, w.warnings("sharer"), "LoadBalancerNotShareable")

		again := w.change("owner", func(s *v1.Service) { delete(s.Annotations, cluster.InternalAnnotation) })
		assert.Equal(w, cluster.Address(owner), cluster.Address(again))
		assert.Equal(w, cluster.Address(owner), cluster.Address(w.service("sharer")))
	})
}

func TestALateWriteDoesNotCallAFailingServiceEnsured(t *testing.T) {
	serveUntraced(t, func(w *world) {
		w.expose("web")
		policy := w.refuseServiceWrites()
		w.change("web", cluster.Internal)
		w.change("web", with("connection-limit", "many"))
		policy.isLifted.Store(true)

		assert.Equal(w, w.only("loadbalancers")["vip_address"], cluster.Address(w.settled("web")))
		assert.EqualValues(w, 1, w.event("web", "EnsuredLoadBalancer").Count)
	})
}
