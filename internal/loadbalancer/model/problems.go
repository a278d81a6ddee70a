package model

import (
	"regexp"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The reasons of Warning Events that OCCM has too.
const (
	ReasonNetworkSearchFailed report.Reason = "LoadBalancerExternalNetworkSearchFailed"
	ReasonForcedInternal      report.Reason = "LoadBalancerForcedInternal"
	ReasonSourceRangesIgnored report.Reason = "LoadBalancerSourceRangesIgnored"
	ReasonZoneIgnored         report.Reason = "LoadBalancerAvailabilityZonesIgnored"
	ReasonFloatingIPSkipped   report.Reason = "LoadBalancerFloatingIPSkipped"
	ReasonRename              report.Reason = "LoadBalancerRename"
	ReasonMethodUnknown       report.Reason = "LoadBalancerLbMethodUnknown"
)

// The reasons that are our own.
const (
	ReasonInvalidSetting    report.Reason = "LoadBalancerInvalidSetting"
	ReasonUnknownAnnotation report.Reason = "LoadBalancerUnknownAnnotation"
	ReasonNotOurs           report.Reason = "LoadBalancerNotOurs"
	ReasonNotShareable      report.Reason = "LoadBalancerNotShareable"
	ReasonRecreated         report.Reason = "LoadBalancerRecreated"
	ReasonInError           report.Reason = "LoadBalancerInError"
	ReasonPending           report.Reason = "LoadBalancerPending"
	ReasonRequestRefused    report.Reason = "LoadBalancerRequestRefused"
	ReasonNoMembers         report.Reason = "LoadBalancerNoMembers"
	ReasonMonitorMissing    report.Reason = "LoadBalancerHealthMonitorMissing"
	ReasonSingleStack       report.Reason = "LoadBalancerSingleStack"
	ReasonIPNotApplied      report.Reason = "LoadBalancerIPNotApplied"
	ReasonProviderLimit     report.Reason = "LoadBalancerProviderLimit"
	ReasonEndpointsUnknown  report.Reason = "LoadBalancerEndpointsUnknown"
	ReasonTooManyNodesDown  report.Reason = "LoadBalancerTooManyNodesDown"
	ReasonNotAllowed        report.Reason = "LoadBalancerNotAllowed"
	ReasonTakenOver         report.Reason = "LoadBalancerTakenOver"
	ReasonElsewhere         report.Reason = "LoadBalancerElsewhere"
	ReasonCloudNotChanged   report.Reason = "LoadBalancerCloudNotChanged"
	ReasonNodeLeftOut       report.Reason = "LoadBalancerNodeLeftOut"
	ReasonReplacing         report.Reason = "LoadBalancerReplacing"
	ReasonNotReplaced       report.Reason = "LoadBalancerNotReplaced"
	ReasonNoHealthyMembers  report.Reason = "LoadBalancerNoHealthyMembers"
	ReasonPaused            report.Reason = "LoadBalancerPaused"
	ReasonClassNotServed    report.Reason = "LoadBalancerClassNotServed"
	ReasonSwitchedOff       report.Reason = "LoadBalancerSwitchedOff"
)

// The annotations that the planner and the engine name in their remedies.
const (
	AnnotationPrefix = "loadbalancer.openstack.org/"

	IDAnnotation           = AnnotationPrefix + "load-balancer-id"
	TakeOverAnnotation     = AnnotationPrefix + "take-over-from"
	IPAnnotation           = AnnotationPrefix + "ip"
	TagsAnnotation         = AnnotationPrefix + "load-balancer-tags"
	ReplaceAnnotation      = AnnotationPrefix + "allow-replace"
	MonitorAnnotation      = AnnotationPrefix + "enable-health-monitor"
	PortIDAnnotation       = AnnotationPrefix + "port-id"
	TLSAnnotation          = AnnotationPrefix + "default-tls-container-ref"
	ForwardedForAnnotation = AnnotationPrefix + "x-forwarded-for"

	// LocationAnnotation is not under AnnotationPrefix, where earlier releases warn of any key that they do not know.
	LocationAnnotation = "topology.openstack.org/load-balancer-location"
)

var idShape = regexp.MustCompile(`^[\w-]{1,64}$`)

// IsID reports whether text can be an ID: one segment of a URL, and safe to print.
func IsID(text string) bool { return idShape.MatchString(text) }

// InvalidSetting returns the Problem of a value that cannot be used.
func InvalidSetting(format string, args ...any) *report.Problem {
	return report.Problemf(ReasonInvalidSetting, format, args...).
		WithRemedy("Correct it; until then no load balancer is made, and one that exists changes only its members")
}

// InError returns the Problem of a load balancer that is in ERROR.
func InError(lb *LoadBalancer) *report.Problem {
	return report.Problemf(ReasonInError, "load balancer %s is in ERROR, and Octavia takes no changes to it", lb.ID).
		WithRemedy("Ask the cloud's operator for a failover, or delete the load balancer to have it made anew")
}

// JoinFaults makes one error of the first few faults, with the reason and remedy
// of the first. It returns nil if there are none.
func JoinFaults(faults []*report.Problem) error {
	const most = 5
	if len(faults) == 0 {
		return nil
	}
	var causes []string
	for _, fault := range faults[:min(len(faults), most)] {
		causes = append(causes, fault.Cause)
	}
	joined := *faults[0]
	joined.Cause = strings.Join(causes, "; ")
	return &joined
}
