package plan

import (
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file puts the old and the new values of steps into words. A setting goes by its name in OpenStack's API.

// maxListedMembers keeps the value of a step that rewrites a large pool readable.
const maxListedMembers = 20

var (
	switchedOn = report.Value{Name: "admin_state_up", Old: "false", New: "true"}
	repaired   = report.Value{Name: "provisioning_status", Old: model.StatusError, New: model.StatusActive}
)

// sets returns the step with some more values.
func (s Step) sets(values ...report.Value) Step {
	s.Values = slices.Concat(s.Values, values)
	return s
}

func (s Step) adds(name, value string) Step { return s.sets(report.Added(name, value)) }

func (s Step) removes(name, value string) Step { return s.sets(report.Removed(name, value)) }

func (s Step) opensAccess() Step {
	s.OpensAccess = true
	return s
}

// ifChanged returns one Value, or none if a setting stays as it is.
func ifChanged[T comparable](name string, from, to T) []report.Value {
	if from == to {
		return nil
	}
	return []report.Value{{Name: name, Old: fmt.Sprint(from), New: fmt.Sprint(to)}}
}

func timeoutValues(from, to model.Timeouts) []report.Value {
	return slices.Concat(
		ifChanged("timeout_client_data", from.ClientData, to.ClientData),
		ifChanged("timeout_member_connect", from.MemberConnect, to.MemberConnect),
		ifChanged("timeout_member_data", from.MemberData, to.MemberData),
		ifChanged("timeout_tcp_inspect", from.TCPInspect, to.TCPInspect),
	)
}

func monitorValues(have *monitors.Monitor, want model.Monitor) []report.Value {
	values := slices.Concat(
		ifChanged("delay", have.Delay, want.Delay),
		ifChanged("timeout", have.Timeout, want.Timeout),
		ifChanged("max_retries", have.MaxRetries, want.MaxRetries),
		ifChanged("max_retries_down", have.MaxRetriesDown, want.MaxRetriesDown),
	)
	if want.URLPath != "" {
		values = append(values, ifChanged("url_path", have.URLPath, want.URLPath)...)
	}
	if want.ExpectedCodes != "" {
		values = append(values, ifChanged("expected_codes", have.ExpectedCodes, want.ExpectedCodes)...)
	}
	return append(values, repairValues(have.AdminStateUp, have.ProvisioningStatus)...)
}

// repairValues returns what changes as a part that is switched off or in ERROR is sent again.
func repairValues(isSwitchedOn bool, provisioningStatus string) (values []report.Value) {
	if !isSwitchedOn {
		values = append(values, switchedOn)
	}
	if provisioningStatus == model.StatusError {
		values = append(values, repaired)
	}
	return values
}

// memberValue has only the members that differ.
func memberValue(have []pools.Member, d memberDiff) report.Value {
	changing := slices.Concat(d.activated, d.demoted)
	isChanging := make(map[memberKey]bool, len(changing))
	for _, m := range changing {
		isChanging[keyOf(m)] = true
	}
	before := slices.Clone(d.removed)
	for _, m := range have {
		if isChanging[keyOf(m)] {
			before = append(before, m)
		}
	}
	return report.Value{Name: "members", Old: describeMembers(before), New: describeMembers(slices.Concat(d.added, changing))}
}

func describeMembers(members []pools.Member) string {
	if len(members) == 0 {
		return ""
	}
	described := make([]string, len(members))
	for i, m := range members {
		described[i] = model.DescribeMember(m)
	}
	return report.JoinAtMost(described, maxListedMembers)
}

// resentMemberValues is for a batch that has the members that the pool has already.
func resentMemberValues(have []pools.Member) (values []report.Value) {
	broken := slices.DeleteFunc(slices.Clone(have), func(m pools.Member) bool { return !needsRepair(m) })
	for _, m := range broken[:min(len(broken), maxListedMembers)] {
		for _, value := range repairValues(m.AdminStateUp, m.ProvisioningStatus) {
			value.Name += " of " + model.DescribeMember(m)
			values = append(values, value)
		}
	}
	return values
}

func describeNewListener(opts listeners.CreateOpts) string {
	return model.DescribeListener(string(opts.Protocol), opts.ProtocolPort, opts.AllowedCIDRs)
}
