package loadbalancer

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// observe reads as much of a load balancer as it takes to release it.
func (r *reader) observe(ctx context.Context, request model.Request, version model.APIVersion, c model.Candidate) (model.Observed, error) {
	o := model.Observed{Version: version, Candidate: c}
	lb := c.LoadBalancer
	var (
		listed []*listeners.Listener
		reads  errgroup.Group
	)
	if len(lb.Listeners) > 0 {
		reads.Go(func() (err error) {
			listed, err = r.listenersOf(ctx, lb.ID)
			return err
		})
	}
	if len(lb.Pools) > 0 {
		reads.Go(func() (err error) {
			o.Pools, err = r.poolsOf(ctx, lb.ID)
			return err
		})
	}
	reads.Go(func() (err error) {
		o.FloatingIPs, err = r.floatingIPsOf(ctx, request, lb.VipPortID)
		return err
	})
	if err := reads.Wait(); err != nil {
		return o, err
	}

	// A listener that the list hides could be another Service's, on a load balancer that is about to be deleted.
	for _, l := range lb.Listeners {
		if !slices.ContainsFunc(listed, func(other *listeners.Listener) bool { return other.ID == l.ID }) {
			return o, report.Problemf(model.ReasonPending, "Octavia's list of listeners lacks %s, which load balancer %s has", l.ID, lb.ID).
				WithRemedy("The controller looks again shortly; if this lasts, tell the cloud's operator")
		}
	}
	for _, l := range listed {
		if plan.OwnsListener(request, c, l) {
			o.Listeners = append(o.Listeners, l)
		} else {
			o.OtherListeners = append(o.OtherListeners, l)
		}
	}
	return o, nil
}

func (r *reader) listenersOf(ctx context.Context, id string) ([]*listeners.Listener, error) {
	return r.listeners.find(ctx, func(l *listeners.Listener) bool { return l.ProvisioningStatus != model.StatusDeleted }, id)
}

func (r *reader) poolsOf(ctx context.Context, id string) ([]*pools.Pool, error) {
	return r.pools.find(ctx, func(p *pools.Pool) bool { return p.ProvisioningStatus != model.StatusDeleted }, id)
}

// ignoreMissingExtension drops Neutron's 404 for a path, if its list of extensions accounts for it.
func (r *reader) ignoreMissingExtension(ctx context.Context, extension string, err error) error {
	if !hasStatus(err, http.StatusNotFound) {
		return err
	}
	aliases, listErr := r.Extensions(ctx)
	if listErr == nil && len(aliases) > 0 && !slices.Contains(aliases, extension) {
		return nil
	}
	return err
}

// observePools adds the members and monitors of the Service's pools. It reads no members that are known to be unchanged.
func (r *reader) observePools(ctx context.Context, request model.Request, o *model.Observed, known memberMemory) error {
	own := plan.UnusedPools(request, *o)
	for _, l := range o.Listeners {
		if pool := o.PoolOf(l); pool != nil {
			own = append(own, pool)
		}
	}

	var (
		reads      errgroup.Group
		members    = make([][]pools.Member, len(own))
		monitorIDs []string
		listed     []*monitors.Monitor
	)
	reads.SetLimit(4)
	for i, pool := range own {
		if pool.MonitorID != "" {
			monitorIDs = append(monitorIDs, pool.MonitorID)
		}
		if unchanged, areKnown := known.unchanged(o.LoadBalancer, pool); areKnown {
			members[i] = unchanged
			continue
		}
		reads.Go(func() (err error) {
			members[i], err = r.Members(ctx, pool.ID)
			return err
		})
	}
	if len(monitorIDs) > 0 {
		reads.Go(func() (err error) {
			listed, err = r.monitors.find(ctx, anything, monitorIDs...)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}

	o.Members = map[string][]pools.Member{}
	o.Monitors = map[string]*monitors.Monitor{}
	for i, pool := range own {
		o.Members[pool.ID] = slices.DeleteFunc(members[i], func(m pools.Member) bool { return m.ProvisioningStatus == model.StatusDeleted })
		o.Monitors[pool.ID] = model.Find(listed, func(m *monitors.Monitor) bool { return m.ID == pool.MonitorID })
	}
	return nil
}

// observeGroups adds the Service's security groups, the ports that have them, and the ports of some members.
func (r *reader) observeGroups(ctx context.Context, owner model.Owner, members []model.Member, o *model.Observed) error {
	var err error
	o.Groups, err = r.groups.find(ctx, anything, owner.GroupNames()...)
	if err != nil {
		return r.ignoreMissingExtension(ctx, "security-group", err)
	}
	o.Ports, err = r.portsInAny(ctx, o.Groups)
	if err != nil {
		return err
	}

	var unseen []string
	for i, port := range model.PortsOf(members, o.Ports) {
		if port == nil {
			unseen = append(unseen, members[i].Address.String())
		}
	}
	if len(unseen) == 0 {
		return nil
	}
	more, err := r.portsAt.find(ctx, anything, unseen...)
	o.Ports = append(o.Ports, more...)
	return err
}

// observeOtherGroups adds the other security groups on some members' ports. They only ever give a notice, so a failure is none of the pass's.
func (r *reader) observeOtherGroups(ctx context.Context, members []model.Member, o *model.Observed) {
	ids := sets.New[string]()
	for _, port := range model.PortsOf(members, o.Ports) {
		if port != nil {
			ids.Insert(port.SecurityGroups...)
		}
	}
	for _, own := range o.Groups {
		ids.Delete(own.ID)
	}
	if len(ids) > 0 {
		o.OtherGroups, _ = r.groupsByID.find(ctx, anything, sets.List(ids)...)
	}
}

func (r *reader) portsInAny(ctx context.Context, among []*groups.SecGroup) ([]*model.NeutronPort, error) {
	if len(among) == 0 {
		return nil, nil
	}
	var ids []string
	for _, group := range among {
		ids = append(ids, group.ID)
	}
	return r.portsInGroup.find(ctx, anything, ids...)
}
