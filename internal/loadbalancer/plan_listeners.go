package loadbalancer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

const forwardedFor = "X-Forwarded-For"

func (p desiredPort) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

func (o *observed) listenerFor(port desiredPort) *listeners.Listener {
	return first(o.mine, func(l *listeners.Listener) bool { return serves(l, port.ServicePort) })
}

func (j *job) planListeners(p *plan, o *observed, d *desired) {
	for _, l := range o.mine {
		if !slices.ContainsFunc(d.ports, func(port desiredPort) bool { return serves(l, port.ServicePort) }) {
			p.add(j.planListenerRemoval(o, l)...)
		}
	}
	loose := j.loosePools(o)
	for _, port := range d.ports {
		takeLoose := func() *pools.Pool {
			next := first(loose, func(p *pools.Pool) bool {
				return p.Protocol == string(port.pool) && p.Name == j.id.childName("pool", port.index)
			})
			loose = slices.DeleteFunc(loose, func(p *pools.Pool) bool { return p == next })
			return next
		}
		switch l := o.listenerFor(port); {
		case l == nil:
			p.add(j.planNewListener(o, d, port)...)
		case l.Protocol != string(port.listener):
			// What is there must go on working if its replacement is refused.
			p.add(j.planCurrentMembers(o, d, port)...)
			p.add(j.planListenerSwap(o, d, port, l, takeLoose())...)
		default:
			j.noticeTrouble(o, l)
			p.add(j.planListenerUpdate(o, d, port, l)...)
			pool := o.poolOf(l)
			if pool == nil || pool.Protocol == string(port.pool) {
				j.planPool(p, o, d, port, l, pool)
				continue
			}
			p.add(j.planCurrentMembers(o, d, port)...)
			p.add(j.planPoolSwap(o, d, port, l, takeLoose())...)
		}
	}
	for _, pool := range loose {
		p.add(j.deletePool(pool))
	}
}

// noticeTrouble looks at the parts, which can be stuck while the load balancer is ACTIVE.
func (j *job) noticeTrouble(o *observed, l *listeners.Listener) {
	statuses := []string{l.ProvisioningStatus}
	if pool := o.poolOf(l); pool != nil {
		statuses = append(statuses, pool.ProvisioningStatus)
		for _, m := range o.members[pool.ID] {
			statuses = append(statuses, m.ProvisioningStatus)
		}
	}
	if i := slices.IndexFunc(statuses, func(s string) bool { return s == statusError || strings.HasPrefix(s, "PENDING_") }); i >= 0 {
		j.notice(problem(reasonUnhealthy, "Ask the cloud's operator to look at it, or delete that listener and its pool to have them made anew",
			"listener %s, its pool or a member is in %.20s, though load balancer %s is not", l.ID, statuses[i], o.lb.ID))
	}
}

// planListenerRemoval takes the pool first: nothing would say whose a pool without its listener is.
func (j *job) planListenerRemoval(o *observed, l *listeners.Listener) (steps []step) {
	if pool := o.poolOf(l); pool != nil && len(pool.Listeners) <= 1 {
		steps = append(steps, j.deletePool(pool).disruptive())
	}
	return append(steps, octaviaStep(func(ctx context.Context) error {
		return j.cloud.DeleteListener(ctx, l.ID)
	}, "delete the %.20s listener on port %d", l.Protocol, l.ProtocolPort).disruptive())
}

func (j *job) listenerTags(tags []string) []string {
	if !j.hasTags() {
		return nil
	}
	tags = slices.DeleteFunc(ownership.Service.Set(tags, j.id.uid), func(tag string) bool { return j.id.isName(tag) || tag == "" })
	return append(tags, j.id.name())
}

func (j *job) newListener(o *observed, d *desired, port desiredPort) listeners.CreateOpts {
	opts := listeners.CreateOpts{
		LoadbalancerID: o.lb.ID, Name: j.id.childName("listener", port.index), Tags: j.listenerTags(nil),
		Protocol: port.listener, ProtocolPort: int(port.Port), ConnLimit: &j.set.connectionLimit,
		DefaultTlsContainerRef: port.tlsRef, AllowedCIDRs: d.cidrs,
	}
	if port.forwardsFor {
		opts.InsertHeaders = map[string]string{forwardedFor: "true"}
	}
	if t := d.timeouts; t != nil {
		opts.TimeoutClientData, opts.TimeoutMemberConnect, opts.TimeoutMemberData, opts.TimeoutTCPInspect = &t.clientData, &t.memberConnect, &t.memberData, &t.tcpInspect
	}
	return opts
}

func (j *job) createListener(into *listeners.Listener, opts listeners.CreateOpts) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		*into, err = j.cloud.CreateListener(ctx, opts)
		return err
	}
}

func (j *job) planNewListener(o *observed, d *desired, port desiredPort) []step {
	l, pool := &listeners.Listener{}, &pools.Pool{}
	return slices.Concat([]step{
		octaviaStep(j.createListener(l, j.newListener(o, d, port)), "create the %s listener on port %d", port.listener, port.Port),
		j.createPool(o, d, port, l, pool),
	}, j.planPoolContents(o, d, port, pool))
}

// planListenerSwap changes a listener's protocol, which takes a new one on the same
// port. All that Octavia could refuse comes before the old one goes.
func (j *job) planListenerSwap(o *observed, d *desired, port desiredPort, old *listeners.Listener, loose *pools.Pool) []step {
	next, steps := j.planLoosePool(o, d, port, loose)
	return slices.Concat(j.planTrial(o, d, port), steps, j.planListenerRemoval(o, old), []step{octaviaStep(func(ctx context.Context) error {
		opts := j.newListener(o, d, port)
		opts.DefaultPoolID = next.ID
		return j.createListener(&listeners.Listener{}, opts)(ctx)
	}, "create the %s listener on port %d", port.listener, port.Port)})
}

// planTrial has Octavia accept a listener, switched off and on a spare port, before
// the working one makes way for it. Only Octavia can tell if it takes the certificate.
func (j *job) planTrial(o *observed, d *desired, port desiredPort) []step {
	if port.listener == listeners.ProtocolTCP {
		return nil
	}
	trial, opts := &listeners.Listener{}, j.newListener(o, d, port)
	opts.Name, opts.AdminStateUp = limited("listener_trial_"+j.id.name()), new(false)
	for opts.ProtocolPort = 65535; ; opts.ProtocolPort-- {
		isTaken := slices.ContainsFunc(slices.Concat(o.mine, o.others), func(l *listeners.Listener) bool { return l.ProtocolPort == opts.ProtocolPort })
		if !isTaken && !slices.ContainsFunc(d.ports, func(p desiredPort) bool { return int(p.Port) == opts.ProtocolPort }) {
			break
		}
	}
	cause := forwardAnnotation
	if port.tlsRef != "" {
		cause = tlsAnnotation
	}
	return []step{
		octaviaStep(j.createListener(trial, opts), "try out a %s listener for port %d, as %s asks", port.listener, port.Port, cause),
		octaviaStep(func(ctx context.Context) error { return j.cloud.DeleteListener(ctx, trial.ID) }, "delete the trial listener"),
	}
}

func (j *job) planListenerUpdate(o *observed, d *desired, port desiredPort, l *listeners.Listener) []step {
	var (
		opts    listeners.UpdateOpts
		changed []string
	)
	want := j.newListener(o, d, port)
	if l.ConnLimit != j.set.connectionLimit {
		opts.ConnLimit, changed = want.ConnLimit, append(changed, "connection limit")
	}
	if d.timeouts != nil && *d.timeouts != (timeouts{l.TimeoutClientData, l.TimeoutMemberConnect, l.TimeoutMemberData, l.TimeoutTCPInspect}) {
		opts.TimeoutClientData, opts.TimeoutMemberConnect, opts.TimeoutMemberData, opts.TimeoutTCPInspect = want.TimeoutClientData, want.TimeoutMemberConnect, want.TimeoutMemberData, want.TimeoutTCPInspect
		changed = append(changed, "timeouts")
	}
	if l.DefaultTlsContainerRef != port.tlsRef {
		opts.DefaultTlsContainerRef, changed = &port.tlsRef, append(changed, tlsAnnotation)
	}
	if strings.EqualFold(l.InsertHeaders[forwardedFor], "true") != port.forwardsFor {
		headers := map[string]string{}
		maps.Copy(headers, l.InsertHeaders)
		delete(headers, forwardedFor)
		maps.Copy(headers, want.InsertHeaders)
		opts.InsertHeaders, changed = &headers, append(changed, forwardedFor)
	}
	// OCCM spells out "everyone", which on two addresses would shut one family out.
	addresses := addressesOf(o.lb)
	isOpen := len(addresses) == 1 && slices.Equal(l.AllowedCIDRs, []string{familyOf(addresses[0]).everyone().String()})
	// Octavia shows the ranges that it was given, even if it failed to apply them.
	isInDoubt := l.ProvisioningStatus == statusError && len(d.cidrs) > 0
	if isInDoubt || !isSameSet(l.AllowedCIDRs, d.cidrs) && (len(d.cidrs) > 0 || !isOpen) {
		opts.AllowedCIDRs, changed = new(with(d.cidrs)), append(changed, "source ranges")
	}
	if tags := j.listenerTags(l.Tags); !isSameSet(l.Tags, tags) {
		opts.Tags, changed = &tags, append(changed, "tags")
	}
	if len(changed) == 0 {
		return nil
	}
	s := octaviaStep(func(ctx context.Context) error { return j.cloud.UpdateListener(ctx, l.ID, opts) }, "set the %s of the listener on port %s", strings.Join(changed, ", "), port)
	s.IsDisruptive = opts.AllowedCIDRs != nil && len(d.cidrs) > 0
	return []step{s}
}
