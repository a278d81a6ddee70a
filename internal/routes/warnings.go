package routes

import (
	"context"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// reportNodes gives each Node the Warning of its first failed route, or else of
// security groups that block its pods, and clears the Warnings of all other Nodes.
// The caller holds routerLock.
func (c *Controller) reportNodes(ctx context.Context, podRoutes []podRoute) {
	warned := sets.New[types.UID]()
	warnOnce := func(node *v1.Node, err error) {
		if err != nil && !warned.Has(node.UID) && !nodeinfo.IsUninitialized(node) {
			warned.Insert(node.UID)
			c.reporter.Warn(node, warningOf(err))
		}
	}
	for _, pr := range podRoutes {
		warnOnce(pr.node, pr.err)
	}
	groups := c.securityGroups.get(ctx, c.reader.client, podRoutes)
	for _, pr := range podRoutes {
		warnOnce(pr.node, checkSecurityGroups(pr, groups, c.cluster.CIDRs))
	}
	for uid := range c.warnedNodes.Difference(warned) {
		c.reporter.Clear(uid)
	}
	c.warnedNodes = warned
}

// reportForeign counts the foreign routes, and logs those that are new. The caller holds routerLock.
func (c *Controller) reportForeign(foreign []routers.Route) {
	for _, r := range foreign {
		if !c.loggedForeign.Has(r) {
			klog.InfoS("Warning: leaving a route inside --cluster-cidr, since its next hop is not shown to be ours or to be gone. Another cluster on the router may have the same range",
				"route", parseRoute(r))
		}
	}
	c.loggedForeign = sets.New(foreign...)
	c.foreignCounts.set(c.router, len(foreign))
}

// reportOutage warns the Nodes that wait for a route that the cloud cannot be read.
// Those that have their routes are not harmed. The caller holds routerLock.
func (c *Controller) reportOutage(err error) {
	scope := c.clouds.Named(c.router.CloudName)
	if c.lifetime.Err() != nil || scope == nil {
		return
	}
	for _, node := range c.clouds.NodesOf(scope, reconcile.AllNodes(c.cluster.Nodes)) {
		if len(node.Spec.PodCIDRs) > 0 && !nodeinfo.IsUninitialized(node) && !isRouted(node) {
			c.warnedNodes.Insert(node.UID)
			c.reporter.Warn(node, warningOf(err))
		}
	}
}

func isRouted(node *v1.Node) bool {
	return networkCondition(node).Status == v1.ConditionFalse
}
