package cleanup

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// Kind is a kind of resource. The values are a public interface.
type Kind string

// The kinds.
const (
	Route            Kind = "route"
	PortPairs        Kind = "address pairs"
	FloatingIP       Kind = "floating IP"
	Listener         Kind = "listener"
	LoadBalancer     Kind = "load balancer"
	LoadBalancerTags Kind = "load balancer tags"
	SecurityGroup    Kind = "security group"
	RouterTags       Kind = "router tags"
)

// Resource is one that is the cluster's, or looks so.
type Resource struct {
	Kind Kind
	// ID is that of the router for a route and for router tags, and that of the port for address pairs.
	ID, Name     string
	ShouldDelete bool
	Reason       string

	// Run sets one of these, or neither if it did not get to the resource.
	IsDeleted bool
	Err       error
}

// Plan is what a cleanup does in one cloud.
type Plan struct {
	Scope *cloud.Scope
	// Resources are in the usual order of their deletion.
	Resources []*Resource
	// Servers are those of the cluster that still exist.
	Servers []Server

	// Run says why each stage is where it is.
	routes, untaggedGroups, floatingIPs, loadBalancers, floatingIPsThatProve, groups, routerTags stage

	orphans sets.Set[string]
	remover *loadbalancer.Remover
}

// Options are the operator's.
type Options struct {
	// Ranges are pod ranges of the cluster, beside those in the routers' tags.
	Ranges []netip.Prefix
	// Orphans, unless it is nil, has the IDs of the only resources to take from a cluster that runs. No route is among them.
	Orphans sets.Set[string]
}

// NewPlan decides on each resource of a Survey, and writes nothing.
func NewPlan(ctx context.Context, s *Survey, cluster Cluster, options Options) (*Plan, error) {
	d, err := readDetails(ctx, s, cluster)
	if err != nil {
		return nil, err
	}
	p := &Plan{Scope: s.scope, orphans: options.Orphans, remover: loadbalancer.NewRemover(ctx, s.scope)}
	if options.Orphans == nil {
		p.routes, p.routerTags, err = p.planRoutes(ctx, d, options.Ranges)
		if err != nil {
			return nil, err
		}
	}
	doomedByPort, stillServed := p.planLoadBalancers(d)
	p.planFloatingIPs(d, doomedByPort)
	p.planGroups(d, stillServed)

	order := []Kind{Route, PortPairs, FloatingIP, Listener, LoadBalancerTags, LoadBalancer, SecurityGroup, RouterTags}
	slices.SortStableFunc(p.Resources, func(a, b *Resource) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return p, nil
}

// narrow returns a verdict, or unrelated if only orphans are to be taken and the resource is none.
func (p *Plan) narrow(id string, v verdict) verdict {
	if p.orphans != nil && !p.orphans.Has(id) {
		return unrelated
	}
	return v
}

// list adds a resource, unless it is unrelated.
func (p *Plan) list(kind Kind, id, name string, v verdict) *Resource {
	r := &Resource{Kind: kind, ID: id, Name: name, ShouldDelete: v.deletes, Reason: v.reason}
	if v != unrelated {
		p.Resources = append(p.Resources, r)
	}
	return r
}

func (p *Plan) planRoutes(ctx context.Context, d *details, ranges []netip.Prefix) (routeStage, tagStage stage, _ error) {
	for _, router := range d.routers {
		hasExtraRoutes := router.Routes != nil
		if !hasExtraRoutes || router.ID != d.scope.Config.Route.RouterID && !d.hasClusterID(router.Tags) {
			continue
		}
		teardown, err := routes.PlanTeardown(ctx, d.scope, router.ID, d.cluster.ID, ranges)
		if err != nil {
			return nil, nil, err
		}
		var listed []*Resource
		for _, r := range teardown.Routes {
			listed = append(listed, p.list(Route, router.ID, r.Route, verdict{deletes: r.IsRemoved, reason: r.Reason}))
		}
		for _, id := range teardown.PortIDs {
			listed = append(listed, p.list(PortPairs, id, "", deleteAs("they and their tags are for the cluster's routes; the port stays")))
		}
		routeStage.add(teardown.RemoveRoutes, listed...)
		if len(teardown.RouterTags) > 0 {
			v := deleteAs("they are the cluster's; the router stays")
			if teardown.LeavesRouteInRange {
				v = leaveAs("a route in the cluster's pod range stays, and they let a later run find it")
			}
			tagStage.add(teardown.UntagRouter, p.list(RouterTags, router.ID, strings.Join(teardown.RouterTags, ", "), v))
		}
	}
	return routeStage, tagStage, nil
}

// planGroups is given the UIDs of the Services that have a listener which stays.
func (p *Plan) planGroups(d *details, stillServed sets.Set[string]) {
	for _, group := range d.groups {
		v := d.judgeGroup(group)
		if v.deletes && stillServed.Has(model.UIDInGroupName(group.Name)) {
			v = neededByListener
		}
		due := &p.groups
		if v == taggedWithUID {
			due = &p.untaggedGroups
		}
		due.add(func(ctx context.Context) error {
			return p.remover.Apply(ctx, model.Observed{}, plan.RemoveGroup(group.ID, d.markedPorts))
		}, p.list(SecurityGroup, group.ID, group.Name, p.narrow(group.ID, v)))
	}
}
