package loadbalancer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// The reasons of Warning Events that OCCM has too.
const (
	reasonNetworkSearchFailed resolve.Reason = "LoadBalancerExternalNetworkSearchFailed"
	reasonForcedInternal      resolve.Reason = "LoadBalancerForcedInternal"
	reasonRangesIgnored       resolve.Reason = "LoadBalancerSourceRangesIgnored"
	reasonZoneIgnored         resolve.Reason = "LoadBalancerAvailabilityZonesIgnored"
	reasonFloatingIPSkipped   resolve.Reason = "LoadBalancerFloatingIPSkipped"
	reasonRename              resolve.Reason = "LoadBalancerRename"
	reasonMethodUnknown       resolve.Reason = "LoadBalancerLbMethodUnknown"
)

// Our own.
const (
	reasonBadValue     resolve.Reason = "LoadBalancerInvalidSetting"
	reasonUnknownKey   resolve.Reason = "LoadBalancerUnknownAnnotation"
	reasonNotOurs      resolve.Reason = "LoadBalancerNotOurs"
	reasonCannotShare  resolve.Reason = "LoadBalancerNotShareable"
	reasonRecreated    resolve.Reason = "LoadBalancerRecreated"
	reasonUnhealthy    resolve.Reason = "LoadBalancerInError"
	reasonPending      resolve.Reason = "LoadBalancerPending"
	reasonRefused      resolve.Reason = "LoadBalancerRequestRefused"
	reasonNoMembers    resolve.Reason = "LoadBalancerNoMembers"
	reasonNoMonitor    resolve.Reason = "LoadBalancerHealthMonitorMissing"
	reasonSingleStack  resolve.Reason = "LoadBalancerSingleStack"
	reasonIPNotApplied resolve.Reason = "LoadBalancerIPNotApplied"
)

func problem(reason resolve.Reason, remedy, format string, args ...any) *resolve.Problem {
	return &resolve.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

func badValue(cause string) *resolve.Problem {
	return problem(reasonBadValue, "Correct it; until then no load balancer is made, and one that exists changes only its members", "%s", cause)
}

// together makes one error of several faults, or nil of none.
func together(faults []*resolve.Problem) error {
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
func Explain(err error) *resolve.Problem {
	if p, ok := errors.AsType[*resolve.Problem](err); ok {
		return p
	}
	switch cause, _ := errors.AsType[*openstack.Error](err); {
	case openstack.Is(err, openstack.NoEndpoint):
		return problem(resolve.ReasonEndpointMissing, "If the cloud has no such service, set enabled = false under [LoadBalancer] in the cloud config", "%v", err)
	case openstack.Is(err, openstack.Refused) && cause.Status == 403:
		return problem(resolve.ReasonCredentialsRefused, "Check the project of the credentials, and that they have the role load-balancer_member", "%v", err)
	case wasNotCarriedOut(err) && cause.Kind != openstack.Refused:
		return problem(reasonRefused, "Check the Service's annotations, [LoadBalancer] in the cloud config, and the project's quotas", "%v", err)
	}
	return resolve.Explain(err)
}
