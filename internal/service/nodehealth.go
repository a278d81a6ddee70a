package service

import (
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
)

// nodeHealth holds the health.Report of the eligible Nodes. It is safe for concurrent use.
type nodeHealth struct {
	clouds *cloud.Set
	nodes  corelisters.NodeLister
	// isValid is cleared by news.
	isValid atomic.Bool

	mu      sync.Mutex
	tracker health.Tracker
	latest  health.Report
	// next is when latest could change with no news, or zero.
	next time.Time
}

// current recomputes the Report if it is stale, so that a Node is known to be down before its endpoints are acted on.
func (l *nodeHealth) current() (_ health.Report, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isValid.Swap(true) {
		return l.latest, l.next
	}
	scope := l.clouds.Default()
	var nodes []health.Node
	for _, node := range reconcile.AllNodes(l.nodes) {
		if isEligible(node) && !nodeinfo.IsUninitialized(node) {
			nodes = append(nodes, health.Node{Name: node.Name, UID: node.UID, Ready: nodeinfo.ReadyCondition(node), Server: serverOf(scope, node)})
		}
	}
	l.latest, l.next = l.tracker.Update(time.Now(), nodes)
	return l.latest, l.next
}

func (l *nodeHealth) invalidate() { l.isValid.Store(false) }

// serverOf returns what the inventory knows of a Node's server. A server that Nova does not show is not known to be off.
func serverOf(scope *cloud.Scope, node *v1.Node) health.Server {
	id := nodeinfo.ServerID(node)
	if id == "" || scope.IsUnmanaged(node) {
		return health.Server{}
	}
	last := scope.Inventory.LastSighting(id)
	// Just after a start, the taint is all that there is to go by.
	if last.At.IsZero() && nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) && nodeinfo.ReadyCondition(node).Status != v1.ConditionTrue {
		return health.Server{IsOff: true, SeenAt: nodeinfo.ReadyCondition(node).LastTransitionTime.Time}
	}
	return health.Server{IsOff: last.Status.IsNotRunning(), SeenAt: last.At}
}

// canChangeVerdict reports whether an update of a Node could change its Verdict. A heartbeat can, only for a Node that is out of use.
func (l *nodeHealth) canChangeVerdict(before, after *v1.Node) bool {
	if nodeinfo.ReadyCondition(before).Status != nodeinfo.ReadyCondition(after).Status || before.UID != after.UID {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest.Verdicts[after.Name] != health.Healthy
}
