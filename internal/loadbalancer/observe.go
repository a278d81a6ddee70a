package loadbalancer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// observed is what the cloud has. Steps keep it up to date as far as later ones need.
type observed struct {
	claim

	// mine are the Service's listeners, and others the rest.
	mine, others []*listeners.Listener
	pools        []*pools.Pool
	// members and monitors are by pool ID.
	members     map[string][]pools.Member
	monitors    map[string]*monitors.Monitor
	floatingIPs []*floatingips.FloatingIP
	groups      []*groups.SecGroup
	// ports are those that have one of the groups, or a member's address.
	ports []*openstack.PortSettings

	// floating is where a new floating IP would come from, if one is needed.
	floating    floatingSource
	floatingErr error
	// publicIP is the floating IP to publish, once the plan has been applied.
	publicIP *floatingIP
}

// observe reads the parts of a load balancer that it takes to release it.
func (j *job) observe(ctx context.Context, c claim) (*observed, error) {
	o, id := &observed{claim: c, members: map[string][]pools.Member{}, monitors: map[string]*monitors.Monitor{}}, c.lb.ID
	var (
		all   []*listeners.Listener
		reads errgroup.Group
	)
	if len(c.lb.Listeners) > 0 {
		reads.Go(func() (err error) {
			all, err = j.cloud.listeners.find(ctx, func(l *listeners.Listener) bool {
				return l.ProvisioningStatus != statusDeleted && slices.Contains(l.Loadbalancers, listeners.LoadBalancerID{ID: id})
			}, id)
			return err
		})
	}
	if len(c.lb.Pools) > 0 {
		reads.Go(func() (err error) {
			o.pools, err = j.cloud.pools.find(ctx, func(p *pools.Pool) bool {
				return p.ProvisioningStatus != statusDeleted && slices.Contains(p.Loadbalancers, pools.LoadBalancerID{ID: id})
			}, id)
			return err
		})
	}
	reads.Go(func() (err error) {
		o.floatingIPs, err = j.readFloatingIPs(ctx)
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	// A listener that the list hides could be another Service's, on a load balancer about to be deleted.
	for _, l := range c.lb.Listeners {
		if !slices.ContainsFunc(all, func(listed *listeners.Listener) bool { return listed.ID == l.ID }) {
			return nil, &openstack.Error{Message: "Octavia's list of listeners lacks " + l.ID + ", which load balancer " + id + " has"}
		}
	}
	for _, l := range all {
		if j.isMine(l, c) {
			o.mine = append(o.mine, l)
		} else {
			o.others = append(o.others, l)
		}
	}
	return o, nil
}

// readFloatingIPs returns the project's. A Neutron without routers has none.
func (j *job) readFloatingIPs(ctx context.Context) ([]*floatingips.FloatingIP, error) {
	found, err := j.cloud.floatingIPs.find(ctx, anything)
	return found, j.unlessLacking(ctx, "router", err)
}

// unlessLacking drops Neutron's 404 for a path, if its list of extensions accounts for it.
func (j *job) unlessLacking(ctx context.Context, extension string, err error) error {
	if cause, ok := errors.AsType[*openstack.Error](err); !ok || cause.Status != http.StatusNotFound {
		return err
	}
	if aliases, listErr := j.cloud.Extensions(ctx); listErr == nil && len(aliases) > 0 && !slices.Contains(aliases, extension) {
		return nil
	}
	return err
}

func isServiceTag(tag string) bool { return strings.HasPrefix(tag, namePrefix) }

func (j *job) isMine(l *listeners.Listener, c claim) bool {
	switch {
	case len(ownership.Service.In(l.Tags)) > 0:
		return j.id.isIn(ownership.Service, l.Tags)
	case slices.Contains(l.Tags, c.lb.Name) && isServiceTag(c.lb.Name):
		return c.isOwner
	case slices.ContainsFunc(l.Tags, isServiceTag):
		return slices.Contains(l.Tags, j.id.name())
	}
	// Older providers left no tags. A listener with a name of its own, on a port of its own, was added by hand.
	isWanted := slices.ContainsFunc(j.service.Spec.Ports, func(p v1.ServicePort) bool { return serves(l, p) })
	return c.isOwner && (l.Name == "" || strings.HasPrefix(l.Name, "listener_") || isWanted)
}

// serves reports whether a listener holds a port, whatever it speaks on it.
func serves(l *listeners.Listener, port v1.ServicePort) bool {
	transport := func(protocol v1.Protocol) v1.Protocol {
		if protocol == v1.ProtocolUDP || protocol == v1.ProtocolSCTP {
			return protocol
		}
		return v1.ProtocolTCP
	}
	return l.ProtocolPort == int(port.Port) && transport(v1.Protocol(l.Protocol)) == transport(port.Protocol)
}

func first[T any](items []*T, isWanted func(*T) bool) *T {
	if i := slices.IndexFunc(items, isWanted); i >= 0 {
		return items[i]
	}
	return nil
}

func (o *observed) poolOf(l *listeners.Listener) *pools.Pool {
	return first(o.pools, func(p *pools.Pool) bool { return p.ID == l.DefaultPoolID })
}

// loosePools are the Service's pools that no listener uses, as a change of
// protocol that was cut short leaves them.
func (j *job) loosePools(o *observed) []*pools.Pool {
	return slices.DeleteFunc(slices.Clone(o.pools), func(p *pools.Pool) bool {
		isMine := j.id.isIn(ownership.Service, p.Tags)
		if len(ownership.Service.In(p.Tags)) == 0 {
			isMine = strings.HasPrefix(p.Name, "pool_") && strings.HasSuffix(p.Name, "_"+j.id.name()) && (o.isOwner || o.lb.Name != j.id.name()) ||
				o.isOwner && strings.HasPrefix(p.Name, "pool_"+j.id.inTreeName())
		}
		return !isMine || len(p.Listeners) > 0
	})
}

// observePools reads the members and monitors of the Service's pools.
func (j *job) observePools(ctx context.Context, o *observed) error {
	mine := j.loosePools(o)
	for _, l := range o.mine {
		if pool := o.poolOf(l); pool != nil {
			mine = append(mine, pool)
		}
	}
	var (
		reads      errgroup.Group
		members    = make([][]pools.Member, len(mine))
		monitorIDs []string
		found      []*monitors.Monitor
	)
	reads.SetLimit(4)
	for i, pool := range mine {
		if pool.MonitorID != "" {
			monitorIDs = append(monitorIDs, pool.MonitorID)
		}
		reads.Go(func() (err error) {
			members[i], err = j.cloud.Members(ctx, pool.ID)
			return err
		})
	}
	if len(monitorIDs) > 0 {
		reads.Go(func() (err error) {
			found, err = j.cloud.monitors.find(ctx, func(m *monitors.Monitor) bool { return slices.Contains(monitorIDs, m.ID) }, monitorIDs...)
			return err
		})
	}
	err := reads.Wait()
	for i, pool := range mine {
		o.members[pool.ID] = slices.DeleteFunc(members[i], func(m pools.Member) bool { return m.ProvisioningStatus == statusDeleted })
		o.monitors[pool.ID] = first(found, func(m *monitors.Monitor) bool { return m.ID == pool.MonitorID })
	}
	return err
}

// observeGroups reads the Service's security groups and the ports that have
// them, and then the ports of any members that are not among those.
func (j *job) observeGroups(ctx context.Context, o *observed, members []member) (err error) {
	names := []string{j.id.groupName(j.id.uid)}
	if j.id.formerUID != "" {
		names = append(names, j.id.groupName(j.id.formerUID))
	}
	o.groups, err = j.cloud.groups.find(ctx, func(g *groups.SecGroup) bool { return slices.Contains(names, g.Name) }, names...)
	if err != nil {
		return j.unlessLacking(ctx, "security-group", err)
	}
	var ids, addresses []string
	for _, group := range o.groups {
		ids = append(ids, group.ID)
	}
	if len(ids) > 0 {
		hasGroup := func(p *openstack.PortSettings) bool {
			return slices.ContainsFunc(p.SecurityGroups, func(id string) bool { return slices.Contains(ids, id) })
		}
		if o.ports, err = j.cloud.portsInGroup.find(ctx, hasGroup, ids...); err != nil {
			return err
		}
	}
	known := portsOf(members, o.ports)
	for i, m := range members {
		if known[i] == nil {
			addresses = append(addresses, m.address.String())
		}
	}
	if len(addresses) == 0 {
		return nil
	}
	more, err := j.cloud.portsAt.find(ctx, anything, addresses...)
	o.ports = append(o.ports, more...)
	return err
}

// portsOf returns the port of each member, or nil where it is not among some ports.
func portsOf(members []member, ports []*openstack.PortSettings) []*openstack.PortSettings {
	byAddress := openstack.PortsByAddress(ports)
	found := make([]*openstack.PortSettings, len(members))
	for i, m := range members {
		found[i] = first(byAddress[m.address], func(p *openstack.PortSettings) bool { return m.serverID != "" && p.IsAttachedTo(m.serverID) })
	}
	return found
}
