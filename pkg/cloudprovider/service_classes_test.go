package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	servesClass = "service-class=example.com/octavia\n"
	onlyClass   = servesClass + "serve-unclassed=false\n"
)

func ofClass(name string) option { return func(s *v1.Service) { s.Spec.LoadBalancerClass = &name } }

var ofOurClass = ofClass("example.com/octavia")

// toClusterIP does as the API server, which also clears the class.
func toClusterIP(s *v1.Service) {
	s.Spec.Type = v1.ServiceTypeClusterIP
	s.Spec.LoadBalancerClass = nil
	s.Status.LoadBalancer = v1.LoadBalancerStatus{}
}

func TestOurClassIsServedBesideServicesWithNone(t *testing.T) {
	serve(t, servesClass, func(w *world) {
		assert.Equal(w, []string{"loadbalancer.openstack.org/cleanup"}, w.expose("classed", ofOurClass).Finalizers)
		assert.Equal(w, []string{servicehelper.LoadBalancerCleanupFinalizer}, w.expose("plain").Finalizers)
		assert.Empty(w, w.expose("metal", ofClass("metallb.io/metallb")).Finalizers)
		w.assertServes("classed", "80 TCP>TCP "+both("30080"))
		w.assertConditions("classed", isReady, isNotDegraded)
		w.assertAtRest()
		w.withdraw("classed")
		w.withdraw("plain")
		w.assertNothingLeft()
	})
}

func TestATrialLeavesAllOtherServicesWhollyAlone(t *testing.T) {
	serve(t, onlyClass, func(w *world) {
		ofOCCM := func(s *v1.Service) { s.Finalizers = []string{servicehelper.LoadBalancerCleanupFinalizer} }
		others := map[string][]option{
			"new": nil, "served": {ofOCCM}, "deleted": {ofOCCM, deleting}, "retyped": {ofOCCM, toClusterIP}, "metal": {ofClass("metallb.io/metallb"), ofOCCM, deleting},
		}
		for name, options := range others {
			w.addService(cluster.NewService(name, options...))
		}
		time.Sleep(6 * time.Minute)
		assert.Equal(w, []string{"list", "watch"}, w.serviceVerbs())
		assert.Zero(w, w.cloud.Count("/lbaas"))
		for name := range others {
			assert.Empty(w, w.events(name, ""))
		}

		assert.NotEmpty(w, cluster.Address(w.expose("trial", ofOurClass)))
		w.halt()
		w.alter("trial", toClusterIP)
		w.start()
		ended := w.settled("trial")
		assert.Empty(w, ended.Finalizers)
		assert.Empty(w, ended.Status.Conditions)
		w.assertNothingLeft()
	})
}

func TestAChangeOfTheClassKeysDeletesNothingAndSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		options []option
		after   string
	}{
		"service-class is removed": {[]option{ofOurClass}, ""},
		"service-class is another": {[]option{ofOurClass}, "service-class=example.com/other"},
		"serve-unclassed is false": {nil, onlyClass},
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, servesClass, func(w *world) {
				before := w.expose("web", c.options...)
				assert.Empty(w, w.writesDuring(func() {
					w.configure("[LoadBalancer]\n" + c.after)
					assert.Equal(w, before, w.settled("web"), "it takes a restart")
					w.start()
					assert.Equal(w, before.Status.LoadBalancer, w.settled("web").Status.LoadBalancer)
					assert.Empty(w, w.service("web").Status.Conditions)
					assert.Contains(w, w.warnings("web"), "LoadBalancerClassNotServed")
					assert.Equal(w, before.Finalizers, w.change("web", deleting).Finalizers)
				}))
				w.configure("[LoadBalancer]\n" + servesClass)
				w.start()
				assert.Empty(w, w.settled("web").Finalizers)
				w.assertNothingLeft()
			})
		})
	}
}

func TestAServiceThatLeavesOurClassForAnotherIsReleased(t *testing.T) {
	serve(t, onlyClass, func(w *world) {
		w.expose("web", ofOurClass)
		w.alter("web", toClusterIP)
		time.Sleep(500 * time.Millisecond)
		moved := w.change("web", ofClass("metallb.io/metallb"), func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeLoadBalancer })
		assert.Empty(w, moved.Finalizers)
		assert.Empty(w, w.warnings("web"))
		w.assertNothingLeft()
	})
}
