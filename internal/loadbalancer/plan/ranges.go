package plan

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// checkOtherGroups returns a notice if another group on the members' ports lets in
// clients that the source ranges shut out. Security groups only ever add to each other.
func checkOtherGroups(s model.Spec, o model.Observed) *report.Problem {
	if !s.SecurityGroup.EnforcesSourceRanges {
		return nil
	}
	for _, group := range o.OtherGroups {
		for _, rule := range group.Rules {
			for _, l := range s.Listeners {
				if source, admits := admittedSource(rule, l.Port); admits && !isMeantToPass(source, l.Port, s.SecurityGroup) {
					return report.Problemf(model.ReasonSourceRangesIgnored,
						"the source ranges do not hold: with ovn they rest on security groups, and group %s on the Nodes lets %s reach node port %d", group.ID, source, l.Port.NodePort).
						WithRemedy("Narrow or delete its rule " + rule.ID)
				}
			}
		}
	}
	return nil
}

// protocolNumbers are Neutron's other way to name a transport.
var protocolNumbers = map[model.Transport]string{model.TCP: "6", model.UDP: "17", model.SCTP: "132"}

// admittedSource returns the addresses that a rule lets reach a port's node port, if it names any.
func admittedSource(rule rules.SecGroupRule, port model.Port) (source netip.Prefix, admits bool) {
	if rule.Direction != string(rules.DirIngress) || rule.RemoteGroupID != "" || rule.RemoteAddressGroupID != "" {
		return source, false
	}
	hasProtocol := rule.Protocol == "" || strings.EqualFold(rule.Protocol, string(port.Transport)) || rule.Protocol == protocolNumbers[port.Transport]
	hasPort := rule.PortRangeMax == 0 || rule.PortRangeMin <= port.NodePort && port.NodePort <= rule.PortRangeMax
	return model.SourceOf(rule), hasProtocol && hasPort && port.NodePort != 0
}

// isMeantToPass is true of the source ranges, of the other IP family, and of the Nodes' own subnet, which reaches the pods anyway.
func isMeantToPass(source netip.Prefix, port model.Port, group model.SecurityGroup) bool {
	covers := func(outer netip.Prefix) bool { return outer.Contains(source.Addr()) && outer.Bits() <= source.Bits() }
	if source.Addr().Is4() != group.MemberSubnet.Addr().Is4() || covers(group.MemberSubnet) {
		return true
	}
	return slices.ContainsFunc(group.Rules, func(r model.Rule) bool { return r.Port == port.NodePort && covers(r.Source) })
}
