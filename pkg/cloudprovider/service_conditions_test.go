package cloudprovider

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (w *world) condition(name, kind string) metav1.Condition {
	w.Helper()
	condition := meta.FindStatusCondition(w.service(name).Status.Conditions, kind)
	require.NotNil(w, condition, kind)
	return *condition
}

// assertConditions takes each as its status and reason.
func (w *world) assertConditions(name, ready, degraded string) {
	w.Helper()
	for kind, want := range map[string]string{"LoadBalancerReady": ready, "LoadBalancerDegraded": degraded} {
		condition := w.condition(name, kind)
		assert.Equal(w, want, fmt.Sprint(condition.Status, " ", condition.Reason), "%s: %s", kind, condition.Message)
	}
}

// withoutConditions returns a copy of a Service that is the same whatever its conditions have come to say.
func withoutConditions(service *v1.Service) *v1.Service {
	service = service.DeepCopy()
	service.Status.Conditions = nil
	service.ResourceVersion = ""
	return service
}

const (
	isReady       = "True EnsuredLoadBalancer"
	isNotDegraded = "False EnsuredLoadBalancer"
)

func TestConditionsFollowAServiceThroughItsLife(t *testing.T) {
	serve(t, "", func(w *world) {
		ofAnother := metav1.Condition{Type: "example.com/Checked", Status: metav1.ConditionTrue, Reason: "Fine"}
		w.addService(cluster.NewService("web", func(s *v1.Service) { s.Status.Conditions = []metav1.Condition{ofAnother} }))
		time.Sleep(time.Second)
		w.assertConditions("web", "False EnsuringLoadBalancer", "False EnsuringLoadBalancer")
		time.Sleep(settling)
		w.assertConditions("web", isReady, isNotDegraded)

		w.change("web", with("connection-limit", "many"), func(s *v1.Service) { s.Generation = 7 })
		w.assertConditions("web", isReady, "True LoadBalancerInvalidSetting")
		degraded := w.condition("web", "LoadBalancerDegraded")
		assert.Contains(w, w.event("web", degraded.Reason).Message, degraded.Message, "the same cause and remedy")
		assert.EqualValues(w, 7, degraded.ObservedGeneration)

		w.change("web", cluster.Without("connection-limit"))
		w.assertConditions("web", isReady, isNotDegraded)
		gone := w.change("web", func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeClusterIP })
		assert.Equal(w, []metav1.Condition{ofAnother}, gone.Status.Conditions)
	})
}

func TestConditionsThatHoldAreNotWrittenAgain(t *testing.T) {
	serve(t, "", func(w *world) {
		w.expose("sound")
		w.expose("frozen")
		w.change("frozen", with("connection-limit", "many"))
		w.expose("refused", with("class", "none"))
		w.expose("paused", with("paused", "true"))
		w.api.ClearActions()
		time.Sleep(20 * time.Minute)
		w.endTrace()
		w.start()
		time.Sleep(20 * time.Minute)
		assert.Equal(w, []string{"list", "watch"}, w.serviceVerbs())
	})
}

func TestAServiceThatCannotGetALoadBalancerIsNotReady(t *testing.T) {
	serve(t, "", func(w *world) {
		before := w.expose("web")
		w.cloud.Configure(func(s *simcloud.Settings) { s.Quotas = map[string]int{"loadbalancers": 0} })
		w.expose("new")
		w.assertConditions("new", "False CloudQuotaExceeded", "False CloudQuotaExceeded")
		w.withdraw("new")

		cure := w.cloud.Inject(simcloud.Fault{Path: "/lbaas", Status: http.StatusServiceUnavailable})
		time.Sleep(6 * time.Minute)
		w.assertConditions("web", isReady, "True CloudUnreachable")
		w.cloud.Remove("loadbalancers", cluster.LoadBalancerID(before))
		cure()
		time.Sleep(6 * time.Minute)
		w.assertConditions("web", "False CloudQuotaExceeded", "False CloudQuotaExceeded")
		w.change("web", with("paused", "true"))
		w.assertConditions("web", "False LoadBalancerPaused", "False LoadBalancerPaused")
	})
}

func TestAServiceWhoseMembersAreAllDownIsDegraded(t *testing.T) {
	serve(t, "create-monitor=true", func(w *world) {
		w.expose("web")
		w.cloud.Set("pools", w.ids("pools")[0], object{"operating_status": "ERROR"})
		time.Sleep(5 * time.Minute)
		w.assertConditions("web", isReady, "True LoadBalancerNoHealthyMembers")
		w.cloud.Set("pools", w.ids("pools")[0], object{"operating_status": "DEGRADED"})
		time.Sleep(5 * time.Minute)
		w.assertConditions("web", isReady, isNotDegraded)
	})
}

func TestConditionsGoFromAServiceThatNeverHadAFinalizer(t *testing.T) {
	serve(t, "", func(w *world) {
		require.Empty(w, w.expose("web", with("cloud", "nowhere")).Finalizers)
		w.assertConditions("web", "False LoadBalancerInvalidSetting", "False LoadBalancerInvalidSetting")
		w.halt()
		w.alter("web", func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeClusterIP })
		w.start()
		assert.Empty(w, w.settled("web").Status.Conditions)
	})
}

func TestAPolicyAgainstConditionsHoldsUpNothingElse(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.api.PrependReactor("patch", "services", func(action k8stesting.Action) (bool, runtime.Object, error) {
			hasConditions := bytes.Contains(action.(k8stesting.PatchAction).GetPatch(), []byte("LoadBalancerReady"))
			return hasConditions, nil, apierrors.NewForbidden(serviceResource.GroupResource(), "web", errors.New("no conditions here"))
		})
		w.start()
		w.join(2)
		assert.NotEmpty(w, cluster.Address(w.expose("web")))
		assert.Contains(w, w.warnings("web"), "Cannot set the Service's conditions")
		w.withdraw("web")
		w.assertNothingLeft()
	})
}
