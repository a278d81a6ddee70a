package report

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/component-base/metrics"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestAFloodOfWarningsLosesNoEvent(t *testing.T) {
	klog.SetLogger(logr.Discard())
	synctest.Test(t, func(t *testing.T) {
		const nodes = 3000
		var created atomic.Int64
		api := fake.NewSimpleClientset()
		api.PrependReactor("create", "events", func(action k8stesting.Action) (bool, runtime.Object, error) {
			time.Sleep(10 * time.Millisecond)
			created.Add(1)
			return true, action.(k8stesting.CreateAction).GetObject(), nil
		})
		warnings := NewReporter(api, NewRecorder(t.Context(), api, Component), metrics.NewGaugeVec(&metrics.GaugeOpts{Name: "test"}, []string{"cause"}))
		for range 8 {
			for i := range nodes {
				node := cluster.NewNode(fmt.Sprint("node-", i))
				node.UID = types.UID(node.Name)
				warnings.Warn(node, Warning{Reason: "CloudUnreachable", Message: "down"})
			}
			time.Sleep(10 * time.Second)
		}
		assert.EqualValues(t, nodes, created.Load())
	})
}
