package report

import (
	"context"
	"maps"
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
)

// Events expire after an hour, so those of a state that lasts are recorded again.
const (
	repeatWarningAfter = 10 * time.Minute
	repeatNoticeAfter  = 30 * time.Minute
)

// Component is the source of the Events on Nodes.
const Component = "openstack-cloud-controller-manager"

// NewRecorder returns a recorder that sends a component's Events until ctx ends.
func NewRecorder(ctx context.Context, client kubernetes.Interface, component string) record.EventRecorder {
	return newBroadcaster(ctx, client).NewRecorder(scheme.Scheme, v1.EventSource{Component: component})
}

// NewLoggingRecorder is NewRecorder, but also logs each Event, as the framework's controllers do.
func NewLoggingRecorder(ctx context.Context, client kubernetes.Interface, component string) record.EventRecorder {
	broadcaster := newBroadcaster(ctx, client)
	broadcaster.StartStructuredLogging(0)
	return broadcaster.NewRecorder(scheme.Scheme, v1.EventSource{Component: component})
}

func newBroadcaster(ctx context.Context, client kubernetes.Interface) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default, a run of one reason uses up the allowance of all the others.
		SpamKeyFunc: func(e *v1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&corev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster
}

// Object is a Node or a Service.
type Object interface {
	runtime.Object
	metav1.Object
}

// Warning is a failure that lasts until something is done about it.
type Warning struct {
	Reason  string
	Message string
	// Cause is the value of the gauge's label.
	Cause string
}

// WarningOf returns the Warning that a problem keeps something from being done.
func WarningOf(what string, problem *Problem) Warning {
	return Warning{Reason: string(problem.Reason), Cause: string(problem.Reason), Message: what + ": " + problem.Error()}
}

// Reporter makes one controller's writes to Kubernetes, and holds its Warnings.
//
// An object shows at most one Warning: that of a refused write if there is one,
// and otherwise the one given to Warn. It is logged and recorded when it starts
// or changes, repeated rarely, and counted in the gauge while it lasts.
type Reporter struct {
	client   kubernetes.Interface
	recorder record.EventRecorder
	gauge    *metrics.GaugeVec
	// pace keeps the recorder's queue, which holds 1,000 Events, from dropping any.
	pace *rate.Limiter
	// maxBackoff is the longest wait after a refused write.
	maxBackoff time.Duration

	mu      sync.Mutex
	objects map[types.UID]*objectState
}

// objectState exists only while there is something to say about an object.
type objectState struct {
	object  Object
	warning Warning
	refusal *refusal

	shown Warning
	// shownAt is zero while the Event of shown waits for its turn.
	shownAt time.Time
	// noticedAt is when each notice was last recorded, by its text.
	noticedAt map[string]time.Time
}

// NewReporter returns a Reporter with no Warnings. The gauge has one label.
func NewReporter(client kubernetes.Interface, recorder record.EventRecorder, gauge *metrics.GaugeVec) *Reporter {
	return &Reporter{
		client:     client,
		recorder:   recorder,
		gauge:      gauge,
		pace:       rate.NewLimiter(50, 900),
		maxBackoff: maxWriteRetry,
		objects:    map[types.UID]*objectState{},
	}
}

// SetMaxBackoff sets the longest wait after a refused write, for a caller whose
// retries come later than it asks for them. Call it before the first write.
func (r *Reporter) SetMaxBackoff(limit time.Duration) { r.maxBackoff = limit }

// Announce records a Normal Event. Call it once the thing has happened.
func (r *Reporter) Announce(object Object, reason, message string) {
	r.recorder.Event(object, v1.EventTypeNormal, reason, message)
}

// Warn sets an object's Warning. In a flood, its Event waits for a later call.
func (r *Reporter) Warn(object Object, warning Warning) {
	r.update(object.GetUID(), object, func(s *objectState) { s.warning = warning })
}

// Clear ends the Warning that was given to Warn. That of a refused write stays.
func (r *Reporter) Clear(uid types.UID) {
	r.update(uid, nil, func(s *objectState) { s.warning = Warning{} })
}

// Forget drops everything about an object that is gone, or that needs no more writes.
func (r *Reporter) Forget(uid types.UID) {
	r.update(uid, nil, func(s *objectState) {
		s.warning = Warning{}
		s.refusal = nil
		s.noticedAt = nil
	})
}

// Notify records a Warning Event for each notice that has had none lately. A notice
// is a problem that stops nothing, so the gauge does not count it.
func (r *Reporter) Notify(object Object, notices []*Problem) {
	r.update(object.GetUID(), object, func(s *objectState) {
		maps.DeleteFunc(s.noticedAt, func(_ string, at time.Time) bool { return time.Since(at) >= repeatNoticeAfter })
		for _, notice := range notices {
			text := notice.Error()
			if _, isRecent := s.noticedAt[text]; !isRecent {
				s.noticedAt[text] = time.Now()
				r.recorder.Event(object, v1.EventTypeWarning, string(notice.Reason), text)
			}
		}
	})
}

// update changes an object's state, and brings the gauge and the Events in line with it.
// object may be nil for a change that only removes.
func (r *Reporter) update(uid types.UID, object Object, change func(*objectState)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.objects[uid]
	if s == nil && object == nil {
		return
	}
	if s == nil {
		s = &objectState{noticedAt: map[string]time.Time{}}
		r.objects[uid] = s
	}
	if object != nil {
		s.object = object
	}
	change(s)
	r.show(s)
	if s.shown == (Warning{}) && len(s.noticedAt) == 0 {
		delete(r.objects, uid)
	}
}

func (r *Reporter) show(s *objectState) {
	var none Warning
	current := s.warning
	if s.refusal != nil {
		current = s.refusal.warning
	}
	if current != s.shown {
		if s.shown != none {
			r.gauge.WithLabelValues(s.shown.Cause).Dec()
		}
		if current != none {
			r.gauge.WithLabelValues(current.Cause).Inc()
			klog.InfoS("Warning", "object", klog.KObj(s.object), "reason", current.Reason, "message", current.Message)
		}
		s.shown = current
		s.shownAt = time.Time{}
	}
	if current != none && time.Since(s.shownAt) >= repeatWarningAfter && r.pace.Allow() {
		s.shownAt = time.Now()
		r.recorder.Event(s.object, v1.EventTypeWarning, current.Reason, current.Message)
	}
}
