package plan

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const newGroupID = "(new security group)"

// ownGroup returns the Service's security group, or nil.
func ownGroup(r model.Request, o model.Observed) *groups.SecGroup {
	return model.Find(o.Groups, func(g *groups.SecGroup) bool { return g.Name == r.Owner.GroupName() })
}

// checkGroup returns why the security group cannot do what the Spec relies on it for.
func checkGroup(want model.SecurityGroup, o model.Observed) error {
	if want.Fault != nil {
		return want.Fault
	}
	if unprotected := unprotectedMembers(want, o); len(unprotected) > 0 {
		return report.Problemf(model.ReasonSourceRangesIgnored,
			"the source ranges cannot be enforced: with ovn that takes a security group, and Node %s has no port that can have one", unprotected[0].NodeName).
			WithRemedy("Turn on port security, or leave the Node out with a node-selector; until then nothing more is opened")
	}
	return nil
}

// unprotectedMembers returns the members that need the group to enforce source ranges,
// and cannot have it. Through such a Node, anyone could get in.
func unprotectedMembers(want model.SecurityGroup, o model.Observed) (unprotected []model.Member) {
	if !want.EnforcesSourceRanges {
		return nil
	}
	for i, port := range model.PortsOf(want.Members, o.Ports) {
		canHaveGroup := port != nil && port.IsFiltered() && port.SecurityGroups != nil
		if !canHaveGroup && want.Members[i].Role != model.Absent {
			unprotected = append(unprotected, want.Members[i])
		}
	}
	return unprotected
}

// checkMembersHaveGroup returns a notice for a member that looks like a server of this cloud, and whose port is not found.
func checkMembersHaveGroup(want model.SecurityGroup, o model.Observed) *report.Problem {
	for i, port := range model.PortsOf(want.Members, o.Ports) {
		m := want.Members[i]
		isOfThisCloud := m.ServerID != "" || want.MemberSubnet.Contains(m.Address)
		if port == nil && isOfThisCloud && m.Role != model.Absent {
			return report.Problemf(model.ReasonNodeLeftOut, "Node %s is a member without the security group, since no port of its server shows its address %s", m.NodeName, m.Address).
				WithRemedy("Open its node ports to the member subnet by hand, or leave it out with a node-selector")
		}
	}
	return nil
}

// planGroups returns the steps that must come before the members change, and those that must come after.
func planGroups(r model.Request, want model.SecurityGroup, o model.Observed) (before, after []Step) {
	var kept *groups.SecGroup
	if want.IsManaged {
		kept = ownGroup(r, o)
		before, after = provideGroup(r, want, o, kept)
	}
	for _, group := range o.Groups {
		if group != kept {
			after = append(after, deleteGroup(o, group.ID)...)
		}
	}
	return before, after
}

// provideGroup is planGroups for the group that is to stay. That is nil if there is none yet.
func provideGroup(r model.Request, want model.SecurityGroup, o model.Observed, group *groups.SecGroup) (before, after []Step) {
	isNew := group == nil
	if isNew {
		group = &groups.SecGroup{ID: newGroupID, Tags: []string{}}
		opts := groups.CreateOpts{Name: r.Owner.GroupName(), Description: r.Owner.GroupDescription()}
		before = append(before, step(CreateGroup{Placeholder: group.ID, Opts: opts}, "create the security group").adds("security group", opts.Name))
	}
	if add, remove := neutronTagChanges(group.Tags, r.Owner.Tagged(group.Tags)); len(add) > 0 || len(remove) > 0 {
		before = append(before, neutronTagStep(RetagGroup{ID: group.ID, Add: add, Remove: remove}, "the security group").sets(report.Retagged(add, remove)))
	}
	existing := sets.New[model.Rule]()
	for _, rule := range group.Rules {
		existing.Insert(model.RuleOf(rule))
	}
	for _, rule := range want.Rules {
		if !existing.Has(rule) {
			before = append(before, createRule(group.ID, rule))
		}
	}
	before = append(before, addGroupToMembers(want, o, group.ID)...)
	after = removeGroupFromFormerMembers(want, o, group.ID)

	// A new group has Neutron's default rules.
	if !isNew && sets.New(want.Rules...).IsSuperset(existing) {
		return before, after
	}
	prune := step(DeleteOtherRules{GroupID: group.ID, Keep: want.Rules}, "remove the other rules of the security group").
		removes("rules", describeOtherRules(group, want.Rules))
	// Old rules stay until the members have moved, unless they let in clients that should be shut out.
	if want.EnforcesSourceRanges {
		return append(before, prune), after
	}
	return before, append(after, prune)
}

// describeOtherRules lists the rules of a group that are not to be kept.
func describeOtherRules(group *groups.SecGroup, keep []model.Rule) string {
	if group.ID == newGroupID {
		return "Neutron's defaults"
	}
	var others []string
	for _, rule := range group.Rules {
		if !slices.Contains(keep, model.RuleOf(rule)) {
			others = append(others, model.DescribeRule(rule))
		}
	}
	return strings.Join(others, ", ")
}

func createRule(groupID string, rule model.Rule) Step {
	opts := rules.CreateOpts{
		SecGroupID:     groupID,
		Direction:      rules.DirIngress,
		EtherType:      rules.RuleEtherType(model.FamilyOf(rule.Source.Addr())),
		Protocol:       rules.RuleProtocol(rule.Protocol),
		PortRangeMin:   rule.Port,
		PortRangeMax:   rule.Port,
		RemoteIPPrefix: rule.Source.String(),
	}
	return step(CreateRule{Opts: opts}, "allow %s", rule).adds("rule", rule.String()).opensAccess()
}

func addGroupToMembers(want model.SecurityGroup, o model.Observed, groupID string) (steps []Step) {
	for i, port := range model.PortsOf(want.Members, o.Ports) {
		if port != nil && port.IsFiltered() && !slices.Contains(port.SecurityGroups, groupID) {
			steps = append(steps, step(AddGroupToPort{GroupID: groupID, PortID: port.ID}, "add the security group to Node %s", want.Members[i].NodeName).
				adds("security_groups of port "+port.ID, groupID).opensAccess())
		}
	}
	return steps
}

// removeGroupFromFormerMembers takes the group off servers that are no longer members, unless that is in doubt.
func removeGroupFromFormerMembers(want model.SecurityGroup, o model.Observed, groupID string) (steps []Step) {
	if len(want.Members) == 0 {
		return nil
	}
	keptPorts := sets.New(o.LoadBalancer.VipPortID)
	for _, port := range model.PortsOf(want.Members, o.Ports) {
		if port != nil {
			keptPorts.Insert(port.ID)
		}
	}
	keptServers := sets.New[string]()
	for _, node := range want.Kept {
		keptServers.Insert(node.ServerID)
		// A Node whose server is unknown is known by its addresses.
		for _, port := range o.Ports {
			if node.ServerID == "" && slices.ContainsFunc(node.Addresses, func(ip netip.Addr) bool { return port.SubnetOf(ip) != "" }) {
				keptPorts.Insert(port.ID)
			}
		}
	}
	for _, port := range o.Ports {
		if !keptPorts.Has(port.ID) && !keptServers.Has(port.DeviceID) {
			steps = append(steps, removeGroupFromPort(port, groupID)...)
		}
	}
	return steps
}

// removeGroupFromPort returns no steps for a port that lacks the group.
func removeGroupFromPort(port *model.NeutronPort, groupID string) (steps []Step) {
	if !slices.Contains(port.SecurityGroups, groupID) {
		return nil
	}
	// Up to 1.28, OCCM tagged the port with the group's ID.
	if slices.Contains(port.Tags, groupID) {
		steps = append(steps, step(UntagPort{PortID: port.ID, Tag: groupID}, "untag port %s", port.ID).removes("tags", groupID))
	}
	return append(steps, step(RemoveGroupFromPort{GroupID: groupID, PortID: port.ID}, "take the security group off port %s", port.ID).removes("security_groups", groupID))
}

func deleteGroup(o model.Observed, groupID string) (steps []Step) {
	for _, port := range o.Ports {
		steps = append(steps, removeGroupFromPort(port, groupID)...)
	}
	return append(steps, disruptiveStep(DeleteGroup{ID: groupID}, "delete security group %s", groupID).removes("security group", groupID))
}
