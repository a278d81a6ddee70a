package service

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// specBuilder holds what a Spec is made from. Its methods are pure.
type specBuilder struct {
	service *v1.Service
	set     *settings
	request model.Request
	site    model.Site
	traffic traffic
}

func (b specBuilder) build(nodes []model.Node) model.Spec {
	membership := b.membership(nodes)
	access := b.access()
	spec := model.Spec{
		SecurityGroup:  b.securityGroup(membership, access),
		ServedFamilies: b.servedFamilies(),
		Faults:         b.faults(access),
		Notices:        append(b.notices(membership), b.trafficNotices(membership)...),
	}
	if notice := b.checkNodesLeftOut(nodes, membership); notice != nil {
		spec.Notices = append(spec.Notices, notice)
	}
	for index, port := range b.request.Ports {
		listener := b.listener(index, port)
		listener.AllowedCIDRs = access.allowedCIDRs
		listener.Pool.Membership = b.withRoles(membership, index, listener.Pool)
		spec.Listeners = append(spec.Listeners, listener)
	}
	return spec
}

func (b specBuilder) listener(index int, port model.Port) model.Listener {
	set := b.set.ofPorts[index]
	listener := model.Listener{
		Port:            port,
		Index:           index,
		Protocol:        listeners.Protocol(port.Transport),
		ConnectionLimit: set.connectionLimit,
		Tags:            set.listenerTags,
		Pool:            b.pool(index, port),
	}
	if b.site.Supports(model.SinceTimeouts) {
		listener.Timeouts = new(set.timeouts)
	}
	if port.Transport != model.TCP {
		return listener
	}

	listener.TLSRef = set.DefaultTLSContainerRef
	listener.ForwardsFor = set.forwardsFor
	listener.ForwardsProto = set.forwardsProto
	listener.ForwardsPort = set.forwardsPort
	switch {
	case listener.TLSRef != "":
		listener.Protocol = listeners.ProtocolTerminatedHTTPS
		listener.Pool.Protocol = pools.ProtocolHTTP
	case set.firstHeaderAnnotation() != "":
		listener.Protocol = listeners.ProtocolHTTP
		listener.Pool.Protocol = pools.ProtocolHTTP
	}
	if set.proxy != "" {
		listener.Pool.Protocol = set.proxy
	}
	return listener
}

func (b specBuilder) pool(index int, port model.Port) model.Pool {
	set := b.set.ofPorts[index]
	pool := model.Pool{
		Protocol:   pools.Protocol(port.Transport),
		Method:     pools.LBMethod(set.Method),
		IsSticky:   b.service.Spec.SessionAffinity == v1.ServiceAffinityClientIP,
		Tags:       set.poolTags,
		MaxMembers: b.maxMembers(),
		SubnetID:   b.site.MemberSubnet.ID,
		MemberPort: port.NodePort,
	}
	if b.site.IsOVN {
		pool.Method = pools.LBMethodSourceIpPort
	}
	pool.Monitor, pool.MonitorPort = b.monitorOf(index)
	return pool
}

func (b specBuilder) servedFamilies() []model.Family {
	if len(b.site.Families) > 1 && !b.request.CanCrossFamilies(b.site.IsOVN) {
		return []model.Family{b.memberFamily()}
	}
	return b.site.Families
}

func (b specBuilder) faults(access access) []*report.Problem {
	faults := slices.Clone(b.set.faults)
	if b.site.IsOVN {
		faults = append(faults, b.ovnFaults()...)
	}
	if access.fault != nil {
		faults = append(faults, access.fault)
	}
	return faults
}

func (b specBuilder) notices(membership model.Membership) []*report.Problem {
	var notices []*report.Problem
	if b.site.IsOVN {
		notices = b.ovnNotices()
	}
	if len(membership.Members) == 0 {
		notices = append(notices, report.Problemf(model.ReasonNoMembers, "no eligible Node has an %s address, so the pools keep the members that they have", b.memberFamily()).
			WithRemedy("Check the node-selector, and the label "+v1.LabelNodeExcludeBalancers))
	}
	if isLocal(b.service) && b.hasPortWithoutMonitorSetting() && !b.site.IsCreatedByUs && !b.followsEndpoints() && !b.site.IsOVN {
		remedy := fmt.Sprintf("Let the load balancer reach the Nodes' port %d, and set the annotation %s to true; false silences this", b.service.Spec.HealthCheckNodePort, monitorAnnotation)
		notices = append(notices, report.Problemf(model.ReasonMonitorMissing, "with externalTrafficPolicy: Local and no health monitor, traffic that goes to a Node without a pod is dropped").
			WithRemedy(remedy))
	}
	if served := b.servedFamilies(); len(b.request.Families) > len(served) {
		notices = append(notices, report.Problemf(model.ReasonSingleStack, "the Service is dual-stack, and its load balancer serves only %s", served[0]).
			WithRemedy("A second address takes a new amphora load balancer, only TCP ports, Octavia 2.26 (2.28 with source ranges), and a subnet of each family on one network"))
	}
	if unknown := b.set.unknownKeys; len(unknown) > 0 {
		remedy := "Check their spelling"
		if strings.Contains(strings.TrimPrefix(unknown[0], ownPrefix), ".") {
			remedy += "; only the annotations of a listener, a pool or a monitor take a port as a suffix"
		}
		notices = append(notices, report.Problemf(model.ReasonUnknownAnnotation, "these annotations are ignored: %.100q", unknown[:min(len(unknown), 5)]).WithRemedy(remedy))
	}
	if portless := b.set.portlessKeys; len(portless) > 0 {
		notices = append(notices, report.Problemf(model.ReasonUnknownAnnotation, "these annotations are ignored, since their suffix is no port's name or number: %.100q", portless[:min(len(portless), 5)]).
			WithRemedy("After the dot, write the name or the port of an entry in spec.ports"))
	}
	return notices
}
