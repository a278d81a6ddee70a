package report

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// fixture is a Reporter with a Node and a Service, under a fake clock.
type fixture struct {
	*testing.T
	*Reporter

	api      *fake.Clientset
	recorded *record.FakeRecorder
	node     *v1.Node
	service  *v1.Service
}

func run(t *testing.T, test func(f *fixture)) {
	t.Helper()
	klog.SetLogger(logr.Discard())
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{
			T:        t,
			recorded: record.NewFakeRecorder(100),
			node:     &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "node", ResourceVersion: "7"}},
			service:  &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "service", ResourceVersion: "8"}},
		}
		f.api = fake.NewSimpleClientset(f.node, f.service)
		gauge := metrics.NewGaugeVec(&metrics.GaugeOpts{Name: "test"}, []string{"cause"})
		metrics.NewKubeRegistry().MustRegister(gauge)
		f.Reporter = NewReporter(f.api, f.recorded, gauge)
		test(f)
	})
}

// events returns those recorded since the last call.
func (f *fixture) events() (events []string) {
	for len(f.recorded.Events) > 0 {
		events = append(events, <-f.recorded.Events)
	}
	return events
}

func (f *fixture) counted(reason Reason) int {
	value, err := testutil.GetGaugeMetricValue(f.gauge.WithLabelValues(string(reason)))
	require.NoError(f, err)
	return int(value)
}

func warning(reason Reason) Warning {
	return WarningOf("Cannot work", Problemf(reason, "it broke").WithRemedy("Mend it"))
}

func TestAWarningIsRecordedWhenItStartsOrChangesAndEveryTenMinutes(t *testing.T) {
	run(t, func(f *fixture) {
		f.Warn(f.node, warning("First"))
		assert.Equal(f, []string{"Warning First Cannot work: it broke. Mend it."}, f.events())
		time.Sleep(10*time.Minute - time.Second)
		f.Warn(f.node, warning("First"))
		assert.Empty(f, f.events())
		time.Sleep(time.Second)
		f.Warn(f.node, warning("First"))
		assert.Len(f, f.events(), 1)
		f.Warn(f.node, warning("Second"))
		assert.Equal(f, []string{"Warning Second Cannot work: it broke. Mend it."}, f.events())
	})
}

func TestTheGaugeCountsEachObjectOnceWhileItsWarningLasts(t *testing.T) {
	run(t, func(f *fixture) {
		f.Warn(f.node, warning("First"))
		f.Warn(f.node, warning("First"))
		f.Warn(f.service, warning("First"))
		assert.Equal(f, 2, f.counted("First"))
		f.Warn(f.service, warning("Second"))
		assert.Equal(f, 1, f.counted("First"))
		assert.Equal(f, 1, f.counted("Second"))

		f.Clear(f.node.UID)
		f.Forget(f.service.UID)
		f.Forget(f.service.UID)
		assert.Zero(f, f.counted("First"))
		assert.Zero(f, f.counted("Second"))
		assert.Empty(f, f.objects, "nothing is kept of an object with nothing to say")
	})
}

func TestANoticeIsRepeatedEveryHalfHourAndIsNotCounted(t *testing.T) {
	run(t, func(f *fixture) {
		notices := []*Problem{Problemf("Odd", "it is odd").WithRemedy("Look")}
		f.Notify(f.service, notices)
		assert.Equal(f, []string{"Warning Odd it is odd. Look."}, f.events())
		assert.Zero(f, f.counted("Odd"))
		time.Sleep(30*time.Minute - time.Second)
		f.Notify(f.service, notices)
		assert.Empty(f, f.events())
		time.Sleep(time.Second)
		f.Notify(f.service, notices)
		assert.Len(f, f.events(), 1)
	})
}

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
