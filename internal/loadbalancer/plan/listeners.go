package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// addListeners adds the chains that give each port its listener and pool, and remove the Service's others.
func addListeners(p *Plan, r model.Request, s model.Spec, o model.Observed) {
	for _, l := range o.Listeners {
		isWanted := slices.ContainsFunc(s.Listeners, func(want model.Listener) bool { return want.Port.IsHeldBy(l) })
		if !isWanted {
			p.add(deleteListener(r, o, l)...)
		}
	}

	unused := UnusedPools(r, o)
	for _, want := range s.Listeners {
		have := o.ListenerOn(want.Port)
		if have == nil {
			p.add(createListenerAndPool(r, o, want)...)
			continue
		}
		keepsListener := have.Protocol == string(want.Protocol)
		if keepsListener {
			p.notice(checkNothingIsPending(o, have))
			p.add(updateListener(r, o, want, have)...)
		}
		pool := o.PoolOf(have)
		switch {
		case keepsListener && pool == nil:
			p.add(createPool(r, o, want, have.ID)...)
			continue
		case keepsListener && pool.Protocol == string(want.Pool.Protocol):
			p.add(fillPool(r, o, want, pool.ID)...)
			p.add(updatePool(o, want, pool)...)
			continue
		}

		// A protocol changes, which takes a new pool. What is there must go on working if that is refused.
		// So the old pool still follows the Nodes. Without cascade-delete it cannot here, since the steps that
		// empty it go by the members that were observed; the review brings it up to date after a refusal.
		if r.CascadeDelete {
			p.add(updateCurrentPoolMembers(r, o, want)...)
		}
		started := model.Find(unused, func(pool *pools.Pool) bool { return isReplacementPool(r, want, pool) })
		unused = slices.DeleteFunc(unused, func(pool *pools.Pool) bool { return pool == started })
		if keepsListener {
			p.add(replacePool(r, o, want, have, started)...)
		} else {
			p.add(replaceListener(r, o, want, have, started)...)
		}
	}
	for _, pool := range unused {
		p.add(deletePool(r, o, pool)...)
	}
}

// checkNothingIsPending returns a notice if a listener, its pool or a member is pending, as they can be for good while the load balancer is ACTIVE.
func checkNothingIsPending(o model.Observed, l *listeners.Listener) *report.Problem {
	statuses := []string{l.ProvisioningStatus}
	if pool := o.PoolOf(l); pool != nil {
		statuses = append(statuses, pool.ProvisioningStatus)
		for _, member := range o.Members[pool.ID] {
			statuses = append(statuses, member.ProvisioningStatus)
		}
	}
	stuck := model.Find(statuses, func(status string) bool { return strings.HasPrefix(status, "PENDING_") })
	if stuck == "" {
		return nil
	}
	return report.Problemf(model.ReasonInError, "listener %s, its pool or a member is in %.20s, though load balancer %s is not", l.ID, stuck, o.LoadBalancer.ID).
		WithRemedy("Ask the cloud's operator to look at it, or delete that listener and its pool to have them made anew")
}

// deleteListener deletes the pool first, since nothing would say whose a pool without its listener is.
func deleteListener(r model.Request, o model.Observed, l *listeners.Listener) (steps []Step) {
	if pool := o.PoolOf(l); pool != nil && len(pool.Listeners) <= 1 {
		for _, s := range deletePool(r, o, pool) {
			s.IsDisruptive = true
			steps = append(steps, s)
		}
	}
	return append(steps, disruptiveStep(DeleteListener{ID: l.ID}, "delete the %.20s listener on port %d", l.Protocol, l.ProtocolPort).
		removes("listener "+l.ID, model.DescribeListener(l.Protocol, l.ProtocolPort, l.AllowedCIDRs)))
}

// listenerTags returns a listener's tags with the Service's in place of any former ones.
func listenerTags(r model.Request, o model.Observed, want model.Listener, tags []string) []string {
	if !o.Version.HasTags() {
		return nil
	}
	if r.Owner.FormerUID != "" && slices.Contains(ownership.Service.In(tags), r.Owner.FormerUID) {
		// If that Service still runs in another cluster, this is how it learns what happened.
		tags = ownership.Former.Set(tags, r.Owner.FormerUID)
	}
	tags = ownership.Service.Set(tags, r.Owner.UID)
	// An interrupted cleanup can have left one, which would let its next run delete the listener.
	tags = ownership.Cluster.Set(tags, "")
	tags = slices.DeleteFunc(tags, func(tag string) bool { return r.Owner.IsNamedBy(tag) || tag == "" })
	tags = append(tags, r.Owner.LoadBalancerName())
	return ownership.WithUserTags(withHeaderTags(tags, want), want.Tags)
}

func newListener(r model.Request, o model.Observed, want model.Listener) listeners.CreateOpts {
	opts := listeners.CreateOpts{
		LoadbalancerID:         o.LoadBalancer.ID,
		Name:                   r.Owner.PartName("listener", want.Index),
		Tags:                   listenerTags(r, o, want, nil),
		Protocol:               want.Protocol,
		ProtocolPort:           want.Port.Number,
		ConnLimit:              new(want.ConnectionLimit),
		DefaultTlsContainerRef: want.TLSRef,
		AllowedCIDRs:           want.AllowedCIDRs,
	}
	if headers, _ := wantedHeaders(want, nil, nil); len(headers) > 0 {
		opts.InsertHeaders = headers
	}
	if t := want.Timeouts; t != nil {
		opts.TimeoutClientData = new(t.ClientData)
		opts.TimeoutMemberConnect = new(t.MemberConnect)
		opts.TimeoutMemberData = new(t.MemberData)
		opts.TimeoutTCPInspect = new(t.TCPInspect)
	}
	return opts
}

func newListenerID(want model.Listener) string {
	return fmt.Sprintf("(new listener of port %s)", want.Port)
}

// createListener makes a listener, with a pool unless poolID is empty.
func createListener(r model.Request, o model.Observed, want model.Listener, poolID string) Step {
	opts := newListener(r, o, want)
	opts.DefaultPoolID = poolID
	return step(CreateListener{Placeholder: newListenerID(want), Opts: opts}, "create the %s listener on port %d", want.Protocol, want.Port.Number).
		adds("listener", describeNewListener(opts)).opensAccess()
}

func createListenerAndPool(r model.Request, o model.Observed, want model.Listener) []Step {
	return append([]Step{createListener(r, o, want, "")}, createPool(r, o, want, newListenerID(want))...)
}

// replaceListener changes a listener's protocol, which takes a new one on the same
// port. All that Octavia could refuse comes before the old one goes.
func replaceListener(r model.Request, o model.Observed, want model.Listener, old *listeners.Listener, started *pools.Pool) []Step {
	poolID, prepare := prepareReplacementPool(r, o, want, started)
	return slices.Concat(tryOutListener(r, o, want), prepare, deleteListener(r, o, old), []Step{createListener(r, o, want, poolID)})
}

// tryOutListener has Octavia accept a listener, switched off and on a spare port, before
// the working one makes way for it. Only Octavia can tell if it takes the certificate.
func tryOutListener(r model.Request, o model.Observed, want model.Listener) []Step {
	const trialID = "(trial listener)"
	if want.Protocol == listeners.ProtocolTCP {
		return nil
	}
	opts := newListener(r, o, want)
	opts.Name = model.Truncate("listener_trial_" + r.Owner.LoadBalancerName())
	opts.AdminStateUp = new(false)
	opts.ProtocolPort = sparePort(r, o)
	annotation := "an x-forwarded annotation"
	switch {
	case want.TLSRef != "":
		annotation = model.TLSAnnotation
	case want.ForwardsFor:
		annotation = model.ForwardedForAnnotation
	}
	trial := fmt.Sprintf("%s on port %d, switched off", opts.Protocol, opts.ProtocolPort)
	return []Step{
		step(CreateListener{Placeholder: trialID, Opts: opts}, "try out a %s listener for port %d, as %s asks", want.Protocol, want.Port.Number, annotation).adds("listener", trial),
		step(DeleteListener{ID: trialID}, "delete the trial listener").removes("listener", trial),
	}
}

// sparePort returns the highest port that no listener has, and that the Service does not want.
func sparePort(r model.Request, o model.Observed) int {
	taken := sets.New[int]()
	for _, l := range slices.Concat(o.Listeners, o.OtherListeners) {
		taken.Insert(l.ProtocolPort)
	}
	for _, port := range r.Ports {
		taken.Insert(port.Number)
	}
	spare := 65535
	for taken.Has(spare) {
		spare--
	}
	return spare
}

// updateListener returns one step that sets whatever differs, or none.
func updateListener(r model.Request, o model.Observed, want model.Listener, have *listeners.Listener) []Step {
	var (
		opts    listeners.UpdateOpts
		changed []string
		values  []report.Value
	)
	if have.ConnLimit != want.ConnectionLimit {
		opts.ConnLimit = new(want.ConnectionLimit)
		changed = append(changed, "connection limit")
		values = append(values, ifChanged("connection_limit", have.ConnLimit, want.ConnectionLimit)...)
	}
	if t := want.Timeouts; t != nil && *t != timeoutsOf(have) {
		opts.TimeoutClientData = new(t.ClientData)
		opts.TimeoutMemberConnect = new(t.MemberConnect)
		opts.TimeoutMemberData = new(t.MemberData)
		opts.TimeoutTCPInspect = new(t.TCPInspect)
		changed = append(changed, "timeouts")
		values = append(values, timeoutValues(timeoutsOf(have), *t)...)
	}
	if have.DefaultTlsContainerRef != want.TLSRef {
		opts.DefaultTlsContainerRef = new(want.TLSRef)
		changed = append(changed, model.TLSAnnotation)
		values = append(values, ifChanged("default_tls_container_ref", have.DefaultTlsContainerRef, want.TLSRef)...)
	}
	if headers, names := wantedHeaders(want, have.InsertHeaders, have.Tags); len(names) > 0 {
		opts.InsertHeaders = &headers
		changed = append(changed, names...)
		for _, name := range names {
			values = append(values, ifChanged("insert_headers "+name, have.InsertHeaders[name], headers[name])...)
		}
	}
	if needsAllowedCIDRs(o, want, have) {
		// A nil list would be sent as null.
		opts.AllowedCIDRs = new(append([]string{}, want.AllowedCIDRs...))
		changed = append(changed, "source ranges")
		values = append(values, ifChanged("allowed_cidrs", model.DescribeRanges(have.AllowedCIDRs), model.DescribeRanges(want.AllowedCIDRs))...)
	}
	if tags := listenerTags(r, o, want, have.Tags); !isSameSet(have.Tags, tags) {
		opts.Tags = &tags
		changed = append(changed, "tags")
		values = append(values, report.Retagged(ownership.Diff(have.Tags, tags)))
	}
	if !have.AdminStateUp {
		opts.AdminStateUp = new(true)
		changed = append(changed, "admin state (up)")
	}
	values = append(values, repairValues(have.AdminStateUp, have.ProvisioningStatus)...)
	if len(changed) == 0 && have.ProvisioningStatus == model.StatusError {
		// Any update has Octavia try again.
		opts.AdminStateUp = new(true)
		return []Step{step(UpdateListener{ID: have.ID, Opts: opts}, "send the listener on port %s again, since it is in ERROR", want.Port).sets(values...)}
	}
	if len(changed) == 0 {
		return nil
	}
	s := step(UpdateListener{ID: have.ID, Opts: opts}, "set the %s of the listener on port %s", strings.Join(changed, ", "), want.Port).sets(values...)
	s.IsDisruptive = opts.AllowedCIDRs != nil && len(want.AllowedCIDRs) > 0
	s.OpensAccess = !have.AdminStateUp || opts.AllowedCIDRs != nil && widensRanges(have.AllowedCIDRs, want.AllowedCIDRs)
	if !have.AdminStateUp {
		s.Notices = switchedOnAgain("the listener on port " + want.Port.String())
	}
	return []Step{s}
}

func timeoutsOf(l *listeners.Listener) model.Timeouts {
	return model.Timeouts{ClientData: l.TimeoutClientData, MemberConnect: l.TimeoutMemberConnect, MemberData: l.TimeoutMemberData, TCPInspect: l.TimeoutTCPInspect}
}

// needsAllowedCIDRs reports whether a listener's source ranges have to be written.
func needsAllowedCIDRs(o model.Observed, want model.Listener, have *listeners.Listener) bool {
	if len(want.AllowedCIDRs) > 0 {
		// Octavia shows the ranges that it was given, even if it failed to apply them.
		return have.ProvisioningStatus == model.StatusError || !isSameSet(have.AllowedCIDRs, want.AllowedCIDRs)
	}
	// OCCM spells out "everyone". That is as good as none, unless it shuts out the family of a second VIP.
	vips := model.VIPsOf(o.LoadBalancer)
	isEveryone := len(vips) == 1 && slices.Equal(have.AllowedCIDRs, []string{model.FamilyOf(vips[0]).Everyone().String()})
	return len(have.AllowedCIDRs) > 0 && !isEveryone
}
