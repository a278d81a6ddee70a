package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func (w *writer) writeToNeutron(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	case plan.AllocateFloatingIP:
		return w.allocateFloatingIP(ctx, a)
	case plan.AttachFloatingIP:
		return w.attachFloatingIP(ctx, a)
	case plan.DetachFloatingIP:
		return w.cloud.MoveFloatingIP(ctx, w.floatingIP(a.ID), "", "")
	case plan.ReleaseFloatingIP:
		return w.cloud.DeleteFloatingIP(ctx, a.ID)
	case plan.RetagFloatingIP:
		ip := w.floatingIP(a.ID)
		if ip.Tags == nil {
			return nil // This Neutron has no tags.
		}
		return w.cloud.Retag(ctx, openstack.FloatingIPTags, ip.ID, a.Add, a.Remove)

	case plan.CreateGroup:
		group, err := w.cloud.CreateSecurityGroup(ctx, a.Opts)
		w.groups[a.Placeholder] = &group
		return err
	case plan.RetagGroup:
		group := w.group(a.ID)
		if group.Tags == nil {
			return nil // This Neutron has no tags.
		}
		return w.cloud.Retag(ctx, openstack.SecurityGroupTags, group.ID, a.Add, a.Remove)
	case plan.DeleteGroup:
		return w.cloud.DeleteSecurityGroup(ctx, a.ID)
	case plan.CreateRule:
		a.Opts.SecGroupID = w.group(a.Opts.SecGroupID).ID
		return w.cloud.CreateRule(ctx, a.Opts)
	case plan.DeleteOtherRules:
		return w.deleteOtherRules(ctx, a)

	case plan.AddGroupToPort:
		return w.setGroupOnPort(ctx, a.PortID, w.group(a.GroupID).ID, true)
	case plan.RemoveGroupFromPort:
		return w.setGroupOnPort(ctx, a.PortID, a.GroupID, false)
	case plan.UntagPort:
		return w.cloud.Retag(ctx, openstack.PortTags, a.PortID, nil, []string{a.Tag})
	}
	return fmt.Errorf("%T is not a write to Neutron", action)
}

// floatingIP returns the writer's own copy of one that the plan names. Each move
// updates the copy, since Neutron wants the latest revision number.
func (w *writer) floatingIP(id string) *model.FloatingIP {
	if w.floatingIPs[id] == nil {
		w.floatingIPs[id] = &model.FloatingIP{ID: id}
		if observed := model.Find(w.observed.FloatingIPs, func(ip *model.FloatingIP) bool { return ip.ID == id }); observed != nil {
			*w.floatingIPs[id] = *observed
		}
	}
	return w.floatingIPs[id]
}

// addressOf returns the address of a floating IP that the plan names, or the zero address if there is none.
func (w *writer) addressOf(id string) netip.Addr { return model.ParseIP(w.floatingIP(id).FloatingIP) }

func (w *writer) allocateFloatingIP(ctx context.Context, a plan.AllocateFloatingIP) (err error) {
	for _, subnetID := range a.SubnetIDs {
		a.Opts.SubnetID = subnetID
		var ip model.FloatingIP
		ip, err = w.cloud.CreateFloatingIP(ctx, a.Opts)
		if !openstack.Is(err, openstack.Rejected) {
			w.floatingIPs[a.Placeholder] = &ip
			break
		}
	}
	return err
}

func (w *writer) attachFloatingIP(ctx context.Context, a plan.AttachFloatingIP) error {
	err := w.cloud.MoveFloatingIP(ctx, w.floatingIP(a.ID), a.PortID, a.VIP.String())
	if !openstack.WasNotCarriedOut(err) || a.FallbackID == "" {
		return err
	}
	if !openstack.Is(err, openstack.Busy) {
		address := w.addressOf(a.ID)
		w.history.refusedIP = model.RefusedIP{
			Address: address,
			Problem: report.Problemf(model.ReasonIPNotApplied, "spec.loadBalancerIP %s cannot be attached: %v", address, err).
				WithRemedy("Correct it; to try it again, remove it and set it anew"),
		}
	}
	if err := w.cloud.MoveFloatingIP(ctx, w.floatingIP(a.FallbackID), a.PortID, a.VIP.String()); err != nil {
		return err
	}
	return err
}

// group returns a security group that the plan names, as it was made or observed.
func (w *writer) group(id string) *groups.SecGroup {
	if created := w.groups[id]; created != nil {
		return created
	}
	return model.Find(w.observed.Groups, func(g *groups.SecGroup) bool { return g.ID == id })
}

func (w *writer) deleteOtherRules(ctx context.Context, a plan.DeleteOtherRules) error {
	for _, rule := range w.group(a.GroupID).Rules {
		if slices.Contains(a.Keep, model.RuleOf(rule)) {
			continue
		}
		if err := w.cloud.DeleteRule(ctx, rule.ID); err != nil {
			return err
		}
	}
	return nil
}

// setGroupOnPort puts a security group on a port or takes it off, and leaves the port's other groups.
func (w *writer) setGroupOnPort(ctx context.Context, portID, groupID string, isWanted bool) error {
	err := w.cloud.EditPort(ctx, portID, func(port openstack.PortSettings) *ports.UpdateOpts {
		if slices.Contains(port.SecurityGroups, groupID) == isWanted {
			return nil
		}
		ids := slices.DeleteFunc(slices.Clone(port.SecurityGroups), func(id string) bool { return id == groupID })
		if isWanted {
			ids = append(ids, groupID)
		}
		return &ports.UpdateOpts{SecurityGroups: &ids}
	})
	if hasFault(err, "PortNotFound") {
		return nil // Its server has just been deleted.
	}
	return err
}
