package nodework

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/component-base/metrics"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// repeatAfter keeps a lasting warning alive, as Events expire after an hour.
const repeatAfter = 10 * time.Minute

// NewRecorder returns a recorder that sends Events until ctx ends.
func NewRecorder(ctx context.Context, client kubernetes.Interface) record.EventRecorder {
	return NewRecorderFor(ctx, client, "openstack-cloud-controller-manager")
}

// NewRecorderFor is NewRecorder for Events from another component.
func NewRecorderFor(ctx context.Context, client kubernetes.Interface, component string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default, a run of one reason uses up the allowance of all the others.
		SpamKeyFunc: func(e *v1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&corev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, v1.EventSource{Component: component})
}

// Warning is a condition that lasts until something is done about it.
type Warning struct {
	Reason  string
	Message string
	// Cause is the value of the gauge's label.
	Cause string
}

// WarningOf returns the Warning that a problem keeps something from being done.
func WarningOf(what string, problem *resolve.Problem) Warning {
	return Warning{Reason: string(problem.Reason), Cause: string(problem.Reason), Message: what + ": " + problem.Error()}
}

// Warnings holds at most one Warning per object. Each is logged and recorded when
// it starts or changes, repeated rarely, and counted in a gauge while it lasts.
type Warnings struct {
	recorder record.EventRecorder
	gauge    *metrics.GaugeVec

	mu     sync.Mutex
	active map[types.UID]activeWarning
}

type activeWarning struct {
	Warning

	recordedAt time.Time
}

// NewWarnings returns an empty set. The gauge has one label.
func NewWarnings(recorder record.EventRecorder, gauge *metrics.GaugeVec) *Warnings {
	return &Warnings{recorder: recorder, gauge: gauge, active: map[types.UID]activeWarning{}}
}

// Object is a Node or a Service.
type Object interface {
	runtime.Object
	metav1.Object
}

// Set makes warning the object's current one.
func (w *Warnings) Set(object Object, warning Warning) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.active[object.GetUID()]; last.Warning == warning && time.Since(last.recordedAt) < repeatAfter {
		return
	}
	w.clearLocked(object.GetUID())
	w.active[object.GetUID()] = activeWarning{warning, time.Now()}
	w.gauge.WithLabelValues(warning.Cause).Inc()
	klog.InfoS("Warning", "object", klog.KObj(object), "reason", warning.Reason, "message", warning.Message)
	w.recorder.Event(object, v1.EventTypeWarning, warning.Reason, warning.Message)
}

// Clear ends an object's warning, if it has one.
func (w *Warnings) Clear(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clearLocked(uid)
}

func (w *Warnings) clearLocked(uid types.UID) {
	if last, ok := w.active[uid]; ok {
		w.gauge.WithLabelValues(last.Cause).Dec()
		delete(w.active, uid)
	}
}
