package outofservice

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// atOnceWithin is how close in time Nodes go off for that to be one event. So a
// pool that has been shelved for weeks does not hold back the taint of the next Node.
const atOnceWithin = 10 * time.Minute

// breaker holds back the taint while a large part of the cluster is off at once. That is a
// shutdown on purpose or a fault of the cloud, and the pods would have nowhere to go.
type breaker struct {
	generation int64
	countedAt  time.Time
	// up is the number of Nodes that are Ready, on a server that is not off.
	up int
	// offSince has a time for each Node that is off, and is sorted.
	offSince []time.Time
}

// offCount is how many Nodes went off at once with one, itself included, and how many are up.
type offCount struct{ off, up int }

// isTooMany is true for half of the Nodes or more. One Node is never too many.
func (c offCount) isTooMany() bool { return c.off > 1 && c.off >= c.up }

// countOff counts for a Node, as things stood at a time or later.
func (d *Decider) countOff(scope *cloud.Scope, node *v1.Node, notBefore time.Time) offCount {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.breaker.generation != scope.Generation || !d.breaker.countedAt.After(notBefore) {
		d.breaker = newBreaker(scope, reconcile.AllNodes(d.nodes))
	}
	at := downSince(node)
	first, _ := slices.BinarySearchFunc(d.breaker.offSince, at.Add(-atOnceWithin), time.Time.Compare)
	end, _ := slices.BinarySearchFunc(d.breaker.offSince, at.Add(atOnceWithin), time.Time.Compare)
	return offCount{off: end - first, up: d.breaker.up}
}

func newBreaker(scope *cloud.Scope, nodes []*v1.Node) breaker {
	b := breaker{generation: scope.Generation, countedAt: time.Now()}
	for _, node := range nodes {
		id := nodeinfo.ServerID(node)
		if id == "" || scope.IsUnmanaged(node) || nodeinfo.IsUninitialized(node) {
			continue
		}
		server := scope.Inventory.LastSighting(id)
		// A server that has a task, or has yet to be read, may be about to show as off.
		mayBeOff := !nodeinfo.IsReady(node) && (server.TaskState != "" || server.At.IsZero())
		switch {
		case !server.Status.IsNotRunning() && !mayBeOff:
			if nodeinfo.IsReady(node) {
				b.up++
			}
		case server.Status == openstack.Deleted, isSpared(node):
			// Someone meant these to go.
		default:
			b.offSince = append(b.offSince, downSince(node))
		}
	}
	slices.SortFunc(b.offSince, time.Time.Compare)
	return b
}

// downSince returns when a Node stopped being Ready. For one that Kubernetes has yet to miss, that is now.
func downSince(node *v1.Node) time.Time {
	if nodeinfo.IsReady(node) {
		return time.Now()
	}
	return nodeinfo.ReadyCondition(node).LastTransitionTime.Time
}
