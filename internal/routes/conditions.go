package routes

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const conditionWriteTimeout = 10 * time.Second

// conditionWriter sends the framework's patches of the NetworkUnavailable condition,
// which are the route controller's only writes to Nodes. The framework only logs a
// refusal, and tries again in its next period, if it has one. So conditionWriter
// reports the refusal, and repeats the patch itself while that is still right.
type conditionWriter struct {
	api      corev1.NodeInterface
	nodes    corelisters.NodeLister
	reporter *report.Reporter
	retries  reconcile.Queue[types.UID]
	// nodeLocks keep a retry from overtaking a newer patch of the same Node.
	nodeLocks coalesce.Locks

	mu sync.Mutex
	// unrouted are the Nodes that lacked a route when their router was last read or written.
	unrouted map[Router]sets.Set[types.UID]
	// refused has the latest patch of each Node whose write is to be repeated.
	refused map[types.UID]conditionPatch
}

// conditionPatch is a strategic merge patch of a Node's status.
type conditionPatch struct {
	nodeName string
	body     []byte
}

func newConditionWriter(api corev1.NodeInterface, nodes corelisters.NodeLister, reporter *report.Reporter) *conditionWriter {
	return &conditionWriter{
		api:      api,
		nodes:    nodes,
		reporter: reporter,
		retries:  reconcile.NewQueue[types.UID](""),
		unrouted: map[Router]sets.Set[types.UID]{},
		refused:  map[types.UID]conditionPatch{},
	}
}

// noteRoutes records which Nodes lack a route on a router.
func (w *conditionWriter) noteRoutes(router Router, podRoutes []podRoute) {
	unrouted := sets.New[types.UID]()
	for _, pr := range podRoutes {
		if !pr.isPresent {
			unrouted.Insert(pr.node.UID)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unrouted[router] = unrouted
}

// write sends a patch of the framework's, unless the Node's writes are held back after a refusal.
func (w *conditionWriter) write(ctx context.Context, patch conditionPatch) (*v1.Node, error) {
	node, err := w.nodes.Get(patch.nodeName)
	if err != nil {
		return nil, err
	}
	unlock, err := w.nodeLocks.Lock(ctx, string(node.UID))
	if err != nil {
		return nil, err
	}
	defer unlock()
	return w.send(ctx, node, patch)
}

// retry repeats a Node's refused patch, or drops it if it is no longer needed.
func (w *conditionWriter) retry(ctx context.Context, uid types.UID) reconcile.Result {
	unlock, err := w.nodeLocks.Lock(ctx, string(uid))
	if err != nil {
		return reconcile.Result{}
	}
	defer unlock()

	w.mu.Lock()
	patch, isRefused := w.refused[uid]
	lacksRoute := false
	for _, unrouted := range w.unrouted {
		lacksRoute = lacksRoute || unrouted.Has(uid)
	}
	w.mu.Unlock()
	if !isRefused {
		return reconcile.Result{}
	}
	node, err := w.nodes.Get(patch.nodeName)
	if err != nil || node.UID != uid || !patch.isNeeded(node, lacksRoute) {
		w.drop(uid)
		return reconcile.Result{}
	}
	_, _ = w.send(ctx, node, patch) // It reports a refusal, and queues the next retry.
	return reconcile.Result{}
}

// send writes a patch, and queues a retry if it is refused. The caller holds the Node's lock.
func (w *conditionWriter) send(ctx context.Context, node *v1.Node, patch conditionPatch) (*v1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, conditionWriteTimeout)
	defer cancel()
	var patched *v1.Node
	err := w.reporter.Write(node, writeTheCondition, func() (err error) {
		patched, err = w.api.Patch(ctx, node.Name, types.StrategicMergePatchType, patch.body, metav1.PatchOptions{}, "status")
		return err
	})
	refusal, isRefused := errors.AsType[*report.RefusedError](err)
	if !isRefused {
		w.drop(node.UID)
		return patched, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refused[node.UID] = patch
	w.retries.AddAfter(node.UID, refusal.RetryAfter)
	return nil, err
}

// drop ends the retries of a Node's patch, and the Warning of its refusal.
func (w *conditionWriter) drop(uid types.UID) {
	w.reporter.ClearRefusal(uid)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.refused, uid)
}

// isNeeded reports whether a patch still tells the truth about a Node's routes, and would change the Node.
func (p conditionPatch) isNeeded(node *v1.Node, lacksRoute bool) bool {
	var patched v1.Node
	if err := json.Unmarshal(p.body, &patched); err != nil {
		return false
	}
	wanted := networkCondition(&patched)
	saysUnavailable := wanted.Status == v1.ConditionTrue
	if saysUnavailable != lacksRoute {
		return false
	}
	current := networkCondition(node)
	return current.Status != wanted.Status || current.Reason != wanted.Reason
}

// networkCondition returns a Node's NetworkUnavailable condition, which is empty if it has none.
func networkCondition(node *v1.Node) v1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeNetworkUnavailable })
	if i < 0 {
		return v1.NodeCondition{}
	}
	return node.Status.Conditions[i]
}
