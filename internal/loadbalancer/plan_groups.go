package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// rule lets one source reach one port of the Nodes.
type rule struct {
	protocol string
	port     int
	source   netip.Prefix
}

func (r rule) String() string { return fmt.Sprintf("%d/%s from %s", r.port, r.protocol, r.source) }

// ruleOf returns the zero rule for one of another shape.
func ruleOf(r rules.SecGroupRule) rule {
	if r.Direction != string(rules.DirIngress) || r.PortRangeMin != r.PortRangeMax || r.RemoteGroupID != "" || r.RemoteAddressGroupID != "" {
		return rule{}
	}
	source, err := netip.ParsePrefix(r.RemoteIPPrefix)
	if err != nil {
		source = family(r.EtherType).everyone()
	}
	return rule{strings.ToLower(r.Protocol), r.PortRangeMin, source.Masked()}
}

func (j *job) wantedRules(d *desired) (wanted []rule) {
	add := func(r rule) {
		if r.port != 0 && !slices.Contains(wanted, r) {
			wanted = append(wanted, r)
		}
	}
	for _, port := range d.ports {
		for _, source := range d.sources {
			add(rule{strings.ToLower(string(port.Protocol)), int(port.NodePort), source})
		}
	}
	add(rule{"tcp", int(j.service.Spec.HealthCheckNodePort), d.subnet.CIDR})
	return wanted
}

func (j *job) ownGroup(o *observed) *groups.SecGroup {
	return first(o.groups, func(g *groups.SecGroup) bool { return g.Name == j.id.groupName(j.id.uid) })
}

func (j *job) checkGroup(o *observed, d *desired) error {
	if !j.set.ManageSecurityGroups {
		return nil
	}
	if !d.subnet.CIDR.IsValid() {
		return badValue("manage-security-groups takes an " + string(d.family) + " member-subnet-id, and none is set")
	}
	if open := unprotected(o, d); len(open) > 0 {
		return problem(reasonRangesIgnored, "Turn on port security, or leave the Node out with a node-selector; until then nothing more is opened",
			"the source ranges cannot be enforced: with ovn that takes a security group, and Node %s has no port that can have one", open[0].name)
	}
	return nil
}

// unprotected returns the members that need the group to enforce source ranges, and cannot have it.
func unprotected(o *observed, d *desired) (open []member) {
	for i, port := range portsOf(d.members, o.ports) {
		if d.isEnforcedByGroup && (port == nil || !port.IsFiltered() || port.SecurityGroups == nil) {
			open = append(open, d.members[i])
		}
	}
	return open
}

// planGroup returns the steps that must come before the members change, and those that must come after.
func (j *job) planGroup(o *observed, d *desired) (opening, closing []step) {
	var group *groups.SecGroup
	if j.set.ManageSecurityGroups {
		if group = j.ownGroup(o); group == nil {
			group = &groups.SecGroup{}
			opening = append(opening, neutronStep(func(ctx context.Context) (err error) {
				*group, err = j.cloud.CreateSecurityGroup(ctx, groups.CreateOpts{Name: j.id.groupName(j.id.uid), Description: j.id.groupDescription()})
				return err
			}, "create the security group"))
		}
		add, remove := j.planRules(group, j.wantedRules(d))
		opening = slices.Concat(opening, j.planMarks(openstack.SecurityGroupTags, "the security group", &group.ID, &group.Tags), add, j.planGroupPorts(o, d, group))
		// Old rules stay until the members have moved, unless they let in clients that should be shut out.
		if closing = j.planFormerPorts(o, d, group); d.isEnforcedByGroup {
			opening = append(opening, remove...)
		} else {
			closing = append(closing, remove...)
		}
	}
	for _, other := range o.groups {
		if other != group {
			closing = append(closing, j.planGroupRemoval(o, other)...)
		}
	}
	return opening, closing
}

func (j *job) planRules(group *groups.SecGroup, wanted []rule) (add, remove []step) {
	for _, r := range wanted {
		if !slices.ContainsFunc(group.Rules, func(have rules.SecGroupRule) bool { return ruleOf(have) == r }) {
			add = append(add, neutronStep(func(ctx context.Context) error {
				return j.cloud.CreateRule(ctx, rules.CreateOpts{
					SecGroupID: group.ID, Direction: rules.DirIngress, EtherType: rules.RuleEtherType(familyOf(r.source.Addr())),
					Protocol: rules.RuleProtocol(r.protocol), PortRangeMin: r.port, PortRangeMax: r.port, RemoteIPPrefix: r.source.String(),
				})
			}, "allow %s", r))
		}
	}
	isUnwanted := func(have rules.SecGroupRule) bool { return !slices.Contains(wanted, ruleOf(have)) }
	// A new group has Neutron's default rules.
	if group.ID == "" || slices.ContainsFunc(group.Rules, isUnwanted) {
		remove = append(remove, neutronStep(func(ctx context.Context) error {
			for _, have := range group.Rules {
				if isUnwanted(have) {
					if err := j.cloud.DeleteRule(ctx, have.ID); err != nil {
						return err
					}
				}
			}
			return nil
		}, "remove the other rules of the security group"))
	}
	return add, remove
}

func (j *job) planGroupPorts(o *observed, d *desired, group *groups.SecGroup) (steps []step) {
	for i, port := range portsOf(d.members, o.ports) {
		if port != nil && port.IsFiltered() && !slices.Contains(port.SecurityGroups, group.ID) {
			steps = append(steps, neutronStep(j.editGroups(port.ID, func(ids []string) []string { return with(ids, group.ID) }), "add the security group to Node %s", d.members[i].name))
		}
	}
	return steps
}

// planFormerPorts takes the group off servers that are no longer members, unless that is in doubt.
func (j *job) planFormerPorts(o *observed, d *desired, group *groups.SecGroup) (steps []step) {
	if len(d.members) == 0 {
		return nil
	}
	stays := map[string]bool{o.lb.VipPortID: true}
	for _, port := range portsOf(d.members, o.ports) {
		if port != nil {
			stays[port.ID] = true
		}
	}
	for _, b := range d.unaddressed {
		stays[b.serverID] = true
	}
	for _, port := range o.ports {
		if !stays[port.ID] && !stays[port.DeviceID] && slices.Contains(port.SecurityGroups, group.ID) {
			steps = append(steps, j.planDetachment(port, group)...)
		}
	}
	return steps
}

func (j *job) planDetachment(port *openstack.PortSettings, group *groups.SecGroup) (steps []step) {
	// Up to 1.28, OCCM tagged the port with the group's ID.
	if slices.Contains(port.Tags, group.ID) {
		steps = append(steps, neutronStep(func(ctx context.Context) error {
			return j.cloud.Retag(ctx, openstack.PortTags, port.ID, nil, []string{group.ID})
		}, "untag port %s", port.ID))
	}
	return append(steps, neutronStep(j.editGroups(port.ID, func(ids []string) []string {
		return slices.DeleteFunc(with(ids), func(id string) bool { return id == group.ID })
	}), "take the security group off port %s", port.ID))
}

func (j *job) planGroupRemoval(o *observed, group *groups.SecGroup) (steps []step) {
	for _, port := range o.ports {
		if slices.Contains(port.SecurityGroups, group.ID) {
			steps = append(steps, j.planDetachment(port, group)...)
		}
	}
	return append(steps, neutronStep(func(ctx context.Context) error {
		return j.cloud.DeleteSecurityGroup(ctx, group.ID)
	}, "delete security group %s", group.ID).disruptive())
}

func (j *job) editGroups(portID string, edit func([]string) []string) func(context.Context) error {
	return func(ctx context.Context) error {
		err := j.cloud.EditPort(ctx, portID, func(port openstack.PortSettings) *ports.UpdateOpts {
			if ids := edit(port.SecurityGroups); !isSameSet(ids, port.SecurityGroups) {
				return &ports.UpdateOpts{SecurityGroups: &ids}
			}
			return nil
		})
		if cause, ok := errors.AsType[*openstack.Error](err); ok && cause.Type == "PortNotFound" {
			return nil // Its server has just been deleted.
		}
		return err
	}
}
