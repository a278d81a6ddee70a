package plan

import (
	"maps"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file looks at what came of a Plan. Listeners, pools, members and monitors can end in ERROR while Octavia reports success.

// ChangesServingMembers reports whether any of some steps changes the members of a pool that exists.
func ChangesServingMembers(steps []Step, o model.Observed) bool {
	return slices.ContainsFunc(steps, func(s Step) bool {
		_, isExisting := o.Members[poolOfMembers(s)]
		return isExisting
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

// CheckParts is CheckMembers for all that a Service has on a load balancer. It leaves ovn's monitors to FailedMonitors.
func CheckParts(o model.Observed) *report.Problem {
	inError := func(kind, id string) *report.Problem {
		return report.Problemf(model.ReasonInError, "%s %s is in ERROR, so its last change may not be in force", kind, id).
			WithRemedy("The controller keeps sending it; if that lasts, ask the cloud's operator")
	}
	for _, l := range o.Listeners {
		pool := o.PoolOf(l)
		monitor := o.Monitors[l.DefaultPoolID]
		switch {
		case l.ProvisioningStatus == model.StatusError:
			return inError("listener", l.ID)
		case pool != nil && pool.ProvisioningStatus == model.StatusError:
			return inError("pool", pool.ID)
		case monitor != nil && monitor.ProvisioningStatus == model.StatusError && !isOVN(o):
			return inError("health monitor", monitor.ID)
		}
	}
	return CheckMembers(o)
}

// checkSomeMemberIsWell returns a notice for the first port whose monitor finds all the members down.
func checkSomeMemberIsWell(o model.Observed) *report.Problem {
	for _, l := range o.Listeners {
		if pool := o.PoolOf(l); pool != nil && o.Monitors[pool.ID] != nil && pool.OperatingStatus == model.StatusError {
			return report.Problemf(model.ReasonNoHealthyMembers, "the health monitor of port %d finds no member well", l.ProtocolPort).
				WithRemedy("Check that the Service has ready pods, and that the Nodes' security groups let the load balancer reach the node port and the health port")
		}
	}
	return nil
}

// CheckNothingIsLeft returns a Problem if Octavia took every step of a Plan, and still lacks some of what they asked for.
func CheckNothingIsLeft(r model.Request, s model.Spec, o model.Observed) *report.Problem {
	var p Plan
	addListeners(&p, r, s, o)
	left := slices.DeleteFunc(p.Steps(), func(s Step) bool { return s.ToleratedAs != "" })
	if len(left) == 0 {
		return nil
	}
	return report.Problemf(model.ReasonInError, "Octavia accepted the request to %s, and does not show the result", left[0].What).
		WithRemedy("The controller keeps sending it; if that lasts, check that nothing else manages the load balancer, and ask the cloud's operator")
}
