package nodework

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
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
	// pace keeps the recorder's queue, which holds 1,000 Events, from dropping any.
	pace *rate.Limiter

	mu     sync.Mutex
	active map[types.UID]activeWarning
}

type activeWarning struct {
	Warning

	// recordedAt is zero while its Event waits for a turn.
	recordedAt time.Time
}

// NewWarnings returns an empty set. The gauge has one label.
func NewWarnings(recorder record.EventRecorder, gauge *metrics.GaugeVec) *Warnings {
	return &Warnings{recorder: recorder, gauge: gauge, pace: rate.NewLimiter(50, 900), active: map[types.UID]activeWarning{}}
}

// Object is a Node or a Service.
type Object interface {
	runtime.Object
	metav1.Object
}

// Set makes warning the object's current one. In a flood, its Event waits for a later call.
func (w *Warnings) Set(object Object, warning Warning) {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.active[object.GetUID()]
	if current.Warning != warning {
		w.clearLocked(object.GetUID())
		current = activeWarning{Warning: warning}
		w.gauge.WithLabelValues(warning.Cause).Inc()
		klog.InfoS("Warning", "object", klog.KObj(object), "reason", warning.Reason, "message", warning.Message)
	}
	if time.Since(current.recordedAt) >= repeatAfter && w.pace.Allow() {
		current.recordedAt = time.Now()
		w.recorder.Event(object, v1.EventTypeWarning, warning.Reason, warning.Message)
	}
	w.active[object.GetUID()] = current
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
