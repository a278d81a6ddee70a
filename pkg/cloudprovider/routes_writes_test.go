package cloudprovider

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const conditionDenial = "ValidatingAdmissionPolicy 'frozen-conditions' denied request"

// conditionPolicy is an admission policy that refuses writes of node-5's NetworkUnavailable condition.
type conditionPolicy struct {
	isEnforced atomic.Bool
	refusals   atomic.Int64
}

// newConditionPolicy returns a policy that is enforced. Call it before start.
func (w *world) newConditionPolicy() *conditionPolicy {
	policy := &conditionPolicy{}
	policy.isEnforced.Store(true)
	w.api.PrependReactor("patch", "nodes", func(action k8stesting.Action) (bool, runtime.Object, error) {
		patch := action.(k8stesting.PatchAction)
		if !policy.isEnforced.Load() || patch.GetName() != "node-5" || !bytes.Contains(patch.GetPatch(), []byte("RouteCreated")) {
			return false, nil, nil
		}
		policy.refusals.Add(1)
		return true, nil, apierrors.NewForbidden(nodeResource.GroupResource(), patch.GetName(), errors.New(conditionDenial))
	})
	return policy
}

func (w *world) refusedConditions() float64 {
	return w.metric("cloudprovider_openstack_routes_failing", "KubernetesWriteRefused")
}

// initializedPodNode is podNode for a Node that needs no initialization.
func (w *world) initializedPodNode(n int, ip string) simcloud.Server {
	s := w.podNode(n, cluster.Untainted, cluster.InternalIPs(ip))
	w.edit(s.Name, cluster.ProviderID("openstack:///"+s.ID))
	return s
}

func TestARefusedNetworkConditionIsReportedAndWrittenOnceAllowed(t *testing.T) {
	// The policy is lifted at several points between two tries.
	for offset := time.Duration(0); offset < 20*time.Second; offset += 3 * time.Second {
		simulateUntraced(t, func(w *world) {
			w.turnOnRoutes()
			policy := w.newConditionPolicy()
			refused := w.initializedPodNode(5, "10.0.0.5")
			other := w.initializedPodNode(6, "10.0.0.6")
			w.start()
			w.within(2*period, other.Name, cluster.IsRouted)
			time.Sleep(time.Minute)
			assert.Len(w, w.routes(), 2)
			assert.Regexp(w, "^Cannot write the Node's NetworkUnavailable condition.*"+conditionDenial, w.event(refused.Name, "KubernetesWriteRefused").Message)
			assert.InDelta(w, 1, w.refusedConditions(), 0)

			before := policy.refusals.Load()
			time.Sleep(4 * time.Minute)
			assert.LessOrEqual(w, policy.refusals.Load()-before, int64(20), "one try in 12 s")

			time.Sleep(offset)
			policy.isEnforced.Store(false)
			w.within(15*time.Second, refused.Name, cluster.IsRouted)
			assert.Zero(w, w.refusedConditions())
		})
	}
}

func TestARefusedNetworkConditionOfADeletedNodeIsForgotten(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.turnOnRoutes()
		policy := w.newConditionPolicy()
		refused := w.initializedPodNode(5, "10.0.0.5")
		w.start()
		time.Sleep(time.Minute)
		require.InDelta(w, 1, w.refusedConditions(), 0)

		w.deleteNode(refused.Name)
		time.Sleep(15 * time.Second)
		before := policy.refusals.Load()
		assert.Zero(w, w.refusedConditions())
		time.Sleep(time.Minute)
		assert.Equal(w, before, policy.refusals.Load())
	})
}

// A late "unavailable" would taint a Node whose pods can be reached.
func TestARefusedNetworkConditionIsDroppedOnceItIsUntrue(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.turnOnRoutes()
		policy := w.newConditionPolicy()
		policy.isEnforced.Store(false)
		a := w.initializedPodNode(5, "10.0.0.5")
		w.start()
		w.within(2*period, a.Name, cluster.IsRouted)

		policy.isEnforced.Store(true)
		w.cloud.Configure(func(s *simcloud.Settings) { s.MaxRoutes = 0 })
		w.cloud.Set("routers", simcloud.RouterID, object{"routes": []object{}})
		time.Sleep(time.Minute)
		require.InDelta(w, 1, w.refusedConditions(), 0)

		w.cloud.Configure(func(s *simcloud.Settings) { s.MaxRoutes = 30 })
		time.Sleep(2 * time.Minute)
		require.Len(w, w.routes(), 1)
		assert.Zero(w, w.refusedConditions())

		writes := len(w.nodeWrites())
		policy.isEnforced.Store(false)
		time.Sleep(time.Minute)
		assert.Len(w, w.nodeWrites(), writes)
		assert.True(w, cluster.IsRouted(w.node(a.Name)))
	})
}
