package service

import (
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
	latest  healthSnapshot
}

// healthSnapshot is never changed.
type healthSnapshot struct {
	report health.Report
	// offDraining are the draining Nodes whose server is off. They are meant to go, so they are no sign of an outage.
	offDraining sets.Set[string]
	// next is when the report could change with no news, or zero.
	next time.Time
}

// current recomputes what is stale, so that a Node is known to be down before its endpoints are acted on.
func (h *nodeHealth) current() healthSnapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isValid.Swap(true) {
		return h.latest
	}
	scope := h.clouds.Default()
	h.latest = healthSnapshot{offDraining: sets.New[string]()}
	var nodes []health.Node
	for _, node := range reconcile.AllNodes(h.nodes) {
		switch {
		case isEligible(node) && !nodeinfo.IsUninitialized(node):
			nodes = append(nodes, health.Node{Name: node.Name, UID: node.UID, Ready: nodeinfo.ReadyCondition(node), Server: serverOf(scope, node)})
		case isDraining(node) && serverOf(scope, node).IsOff:
			h.latest.offDraining.Insert(node.Name)
		}
	}
	h.latest.report, h.latest.next = h.tracker.Update(time.Now(), nodes)
	return h.latest
}

func (h *nodeHealth) invalidate() { h.isValid.Store(false) }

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
func (h *nodeHealth) canChangeVerdict(before, after *v1.Node) bool {
	if nodeinfo.ReadyCondition(before).Status != nodeinfo.ReadyCondition(after).Status || before.UID != after.UID {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest.report.Verdicts[after.Name] != health.Healthy
}
