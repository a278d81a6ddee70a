package outofservice

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// atOnceWithin is how close in time Nodes stop being Ready for that to be one event. So a
// pool that has been shelved for weeks does not hold back the taint of the next Node.
const atOnceWithin = 10 * time.Minute

// breaker holds back the taint while a large part of one cloud's Nodes is down at once. That is a
// shutdown on purpose or a fault of the cloud, and the pods would have nowhere to go.
type breaker struct {
	generation int64
	countedAt  time.Time
	// up is the number of Nodes that are Ready and not down.
	up int
	// notReadySince has a time for each Node that is down, and is sorted.
	notReadySince []time.Time
}

// downCount is how many Nodes went down at once with one, itself included, and how many are up.
type downCount struct{ down, up int }

// isTooMany is true for half of the Nodes or more. One Node is never too many.
func (c downCount) isTooMany() bool { return c.down > 1 && c.down >= c.up }

// countDown counts for a Node, as things stood after a time.
func (d *Decider) countDown(scope *cloud.Scope, region string, node *v1.Node, after time.Time) downCount {
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.breakers[scope.Name]
	if b.generation != scope.Generation || !b.countedAt.After(after) {
		b = newBreaker(scope, region, d.clouds.NodesOf(scope, reconcile.AllNodes(d.nodes)))
		d.breakers[scope.Name] = b
	}
	at := notReadySince(node)
	first, _ := slices.BinarySearchFunc(b.notReadySince, at.Add(-atOnceWithin), time.Time.Compare)
	end, _ := slices.BinarySearchFunc(b.notReadySince, at.Add(atOnceWithin), time.Time.Compare)
	return downCount{down: end - first, up: b.up}
}

func newBreaker(scope *cloud.Scope, region string, nodes []*v1.Node) breaker {
	b := breaker{generation: scope.Generation, countedAt: time.Now()}
	for _, node := range nodes {
		id, err := match.ServerIDIn(region, node)
		if err != nil || scope.IsUnmanaged(node) || nodeinfo.IsUninitialized(node) {
			continue
		}
		server := scope.Inventory.LastSighting(id)
		isMeantToGo := server.Status == openstack.Deleted || isSpared(node)
		if isDown(node, server) && !isMeantToGo {
			b.notReadySince = append(b.notReadySince, notReadySince(node))
		}
		if !isDown(node, server) && nodeinfo.IsReady(node) {
			b.up++
		}
	}
	slices.SortFunc(b.notReadySince, time.Time.Compare)
	return b
}

// isDown is wider than isProvenOff, since the breaker errs the other way.
func isDown(node *v1.Node, server inventory.Sighting) bool {
	if server.Status.IsNotRunning() {
		return true
	}
	// A server that has a task, or has yet to be read, may be about to show as off.
	return !nodeinfo.IsReady(node) && (server.TaskState != "" || server.At.IsZero())
}

// notReadySince returns when a Node stopped being Ready. For one that Kubernetes has yet to miss, that is now.
func notReadySince(node *v1.Node) time.Time {
	if nodeinfo.IsReady(node) {
		return time.Now()
	}
	return nodeinfo.ReadyCondition(node).LastTransitionTime.Time
}
