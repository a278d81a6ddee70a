package servicepath

import (
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says whether a Node's security groups let the load balancer in. Whatever is not known gets the benefit of the doubt.

// groupIndex has the security groups that could be read, by ID.
type groupIndex map[string]*groups.SecGroup

func indexGroups(o model.Observed) groupIndex {
	index := groupIndex{}
	for _, group := range slices.Concat(o.Groups, o.OtherGroups) {
		index[group.ID] = group
	}
	return index
}

// checkNodePort returns a Problem if requests cannot reach a member's node port.
func (t tracer) checkNodePort(node *v1.Node, port *model.NeutronPort, of model.Port, address netip.Addr) *report.Problem {
	subnet := t.Site.MemberSubnet.CIDR
	admits, source := t.admitsLoadBalancer, subnet
	// ovn keeps the client's address.
	if t.Site.IsOVN {
		admits = func(rule rules.SecGroupRule) bool { return t.admitsClients(rule, of.NodePort) }
		source = model.FamilyOf(address).Everyone()
	}
	if t.mayPass(port, address, of.Transport, of.NodePort, admits) {
		return nil
	}
	return t.shutOut(node, port, "node port", of.Transport, of.NodePort, source)
}

// doubtNodePort returns a Problem if only a part of the member subnet can reach a member's node port. An amphora can be anywhere in it.
func (t tracer) doubtNodePort(node *v1.Node, port *model.NeutronPort, of model.Port, address netip.Addr) *report.Problem {
	subnet := t.Site.MemberSubnet.CIDR
	admitsAll := func(rule rules.SecGroupRule) bool {
		return rule.RemoteGroupID == "" && model.Covers(model.SourceOf(rule), subnet)
	}
	if t.Site.IsOVN || !subnet.IsValid() || t.mayPass(port, address, of.Transport, of.NodePort, admitsAll) {
		return nil
	}
	problem := t.shutOut(node, port, "node port", of.Transport, of.NodePort, subnet)
	problem.Cause += "; only a part of that subnet can, and the load balancer may not be in it"
	return problem
}

// checkProbes returns a Problem if a monitor cannot reach the port that it probes. monitor may be nil.
func (t tracer) checkProbes(node *v1.Node, port *model.NeutronPort, m pools.Member, monitor *model.HealthMonitor, of model.Port) *report.Problem {
	// OVN lets its own probes past every security group.
	if !needsAnAnswer(monitor) || t.Site.IsOVN {
		return nil
	}
	what, transport, number := "node port", of.Transport, m.ProtocolPort
	if model.HasHealthPort(m) {
		what, transport, number = "health port", model.TCP, m.MonitorPort
	}
	if t.mayPass(port, model.ParseIP(m.Address), transport, number, t.admitsLoadBalancer) {
		return nil
	}
	return t.shutOut(node, port, what, transport, number, t.Site.MemberSubnet.CIDR)
}

func (t tracer) mayPass(port *model.NeutronPort, address netip.Addr, transport model.Transport, number int, admitsSource func(rules.SecGroupRule) bool) bool {
	if port == nil || !port.IsFiltered() || port.SecurityGroups == nil {
		return true
	}
	// With no group at all, a Node could not have joined, unless its cloud does not enforce them.
	if len(port.SecurityGroups) == 0 && !t.Spec.SecurityGroup.IsManaged {
		return true
	}
	admits := func(rule rules.SecGroupRule) bool {
		isOfFamily := model.SourceOf(rule).Addr().Is4() == address.Is4()
		return isOfFamily && model.OpensPort(rule, transport, number) && (rule.RemoteAddressGroupID != "" || admitsSource(rule))
	}
	return slices.ContainsFunc(port.SecurityGroups, func(id string) bool {
		group := t.groups[id]
		return group == nil || slices.ContainsFunc(group.Rules, admits)
	})
}

// admitsLoadBalancer is for what comes from some address of the member subnet, through a port that has none of the project's groups.
func (t tracer) admitsLoadBalancer(rule rules.SecGroupRule) bool {
	subnet := t.Site.MemberSubnet.CIDR
	return rule.RemoteGroupID == "" && (!subnet.IsValid() || model.SourceOf(rule).Overlaps(subnet))
}

// admitsClients is for what keeps its source. The clients of a VIP can be anywhere. Those of a floating IP are not on the Nodes'
// subnet, and those of a public one are in no private range, such as that of the pods, unless the Service's source ranges say so.
func (t tracer) admitsClients(rule rules.SecGroupRule, nodePort int) bool {
	ip := t.Observed.AttachedIP()
	source := model.SourceOf(rule)
	switch {
	case ip == nil:
		return true
	case rule.RemoteGroupID != "":
		return false
	case t.Spec.SecurityGroup.EnforcesSourceRanges:
		return slices.ContainsFunc(t.Spec.SecurityGroup.Rules, func(wanted model.Rule) bool { return wanted.Port == nodePort && wanted.Source.Overlaps(source) })
	case source.Addr().IsPrivate() && !model.ParseIP(ip.FloatingIP).IsPrivate():
		return false
	}
	return !model.Covers(t.Site.MemberSubnet.CIDR, source)
}
