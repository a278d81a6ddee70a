package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file is what it takes to get from the ovn provider what a Spec asks for. All of it is about monitors.

func isOVN(o model.Observed) bool { return o.LoadBalancer.Provider == model.ProviderOVN }

func isMonitored(l model.Listener) bool { return l.Pool.Monitor != nil }

// MembersNeedingPorts returns those whose Neutron ports a Plan goes by.
func MembersNeedingPorts(s model.Spec, o model.Observed) []model.Member {
	if i := slices.IndexFunc(s.Listeners, isMonitored); i >= 0 && isOVN(o) {
		return s.Listeners[i].Pool.Members
	}
	return s.SecurityGroup.Members
}

// withPortSubnets gives each monitored member the subnet of its port. ovn probes
// a member through its port on the subnet that it names, and drops one that has none there.
func withPortSubnets(want model.Listener, o model.Observed) model.Listener {
	if !isOVN(o) || !isMonitored(want) {
		return want
	}
	want.Pool.Members = slices.Clone(want.Pool.Members)
	for i, port := range model.PortsOf(want.Pool.Members, o.Ports) {
		if port != nil {
			want.Pool.Members[i].SubnetID = port.SubnetOf(want.Pool.Members[i].Address)
		}
	}
	return want
}

// checkMembersHavePorts returns a notice if ovn's monitor would drop a member.
func checkMembersHavePorts(s model.Spec, o model.Observed) *report.Problem {
	if !isOVN(o) || !slices.ContainsFunc(s.Listeners, isMonitored) {
		return nil
	}
	members := MembersNeedingPorts(s, o)
	for i, port := range model.PortsOf(members, o.Ports) {
		if m := members[i]; port == nil && m.Role == model.Active {
			return report.Problemf(model.ReasonProviderLimit, "no port of Node %s has the address %s, and under a health monitor ovn sends such a member no traffic", m.NodeName, m.Address).
				WithRemedy("Set the annotation " + model.MonitorAnnotation + " to false, or leave the Node out with a node-selector")
		}
	}
	return nil
}

// remakeMisplacedMembers replaces, one at a time, the members that name another subnet than
// their port's. Octavia cannot change that. It returns the pool's members as they then are.
func remakeMisplacedMembers(o model.Observed, want model.Listener, poolID string, wanted []pools.Member) (steps []Step, after []pools.Member) {
	after = slices.Clone(o.Members[poolID])
	for _, m := range want.Pool.Members {
		if m.SubnetID == "" {
			continue
		}
		isIt := func(other pools.Member) bool { return keyOf(other) == memberKey{m.Address, want.Pool.MemberPort} }
		i := slices.IndexFunc(after, isIt)
		if i < 0 || cmp.Or(after[i].SubnetID, o.LoadBalancer.VipSubnetID) == m.SubnetID {
			continue
		}
		if j := slices.IndexFunc(wanted, isIt); j >= 0 {
			steps = append(steps, deleteMember(want.Port, poolID, after[i]), createMember(want.Port, poolID, wanted[j]))
			after[i] = wanted[j]
		}
	}
	return steps, after
}

// needsSecondBatch reports whether a batch moves an address to another port under a monitor.
// ovn forgets how to probe that address as it removes the old member, until it is sent the new one again.
func needsSecondBatch(o model.Observed, poolID string, d memberDiff) bool {
	if !isOVN(o) || o.Monitors[poolID] == nil {
		return false
	}
	return slices.ContainsFunc(d.added, func(added pools.Member) bool {
		return slices.ContainsFunc(d.removed, func(removed pools.Member) bool { return keyOf(added).address == keyOf(removed).address })
	})
}

// FailedMonitors returns the Plan that deletes ovn's monitors that are in ERROR, since they drop all traffic.
func FailedMonitors(o model.Observed) Plan {
	var p Plan
	for _, poolID := range slices.Sorted(maps.Keys(o.Monitors)) {
		if m := o.Monitors[poolID]; isOVN(o) && m != nil && m.ProvisioningStatus == model.StatusError {
			s := deleteMonitor(m, "delete health monitor %s, which is in ERROR", m.ID)
			s.Notices = []*report.Problem{
				report.Problemf(model.ReasonInError, "the health monitor of pool %s was in ERROR, in which ovn drops all traffic, so it has been deleted", poolID).
					WithRemedy("It is made anew within 5 minutes. If this recurs, set the annotation " + model.MonitorAnnotation + " to false, and tell the cloud's operator"),
			}
			p.add(s)
		}
	}
	return p
}

// addOVNListeners is addListeners, with no listener made beside a monitor where that can be
// helped. On provider 3.0.0, that can leave the load balancer in PENDING_UPDATE for good.
func addOVNListeners(p *Plan, r model.Request, s model.Spec, o model.Observed) {
	p.notice(checkMembersHavePorts(s, o))
	p.Chains = append(p.Chains, FailedMonitors(o).Chains...)
	o.Monitors = maps.Clone(o.Monitors)
	maps.DeleteFunc(o.Monitors, func(_ string, m *model.HealthMonitor) bool {
		return m == nil || m.ProvisioningStatus == model.StatusError
	})

	isMissing := func(want model.Listener) bool { return o.ListenerOn(want.Port) == nil }
	var unmonitoredPoolID string
	if slices.ContainsFunc(s.Listeners, isMissing) {
		unmonitoredPoolID = makeWayForListener(p, o)
	}

	var listeners Plan
	addListeners(&listeners, r, s, o)
	p.Notices = append(p.Notices, listeners.Notices...)
	p.notice(checkMonitorDeletions(listeners))
	var restored, monitors []Step
	for _, chain := range listeners.Chains {
		for _, one := range chain.Steps {
			create, isCreate := one.Action.(CreateMonitor)
			switch {
			case isCreate && create.Opts.PoolID == unmonitoredPoolID:
				restored = append(restored, one)
			case isCreate:
				monitors = append(monitors, one)
			}
		}
		chain.Steps = slices.DeleteFunc(chain.Steps, is[CreateMonitor])
		p.addChain(chain)
	}
	// A port that is refused costs no other its monitor.
	p.add(restored...)
	p.addIfAllWorked(monitors...)
}

func checkMonitorDeletions(p Plan) *report.Problem {
	deletions := slices.DeleteFunc(p.Steps(), func(s Step) bool { return !is[DeleteMonitor](s) })
	if len(deletions) < 2 {
		return nil
	}
	return report.Problemf(model.ReasonProviderLimit, "several health monitors are deleted, which on ovn provider 3.0.0 can freeze a pool").
		WithRemedy("If members stop following, ask the cloud's operator to upgrade the provider to 3.1.2 or later")
}

// makeWayForListener deletes a load balancer's only monitor, and takes it out of o so that it is made
// again. It returns the ID of that one's pool, or "". To delete two can freeze a pool on provider 3.0.0, and another Service's is not ours to delete.
func makeWayForListener(p *Plan, o model.Observed) (poolID string) {
	monitored := slices.DeleteFunc(slices.Clone(o.Pools), func(pool *pools.Pool) bool { return pool.MonitorID == "" })
	switch {
	case len(monitored) == 0:
	case len(monitored) == 1 && o.Monitors[monitored[0].ID] != nil:
		p.add(deleteMonitor(o.Monitors[monitored[0].ID], "delete the health monitor while a listener is added"))
		delete(o.Monitors, monitored[0].ID)
		return monitored[0].ID
	default:
		p.notice(report.Problemf(model.ReasonProviderLimit, "a listener is added beside health monitors, which on ovn provider 3.0.0 can leave load balancer %s in PENDING_UPDATE for good", o.LoadBalancer.ID).
			WithRemedy("If it does, ask the cloud's operator to reset it and to upgrade the provider to 3.1.2 or later"))
	}
	return ""
}
