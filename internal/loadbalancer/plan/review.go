package plan

import (
	"maps"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// CanFailUnseen reports whether a Plan can take traffic from a pool that serves, while Octavia reports
// success: by changing its members, or on ovn by writing a monitor. See CheckMembers and FailedMonitors.
func CanFailUnseen(p Plan, o model.Observed) bool {
	return slices.ContainsFunc(p.Steps(), func(s Step) bool {
		_, isExisting := o.Members[poolOfMembers(s)]
		return isExisting || isOVN(o) && (is[CreateMonitor](s) || is[UpdateMonitor](s))
	})
}

// ChangesOnlyMembers reports whether all else about the load balancer is as it was before a Plan.
func ChangesOnlyMembers(p Plan) bool {
	return !slices.ContainsFunc(p.Steps(), func(s Step) bool { return poolOfMembers(s) == "" })
}

// poolOfMembers returns the pool whose members a step changes, or "".
func poolOfMembers(s Step) string {
	switch action := s.Action.(type) {
	case SetMembers:
		return action.PoolID
	case CreateMember:
		return action.PoolID
	case SetMemberRole:
		return action.PoolID
	case DeleteMember:
		return action.PoolID
	}
	return ""
}

// CheckMembers returns a Problem if Octavia took a change of members, and could not carry it out.
func CheckMembers(o model.Observed) *report.Problem {
	for _, poolID := range slices.Sorted(maps.Keys(o.Members)) {
		if slices.ContainsFunc(o.Members[poolID], hasFailed) {
			return report.Problemf(model.ReasonInError, "members of pool %s are in ERROR, so their last change may not be in force", poolID).
				WithRemedy("The controller keeps sending it; if that lasts, check that the member subnet has free addresses, and ask the cloud's operator")
		}
	}
	return nil
}
