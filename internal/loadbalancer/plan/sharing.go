package plan

import (
	"slices"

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
	if len(users) >= r.MaxSharedServices {
		return report.Problemf(model.ReasonNotShareable, "load balancer %s already serves %d Services", lb.ID, len(users)).
			WithRemedy("Raise max-shared-lb under [LoadBalancer] in the cloud config")
	}
	return nil
}

func checkInternalSharer(r model.Request, o model.Observed) error {
	if o.IsOwner || !r.IsInternal {
		return nil
	}
	lb := o.LoadBalancer
	return report.Problemf(model.ReasonNotShareable, "an internal Service cannot share load balancer %s, whose owner decides if it is public", lb.ID).
		WithRemedy(removeIDAnnotation + takeOverHint(r, ownership.Owner.In(lb.Tags), lb.Name))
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
	return ". If this Service is a restored copy of Service " + uids[0] + ", which is gone, set the annotation " + model.TakeOverAnnotation + " to that UID"
}
