package plan

import (
	"net/netip"
	"slices"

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

// admittedSource returns the addresses that a rule lets reach a port's node port, if it names any.
func admittedSource(rule rules.SecGroupRule, port model.Port) (source netip.Prefix, admits bool) {
	namesAddresses := rule.RemoteGroupID == "" && rule.RemoteAddressGroupID == ""
	return model.SourceOf(rule), namesAddresses && model.OpensPort(rule, port.Transport, port.NodePort)
}

// isMeantToPass is true of the source ranges, of the other IP family, and of the Nodes' own subnet, which reaches the pods anyway.
func isMeantToPass(source netip.Prefix, port model.Port, group model.SecurityGroup) bool {
	if source.Addr().Is4() != group.MemberSubnet.Addr().Is4() || model.Covers(group.MemberSubnet, source) {
		return true
	}
	return slices.ContainsFunc(group.Rules, func(r model.Rule) bool { return r.Port == port.NodePort && model.Covers(r.Source, source) })
}

// widensRanges reports whether a listener's new allowed CIDRs let in a client that the old ones shut out. An empty list lets in everyone.
func widensRanges(have, want []string) bool {
	if len(have) == 0 || len(want) == 0 {
		return len(have) > 0
	}
	return slices.ContainsFunc(want, func(wanted string) bool {
		inner, _ := netip.ParsePrefix(wanted) // One that is no CIDR is inside none.
		return !slices.ContainsFunc(have, func(had string) bool {
			outer, _ := netip.ParsePrefix(had)
			return model.Covers(outer, inner)
		})
	})
}
