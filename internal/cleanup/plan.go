package cleanup

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// Kind is a kind of resource. The values are a public interface.
type Kind string

// The kinds.
const (
	Route         Kind = "route"
	PortPairs     Kind = "address pairs"
	FloatingIP    Kind = "floating IP"
	Listener      Kind = "listener"
	LoadBalancer  Kind = "load balancer"
	SecurityGroup Kind = "security group"
	RouterTags    Kind = "router tags"
)

// Resource is one that is the cluster's, or looks so.
type Resource struct {
	Kind Kind
	// ID is that of the router for a route and for router tags, and that of the port for address pairs.
	ID, Name string
	IsToGo   bool
	Reason   string

	// Run sets one of these, or neither if it did not get to the resource.
	IsDeleted bool
	Err       error

	// loadBalancerID is set for a listener.
	loadBalancerID string
}

// Plan is what a cleanup does in one cloud.
type Plan struct {
	Scope *cloud.Scope
	// Resources are in the order of their deletion.
	Resources []*Resource
	// Servers are those of the cluster that still exist.
	Servers []Server

	routes, floatingIPs, loadBalancers, groups, routerTags stage

	remover *loadbalancer.Remover
}

// NewPlan decides on each resource of a Survey, and writes nothing. ranges are pod ranges that the operator vouches for.
func NewPlan(ctx context.Context, s *Survey, cluster Cluster, ranges []netip.Prefix) (*Plan, error) {
	d, err := readDetails(ctx, s, cluster)
	if err != nil {
		return nil, err
	}
	p := &Plan{Scope: s.scope, remover: loadbalancer.NewRemover(ctx, s.scope)}
	p.routes, p.routerTags, err = p.planRoutes(ctx, d, ranges)
	if err != nil {
		return nil, err
	}
	var leaving []*model.LoadBalancer
	p.loadBalancers, leaving = p.planLoadBalancers(d)
	p.floatingIPs = p.planFloatingIPs(d, leaving)
	p.groups = p.planGroups(d)

	order := []Kind{Route, PortPairs, FloatingIP, Listener, LoadBalancer, SecurityGroup, RouterTags}
	slices.SortStableFunc(p.Resources, func(a, b *Resource) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return p, nil
}

// list adds a resource, unless it is unrelated.
func (p *Plan) list(kind Kind, id, name string, v verdict) *Resource {
	r := &Resource{Kind: kind, ID: id, Name: name, IsToGo: v.deletes, Reason: v.reason}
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
			tagStage.add(teardown.UntagRouter, p.list(RouterTags, router.ID, strings.Join(teardown.RouterTags, ", "), deleteAs("they are the cluster's; the router stays")))
		}
	}
	return routeStage, tagStage, nil
}

// planLoadBalancers also finds the cluster's servers. leaving are the load balancers that go.
func (p *Plan) planLoadBalancers(d *details) (s stage, leaving []*model.LoadBalancer) {
	proven := d.clustersServers()
	affected := maps.Clone(proven)
	for _, lb := range d.loadBalancers {
		v := d.judgeLoadBalancer(&lb, proven)
		listed := p.list(LoadBalancer, lb.ID, lb.Name, v)
		o := model.Observed{Version: d.version, Candidate: model.Candidate{LoadBalancer: &lb}, Pools: d.pools[lb.ID]}
		switch {
		case v.deletes:
			leaving = append(leaving, &lb)
			o.Listeners = d.listeners[lb.ID]
			s.add(p.writeTo(o, func(o model.Observed) plan.Plan { return plan.RemoveLoadBalancer(o, d.cascades()) }), listed)
		case v == onlyShared, v == usedByOthers:
			o.Listeners, o.OtherListeners = d.splitListeners(&lb, proven)
			s.add(p.writeTo(o, d.removalOfListeners), p.listListeners(d, o, proven)...)
		}
		for _, l := range o.Listeners {
			maps.Copy(affected, d.serversBehind(l))
		}
	}
	p.Servers = affected.sorted()
	return s, leaving
}

func (d *details) cascades() bool { return d.scope.Config.LoadBalancer.CascadeDelete }

func (d *details) splitListeners(lb *model.LoadBalancer, ours servers) (own, others []*listeners.Listener) {
	for _, l := range d.listeners[lb.ID] {
		if d.judgeListener(lb, l, ours).deletes {
			own = append(own, l)
		} else {
			others = append(others, l)
		}
	}
	return own, others
}

func (p *Plan) listListeners(d *details, o model.Observed, ours servers) (listed []*Resource) {
	for _, l := range slices.Concat(o.Listeners, o.OtherListeners) {
		name := fmt.Sprintf("port %d of load balancer %s", l.ProtocolPort, o.LoadBalancer.ID)
		r := p.list(Listener, l.ID, name, d.judgeListener(o.LoadBalancer, l, ours))
		r.loadBalancerID = o.LoadBalancer.ID
		listed = append(listed, r)
	}
	return listed
}

// removalOfListeners returns the Plan for a load balancer that others go on using.
func (d *details) removalOfListeners(o model.Observed) plan.Plan {
	var uids []string
	for _, l := range o.Listeners {
		uids = append(uids, ownership.Service.In(l.Tags)...)
	}
	var releasableIP string
	for _, ip := range d.floatingIPs {
		if ip.PortID == o.LoadBalancer.VipPortID && d.judgeFloatingIP(&ip, []*model.LoadBalancer{o.LoadBalancer}).deletes {
			releasableIP = ip.ID
		}
	}
	return plan.RemoveListeners(o, uids, d.cascades(), releasableIP)
}

// writeTo returns the work of a Plan for a load balancer. That is made once the load balancer is idle, and only if it has no new listener.
func (p *Plan) writeTo(o model.Observed, makePlan func(model.Observed) plan.Plan) func(context.Context) error {
	return func(ctx context.Context) error {
		lb, err := p.remover.AwaitIdle(ctx, o.LoadBalancer)
		if openstack.Is(err, openstack.NotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		judged := sets.New[string]()
		for _, l := range slices.Concat(o.Listeners, o.OtherListeners) {
			judged.Insert(l.ID)
		}
		if slices.ContainsFunc(lb.Listeners, func(l listeners.Listener) bool { return !judged.Has(l.ID) }) {
			return report.Problemf(model.ReasonNotOurs, "it has gained a listener since it was looked at").WithRemedy("Check that no controller still runs, and run this again")
		}
		o.LoadBalancer = lb
		return p.remover.Apply(ctx, o, makePlan(o))
	}
}

func (p *Plan) inNeutron(steps plan.Plan) func(context.Context) error {
	return func(ctx context.Context) error { return p.remover.Apply(ctx, model.Observed{}, steps) }
}

func (p *Plan) planFloatingIPs(d *details, leaving []*model.LoadBalancer) (s stage) {
	for _, ip := range d.floatingIPs {
		s.add(p.inNeutron(plan.RemoveFloatingIP(&ip)), p.list(FloatingIP, ip.ID, ip.FloatingIP, d.judgeFloatingIP(&ip, leaving)))
	}
	return s
}

func (p *Plan) planGroups(d *details) (s stage) {
	for _, group := range d.groups {
		s.add(p.inNeutron(plan.RemoveGroup(group.ID, d.markedPorts)), p.list(SecurityGroup, group.ID, group.Name, d.judgeGroup(group)))
	}
	return s
}

// Narrow drops all but the resources with some IDs, and the listeners of such load balancers. The cluster's servers are meant to exist then.
func (p *Plan) Narrow(ids sets.Set[string]) {
	p.Servers = nil
	p.Resources = slices.DeleteFunc(p.Resources, func(r *Resource) bool {
		isDropped := !ids.Has(r.ID) && !ids.Has(r.loadBalancerID)
		if isDropped {
			r.IsToGo = false
		}
		return isDropped
	})
}
