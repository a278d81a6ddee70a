package routes

import (
	"context"
	"net/netip"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Teardown is the plan for one router of a cluster that has no Nodes. The rules of removal.go decide, as they do for the controller.
type Teardown struct {
	// Routes are all those of the router.
	Routes []RouteVerdict
	// PortIDs are those of the ports that lose the cluster's address pairs and tags.
	PortIDs []string
	// RouterTags are the cluster's tags on the router.
	RouterTags []string
	// LeavesRouteInRange is set if a route stays that leads into the cluster's ranges.
	LeavesRouteInRange bool

	plan   plan
	writer writer
}

// RouteVerdict says whether a route is removed, and why.
type RouteVerdict struct {
	Route     string
	IsRemoved bool
	Reason    string
}

// teardownReasons has words for those who know no Nodes and no --cluster-cidr.
var teardownReasons = map[routeReason]string{
	routeTaggedAsOurs:       "the port of its next hop is tagged with the cluster's ID and this route",
	routeToGoneHop:          "it leads into the cluster's pod range, and no port has its next hop",
	routeOutsideClusterCIDR: "it is outside the cluster's pod ranges that are on record; if it is the cluster's, give --cluster-cidr",
	routeNotShownOurs:       "it leads into the cluster's pod range, but its next hop is not shown to be the cluster's, or to be gone; if it is the cluster's, remove it by hand",
}

// PlanTeardown reads a router, and writes nothing. The cluster's ranges are those in the router's tags, and any that are given.
func PlanTeardown(ctx context.Context, scope *cloud.Scope, routerID, clusterID string, ranges []netip.Prefix) (*Teardown, error) {
	r := newReader(ctx, scope)
	o, err := r.observeRouter(ctx, routerID)
	if err != nil {
		return nil, err
	}
	o.clusterID = clusterID
	o.clusterCIDRs = slices.Concat(ranges, taggedRanges(clusterID, o.routerTags))
	if err := r.observeHops(ctx, routerID, o); err != nil {
		return nil, err
	}
	// A tagged port on another router keeps its tags until that router's routes have gone.
	o.ports = slices.DeleteFunc(slices.Clone(o.ports), func(port *openstack.PortSettings) bool {
		return !slices.ContainsFunc(port.FixedIPs, func(ip openstack.FixedIP) bool { return o.portAt(ip.Address) == port })
	})

	t := &Teardown{
		plan:   makePlan(o),
		writer: writer{client: scope.Client, routerID: routerID, hasAtomicRoutes: o.hasAtomicRoutes, refusals: newRefusals()},
	}
	for _, present := range o.routes {
		isRemoved, why := mayRemoveRoute(o, routeUsage{}, present)
		t.Routes = append(t.Routes, RouteVerdict{Route: parseRoute(present).String(), IsRemoved: isRemoved, Reason: teardownReasons[why]})
	}
	for _, edit := range t.plan.portEdits {
		t.PortIDs = append(t.PortIDs, edit.portID)
	}
	t.RouterTags = routerTagsOf(clusterID, o.routerTags)
	t.LeavesRouteInRange = len(t.plan.foreign) > 0
	return t, nil
}

// RemoveRoutes removes the routes, with their pairs and the ports' tags.
func (t *Teardown) RemoveRoutes(ctx context.Context) error {
	return t.writer.apply(ctx, t.plan, 0).cleanupErr
}

// UntagRouter is for once the routes have gone.
func (t *Teardown) UntagRouter(ctx context.Context) error {
	return t.writer.client.Retag(ctx, openstack.RouterTags, t.writer.routerID, nil, t.RouterTags)
}
