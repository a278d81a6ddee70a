package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	writeTimeout = 10 * time.Second
	// The wait after a refused write doubles between these. Nothing tells us when
	// a policy changes, and the write is due within 15 s of that.
	firstWriteRetry = time.Second
	maxWriteRetry   = 12 * time.Second
)

// RefusedError is a write that the API server did not take. It has been reported.
type RefusedError struct {
	// RetryAfter is how long the object's writes are held back.
	RetryAfter time.Duration
	cause      error
}

func (e *RefusedError) Error() string { return e.cause.Error() }
func (e *RefusedError) Unwrap() error { return e.cause }

// IsRefusal reports whether an error is a RefusedError.
func IsRefusal(err error) bool {
	_, isRefused := errors.AsType[*RefusedError](err)
	return isRefused
}

// refusal is the back-off of one object's writes.
type refusal struct {
	cause   error
	warning Warning
	delay   time.Duration
	retryAt time.Time
}

// PatchNode writes what edit changes in a copy of a Node's metadata and spec. See Write.
func (r *Reporter) PatchNode(ctx context.Context, node *v1.Node, what string, edit func(*v1.Node)) error {
	return patch(ctx, r, r.client.CoreV1().Nodes().Patch, node, what, edit)
}

// PatchNodeStatus is PatchNode for the status.
func (r *Reporter) PatchNodeStatus(ctx context.Context, node *v1.Node, what string, edit func(*v1.Node)) error {
	return patch(ctx, r, r.client.CoreV1().Nodes().Patch, node, what, edit, "status")
}

// PatchService is PatchNode for a Service's metadata and status. Both go through the
// status subresource, so that the controller needs no right to change a spec.
func (r *Reporter) PatchService(ctx context.Context, service *v1.Service, what string, edit func(*v1.Service)) error {
	return patch(ctx, r, r.client.CoreV1().Services(service.Namespace).Patch, service, what, edit, "status")
}

// TouchNode sets an annotation to the time, so that whoever watches the Node looks at it
// again. It only prompts another write, so its success does not end that write's back-off.
func (r *Reporter) TouchNode(ctx context.Context, node *v1.Node, what, annotation string) error {
	return r.attempt(node, what, func() error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		body := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotation, time.Now().UTC().Format(time.RFC3339Nano))
		_, err := r.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
		return err
	})
}

// patchFunc is the Patch method of a typed client.
type patchFunc[T Object] func(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)

// patch sends nothing if edit changes nothing. It fails with a conflict if the
// object is no longer the version that it was given.
func patch[T Object](ctx context.Context, r *Reporter, send patchFunc[T], object T, what string, edit func(T), subresources ...string) error {
	edited := object.DeepCopyObject().(T)
	edit(edited)
	if equality.Semantic.DeepEqual(object, edited) {
		r.ClearRefusal(object.GetUID())
		return nil
	}
	return r.Write(object, what, func() error {
		body, err := mergePatch(object, edited)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		_, err = send(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
		return err
	})
}

func mergePatch(object, edited Object) ([]byte, error) {
	// Left out of the original, the resource version goes in the patch, where it is a precondition.
	original := object.DeepCopyObject().(Object)
	original.SetResourceVersion("")
	before, err := json.Marshal(original)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(edited)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

// Write sends a write of an object to the API server. what completes "Cannot ...".
//
// A conflict, or an object that is gone, is returned as it is: the cache is behind,
// and will bring the object's next version. Any other failure becomes the object's
// Warning and a *RefusedError, which further writes get too until its back-off ends.
func (r *Reporter) Write(object Object, what string, send func() error) error {
	err := r.attempt(object, what, send)
	if err == nil {
		r.ClearRefusal(object.GetUID())
	}
	return err
}

// attempt is Write, except that a success leaves an earlier refusal in place.
func (r *Reporter) attempt(object Object, what string, send func() error) error {
	if held := r.Refusal(object.GetUID()); held != nil && held.RetryAfter > 0 {
		return held
	}
	err := send()
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, context.Canceled) {
		return err
	}

	problem := Problemf(ReasonWriteRefused, "the API server did not take the write: %.500q", strings.TrimSuffix(err.Error(), ".")).
		WithRemedy("Check the cluster's admission policies and webhooks, and the controller's RBAC; it keeps retrying")
	next := &refusal{cause: fmt.Errorf("cannot %s: %w", what, err), warning: WarningOf("Cannot "+what, problem), delay: firstWriteRetry}
	r.update(object.GetUID(), object, func(s *objectState) {
		if s.refusal != nil {
			next.delay = min(2*s.refusal.delay, r.maxBackoff)
		}
		next.retryAt = time.Now().Add(next.delay)
		s.refusal = next
	})
	return &RefusedError{RetryAfter: next.delay, cause: next.cause}
}

// Refusal returns the error of an object's last write if that was refused, and otherwise nil.
func (r *Reporter) Refusal(uid types.UID) *RefusedError {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.objects[uid]
	if s == nil || s.refusal == nil {
		return nil
	}
	return &RefusedError{RetryAfter: max(0, time.Until(s.refusal.retryAt)), cause: s.refusal.cause}
}

// ClearRefusal ends the Warning and the back-off of a write that is no longer needed.
func (r *Reporter) ClearRefusal(uid types.UID) {
	r.update(uid, nil, func(s *objectState) { s.refusal = nil })
}
