package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestAPausedServiceGetsNoWrite(t *testing.T) {
	for _, value := range []string{"true", "Yes"} {
		t.Run(value, func(t *testing.T) {
			serve(t, managedGroups, func(w *world) {
				w.exposeLocal()
				assert.Empty(w, w.writesDuring(func() {
					w.change("web", with("paused", value), cluster.Ports("81"))
					w.placePods("web", "node-1")
					w.adopt("late")
					time.Sleep(6 * time.Minute)
					w.assertConditions("web", isReady, "True LoadBalancerPaused")
					w.start()
					assert.NotEmpty(w, w.change("web", deleting).Finalizers)
					assert.Contains(w, w.condition("web", "LoadBalancerDegraded").Message, "is not deleted")
				}))
				assert.Empty(w, w.change("web", with("paused", "false")).Finalizers)
				w.assertNothingLeft()
			})
		})
	}
}

func TestWhatWasChangedByHandIsPutBackWhenThePauseEnds(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("web")
		w.change("web", with("paused", "true"))
		w.cloud.Remove("members", w.ids("members")[0])
		w.alter("web", cluster.Without("paused"))
		time.Sleep(5 * time.Second)
		w.assertServes("web", "80 TCP>TCP "+both("30080"))
		w.assertConditions("web", isReady, isNotDegraded)
	})
}

func TestAPauseStopsACreationAndKeepsWhatIsThere(t *testing.T) {
	serve(t, "", func(w *world) {
		w.addService(cluster.NewService("web"))
		time.Sleep(5 * time.Second)
		assert.Empty(w, w.writesDuring(func() {
			w.change("web", with("paused", "true"))
			w.assertConditions("web", "False LoadBalancerPaused", "False LoadBalancerPaused")
			w.alter("web", func(s *v1.Service) { s.Finalizers = nil })
			time.Sleep(time.Second)
			assert.NoError(w, w.api.Tracker().Delete(serviceResource, "default", "web"))
			time.Sleep(settling)
		}))
		w.only("loadbalancers")
	})
}
