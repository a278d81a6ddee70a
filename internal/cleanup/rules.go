package cleanup

import (
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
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
	servesOnlyOurs = deleteAs("it has the cluster's name, is on its load balancer, and leads to no server of another")
	releasable     = deleteAs("it is tagged with the cluster's ID, and its Service did not ask to keep it")

	nameOnly         = leaveAs("only its name or description fits, and no tag shows it to be this cluster's")
	ofNamesake       = leaveAs("it is tagged with another cluster's ID")
	onlyShared       = leaveAs("the cluster's Services only shared it")
	usedByOthers     = leaveAs("it also serves a Service that is not shown to be this cluster's")
	listenersUnseen  = leaveAs("Octavia's list of listeners lacks one that it has, which could be another cluster's")
	ofAnotherService = leaveAs("it is not shown to be this cluster's")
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

// ownsLoadBalancer goes by the owner's UID only where there is no cluster's ID, as on an Octavia without tags.
func (d *details) ownsLoadBalancer(lb *model.LoadBalancer) bool {
	if len(ownership.Cluster.In(lb.Tags)) > 0 {
		return d.hasClusterID(lb.Tags)
	}
	return d.provenUIDs.HasAny(ownership.Owner.In(model.TagsOf(lb))...)
}

func (d *details) hasClusterName(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return model.ClusterInName(name) == d.cluster.Name })
}

func (d *details) hasOtherClusterName(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return model.IsServiceName(name) && !d.hasClusterName(name) })
}

// judgeLoadBalancer says whether a load balancer goes, with all that is in it. ours are the cluster's servers.
func (d *details) judgeLoadBalancer(lb *model.LoadBalancer, ours servers) verdict {
	listed := d.listeners[lb.ID]
	if !d.ownsLoadBalancer(lb) {
		if slices.ContainsFunc(listed, d.isProven) {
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
	if d.hasOtherClusterName(lb.Tags...) {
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
func (d *details) judgeListener(lb *model.LoadBalancer, l *listeners.Listener, ours servers) verdict {
	if d.isProven(l) {
		return taggedWithUID
	}
	if len(ownership.Service.In(l.Tags)) == 0 && !slices.ContainsFunc(l.Tags, model.IsServiceName) {
		return madeByHand
	}
	if !d.ownsLoadBalancer(lb) || !d.hasClusterName(l.Tags...) {
		return ofAnotherService
	}
	// A sharer has no tag with its cluster's ID, and two clusters can have one name. So its members must tell.
	for id := range d.serversBehind(l) {
		if _, isOurs := ours[id]; !isOurs {
			return ofAnotherService
		}
	}
	return servesOnlyOurs
}

// judgeFloatingIP says whether one is released. leaving are the load balancers that are deleted.
func (d *details) judgeFloatingIP(ip *model.FloatingIP, leaving []*model.LoadBalancer) verdict {
	carrier := model.Find(leaving, func(lb *model.LoadBalancer) bool { return ip.PortID != "" && lb.VipPortID == ip.PortID })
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
	isLeftToBeReleased := carrier != nil && slices.Contains(carrier.Tags, ownership.Release.Tag(ip.ID))
	if !slices.Contains(ip.Tags, ownership.Releasable) && !isLeftToBeReleased {
		return keepUnknown
	}
	return releasable
}

func (d *details) judgeGroup(group groups.SecGroup) verdict {
	if d.hasClusterID(group.Tags) {
		return taggedWithID
	}
	if len(ownership.Cluster.In(group.Tags)) == 0 && d.provenUIDs.Has(model.UIDInGroupName(group.Name)) {
		return taggedWithUID
	}
	return judgeByName(group.Tags, model.ClusterInDescription(group.Description) == d.cluster.Name)
}

// judgeByName is for a resource that is not proven to be the cluster's. It never permits a deletion.
func judgeByName(tags []string, hasName bool) verdict {
	switch {
	case !hasName:
		return unrelated
	case len(ownership.Cluster.In(tags)) > 0:
		return ofNamesake
	}
	return nameOnly
}
