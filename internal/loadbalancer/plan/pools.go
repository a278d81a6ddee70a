package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func persistenceOf(want model.Pool) pools.SessionPersistence {
	if want.IsSticky {
		return pools.SessionPersistence{Type: "SOURCE_IP"}
	}
	return pools.SessionPersistence{}
}

func newPoolID(want model.Listener) string { return fmt.Sprintf("(new pool of port %s)", want.Port) }

// createPool makes and fills the pool of a listener. With no listenerID, it makes one that is not used yet.
func createPool(r model.Request, o model.Observed, want model.Listener, listenerID string) []Step {
	opts := pools.CreateOpts{
		Name:       r.Owner.PartName("pool", want.Index),
		Protocol:   want.Pool.Protocol,
		LBMethod:   want.Pool.Method,
		ListenerID: listenerID,
	}
	if listenerID == "" {
		opts.LoadbalancerID = o.LoadBalancer.ID
	}
	if want.Pool.IsSticky {
		opts.Persistence = new(persistenceOf(want.Pool))
	}
	if o.Version.HasTags() {
		opts.Tags = ownership.WithUserTags([]string{ownership.Service.Tag(r.Owner.UID)}, want.Pool.Tags)
	}
	create := step(CreatePool{Placeholder: newPoolID(want), Opts: opts}, "create the %s pool of port %s", want.Pool.Protocol, want.Port).
		adds("pool", fmt.Sprint(opts.Protocol, ", ", opts.LBMethod))
	create.OpensAccess = listenerID != ""
	return append([]Step{create}, fillPool(r, o, want, newPoolID(want))...)
}

// deletePool empties the pool first under cascade-delete=false, which is for clouds that delete nothing with parts in it.
func deletePool(r model.Request, o model.Observed, pool *pools.Pool) (steps []Step) {
	if !r.CascadeDelete {
		steps = emptyPool(r, o, pool)
	}
	return append(steps, step(DeletePool{ID: pool.ID}, "delete pool %s", pool.ID).removes("pool "+pool.ID, pool.Protocol+", "+pool.LBMethod))
}

func emptyPool(r model.Request, o model.Observed, pool *pools.Pool) (steps []Step) {
	// To delete monitors one by one can freeze a pool on ovn.
	if pool.MonitorID != "" && !isOVN(o) {
		steps = append(steps, step(DeleteMonitor{ID: pool.MonitorID}, "delete the health monitor of pool %s", pool.ID).removes("health monitor", pool.MonitorID))
	}
	if len(pool.Members) > 0 && !r.SerialAPICalls {
		return append(steps, step(SetMembers{PoolID: pool.ID, Members: []pools.BatchUpdateMemberOpts{}}, "remove the members of pool %s", pool.ID).
			removes("members", fmt.Sprint("all ", len(pool.Members))))
	}
	for _, m := range pool.Members {
		steps = append(steps, step(DeleteMember{PoolID: pool.ID, ID: m.ID}, "remove member %s of pool %s", m.ID, pool.ID).removes("member", m.ID))
	}
	return steps
}

func updatePool(o model.Observed, want model.Listener, have *pools.Pool) (steps []Step) {
	switchOn := UpdatePool{ID: have.ID, Opts: pools.UpdateOpts{AdminStateUp: new(true)}}
	if !have.AdminStateUp {
		steps = append(steps, step(switchOn, "set the admin state (up) of the pool of port %s", want.Port).sets(switchedOn).opensAccess())
	} else if have.ProvisioningStatus == model.StatusError {
		// Any update has Octavia try again.
		steps = append(steps, step(switchOn, "send the pool of port %s again, since it is in ERROR", want.Port).sets(repaired))
	}
	// From 2023.2, ovn puts a pool in ERROR if an update leaves this out.
	var adminStateUp *bool
	if isOVN(o) {
		adminStateUp = new(true)
	}
	if persistence := persistenceOf(want.Pool); have.Persistence.Type != persistence.Type {
		steps = append(steps, step(UpdatePool{ID: have.ID, Opts: pools.UpdateOpts{Persistence: &persistence, AdminStateUp: adminStateUp}}, "set the session affinity of port %s", want.Port).
			sets(ifChanged("session_persistence", have.Persistence.Type, persistence.Type)...))
	}
	if tags := model.WithTags(ownership.WithUserTags(have.Tags, want.Pool.Tags)); o.Version.HasTags() && !isSameSet(have.Tags, tags) {
		steps = append(steps, step(UpdatePool{ID: have.ID, Opts: pools.UpdateOpts{Tags: &tags, AdminStateUp: adminStateUp}}, "set the tags of the pool of port %s", want.Port).
			sets(report.Retagged(ownership.Diff(have.Tags, tags))))
	}
	if method := want.Pool.Method; have.LBMethod != string(method) {
		s := step(UpdatePool{ID: have.ID, Opts: pools.UpdateOpts{LBMethod: method, AdminStateUp: adminStateUp}}, "set the algorithm of port %s to %s", want.Port, method).
			sets(ifChanged("lb_algorithm", have.LBMethod, string(method))...)
		s.ToleratedAs = model.ReasonMethodUnknown
		steps = append(steps, s)
	}
	return steps
}

// isReplacementPool reports whether an unused pool is one that prepareReplacementPool started for a port.
func isReplacementPool(r model.Request, want model.Listener, pool *pools.Pool) bool {
	return pool.Protocol == string(want.Pool.Protocol) && pool.Name == r.Owner.PartName("pool", want.Index)
}

// prepareReplacementPool fills a pool that no listener uses yet. started is what an earlier try made of it, or nil.
func prepareReplacementPool(r model.Request, o model.Observed, want model.Listener, started *pools.Pool) (id string, steps []Step) {
	if started == nil {
		return newPoolID(want), createPool(r, o, want, "")
	}
	return started.ID, append(updatePool(o, want, started), fillPool(r, o, want, started.ID)...)
}

// replacePool changes a pool's protocol by filling a new one beside it.
func replacePool(r model.Request, o model.Observed, want model.Listener, l *listeners.Listener, started *pools.Pool) []Step {
	poolID, steps := prepareReplacementPool(r, o, want, started)
	update := UpdateListener{ID: l.ID, Opts: listeners.UpdateOpts{DefaultPoolID: &poolID}}
	steps = append(steps, disruptiveStep(update, "switch port %s to the %s pool", want.Port, want.Pool.Protocol).
		sets(ifChanged("default_pool_id", l.DefaultPoolID, poolID)...))
	if old := o.PoolOf(l); len(old.Listeners) <= 1 {
		steps = append(steps, deletePool(r, o, old)...)
	}
	return steps
}

// fillPool gives a pool its members and its monitor.
func fillPool(r model.Request, o model.Observed, want model.Listener, poolID string) (steps []Step) {
	have := o.Monitors[poolID]
	monitor := want.Pool.Monitor
	// The old monitor goes before the members change, so that it never probes a port that is meant for another.
	if have != nil && (monitor == nil || have.Type != monitor.Type || changesWhatIsProbed(want.Pool, have, o.Members[poolID])) {
		steps = append(steps, deleteMonitor(have, "delete the health monitor of port %s", want.Port))
		have = nil
	}
	steps = append(steps, updateMembers(r, o, want, poolID)...)
	switch {
	case monitor == nil:
	case have == nil:
		steps = append(steps, createMonitor(r, want, poolID))
	case !isSameMonitor(*monitor, have) || !have.AdminStateUp || have.ProvisioningStatus == model.StatusError:
		steps = append(steps, updateMonitor(want, have))
	}
	return steps
}

// changesWhatIsProbed reports whether an HTTP monitor goes from kube-proxy's health port to the application, or back.
func changesWhatIsProbed(want model.Pool, have *monitors.Monitor, members []pools.Member) bool {
	asksTheSame := want.Monitor.URLPath == have.URLPath && cmp.Or(want.Monitor.ExpectedCodes, defaultExpectedCodes) == cmp.Or(have.ExpectedCodes, defaultExpectedCodes)
	if want.Monitor.URLPath == "" || asksTheSame || len(members) == 0 {
		return false
	}
	return slices.ContainsFunc(members, model.HasHealthPort) != (want.MonitorPort != 0)
}

func isSameMonitor(want model.Monitor, have *monitors.Monitor) bool {
	hasPath := want.URLPath == "" || want.URLPath == have.URLPath
	hasTimes := want.Delay == have.Delay && want.Timeout == have.Timeout
	hasRetries := want.MaxRetries == have.MaxRetries && want.MaxRetriesDown == have.MaxRetriesDown
	return hasPath && hasCodes(want, have) && hasTimes && hasRetries
}

const defaultExpectedCodes = "200"

func hasCodes(want model.Monitor, have *monitors.Monitor) bool {
	return want.ExpectedCodes == "" || want.ExpectedCodes == have.ExpectedCodes
}

func createMonitor(r model.Request, want model.Listener, poolID string) Step {
	m := want.Pool.Monitor
	opts := monitors.CreateOpts{
		PoolID:         poolID,
		Name:           r.Owner.PartName("monitor", want.Index),
		Type:           m.Type,
		Delay:          m.Delay,
		Timeout:        m.Timeout,
		MaxRetries:     m.MaxRetries,
		MaxRetriesDown: m.MaxRetriesDown,
		URLPath:        m.URLPath,
	}
	if m.Type == monitors.TypeHTTP {
		opts.HTTPMethod = "GET"
		opts.ExpectedCodes = cmp.Or(m.ExpectedCodes, defaultExpectedCodes)
	}
	return step(CreateMonitor{Opts: opts}, "create the %s health monitor of port %s", m.Type, want.Port).
		adds("health monitor", model.DescribeMonitor(m.Type, m.URLPath, m.Delay))
}

func deleteMonitor(m *monitors.Monitor, format string, args ...any) Step {
	return step(DeleteMonitor{ID: m.ID}, format, args...).removes("health monitor "+m.ID, model.DescribeMonitor(m.Type, m.URLPath, m.Delay))
}

func updateMonitor(want model.Listener, have *monitors.Monitor) Step {
	m := want.Pool.Monitor
	opts := monitors.UpdateOpts{Delay: m.Delay, Timeout: m.Timeout, MaxRetries: m.MaxRetries, MaxRetriesDown: m.MaxRetriesDown, URLPath: m.URLPath}
	if !hasCodes(*m, have) {
		opts.ExpectedCodes = m.ExpectedCodes
	}
	if !have.AdminStateUp {
		opts.AdminStateUp = new(true)
	}
	return step(UpdateMonitor{ID: have.ID, Opts: opts}, "update the health monitor of port %s", want.Port).sets(monitorValues(have, *m)...)
}
