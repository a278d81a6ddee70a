package handover

import (
	"io"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// tenure is what the election's own writes have shown about one Lease.
type tenure struct {
	holder string
	// acquiredAt is nil until the process has held the Lease.
	acquiredAt *metav1.MicroTime
	// renewedAt is when the last successful renewal was sent. The answer can come
	// much later, and the standbys may have been counting ever since.
	renewedAt instant
	// validFor is how long that renewal lets the process write.
	validFor time.Duration
	// isContested is set from a renewal that met another writer's version of the Lease until one that succeeds.
	isContested bool
	// isLost is set for good once the Lease has been acquired a second time. Another
	// leader may have worked in between, and the plans under way know nothing of that.
	isLost bool
}

// forbidsWrites reports whether the process has held the Lease, and cannot be sure that it has ever since.
func (t *tenure) forbidsWrites() bool {
	if t.acquiredAt == nil {
		return false
	}
	return t.isLost || t.isContested || t.renewedAt.age() >= t.validFor
}

// record takes the API server's answer to a write of the Lease.
func (t *tenure) record(lease *coordinationv1.Lease, sentAt instant, status int, renewDeadline time.Duration) {
	switch status {
	case http.StatusConflict, http.StatusNotFound:
		t.isContested = true
	case http.StatusOK, http.StatusCreated:
		acquiredAt := ptr.Deref(lease.Spec.AcquireTime, metav1.MicroTime{})
		if t.acquiredAt != nil && !t.acquiredAt.Equal(&acquiredAt) {
			t.isLost = true
		}
		t.acquiredAt = &acquiredAt
		t.isContested = false
		t.renewedAt = sentAt
		// The Lease's duration is rounded down to seconds, which can put it below the deadline.
		t.validFor = min(renewDeadline, time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second)
	}
}

// instant is a moment by two clocks. The monotonic one stands still while the
// machine is suspended, and the wall clock can be set back.
type instant struct{ monotonic, wall time.Time }

func now() instant {
	t := time.Now()
	return instant{monotonic: t, wall: t.Round(0)}
}

// age goes by the clock that has run further.
func (i instant) age() time.Duration { return max(time.Since(i.monotonic), time.Since(i.wall)) }

// leaseIn returns the Lease that a request acquires or renews, or nil.
func leaseIn(req *http.Request) *coordinationv1.Lease {
	if req.GetBody == nil || !strings.Contains(req.URL.Path, "/apis/"+coordinationv1.GroupName+"/") {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return nil
	}
	obj, _, _ := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	lease, isLease := obj.(*coordinationv1.Lease)
	if !isLease || lease.Spec.HolderIdentity == nil {
		return nil
	}
	return lease
}
