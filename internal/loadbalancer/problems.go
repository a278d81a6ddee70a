package loadbalancer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The reasons of Warning Events that OCCM has too.
const (
	reasonNetworkSearchFailed report.Reason = "LoadBalancerExternalNetworkSearchFailed"
	reasonForcedInternal      report.Reason = "LoadBalancerForcedInternal"
	reasonRangesIgnored       report.Reason = "LoadBalancerSourceRangesIgnored"
	reasonZoneIgnored         report.Reason = "LoadBalancerAvailabilityZonesIgnored"
	reasonFloatingIPSkipped   report.Reason = "LoadBalancerFloatingIPSkipped"
	reasonRename              report.Reason = "LoadBalancerRename"
	reasonMethodUnknown       report.Reason = "LoadBalancerLbMethodUnknown"
)

// Our own.
const (
	reasonBadValue     report.Reason = "LoadBalancerInvalidSetting"
	reasonUnknownKey   report.Reason = "LoadBalancerUnknownAnnotation"
	reasonNotOurs      report.Reason = "LoadBalancerNotOurs"
	reasonCannotShare  report.Reason = "LoadBalancerNotShareable"
	reasonRecreated    report.Reason = "LoadBalancerRecreated"
	reasonUnhealthy    report.Reason = "LoadBalancerInError"
	reasonPending      report.Reason = "LoadBalancerPending"
	reasonRefused      report.Reason = "LoadBalancerRequestRefused"
	reasonNoMembers    report.Reason = "LoadBalancerNoMembers"
	reasonNoMonitor    report.Reason = "LoadBalancerHealthMonitorMissing"
	reasonSingleStack  report.Reason = "LoadBalancerSingleStack"
	reasonIPNotApplied report.Reason = "LoadBalancerIPNotApplied"
)

func problem(reason report.Reason, remedy, format string, args ...any) *report.Problem {
	return &report.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

func badValue(cause string) *report.Problem {
	return problem(reasonBadValue, "Correct it; until then no load balancer is made, and one that exists changes only its members", "%s", cause)
}

// together makes one error of several faults, or nil of none.
func together(faults []*report.Problem) error {
	if len(faults) == 0 {
		return nil
	}
	all := *faults[0]
	var causes []string
	for _, fault := range faults[:min(len(faults), 5)] {
		causes = append(causes, fault.Cause)
	}
	all.Cause = strings.Join(causes, "; ")
	return &all
}

// wasNotCarriedOut reports whether the cloud answered a request with a no.
func wasNotCarriedOut(err error) bool {
	kinds := []openstack.Kind{openstack.Rejected, openstack.Refused, openstack.NotFound, openstack.Busy, openstack.NoEndpoint}
	return slices.ContainsFunc(kinds, func(kind openstack.Kind) bool { return openstack.Is(err, kind) })
}

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	if p, ok := errors.AsType[*report.Problem](err); ok {
		return p
	}
	switch cause, _ := errors.AsType[*openstack.Error](err); {
	case openstack.Is(err, openstack.NoEndpoint):
		return problem(report.ReasonEndpointMissing, "If the cloud has no such service, set enabled = false under [LoadBalancer] in the cloud config", "%v", err)
	case openstack.Is(err, openstack.Refused) && cause.Status == 403:
		return problem(report.ReasonCredentialsRefused, "Check the project of the credentials, and that they have the role load-balancer_member", "%v", err)
	case wasNotCarriedOut(err) && cause.Kind != openstack.Refused:
		return problem(reasonRefused, "Check the Service's annotations, [LoadBalancer] in the cloud config, and the project's quotas", "%v", err)
	}
	return report.Explain(err)
}
