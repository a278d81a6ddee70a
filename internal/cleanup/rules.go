package cleanup

import (
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// This file has every rule that permits a deletion, but for those of routes.

// verdict is a rule's answer, with the reason for it.
type verdict struct {
	deletes bool
	reason  string
}

func deleteAs(reason string) verdict { return verdict{deletes: true, reason: reason} }

func leaveAs(reason string) verdict { return verdict{reason: reason} }

var (
	// unrelated is for a resource that nobody would take for the cluster's. It is not listed.
	unrelated = verdict{}

	taggedWithID   = deleteAs("it is tagged with the cluster's ID")
	taggedWithUID  = deleteAs("it has the UID of a Service that is shown to be the cluster's")
	servesOnlyOurs = deleteAs("it has the cluster's name, is on its load balancer, and each of its members is one of the cluster's Nodes or is gone")
	releasable     = deleteAs("it is tagged with the cluster's ID, and its Service did not ask to keep it")

	nameOnly         = leaveAs("only its name or description fits, and no tag shows it to be this cluster's")
	ofNamesake       = leaveAs("it is tagged with another cluster's ID")
	beingTakenOver   = leaveAs("a Service of another cluster is taking it over")
	onlyShared       = leaveAs("the cluster's Services only shared it")
	usedByOthers     = leaveAs("it also serves a Service that is not shown to be this cluster's")
	listenersUnseen  = leaveAs("Octavia's list of listeners lacks one that it has, which could be another cluster's")
	ofAnotherService = leaveAs("it is not shown to be this cluster's")
	neededByListener = leaveAs("a listener of its Service stays, and needs it to reach the Nodes")
	madeByHand       = leaveAs("no Service made it")
	notAllocated     = leaveAs("no tag shows that the controller allocated it; it comes off the load balancer, and stays in the project")
	keptOnPurpose    = leaveAs("a Service had it under the annotation keep-floatingip")
	keepUnknown      = leaveAs("no tag says whether its Service had the annotation keep-floatingip; release it by hand if it is not needed")
	claimedByAnother = leaveAs("another Service is tagged as its user")
	attachedToOther  = leaveAs("it is attached to a port that stays")
)

// isProven reports whether a listener has the UID of one of the cluster's Services.
func (d *details) isProven(l *listeners.Listener) bool {
	return d.provenUIDs.HasAny(ownership.Service.In(l.Tags)...)
}

// isForeign reports whether some tags have the UID of a Service that is shown to be another cluster's, and not this one's.
func (d *details) isForeign(tags []string) bool {
	return slices.ContainsFunc(ownership.Service.In(tags), func(uid string) bool { return d.foreignUIDs.Has(uid) && !d.provenUIDs.Has(uid) })
}

// ownsLoadBalancer goes by the owner's UID only where there is no cluster's ID, as on an Octavia without tags.
func (d *details) ownsLoadBalancer(lb *model.LoadBalancer) bool {
	if hasAnyClusterID(lb.Tags) {
		return d.hasClusterID(lb.Tags)
	}
	return d.provenUIDs.HasAny(ownership.Owner.In(model.TagsOf(lb))...)
}

func (d *details) hasClusterName(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return model.ClusterInName(name) == d.cluster.Name })
}

// namesAnotherCluster reports whether a load balancer is tagged with the name of another cluster's Service.
func (d *details) namesAnotherCluster(lb *model.LoadBalancer) bool {
	return slices.ContainsFunc(lb.Tags, func(tag string) bool {
		// One of the cluster's own Services can have a name that the cluster had before.
		isOnOwnListener := slices.ContainsFunc(d.listeners[lb.ID], func(l *listeners.Listener) bool { return d.isProven(l) && slices.Contains(l.Tags, tag) })
		return model.IsServiceName(tag) && !d.hasClusterName(tag) && !isOnOwnListener
	})
}

// judgeLoadBalancer says whether a load balancer goes, with all that is in it.
func (d *details) judgeLoadBalancer(lb *model.LoadBalancer, ours nodes) verdict {
	listed := d.listeners[lb.ID]
	if !d.ownsLoadBalancer(lb) {
		// The cluster's ID is the first tag that a take-over changes, and the owner's is the last.
		if d.provenUIDs.HasAny(ownership.Owner.In(lb.Tags)...) {
			return beingTakenOver
		}
		if slices.ContainsFunc(listed, d.isProven) || d.provenUIDs.HasAny(ownership.Service.In(lb.Tags)...) {
			return onlyShared
		}
		return judgeByName(lb.Tags, d.hasClusterName(lb.Name) || d.hasClusterName(lb.Tags...))
	}
	for _, l := range lb.Listeners {
		if !slices.ContainsFunc(listed, func(other *listeners.Listener) bool { return other.ID == l.ID }) {
			return listenersUnseen
		}
	}
	// A Service tags the load balancer before it makes its listeners.
	if d.namesAnotherCluster(lb) || d.isForeign(lb.Tags) {
		return usedByOthers
	}
	if slices.ContainsFunc(listed, func(l *listeners.Listener) bool { return d.judgeListener(lb, l, ours) == ofAnotherService }) {
		return usedByOthers
	}
	if d.hasClusterID(lb.Tags) {
		return taggedWithID
	}
	return taggedWithUID
}

// judgeListener says whose a listener is. One that was made by hand goes only with its load balancer, as when a Service is deleted.
func (d *details) judgeListener(lb *model.LoadBalancer, l *listeners.Listener, ours nodes) verdict {
	if d.isProven(l) {
		return taggedWithUID
	}
	if len(ownership.Service.In(l.Tags)) == 0 && !slices.ContainsFunc(l.Tags, model.IsServiceName) {
		return madeByHand
	}
	if !d.ownsLoadBalancer(lb) || !d.hasClusterName(l.Tags...) || d.isForeign(l.Tags) {
		return ofAnotherService
	}
	// A sharer has no tag with its cluster's ID, and two clusters can have one name.
	// So its members must tell, unless an earlier run has tagged it before it removed them.
	if d.hasClusterID(l.Tags) {
		return taggedWithID
	}
	members := d.members[l.DefaultPoolID]
	if len(members) == 0 || slices.ContainsFunc(members, func(m pools.Member) bool { return !d.isOursOrGone(m, ours) }) {
		return ofAnotherService
	}
	return servesOnlyOurs
}

// judgeFloatingIP says whether one is released. carrier is the load balancer that it is on, if that is deleted, and otherwise nil.
func (d *details) judgeFloatingIP(ip *model.FloatingIP, carrier *model.LoadBalancer) verdict {
	if !d.hasClusterID(ip.Tags) && carrier != nil {
		return notAllocated
	}
	if !d.hasClusterID(ip.Tags) {
		return judgeByName(ip.Tags, model.ClusterInDescription(ip.Description) == d.cluster.Name)
	}
	if len(ownership.Keep.In(ip.Tags)) > 0 {
		return keptOnPurpose
	}
	if len(ownership.User.In(ip.Tags)) > 0 {
		return claimedByAnother
	}
	if ip.PortID != "" && carrier == nil {
		return attachedToOther
	}
	// A Release tag on the load balancer is not enough, since it says nothing of the Services that share it.
	if !slices.Contains(ip.Tags, ownership.Releasable) {
		return keepUnknown
	}
	return releasable
}

// ownTagsOn returns the tags that come off a load balancer that stays, as some of its listeners go and others do not.
func (d *details) ownTagsOn(lb *model.LoadBalancer, going, staying []*listeners.Listener) []string {
	uids := d.provenUIDs.Clone()
	for _, l := range going {
		uids.Insert(ownership.Service.In(l.Tags)...)
	}
	var own []string
	for _, tag := range model.TagsOf(lb) {
		hasOwnUID := uids.HasAny(ownership.Service.In([]string{tag})...) || uids.HasAny(ownership.Owner.In([]string{tag})...)
		// A Service of another cluster may go by the same name.
		isOnListenerThatStays := slices.ContainsFunc(staying, func(l *listeners.Listener) bool { return slices.Contains(l.Tags, tag) })
		namesOtherOwner := tag == lb.Name && !d.ownsLoadBalancer(lb)
		if (hasOwnUID || d.hasClusterName(tag)) && !isOnListenerThatStays && !namesOtherOwner {
			own = append(own, tag)
		}
	}
	return own
}

func (d *details) judgeGroup(group groups.SecGroup) verdict {
	if d.hasClusterID(group.Tags) {
		return taggedWithID
	}
	if !hasAnyClusterID(group.Tags) && d.provenUIDs.Has(model.UIDInGroupName(group.Name)) {
		return taggedWithUID
	}
	return judgeByName(group.Tags, model.ClusterInDescription(group.Description) == d.cluster.Name)
}

// judgeByName is for a resource that is not proven to be the cluster's. It never permits a deletion.
func judgeByName(tags []string, hasName bool) verdict {
	switch {
	case !hasName:
		return unrelated
	case hasAnyClusterID(tags):
		return ofNamesake
	}
	return nameOnly
}
