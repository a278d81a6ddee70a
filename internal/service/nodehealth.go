package service

import (
	"cmp"
	"maps"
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

	mu sync.Mutex
	// trackers are by the name of the cloud, so that an outage of one is not taken for a fault of all.
	trackers map[string]*health.Tracker
	latest   healthSnapshot
}

// healthSnapshot is never changed once current has returned it.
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
	h.latest = healthSnapshot{report: health.Report{Verdicts: map[string]health.Verdict{}}, offDraining: sets.New[string]()}
	nodesByCloud := map[string][]health.Node{}
	for _, node := range reconcile.AllNodes(h.nodes) {
		cloudName, server := h.serverOf(node)
		switch {
		case isEligible(node) && !nodeinfo.IsUninitialized(node):
			nodesByCloud[cloudName] = append(nodesByCloud[cloudName], health.Node{Name: node.Name, UID: node.UID, Ready: nodeinfo.ReadyCondition(node), Server: server})
		case isDraining(node) && server.IsOff:
			h.latest.offDraining.Insert(node.Name)
		}
	}
	trackers := map[string]*health.Tracker{}
	for cloudName, nodes := range nodesByCloud {
		trackers[cloudName] = cmp.Or(h.trackers[cloudName], &health.Tracker{})
		h.latest.add(trackers[cloudName].Update(time.Now(), nodes))
	}
	h.trackers = trackers
	return h.latest
}

// add takes in the Report on one cloud's Nodes.
func (s *healthSnapshot) add(report health.Report, next time.Time) {
	maps.Copy(s.report.Verdicts, report.Verdicts)
	s.report.AreTooManyDown = s.report.AreTooManyDown || report.AreTooManyDown
	if s.next.IsZero() || !next.IsZero() && next.Before(s.next) {
		s.next = next
	}
}

// serverOf returns nothing for a Node whose cloud is not known.
func (h *nodeHealth) serverOf(node *v1.Node) (cloudName string, _ health.Server) {
	scope := h.clouds.OfNode(node)
	if scope == nil {
		return "", health.Server{}
	}
	return scope.Name, serverIn(scope, node)
}

func (h *nodeHealth) invalidate() { h.isValid.Store(false) }

// serverIn returns what the inventory knows of a Node's server. A server that Nova does not show is not known to be off.
func serverIn(scope *cloud.Scope, node *v1.Node) health.Server {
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
