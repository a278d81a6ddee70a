package report

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8stesting "k8s.io/client-go/testing"
)

var errDenied = apierrors.NewForbidden(v1.Resource("nodes"), "a", errors.New("the policy says no"))

func setLabel(node *v1.Node) { node.Labels = map[string]string{"key": "value"} }

// refuse returns the back-off of a write that the API server refuses.
func (f *fixture) refuse() time.Duration {
	f.Helper()
	err := f.Write(f.node, "write it", func() error { return errDenied })
	var refused *RefusedError
	require.ErrorAs(f, err, &refused)
	require.ErrorIs(f, err, errDenied)
	return refused.RetryAfter
}

func TestAPatchHoldsTheChangeAndTheVersionThatItWasPlannedFor(t *testing.T) {
	run(t, func(f *fixture) {
		require.NoError(f, f.PatchNode(f.Context(), f.node, "label it", setLabel))
		require.NoError(f, f.PatchNodeStatus(f.Context(), f.node, "stop it", func(n *v1.Node) { n.Status.Phase = v1.NodeTerminated }))
		require.NoError(f, f.PatchService(f.Context(), f.service, "hold it", func(s *v1.Service) { s.Finalizers = []string{"f"} }))
		require.NoError(f, f.PatchNode(f.Context(), f.node, "change nothing", func(*v1.Node) {}))

		var patches []string
		for _, action := range f.api.Actions() {
			patches = append(patches, action.GetResource().Resource+"/"+action.GetSubresource()+" "+string(action.(k8stesting.PatchAction).GetPatch()))
		}
		assert.Equal(f, []string{
			`nodes/ {"metadata":{"labels":{"key":"value"},"resourceVersion":"7"}}`,
			`nodes/status {"metadata":{"resourceVersion":"7"},"status":{"phase":"Terminated"}}`,
			`services/status {"metadata":{"finalizers":["f"],"resourceVersion":"8"}}`,
		}, patches)
		assert.Empty(f, f.node.Labels, "the cached Node was changed")
	})
}

func TestARefusedWriteIsQuotedCountedAndRetriedWithABackOff(t *testing.T) {
	run(t, func(f *fixture) {
		var seconds []int
		for range 6 {
			delay := f.refuse()
			seconds = append(seconds, int(delay.Seconds()))
			time.Sleep(delay - time.Millisecond)
			require.ErrorIs(f, f.PatchNode(f.Context(), f.node, "label it", setLabel), errDenied)
			time.Sleep(time.Millisecond)
		}
		assert.Equal(f, []int{1, 2, 4, 8, 12, 12}, seconds)
		assert.Empty(f, f.api.Actions(), "a write was sent during the back-off")
		events := f.events()
		require.Len(f, events, 1)
		assert.Regexp(f, `^Warning KubernetesWriteRefused Cannot write it: .*the policy says no.*admission policies`, events[0])
		assert.Equal(f, 1, f.counted(ReasonWriteRefused))

		require.NoError(f, f.PatchNode(f.Context(), f.node, "label it", setLabel))
		assert.Zero(f, f.counted(ReasonWriteRefused))
		assert.Equal(f, time.Second, f.refuse(), "the back-off starts again")
	})
}

func TestAStaleCacheOrAShutdownIsNoRefusal(t *testing.T) {
	for name, failure := range map[string]error{
		"conflict":  apierrors.NewConflict(v1.Resource("nodes"), "a", errors.New("modified")),
		"not found": apierrors.NewNotFound(v1.Resource("nodes"), "a"),
		"cancelled": context.Canceled,
	} {
		run(t, func(f *fixture) {
			assert.Equal(f, failure, f.Write(f.node, "write it", func() error { return failure }), name)
			assert.Nil(f, f.Refusal(f.node.UID), name)
			assert.Empty(f, f.events(), name)
		})
	}
}

func TestWhatEndsARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*fixture)
		want int
	}{
		"ClearRefusal": {func(f *fixture) { f.ClearRefusal(f.node.UID) }, 0},
		"Forget":       {func(f *fixture) { f.Forget(f.node.UID) }, 0},
		"a patch that changes nothing": {func(f *fixture) {
			require.NoError(f, f.PatchNode(f.Context(), f.node, "change nothing", func(*v1.Node) {}))
		}, 0},
		"not Clear": {func(f *fixture) { f.Clear(f.node.UID) }, 1},
		"not TouchNode": {func(f *fixture) {
			require.NoError(f, f.TouchNode(f.Context(), f.node, "wake it", "example.com/at"))
		}, 1},
		"not another object's write": {func(f *fixture) {
			require.NoError(f, f.Write(f.service, "write it", func() error { return nil }))
		}, 1},
	} {
		run(t, func(f *fixture) {
			time.Sleep(f.refuse())
			c.act(f)
			assert.Equal(f, c.want, f.counted(ReasonWriteRefused), name)
		})
	}
}

func TestARefusalHidesAWarningOnlyWhileItLasts(t *testing.T) {
	run(t, func(f *fixture) {
		f.Warn(f.node, warning("Stuck"))
		f.refuse()
		assert.Zero(f, f.counted("Stuck"))
		f.ClearRefusal(f.node.UID)
		assert.Equal(f, 1, f.counted("Stuck"))
	})
}
