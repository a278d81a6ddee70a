package plan

import (
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says when a Service may not use a load balancer that others use.

const removeIDAnnotation = "Remove the annotation " + model.IDAnnotation

func checkRoomToShare(r model.Request, o model.Observed) error {
	lb := o.LoadBalancer
	if !o.Version.HasTags() {
		return report.Problemf(model.ReasonNotShareable, "load balancer %s is not the Service's own, and sharing takes Octavia 2.5", lb.ID).
			WithRemedy(removeIDAnnotation)
	}
	users := slices.DeleteFunc(model.TagsOf(lb), func(tag string) bool { return !model.IsServiceName(tag) })
	count := len(users)
	served := fmt.Sprintf("%d Services", count)
	isForeign := func(l *listeners.Listener) bool { return !isForAService(l) }
	if !model.IsServiceName(lb.Name) && slices.ContainsFunc(o.OtherListeners, isForeign) {
		count++
		served = "whoever made it, and " + served
	}
	if count >= r.MaxSharedServices {
		return report.Problemf(model.ReasonNotShareable, "load balancer %s already serves %s", lb.ID, served).
			WithRemedy("Raise max-shared-lb under [LoadBalancer] in the cloud config")
	}
	return nil
}

// checkInternalSharer lets an internal Service stay on a load balancer for as long as that has no floating IP.
func checkInternalSharer(r model.Request, o model.Observed) error {
	if o.IsOwner || !r.IsInternal || len(o.Listeners) > 0 && o.AttachedIP() == nil {
		return nil
	}
	lb := o.LoadBalancer
	return report.Problemf(model.ReasonNotShareable, "an internal Service cannot share load balancer %s, whose owner decides if it is public", lb.ID).
		WithRemedy(removeIDAnnotation + takeOverHint(r, ownership.Owner.In(lb.Tags), lb.Name))
}

// checkNoInternalSharer keeps the owner of an internal load balancer from making another Service's ports public.
func checkNoInternalSharer(r model.Request, o model.Observed) error {
	if o.AttachedIP() != nil {
		return nil
	}
	for _, other := range o.OtherServices {
		isTheirs := func(l *listeners.Listener) bool { return slices.Contains(ownership.Service.In(l.Tags), other.UID) }
		// With a host name, only annotations say what the owner's address was, so the sharer's status has to.
		wasPrivate := publishesVIP(r, o) || r.PublishesHostname && (!other.PublishedIP.IsValid() || other.PublishedIP == o.VIPv4())
		if wasPrivate && other.IsInternal && slices.ContainsFunc(o.OtherListeners, isTheirs) {
			return report.Problemf(model.ReasonNotShareable, "a floating IP on load balancer %s would make the internal Service %s/%s public", o.LoadBalancer.ID, other.Namespace, other.Name).
				WithRemedy("Move that Service to a load balancer of its own, or keep this one internal")
		}
	}
	return nil
}

// checkNotTakenOver tells a Service that another has taken its place by take-over-from.
func checkNotTakenOver(r model.Request, o model.Observed) error {
	for _, l := range o.OtherListeners {
		takers := ownership.Service.In(l.Tags)
		if slices.Contains(ownership.Former.In(l.Tags), r.Owner.UID) && len(takers) > 0 {
			return report.Problemf(model.ReasonTakenOver,
				"the Service with the UID %.64q has taken over this one's ports on load balancer %s, so the address here now leads to that Service", takers[0], o.LoadBalancer.ID).
				WithRemedy("If that was meant, delete this Service, which releases nothing of that one's. If not, set the annotation " + model.TakeOverAnnotation +
					" to that UID, and take it off the other Service first. To forbid this, set isolate-namespaces in each cluster of the project")
		}
	}
	return nil
}

func checkSharedAddress(o model.Observed) error {
	if !o.VIPv4().IsValid() || o.AttachedIP() != nil {
		return nil
	}
	return report.Problemf(model.ReasonNotShareable, "load balancer %s has no floating IP, and only its owner attaches one", o.LoadBalancer.ID).
		WithRemedy("Give it one, through its owner or by hand")
}

func checkPortsAreFree(r model.Request, o model.Observed) error {
	for _, port := range r.Ports {
		if l := model.Find(o.OtherListeners, port.IsHeldBy); l != nil {
			return report.Problemf(model.ReasonNotOurs, "port %s on load balancer %s belongs to listener %s (%.80q)", port, o.LoadBalancer.ID, l.ID, l.Name).
				WithRemedy("Choose another port, or remove the annotation " + model.IDAnnotation + takeOverHint(r, ownership.Service.In(l.Tags), l.Tags...))
		}
	}
	return nil
}

// takeOverHint returns one more sentence for a remedy if what is in the way, given
// by its UIDs and names, is that of another Service with this one's name.
func takeOverHint(r model.Request, uids []string, names ...string) string {
	if len(uids) == 0 || !model.IsID(uids[0]) || !slices.ContainsFunc(names, r.Owner.IsNamedBy) {
		return ""
	}
	return ". If this Service is a restored copy of Service " + uids[0] + ", which is gone, set the annotation " + model.TakeOverAnnotation + " to that UID. If it still runs in another cluster, that takes its traffic"
}
