package plan

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// apply takes steps in the fixture's cloud. It fails the test at one that OpenStack would refuse.
func (f *fixture) apply(t *testing.T, steps []Step) {
	t.Helper()
	w := cloudWriter{fixture: f, t: t, createdIDs: map[string]string{}}
	for _, s := range steps {
		w.what = s.What
		if s.Action.LocksLoadBalancer() {
			w.writeToOctavia(s.Action)
		} else {
			w.writeToNeutron(s.Action)
		}
	}
}

// cloudWriter takes the steps of one Plan.
type cloudWriter struct {
	*fixture

	t    *testing.T
	what string
	// createdIDs are by placeholder.
	createdIDs map[string]string
}

func (w *cloudWriter) refuseIf(isRefused bool, why string) {
	w.t.Helper()
	require.False(w.t, isRefused, "cannot %s: %s", w.what, why)
}

func (w *cloudWriter) newID(placeholder string) string {
	w.lastID++
	w.createdIDs[placeholder] = fmt.Sprint("new-", w.lastID)
	return w.createdIDs[placeholder]
}

func lookUp[T any](w *cloudWriter, items []*T, id string, idOf func(*T) string) *T {
	id = cmp.Or(w.createdIDs[id], id)
	found := model.Find(items, func(item *T) bool { return idOf(item) == id })
	w.refuseIf(found == nil, id+" does not exist")
	return found
}

func (w *cloudWriter) listener(id string) *listeners.Listener {
	return lookUp(w, w.listeners, id, func(l *listeners.Listener) string { return l.ID })
}

func (w *cloudWriter) pool(id string) *pools.Pool {
	return lookUp(w, w.pools, id, func(p *pools.Pool) string { return p.ID })
}

func (w *cloudWriter) monitor(id string) *monitors.Monitor {
	return &lookUp(w, w.pools, id, func(p *pools.Pool) string { return p.Monitor.ID }).Monitor
}

func (w *cloudWriter) ip(id string) *model.FloatingIP {
	return lookUp(w, w.ips, id, func(ip *model.FloatingIP) string { return ip.ID })
}

func (w *cloudWriter) group(id string) *groups.SecGroup {
	return lookUp(w, w.groups, id, func(g *groups.SecGroup) string { return g.ID })
}

func (w *cloudWriter) port(id string) *model.NeutronPort {
	return lookUp(w, w.ports, id, func(p *model.NeutronPort) string { return p.ID })
}

func (w *cloudWriter) writeToOctavia(action Action) {
	w.refuseIf(w.lb == nil, "the load balancer is gone")
	switch a := action.(type) {
	case RetagLoadBalancer:
		opts := a.Opts(w.lb, w.version)
		setIfGiven(&w.lb.Name, opts.Name)
		setIfGiven(&w.lb.Description, opts.Description)
		setIfGiven(&w.lb.Tags, opts.Tags)
	case SwitchOnLoadBalancer:
		w.lb.AdminStateUp = true
	case DeleteLoadBalancer:
		w.deleteLoadBalancer(a.Cascade)

	case CreateListener:
		w.createListener(a)
	case UpdateListener:
		w.updateListener(w.listener(a.ID), a.Opts)
	case DeleteListener:
		w.listeners = without(w.listeners, w.listener(a.ID))

	case CreatePool:
		w.createPool(a)
	case UpdatePool:
		pool := w.pool(a.ID)
		pool.LBMethod = cmp.Or(string(a.Opts.LBMethod), pool.LBMethod)
		setIfGiven(&pool.Persistence, a.Opts.Persistence)
		setIfGiven(&pool.AdminStateUp, a.Opts.AdminStateUp)
		pool.ProvisioningStatus = model.StatusActive
	case DeletePool:
		w.deletePool(w.pool(a.ID))

	case CreateMonitor:
		o := a.Opts
		pool := w.pool(o.PoolID)
		w.refuseIf(pool.Monitor.ID != "", "the pool has a monitor")
		pool.Monitor = monitors.Monitor{
			ID: w.newID("(monitor)"), Type: o.Type, URLPath: o.URLPath, AdminStateUp: true,
			Delay: o.Delay, Timeout: o.Timeout, MaxRetries: o.MaxRetries, MaxRetriesDown: o.MaxRetriesDown,
		}
	case UpdateMonitor:
		m := w.monitor(a.ID)
		m.Delay = a.Opts.Delay
		m.Timeout = a.Opts.Timeout
		m.MaxRetries = a.Opts.MaxRetries
		m.MaxRetriesDown = a.Opts.MaxRetriesDown
		m.URLPath = cmp.Or(a.Opts.URLPath, m.URLPath)
		m.ProvisioningStatus = model.StatusActive
		setIfGiven(&m.AdminStateUp, a.Opts.AdminStateUp)
	case DeleteMonitor:
		*w.monitor(a.ID) = monitors.Monitor{}

	case SetMembers:
		pool := w.pool(a.PoolID)
		pool.Members = nil
		for _, o := range a.Members {
			m := pools.Member{Name: *o.Name, Address: o.Address, ProtocolPort: o.ProtocolPort}
			setIfGiven(&m.Backup, o.Backup)
			setIfGiven(&m.SubnetID, o.SubnetID)
			w.addMember(pool, m, o.MonitorPort)
		}
	case CreateMember:
		o := a.Opts
		m := pools.Member{Name: o.Name, Address: o.Address, ProtocolPort: o.ProtocolPort, SubnetID: o.SubnetID}
		setIfGiven(&m.Backup, o.Backup)
		w.addMember(w.pool(a.PoolID), m, o.MonitorPort)
	case SetMemberRole:
		pool := w.pool(a.PoolID)
		i := slices.IndexFunc(pool.Members, func(m pools.Member) bool { return m.ID == a.ID })
		w.refuseIf(i < 0, "the member does not exist")
		m := &pool.Members[i]
		m.ProvisioningStatus = "ACTIVE"
		m.Name = a.Role.Name
		m.Backup = a.Role.Backup
		m.AdminStateUp = a.Role.AdminStateUp
		m.MonitorPort = 0
		setIfGiven(&m.MonitorPort, a.Role.MonitorPort)
	case DeleteMember:
		pool := w.pool(a.PoolID)
		i := slices.IndexFunc(pool.Members, func(m pools.Member) bool { return m.ID == a.ID })
		w.refuseIf(i < 0, "the member does not exist")
		pool.Members = slices.Delete(pool.Members, i, i+1)
	default:
		w.t.Fatalf("%T is not a write to an existing load balancer", action)
	}
}

func (w *cloudWriter) deleteLoadBalancer(cascade bool) {
	w.refuseIf(!cascade && len(w.listeners)+len(w.pools) > 0, "it is not empty")
	if ip := w.ipOn(w.lb.VipPortID); ip != nil {
		ip.PortID = ""
	}
	w.lb = nil
	w.listeners = nil
	w.pools = nil
}

func (w *cloudWriter) createListener(a CreateListener) {
	o := a.Opts
	port := tcp(o.ProtocolPort).Port
	if o.Protocol == listeners.ProtocolUDP {
		port.Transport = model.UDP
	}
	w.refuseIf(o.LoadbalancerID != w.lb.ID, "the load balancer does not exist")
	w.refuseIf(w.listenerOn(port) != nil, "the port is taken")
	l := &listeners.Listener{ID: w.newID(a.Placeholder), Name: o.Name, Protocol: string(o.Protocol), ProtocolPort: o.ProtocolPort}
	w.listeners = append(w.listeners, l)
	w.updateListener(l, listeners.UpdateOpts{
		DefaultPoolID:          nilIfZero(o.DefaultPoolID),
		AdminStateUp:           cmp.Or(o.AdminStateUp, new(true)),
		Tags:                   &o.Tags,
		ConnLimit:              o.ConnLimit,
		DefaultTlsContainerRef: &o.DefaultTlsContainerRef,
		InsertHeaders:          &o.InsertHeaders,
		AllowedCIDRs:           &o.AllowedCIDRs,
		TimeoutClientData:      o.TimeoutClientData,
		TimeoutMemberConnect:   o.TimeoutMemberConnect,
		TimeoutMemberData:      o.TimeoutMemberData,
		TimeoutTCPInspect:      o.TimeoutTCPInspect,
	})
}

func (w *cloudWriter) updateListener(l *listeners.Listener, o listeners.UpdateOpts) {
	if o.DefaultPoolID != nil {
		l.DefaultPoolID = w.pool(*o.DefaultPoolID).ID
	}
	setIfGiven(&l.AdminStateUp, o.AdminStateUp)
	setIfGiven(&l.Tags, o.Tags)
	setIfGiven(&l.ConnLimit, o.ConnLimit)
	setIfGiven(&l.DefaultTlsContainerRef, o.DefaultTlsContainerRef)
	setIfGiven(&l.InsertHeaders, o.InsertHeaders)
	setIfGiven(&l.AllowedCIDRs, o.AllowedCIDRs)
	setIfGiven(&l.TimeoutClientData, o.TimeoutClientData)
	setIfGiven(&l.TimeoutMemberConnect, o.TimeoutMemberConnect)
	setIfGiven(&l.TimeoutMemberData, o.TimeoutMemberData)
	setIfGiven(&l.TimeoutTCPInspect, o.TimeoutTCPInspect)
	l.ProvisioningStatus = model.StatusActive
	w.refuseIf(len(l.Tags) > 0 && !w.version.HasTags(), "this Octavia has no tags")
}

func (w *cloudWriter) createPool(a CreatePool) {
	o := a.Opts
	w.refuseIf(len(o.Tags) > 0 && !w.version.HasTags(), "this Octavia has no tags")
	pool := &pools.Pool{ID: w.newID(a.Placeholder), Name: o.Name, Protocol: string(o.Protocol), LBMethod: string(o.LBMethod), Tags: o.Tags, AdminStateUp: true}
	setIfGiven(&pool.Persistence, o.Persistence)
	w.pools = append(w.pools, pool)
	if o.ListenerID == "" {
		w.refuseIf(o.LoadbalancerID != w.lb.ID, "it has neither a listener nor a load balancer")
		return
	}
	l := w.listener(o.ListenerID)
	w.refuseIf(l.DefaultPoolID != "", "the listener has a pool")
	l.DefaultPoolID = pool.ID
}

func (w *cloudWriter) deletePool(pool *pools.Pool) {
	w.pools = without(w.pools, pool)
	for _, l := range w.listeners {
		if l.DefaultPoolID == pool.ID {
			l.DefaultPoolID = ""
		}
	}
}

func (w *cloudWriter) addMember(pool *pools.Pool, m pools.Member, monitorPort *int) {
	isThere := slices.ContainsFunc(pool.Members, func(have pools.Member) bool { return have.Address == m.Address && have.ProtocolPort == m.ProtocolPort })
	w.refuseIf(isThere, "the pool has that member")
	m.ID = w.newID("(member)")
	m.AdminStateUp = true
	setIfGiven(&m.MonitorPort, monitorPort)
	pool.Members = append(pool.Members, m)
}

func (w *cloudWriter) writeToNeutron(action Action) {
	switch a := action.(type) {
	case AllocateFloatingIP:
		ip := &model.FloatingIP{ID: w.newID(a.Placeholder), Description: a.Opts.Description, Tags: []string{}, CreatedAt: serviceCreatedAt.Add(24 * time.Hour)}
		ip.FloatingIP = cmp.Or(a.Opts.FloatingIP, fmt.Sprint("198.51.100.", w.lastID%256))
		w.ips = append(w.ips, ip)
		if a.Opts.PortID != "" {
			w.attach(ip, a.Opts.PortID)
		}
	case AttachFloatingIP:
		w.attach(w.ip(a.ID), a.PortID)
	case DetachFloatingIP:
		w.ip(a.ID).PortID = ""
	case ReleaseFloatingIP:
		w.ips = without(w.ips, w.ip(a.ID))
	case RetagFloatingIP:
		ip := w.ip(a.ID)
		ip.Tags = append(without(ip.Tags, a.Remove...), a.Add...)

	case CreateGroup:
		defaults := []rules.SecGroupRule{{Direction: "egress", EtherType: "IPv4"}}
		w.groups = append(w.groups, &groups.SecGroup{ID: w.newID(a.Placeholder), Name: a.Opts.Name, Tags: []string{}, Rules: defaults})
	case RetagGroup:
		group := w.group(a.ID)
		group.Tags = append(without(group.Tags, a.Remove...), a.Add...)
	case DeleteGroup:
		w.refuseIf(slices.ContainsFunc(w.ports, func(p *model.NeutronPort) bool { return slices.Contains(p.SecurityGroups, a.ID) }), "it is in use")
		w.groups = without(w.groups, w.group(a.ID))
	case CreateRule:
		o := a.Opts
		group := w.group(o.SecGroupID)
		group.Rules = append(group.Rules, rules.SecGroupRule{
			Direction: string(o.Direction), EtherType: string(o.EtherType), Protocol: string(o.Protocol),
			PortRangeMin: o.PortRangeMin, PortRangeMax: o.PortRangeMax, RemoteIPPrefix: o.RemoteIPPrefix,
		})
	case DeleteOtherRules:
		group := w.group(a.GroupID)
		group.Rules = slices.DeleteFunc(group.Rules, func(r rules.SecGroupRule) bool { return !slices.Contains(a.Keep, model.RuleOf(r)) })

	case AddGroupToPort:
		port := w.port(a.PortID)
		w.refuseIf(!port.IsFiltered(), "it has no port security")
		port.SecurityGroups = append(port.SecurityGroups, w.group(a.GroupID).ID)
	case RemoveGroupFromPort:
		port := w.port(a.PortID)
		port.SecurityGroups = without(port.SecurityGroups, a.GroupID)
	case UntagPort:
		port := w.port(a.PortID)
		port.Tags = without(port.Tags, a.Tag)
	default:
		w.t.Fatalf("%T is not a write to Neutron", action)
	}
}

func (w *cloudWriter) attach(ip *model.FloatingIP, portID string) {
	w.refuseIf(w.ipOn(portID) != nil, "the port has a floating IP")
	ip.PortID = portID
}

// ipOn returns the floating IP on a port, or nil.
func (f *fixture) ipOn(portID string) *model.FloatingIP {
	return model.Find(f.ips, func(ip *model.FloatingIP) bool { return ip.PortID == portID })
}

func setIfGiven[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func without[T comparable](items []T, unwanted ...T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(unwanted, item) })
}
