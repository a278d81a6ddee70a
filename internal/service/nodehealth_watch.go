package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
)

const (
	// healthPeriod is how often the Nodes are looked at with no news of them.
	healthPeriod = 30 * time.Second
	// healthPace is the least time between two looks.
	healthPace = 100 * time.Millisecond
	// serverWait is the longest that an outage of Nova holds up the first passes.
	serverWait = 5 * time.Second
)

// followNodeHealth has the load balancers follow each change of the Report.
func (c *Controller) followNodeHealth(ctx context.Context, news <-chan struct{}) {
	period := time.NewTicker(healthPeriod)
	defer period.Stop()
	before := c.cluster.nodeHealth.current()
	announceNodeHealth(health.Report{}, before.report)
	for {
		var due <-chan time.Time
		if !before.next.IsZero() {
			due = time.After(time.Until(before.next))
		}
		select {
		case <-ctx.Done():
			return
		case <-news:
		case <-due:
		case <-period.C:
			for _, scope := range c.cluster.clouds.All() {
				go c.cluster.readUnseenServers(ctx, scope)
			}
		}
		// Each update looks at all the Nodes, and thousands can join in a minute.
		time.Sleep(healthPace)

		c.cluster.nodeHealth.invalidate()
		after := c.cluster.nodeHealth.current()
		announceNodeHealth(before.report, after.report)
		if after.report.ChangesRolesOf(before.report) {
			c.shiftAll(c.cluster.classes.wants)
		} else if !after.offDraining.Equal(before.offDraining) {
			c.shiftAll(isLocal)
		}
		before = after
	}
}

// firstReads has a channel for each cloud that the controller starts with. It is closed once the Nodes' servers there have been read.
type firstReads map[string]chan struct{}

func (f firstReads) await(scope *cloud.Scope) {
	if done := f[scope.Name]; done != nil {
		<-done
	}
}

// startFirstReads returns when the fastest cloud has been read.
func (c *cluster) startFirstReads(ctx context.Context) firstReads {
	scopes := c.clouds.All()
	reads := firstReads{}
	anyDone := make(chan struct{}, len(scopes))
	for _, scope := range scopes {
		done := make(chan struct{})
		reads[scope.Name] = done
		go func() {
			c.readUnseenServers(ctx, scope)
			c.nodes.invalidate()
			c.nodeHealth.invalidate()
			close(done)
			anyDone <- struct{}{}
		}()
	}
	<-anyDone
	return reads
}

// readUnseenServers has a cloud's inventory read, and from then on follow, the servers that it knows nothing of.
// It returns once they have been read, or after serverWait. A failure is tried again next healthPeriod.
func (c *cluster) readUnseenServers(ctx context.Context, scope *cloud.Scope) {
	if !slices.ContainsFunc(c.allServices(), c.classes.wants) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	var reads sync.WaitGroup
	for _, node := range reconcile.AllNodes(c.nodes.lister) {
		id := nodeinfo.ServerID(node)
		mayBeHere := id != "" && !scope.IsUnmanaged(node) && slices.Contains(c.clouds.ForNode(node), scope)
		if mayBeHere && isEligible(node) && scope.Inventory.LastSighting(id).At.IsZero() {
			reads.Go(func() { _, _ = scope.Inventory.Server(ctx, id, node.Name, inventory.Current()) })
		}
	}
	reads.Wait()
}

func announceNodeHealth(before, after health.Report) {
	countNodesDown(after)
	for name, verdict := range after.Verdicts {
		if verdict != health.Suspect && before.Verdicts[name] != verdict {
			klog.InfoS("A Node is to get no new connections from load balancers", "node", name, "because", verdict)
		}
	}
	for name, verdict := range before.Verdicts {
		if verdict != health.Suspect && after.Verdicts[name] == health.Healthy {
			klog.InfoS("A Node is no longer kept from load balancers as down", "node", name)
		}
	}
}
