package plan

import (
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// This file has the Plans that remove one resource of Services that are gone. Package cleanup decides whether that is permitted.

// RemoveFloatingIP returns the Plan that releases one.
func RemoveFloatingIP(ip *model.FloatingIP) Plan {
	var p Plan
	p.addVital(releaseFloatingIP(ip, verdict{}))
	return p
}

// RemoveGroup returns the Plan that takes a security group off some ports, and deletes it.
func RemoveGroup(groupID string, ports []*model.NeutronPort) Plan {
	var p Plan
	p.addVital(deleteGroup(model.Observed{Ports: ports}, groupID)...)
	return p
}

// RemoveLoadBalancer returns the Plan that deletes one. o.Listeners are all of its listeners.
func RemoveLoadBalancer(o model.Observed, cascadeDelete bool) Plan {
	var p Plan
	cascade := cascadeDelete || o.LoadBalancer.ProvisioningStatus == model.StatusError || len(o.Pools) > len(o.Listeners)
	if !cascade {
		p.addVital(deleteListeners(o, cascadeDelete)...)
	}
	p.addVital(deleteLoadBalancer(o, cascade, verdict{}))
	return p
}

// RemoveListeners returns the Plan that takes the Services with some UIDs off a load balancer that stays. o.Listeners are theirs.
// If its owner is among them, the last user that is left may release the floating IP with the ID releasableIP, unless that is empty.
func RemoveListeners(o model.Observed, uids []string, cascadeDelete bool, releasableIP string) Plan {
	before := model.TagsOf(o.LoadBalancer)
	var theirs []string
	for _, uid := range uids {
		theirs = append(theirs, ownership.Service.Tag(uid), ownership.Owner.Tag(uid))
	}
	for _, l := range o.Listeners {
		theirs = append(theirs, slices.DeleteFunc(slices.Clone(l.Tags), func(tag string) bool { return !model.IsServiceName(tag) })...)
	}
	// A Service of another cluster may go by the same name.
	for _, l := range o.OtherListeners {
		theirs = slices.DeleteFunc(theirs, func(tag string) bool { return slices.Contains(l.Tags, tag) })
	}
	after := slices.DeleteFunc(slices.Clone(before), func(tag string) bool { return slices.Contains(theirs, tag) })
	if hasOwnerTag(before) && !hasOwnerTag(after) {
		after = ownership.Release.Set(after, releasableIP)
	}

	// The tags go first: a second run finds the listeners by their own, and would not find a load balancer that has none of them.
	var p Plan
	p.addVital(retagLoadBalancer(o, "leave", before, after, "")...)
	p.addVital(deleteListeners(o, cascadeDelete)...)
	return p
}

func deleteListeners(o model.Observed, cascadeDelete bool) (steps []Step) {
	for _, l := range o.Listeners {
		steps = append(steps, deleteListener(model.Request{CascadeDelete: cascadeDelete}, o, l)...)
	}
	return steps
}
