package cleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// doomed is a load balancer that is to be deleted.
type doomed struct {
	observed model.Observed
	// floatingIP is the one that must go before it, or nil.
	floatingIP *Resource
}

// planLoadBalancers also finds the cluster's servers. It returns the load balancers that go, by their
// VIP's port, and the UIDs of the Services that have a listener which stays.
func (p *Plan) planLoadBalancers(d *details) (byPort map[string]*doomed, stillServed sets.Set[string]) {
	ours := d.provenNodes()
	affected := maps.Clone(ours.servers)
	byPort, stillServed = map[string]*doomed{}, sets.New[string]()
	for _, lb := range d.loadBalancers {
		v := p.narrow(lb.ID, d.judgeLoadBalancer(&lb, ours))
		listed := p.list(LoadBalancer, lb.ID, lb.Name, v)
		o := model.Observed{Version: d.version, Candidate: model.Candidate{LoadBalancer: &lb}, Pools: d.pools[lb.ID]}
		switch {
		case v.deletes:
			o.Listeners = d.listeners[lb.ID]
			byPort[lb.VipPortID] = p.planDeletion(o, d.listenerRemoval(&lb, ours), listed)
		case v == onlyShared, v == usedByOthers:
			o.Listeners = p.planLeaving(d, o, ours)
		}
		for _, l := range d.listeners[lb.ID] {
			if slices.Contains(o.Listeners, l) {
				maps.Copy(affected, d.serversAt(d.members[l.DefaultPoolID]...))
			} else {
				stillServed.Insert(ownership.Service.In(l.Tags)...)
			}
		}
	}
	if p.orphans == nil {
		p.Servers = affected.sorted()
	}
	delete(byPort, "")
	return byPort, stillServed
}

func (p *Plan) planDeletion(o model.Observed, how plan.ListenerRemoval, listed *Resource) *doomed {
	lb := &doomed{observed: o}
	p.loadBalancers.add(func(ctx context.Context) error {
		// The port in the annotation port-id would outlive it, and a floating IP on a port that stays is not released.
		if ip := lb.floatingIP; ip != nil && ip.ShouldDelete && !ip.IsDeleted {
			return report.Problemf("", "it stays until its floating IP %s has been released", ip.Name).WithRemedy(Remedy)
		}
		return p.applyIfUnchanged(ctx, o, func(o model.Observed) plan.Plan { return plan.RemoveLoadBalancer(o, how) })
	}, listed)
	return lb
}

// planLeaving takes the cluster's listeners and tags off a load balancer that others go on using. It returns those listeners.
func (p *Plan) planLeaving(d *details, o model.Observed, ours nodes) []*listeners.Listener {
	lb := o.LoadBalancer
	var listed []*Resource
	for _, l := range d.listeners[lb.ID] {
		v := d.judgeListener(lb, l, ours)
		if v.deletes {
			o.Listeners = append(o.Listeners, l)
		} else {
			o.OtherListeners = append(o.OtherListeners, l)
		}
		listed = append(listed, p.list(Listener, l.ID, fmt.Sprintf("port %d of load balancer %s", l.ProtocolPort, lb.ID), v))
	}
	leaving := plan.Leaving{Tags: d.ownTagsOn(lb, o.Listeners, o.OtherListeners)}
	if len(leaving.Tags) > 0 {
		listed = append(listed, p.list(LoadBalancerTags, lb.ID, strings.Join(leaving.Tags, ", "), deleteAs("they name the cluster's Services; the load balancer stays")))
	}
	for _, ip := range d.floatingIPs {
		if ip.PortID == lb.VipPortID && d.judgeFloatingIP(&ip, lb).deletes {
			leaving.ReleasableIP = ip.ID
		}
	}
	how := d.listenerRemoval(lb, ours)
	p.loadBalancers.add(func(ctx context.Context) error {
		return p.applyIfUnchanged(ctx, o, func(o model.Observed) plan.Plan { return plan.RemoveListeners(o, how, leaving) })
	}, listed...)
	return o.Listeners
}

func (d *details) listenerRemoval(lb *model.LoadBalancer, ours nodes) plan.ListenerRemoval {
	how := plan.ListenerRemoval{CascadeDelete: d.scope.Config.LoadBalancer.CascadeDelete, ClusterID: d.cluster.ID}
	for _, l := range d.listeners[lb.ID] {
		if d.judgeListener(lb, l, ours) == servesOnlyOurs {
			how.ShownByMembers = append(how.ShownByMembers, l)
		}
	}
	return how
}

func (p *Plan) planFloatingIPs(d *details, doomedByPort map[string]*doomed) {
	for _, ip := range d.floatingIPs {
		lb := doomedByPort[ip.PortID]
		var carrier *model.LoadBalancer
		if lb != nil {
			carrier = lb.observed.LoadBalancer
		}
		listed := p.list(FloatingIP, ip.ID, ip.FloatingIP, p.narrow(ip.ID, d.judgeFloatingIP(&ip, carrier)))
		if carrier != nil && !d.hasClusterID(carrier.Tags) {
			p.floatingIPsThatProve.add(func(ctx context.Context) error { return p.releaseIfUnchanged(ctx, &ip) }, listed)
			continue
		}
		if lb != nil {
			lb.floatingIP = listed
		}
		p.floatingIPs.add(func(ctx context.Context) error {
			if lb != nil {
				if _, err := p.awaitUnchanged(ctx, lb.observed); err != nil && !openstack.Is(err, openstack.NotFound) {
					return err
				}
			}
			return p.releaseIfUnchanged(ctx, &ip)
		}, listed)
	}
}

// releaseIfUnchanged reads a floating IP again, since the wait for its load balancer can have taken minutes.
func (p *Plan) releaseIfUnchanged(ctx context.Context, ip *model.FloatingIP) error {
	found, err := p.Scope.Client.FindFloatingIPs(ctx, openstack.FloatingIPFilters{Addresses: []string{ip.FloatingIP}})
	if err != nil {
		return err
	}
	for _, latest := range found {
		hasMoved := latest.PortID != "" && latest.PortID != ip.PortID
		if latest.ID == ip.ID && (hasMoved || !sets.New(latest.Tags...).Equal(sets.New(ip.Tags...))) {
			return report.Problemf(model.ReasonNotOurs, "it has been attached or retagged since it was looked at").WithRemedy(Remedy)
		}
	}
	return p.remover.Apply(ctx, model.Observed{}, plan.RemoveFloatingIP(ip))
}

var errJoined = report.Problemf(model.ReasonNotOurs, "the load balancer has gained a listener or a tag since it was looked at, so a Service may be joining it").WithRemedy(Remedy)

// awaitUnchanged returns a load balancer once it is idle, and fails if a Service has come to use it.
func (p *Plan) awaitUnchanged(ctx context.Context, o model.Observed) (*model.LoadBalancer, error) {
	lb, err := p.remover.AwaitIdle(ctx, o.LoadBalancer)
	if err != nil {
		return nil, err
	}
	judged := slices.Concat(o.Listeners, o.OtherListeners)
	hasNewListener := slices.ContainsFunc(lb.Listeners, func(l listeners.Listener) bool {
		return !slices.ContainsFunc(judged, func(other *listeners.Listener) bool { return other.ID == l.ID })
	})
	hasNewTag := slices.ContainsFunc(lb.Tags, func(tag string) bool { return !slices.Contains(o.LoadBalancer.Tags, tag) })
	if hasNewListener || hasNewTag {
		return nil, errJoined
	}
	return lb, nil
}

// applyIfUnchanged makes a Plan for a load balancer as awaitUnchanged returns it, and applies that. One that is gone needs nothing.
func (p *Plan) applyIfUnchanged(ctx context.Context, o model.Observed, makePlan func(model.Observed) plan.Plan) (err error) {
	o.LoadBalancer, err = p.awaitUnchanged(ctx, o)
	if openstack.Is(err, openstack.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return p.remover.Apply(ctx, o, makePlan(o))
}
