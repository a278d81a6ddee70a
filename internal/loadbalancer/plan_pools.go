package loadbalancer

import (
	"cmp"
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

func (d *desired) persistence() pools.SessionPersistence {
	if d.isSticky {
		return pools.SessionPersistence{Type: "SOURCE_IP"}
	}
	return pools.SessionPersistence{}
}

// createPool makes a listener's pool, or with no listener a loose one.
func (j *job) createPool(o *observed, d *desired, port desiredPort, l *listeners.Listener, into *pools.Pool) step {
	return octaviaStep(func(ctx context.Context) (err error) {
		opts := pools.CreateOpts{Name: j.id.childName("pool", port.index), Protocol: port.pool, LBMethod: d.method, LoadbalancerID: o.lb.ID}
		if l != nil {
			opts.ListenerID, opts.LoadbalancerID = l.ID, ""
		}
		if d.isSticky {
			opts.Persistence = new(d.persistence())
		}
		if j.hasTags() {
			opts.Tags = []string{ownership.Service.Tag(j.id.uid)}
		}
		*into, err = j.cloud.CreatePool(ctx, opts)
		return err
	}, "create the %s pool of port %s", port.pool, port)
}

func (j *job) deletePool(pool *pools.Pool) step {
	return octaviaStep(func(ctx context.Context) error { return j.cloud.DeletePool(ctx, pool.ID) }, "delete pool %s", pool.ID)
}

// planPool is for a listener that stays. pool is nil if it has lost its own.
func (j *job) planPool(p *plan, o *observed, d *desired, port desiredPort, l *listeners.Listener, pool *pools.Pool) {
	if pool == nil {
		pool = &pools.Pool{}
		p.add(append([]step{j.createPool(o, d, port, l, pool)}, j.planPoolContents(o, d, port, pool)...)...)
		return
	}
	p.add(j.planPoolContents(o, d, port, pool)...)
	p.add(j.planPoolSettings(d, port, pool)...)
}

func (j *job) planPoolSettings(d *desired, port desiredPort, pool *pools.Pool) (steps []step) {
	if pool.Persistence.Type != d.persistence().Type {
		steps = append(steps, octaviaStep(func(ctx context.Context) error {
			return j.cloud.UpdatePool(ctx, pool.ID, pools.UpdateOpts{Persistence: new(d.persistence())})
		}, "set the session affinity of port %s", port))
	}
	if pool.LBMethod != string(d.method) {
		s := octaviaStep(func(ctx context.Context) error {
			return j.cloud.UpdatePool(ctx, pool.ID, pools.UpdateOpts{LBMethod: d.method})
		}, "set the algorithm of port %s to %s", port, d.method)
		s.tolerated = reasonMethodUnknown
		steps = append(steps, s)
	}
	return steps
}

// planLoosePool fills a pool that no listener uses yet. made is what an earlier try has made of it, if anything.
func (j *job) planLoosePool(o *observed, d *desired, port desiredPort, made *pools.Pool) (*pools.Pool, []step) {
	if made != nil {
		return made, append(j.planPoolSettings(d, port, made), j.planPoolContents(o, d, port, made)...)
	}
	pool := &pools.Pool{}
	return pool, append([]step{j.createPool(o, d, port, nil, pool)}, j.planPoolContents(o, d, port, pool)...)
}

// planPoolSwap changes a pool's protocol by filling a new one beside it.
func (j *job) planPoolSwap(o *observed, d *desired, port desiredPort, l *listeners.Listener, loose *pools.Pool) []step {
	next, steps := j.planLoosePool(o, d, port, loose)
	old := o.poolOf(l)
	steps = append(steps, octaviaStep(func(ctx context.Context) error {
		return j.cloud.UpdateListener(ctx, l.ID, listeners.UpdateOpts{DefaultPoolID: &next.ID})
	}, "switch port %s to the %s pool", port, port.pool).disruptive())
	if len(old.Listeners) <= 1 {
		steps = append(steps, j.deletePool(old))
	}
	return steps
}

// planPoolContents is for a pool that may have no ID until its steps run.
func (j *job) planPoolContents(o *observed, d *desired, port desiredPort, pool *pools.Pool) (steps []step) {
	have, want := o.monitors[pool.ID], port.monitor
	// A monitor must never probe the port that is meant for another kind.
	if have != nil && have.Type != want.kind {
		id := have.ID
		steps = append(steps, octaviaStep(func(ctx context.Context) error { return j.cloud.DeleteMonitor(ctx, id) }, "delete the health monitor of port %s", port))
		have = nil
	}
	steps = append(steps, j.planMembers(o, d, port, pool)...)

	opts := monitors.CreateOpts{
		Name: j.id.childName("monitor", port.index), Type: want.kind,
		Delay: want.delay, Timeout: want.timeout, MaxRetries: want.retries, MaxRetriesDown: want.retriesDown,
	}
	if want.kind == monitors.TypeHTTP {
		opts.HTTPMethod, opts.URLPath, opts.ExpectedCodes = "GET", "/healthz", "200"
	}
	switch {
	case want.kind == "":
	case have == nil:
		steps = append(steps, octaviaStep(func(ctx context.Context) error {
			opts.PoolID = pool.ID
			_, err := j.cloud.CreateMonitor(ctx, opts)
			return err
		}, "create the %s health monitor of port %s", want.kind, port))
	case want != monitor{have.Type, have.Delay, have.Timeout, have.MaxRetries, have.MaxRetriesDown} || cmp.Or(opts.URLPath, have.URLPath) != have.URLPath:
		steps = append(steps, octaviaStep(func(ctx context.Context) error {
			return j.cloud.UpdateMonitor(ctx, have.ID, monitors.UpdateOpts{
				Delay: opts.Delay, Timeout: opts.Timeout, MaxRetries: opts.MaxRetries, MaxRetriesDown: opts.MaxRetriesDown, URLPath: opts.URLPath,
			})
		}, "update the health monitor of port %s", port))
	}
	return steps
}

// planMembersOnly is for a Service that cannot be served as it asks. Its pools
// still follow the Nodes, or it would go dark as they are replaced.
func (j *job) planMembersOnly(p *plan, o *observed, d *desired) {
	group := j.ownGroup(o)
	if j.set.areMembersInDoubt || d.isEnforcedByGroup && group == nil {
		return
	}
	if group != nil && j.set.ManageSecurityGroups {
		p.add(j.planGroupPorts(o, d, group)...)
	}
	// Through such a Node anyone could get in, so it becomes no member.
	for _, open := range unprotected(o, d) {
		d.members = slices.DeleteFunc(d.members, func(m member) bool { return m.name == open.name })
		d.unaddressed = append(d.unaddressed, open.backend)
	}
	for _, port := range d.ports {
		p.add(j.planCurrentMembers(o, d, port)...)
	}
}

// planCurrentMembers changes the members of the pool that a port has now, and not how they are probed.
func (j *job) planCurrentMembers(o *observed, d *desired, port desiredPort) []step {
	l := o.listenerFor(port)
	if l == nil || o.poolOf(l) == nil {
		return nil
	}
	have := o.members[l.DefaultPoolID]
	port.monitorPort = 0
	if i := slices.IndexFunc(have, func(m pools.Member) bool { return m.MonitorPort != 0 }); i >= 0 {
		port.monitorPort = have[i].MonitorPort
	}
	return j.planMembers(o, d, port, o.poolOf(l))
}
