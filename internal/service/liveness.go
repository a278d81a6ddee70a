package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
)

const (
	// livenessPeriod is how often the Nodes are looked at with no news of them.
	livenessPeriod = 30 * time.Second
	// livenessPace is the least time between two looks.
	livenessPace = 100 * time.Millisecond
)

// liveness holds the health.Report of the eligible Nodes. It is safe for concurrent use.
type liveness struct {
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

// current takes in any news first. A Node's pods turn not ready just after it does, and must not be acted on before it is.
func (l *liveness) current() (_ health.Report, next time.Time) {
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

func (l *liveness) invalidate() { l.isValid.Store(false) }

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

// isNews reports whether an update of a Node could change its Verdict. A heartbeat can, only for a Node that is out of use.
func (l *liveness) isNews(before, after *v1.Node) bool {
	if nodeinfo.ReadyCondition(before).Status != nodeinfo.ReadyCondition(after).Status || before.UID != after.UID {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest.Verdicts[after.Name] != health.Well
}

// followLiveness has the load balancers follow each change of the Report.
func (c *Controller) followLiveness(ctx context.Context, news <-chan struct{}) {
	period := time.NewTicker(livenessPeriod)
	defer period.Stop()
	before, next := c.cluster.liveness.current()
	announceLiveness(health.Report{}, before)
	for {
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-news:
		case <-due:
		case <-period.C:
			c.readUnseenServers(ctx)
		}
		// Each update looks at all the Nodes, and thousands can join in a minute.
		time.Sleep(livenessPace)

		c.cluster.liveness.invalidate()
		var after health.Report
		after, next = c.cluster.liveness.current()
		if !after.Equal(before) {
			announceLiveness(before, after)
			// A doubt only keeps a member as it is, which matters where endpoints would change it.
			isDoubtAlone := after.WithoutDoubts().Equal(before.WithoutDoubts())
			c.shiftAll(func(service *v1.Service) bool { return !isDoubtAlone || isLocal(service) })
		}
		before = after
	}
}

// readUnseenServers has the inventory follow the servers that no other controller has asked for.
func (c *Controller) readUnseenServers(ctx context.Context) {
	if !c.hasServices() {
		return
	}
	scope := c.cluster.clouds.Default()
	for _, node := range reconcile.AllNodes(c.cluster.nodes.lister) {
		id := nodeinfo.ServerID(node)
		if id != "" && isEligible(node) && !scope.IsUnmanaged(node) && scope.Inventory.LastSighting(id).At.IsZero() {
			go func() {
				ctx, cancel := context.WithTimeout(ctx, livenessPeriod)
				defer cancel()
				// The answer comes as a change of the server, and a failure is tried again next period.
				_, _ = scope.Inventory.Server(ctx, id, node.Name, inventory.Current())
			}()
		}
	}
}

func announceLiveness(before, after health.Report) {
	countNodesDown(after)
	for name, verdict := range after.WithoutDoubts().Verdicts {
		if before.Verdicts[name] != verdict {
			klog.InfoS("A Node is to get no new connections from load balancers", "node", name, "because", verdict)
		}
	}
	for name := range before.WithoutDoubts().Verdicts {
		if after.Verdicts[name] == health.Well {
			klog.InfoS("A Node is no longer kept from load balancers as down", "node", name)
		}
	}
}
