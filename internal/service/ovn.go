package service

import (
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says what a Service asks for that the ovn provider cannot do, or accepts and
// does not do. What it can do if it is asked in the right way is in loadbalancer/plan/ovn.go.

func (b specBuilder) ovnFaults() (faults []*report.Problem) {
	if b.hasPort(func(_ model.Port, set *settings) bool {
		return set.proxy != "" || set.forwardsFor || set.DefaultTLSContainerRef != ""
	}) {
		names := []string{proxyAnnotation, model.ForwardedForAnnotation, model.TLSAnnotation}
		faults = append(faults, model.InvalidSetting("ovn can do none of %s", strings.Join(names, ", ")))
	}
	if b.hasPort(func(port model.Port, set *settings) bool {
		return isOn(set.forwardsProto) || isOn(set.forwardsPort) || set.applicationPath(port) != ""
	}) {
		names := []string{forwardedProtoAnnotation, forwardedPortAnnotation, monitorPathAnnotation}
		faults = append(faults, model.InvalidSetting("ovn does not speak HTTP, so it can do none of %s", strings.Join(names, ", ")))
	}
	// A Service that serves on its first port is not frozen over its second.
	if problem := b.checkIPv6Listeners(); problem != nil && !b.request.IsPublished {
		faults = append(faults, problem)
	}
	return faults
}

func (b specBuilder) hasPort(isWanted func(model.Port, *settings) bool) bool {
	for index, port := range b.request.Ports {
		if isWanted(port, b.set.ofPorts[index]) {
			return true
		}
	}
	return false
}

func (b specBuilder) checkIPv6Listeners() *report.Problem {
	if b.site.Families[0] != model.IPv6 || len(b.request.Ports)+len(b.site.OtherTransports) <= 1 {
		return nil
	}
	return report.Problemf(model.ReasonProviderLimit, "ovn accepts a second listener on an IPv6 load balancer, and sends no traffic through it").
		WithRemedy("Give each port a Service and a load balancer of its own, or use the provider amphora")
}

func (b specBuilder) ovnNotices() (notices []*report.Problem) {
	limit := func(cause, remedy string) {
		notices = append(notices, report.Problemf(model.ReasonProviderLimit, "%s", cause).WithRemedy(remedy))
	}
	if b.hasPort(func(_ model.Port, set *settings) bool {
		method := b.service.Annotations[set.keyOf(methodAnnotation)]
		return method != "" && method != string(pools.LBMethodSourceIpPort)
	}) {
		notices = append(notices, report.Problemf(model.ReasonMethodUnknown, "ovn has only the algorithm SOURCE_IP_PORT, so that is used").
			WithRemedy("Remove the annotation "+methodAnnotation))
	}
	if b.service.Spec.SessionAffinity == v1.ServiceAffinityClientIP {
		limit("ovn accepts session affinity and does not apply it, so one client's connections go to several Nodes",
			"Use the provider amphora, or remove sessionAffinity")
	}
	if b.hasPort(func(port model.Port, set *settings) bool {
		return port.Transport == model.SCTP && isOn(set.CreateMonitor)
	}) {
		limit("ovn has no health monitor for SCTP, so those ports have none", "Set the annotation "+monitorAnnotation+" to false, or use the provider amphora")
	}
	if isLocal(b.service) && !b.request.FollowsEndpoints {
		limit("ovn's monitors do not reliably find the Nodes that have a pod, so with externalTrafficPolicy: Local the traffic that goes to the others is dropped",
			"Set the annotation "+dynamicAnnotation+" to true")
	}
	if problem := b.checkIPv6Listeners(); problem != nil && b.request.IsPublished {
		notices = append(notices, problem)
	}
	return notices
}
