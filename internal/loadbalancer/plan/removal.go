package plan

import (
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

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

// ListenerRemoval says how listeners are deleted.
type ListenerRemoval struct {
	CascadeDelete bool
	// ShownByMembers are the listeners that only their members show to be the cluster's.
	// The members go first, so each listener is tagged with ClusterID before anything is deleted.
	ShownByMembers []*listeners.Listener
	ClusterID      string
}

// RemoveLoadBalancer returns the Plan that deletes one. o.Listeners are all of its listeners.
func RemoveLoadBalancer(o model.Observed, how ListenerRemoval) Plan {
	var p Plan
	cascade := how.CascadeDelete || o.LoadBalancer.ProvisioningStatus == model.StatusError || len(o.Pools) > len(o.Listeners)
	if !cascade {
		p.addVital(deleteListeners(o, how)...)
	}
	p.addVital(deleteLoadBalancer(o, cascade, verdict{}))
	return p
}

// Leaving is what some Services take off a load balancer that stays, beside their listeners.
type Leaving struct {
	// Tags are theirs.
	Tags []string
	// ReleasableIP is the ID of the floating IP that its last user may release, if its owner is among them. It may be empty.
	ReleasableIP string
}

// RemoveListeners returns the Plan that takes some Services off a load balancer that stays. o.Listeners are theirs.
// The tags go last, since they may be all that proves whose the listeners are.
func RemoveListeners(o model.Observed, how ListenerRemoval, leaving Leaving) Plan {
	if o.LoadBalancer.ProvisioningStatus == model.StatusError {
		return Plan{Failure: model.InError(o.LoadBalancer)}
	}
	isTheirs := func(tag string) bool { return slices.Contains(leaving.Tags, tag) }
	var p Plan
	p.addVital(deleteListeners(o, how)...)
	for _, pool := range o.Pools {
		if len(pool.Listeners) == 0 && slices.ContainsFunc(pool.Tags, isTheirs) {
			p.addVital(deletePool(model.Request{CascadeDelete: how.CascadeDelete}, o, pool)...)
		}
	}

	before := model.TagsOf(o.LoadBalancer)
	after := slices.DeleteFunc(slices.Clone(before), isTheirs)
	if hasOwnerTag(before) && !hasOwnerTag(after) {
		after = ownership.Release.Set(ownership.WithUserTags(after, nil), leaving.ReleasableIP)
	}
	p.addVital(retagLoadBalancer(o, "leave", before, after, "")...)
	return p
}

func deleteListeners(o model.Observed, how ListenerRemoval) (steps []Step) {
	for _, l := range how.ShownByMembers {
		tags := ownership.Cluster.Set(l.Tags, how.ClusterID)
		steps = append(steps, step(UpdateListener{ID: l.ID, Opts: listeners.UpdateOpts{Tags: &tags}}, "tag the listener on port %d as the cluster's", l.ProtocolPort))
	}
	for _, l := range o.Listeners {
		steps = append(steps, deleteListener(model.Request{CascadeDelete: how.CascadeDelete}, o, l)...)
	}
	return steps
}
