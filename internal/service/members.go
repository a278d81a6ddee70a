package service

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/service/endpoints"
	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
)

// traffic is what decides which Nodes get a Service's new connections. It changes within seconds,
// where the Nodes themselves change within minutes. With the zero value, they all do.
type traffic struct {
	endpoints endpoints.Placement
	health    health.Report
	// draining are the Nodes that would be members if they were not being drained.
	draining []model.Node
	// offDraining are the names of those whose server is off.
	offDraining sets.Set[string]
	// arePodsOffMembers is set if there are ready endpoints, and all are on Nodes that are left out of the load balancer.
	arePodsOffMembers bool
}

// memberFamily is the one family that all members have.
func (b specBuilder) memberFamily() model.Family {
	if subnet := b.site.MemberSubnet.CIDR; subnet.IsValid() {
		return model.FamilyOf(subnet.Addr())
	}
	return b.request.Families[0]
}

// membership gives each address to the first Node that has it, since Octavia takes none twice.
// A Node that is off is Absent, and comes last, since another may have its address by now. The rest are Active.
func (b specBuilder) membership(nodes []model.Node) model.Membership {
	var membership model.Membership
	isTaken := map[netip.Addr]bool{}
	add := func(node model.Node, role model.Role, because string) {
		address := node.AddressIn(b.site.MemberSubnet.CIDR, b.memberFamily())
		switch {
		case len(node.Addresses) == 0:
			membership.Kept = append(membership.Kept, node)
		case address.IsValid() && !isTaken[address]:
			isTaken[address] = true
			member := model.Member{NodeName: node.Name, ServerID: node.ServerID, Zone: node.Zone, HostID: node.HostID, Address: address, Role: role, Because: because}
			if node.ServerID == "" {
				member.AssumedSubnetID = b.site.MemberSubnet.ID
			}
			membership.Members = append(membership.Members, member)
		}
	}
	var off []model.Node
	for _, node := range nodes {
		if b.traffic.health.Verdicts[node.Name] == health.Off {
			off = append(off, node)
		} else {
			add(node, model.Active, "")
		}
	}
	for _, node := range off {
		add(node, model.Absent, "is off")
	}
	return membership
}

// checkNodesLeftOut returns a notice for the first of some Nodes that has addresses, and is no member all the same.
func (b specBuilder) checkNodesLeftOut(nodes []model.Node, membership model.Membership) *report.Problem {
	if len(membership.Members) == 0 || len(membership.Members)+len(membership.Kept) == len(nodes) {
		return nil
	}
	members := sets.New[string]()
	for _, m := range membership.Members {
		members.Insert(m.NodeName)
	}
	for _, node := range nodes {
		if members.Has(node.Name) || len(node.Addresses) == 0 || b.traffic.health.Verdicts[node.Name] == health.Off {
			continue
		}
		why := fmt.Sprintf("it has no %s address", b.memberFamily())
		if address := node.AddressIn(b.site.MemberSubnet.CIDR, b.memberFamily()); address.IsValid() {
			why = fmt.Sprintf("another Node has its address %s too", address)
		}
		return report.Problemf(model.ReasonNodeLeftOut, "Node %s is no member, since %s", node.Name, why).
			WithRemedy("Correct the Node's addresses, or leave it out with a node-selector")
	}
	return nil
}

// withRoles returns the membership of the pool of the Service's port with an index.
func (b specBuilder) withRoles(all model.Membership, index int, pool model.Pool) model.Membership {
	verdicts := b.traffic.health.Verdicts
	follows := b.followsEndpoints()
	if !follows && len(verdicts) == 0 {
		return all
	}
	pods := endpoints.Nodes{Ready: sets.New[string]()}
	if follows {
		pods = b.traffic.endpoints.OnPort(b.service.Spec.Ports[index].Name)
	} else {
		// Every Node can serve, as if it had a pod.
		for _, m := range all.Members {
			pods.Ready.Insert(m.NodeName)
		}
	}
	serving, isReady := servingNodes(all.Members, pods, verdicts)

	membership := model.Membership{Members: slices.Clone(all.Members), Kept: slices.Clone(all.Kept)}
	for i, m := range membership.Members {
		if m.Role == model.Absent {
			continue
		}
		verdict := verdicts[m.NodeName]
		// With no pod anywhere, the next is as likely to come where the last one was as elsewhere.
		m.KeepsRole = len(serving) == 0 || verdict == health.Suspect
		if m.KeepsRole || !serving.Has(m.NodeName) {
			m.Role = b.standbyRole(b.request.Ports[index], pool)
			m.Because = "has no ready endpoint"
			if verdict != health.Healthy {
				m.Because = "has stopped reporting, or lately did"
			}
		}
		membership.Members[i] = m
	}
	// A Node that is being drained stays until its pods' successors are ready.
	for _, node := range b.traffic.draining {
		if !isReady && !b.traffic.offDraining.Has(node.Name) && (pods.Ready.Has(node.Name) || pods.Terminating.Has(node.Name)) {
			membership.Kept = append(membership.Kept, node)
		}
	}
	return membership
}

// servingNodes returns the Nodes that should be active, and whether they have ready endpoints. They are the first of these groups that is not empty:
//
//  1. The Nodes with a ready endpoint.
//  2. Those whose endpoints still serve while they terminate, which is what kube-proxy falls back on.
//  3. Unreachable Nodes with either.
func servingNodes(members []model.Member, pods endpoints.Nodes, verdicts map[string]health.Verdict) (_ sets.Set[string], isReady bool) {
	ready, terminating, silent := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, m := range members {
		name := m.NodeName
		switch {
		case m.Role == model.Absent || !pods.Ready.Has(name) && !pods.Terminating.Has(name):
		case verdicts[name] == health.Unreachable:
			silent.Insert(name)
		case pods.Ready.Has(name):
			ready.Insert(name)
		default:
			terminating.Insert(name)
		}
	}
	switch {
	case len(ready) > 0:
		return ready, true
	case len(terminating) > 0:
		return terminating, false
	}
	return silent, false
}

// standbyRole is the role of a Node that is to get no new connections, and may be needed soon.
func (b specBuilder) standbyRole(port model.Port, pool model.Pool) model.Role {
	switch {
	case b.site.IsOVN || port.Transport != model.TCP:
		return model.Absent // Only HAProxy knows backup members. The others would give them traffic.
	case pool.IsSticky && pool.Monitor == nil:
		return model.Absent // HAProxy keeps a sticky client on a backup member until a monitor finds that down.
	}
	return model.Backup
}

// followsEndpoints reports whether the pools go by where the Service's pods are.
func (b specBuilder) followsEndpoints() bool {
	status := b.traffic.endpoints.Status
	return b.wouldFollowEndpoints() && status != endpoints.NoSlices && status != endpoints.Forbidden
}

// wouldFollowEndpoints is false by default where an update can reset UDP flows, and
// the monitors find the pods. Any update of an amphora restarts all its UDP and SCTP listeners.
func (b specBuilder) wouldFollowEndpoints() bool {
	transports := slices.Clone(b.site.OtherTransports)
	for _, port := range b.request.Ports {
		transports = append(transports, port.Transport)
	}
	isAllTCP := !slices.ContainsFunc(transports, func(t model.Transport) bool { return t != model.TCP })
	switch {
	case !b.request.FollowsEndpoints:
		return false
	case b.set.DynamicMembers != nil:
		return true // It is asked for in so many words.
	case b.set.MaxMembers > 0:
		return true // A monitor finds pods only among the members.
	case b.site.IsOVN || isAllTCP:
		return true // An update resets no flow.
	}
	return !b.doMonitorsFindPods()
}

// maxMembers is 0 under Local if it cannot be known where the pods are, since a limit could then leave them all out.
func (b specBuilder) maxMembers() int {
	if isLocal(b.service) && (!b.request.FollowsEndpoints || b.traffic.endpoints.Status == endpoints.Forbidden) {
		return 0
	}
	return int(min(b.set.MaxMembers, maxMembers))
}

func (b specBuilder) trafficNotices(membership model.Membership) (notices []*report.Problem) {
	if limit := b.set.MaxMembers; limit > 0 && b.maxMembers() == 0 && uint(len(membership.Members)) > limit {
		notices = append(notices, report.Problemf(model.ReasonInvalidSetting, "max-members is not applied, since with externalTrafficPolicy: Local it could leave out every Node that has a pod").
			WithRemedy("Turn dynamic-members on, and let the controller read EndpointSlices"))
	}
	if b.wouldFollowEndpoints() && b.traffic.endpoints.Status == endpoints.Forbidden {
		notices = append(notices, report.Problemf(model.ReasonEndpointsUnknown,
			"the permission to list and watch endpointslices.discovery.k8s.io is missing, so Nodes without a pod stay active members, and a rollout can lose requests").
			WithRemedy("Apply the RBAC of this release, which takes effect with no restart; the annotation "+dynamicAnnotation+": \"false\" silences this"))
	}
	if b.wouldFollowEndpoints() && b.traffic.endpoints.Status == endpoints.Stalled {
		notices = append(notices, report.Problemf(model.ReasonEndpointsUnknown, "EndpointSlices could not be read for a minute, so the members keep their roles when pods move").
			WithRemedy("The controller's log has the API server's answer; it keeps trying"))
	}
	if b.traffic.arePodsOffMembers {
		notices = append(notices, report.Problemf(model.ReasonNoMembers, "every ready pod is on a Node that is no member, so with externalTrafficPolicy: Local nothing answers").
			WithRemedy("Check the node-selector, and the label "+v1.LabelNodeExcludeBalancers+" of the pods' Nodes"))
	}
	isSuspect := func(m model.Member) bool { return b.traffic.health.Verdicts[m.NodeName] == health.Suspect }
	if b.traffic.health.AreTooManyDown && slices.ContainsFunc(membership.Members, isSuspect) {
		notices = append(notices, report.Problemf(model.ReasonTooManyNodesDown,
			"more Nodes have stopped reporting, or are off, than are well, and they did so together. That is more likely a fault of the API server or of Nova, so they stay members").
			WithRemedy("If they are really down, give them the label "+v1.LabelNodeExcludeBalancers+", or delete them"))
	}
	return notices
}
