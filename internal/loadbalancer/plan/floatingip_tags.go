package plan

import (
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// tagFloatingIP returns the step that marks a floating IP as allocated for the Service, and says whether it may go with the Service.
func tagFloatingIP(r model.Request, ip *model.FloatingIP, what string) []Step {
	tags := ownership.User.Set(r.Owner.Tagged(ip.Tags), "")
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == ownership.Releasable })
	switch {
	case !r.FloatingIP.Keep:
		tags = append(tags, ownership.Releasable)
	case !hasAnyServiceTag(ip.Tags): // Otherwise recordKeep has seen to it.
		tags = model.WithTags(tags, ownership.Keep.Tag(r.Owner.UID))
	}
	return retagFloatingIP(ip, tags, what)
}

// RecordKeep returns the Plan that only records the annotation keep-floatingip, on the floating IPs that are the Service's or that it publishes.
func RecordKeep(r model.Request, o model.Observed) Plan {
	var p Plan
	for _, ip := range o.FloatingIPs {
		if r.Owner.IsIn(ownership.Service, ip.Tags) || r.HasAddress(model.ParseIP(ip.FloatingIP)) {
			p.add(recordKeep(r, ip)...)
		}
	}
	return p
}

// recordKeep returns the step that has a floating IP's tags say whether the Service has the annotation keep-floatingip.
// Each Service on a load balancer has a tag of its own, since any of them can be the last to leave.
// A floating IP that is not marked as allocated needs no record, since cleanup never releases it. ip may be nil.
func recordKeep(r model.Request, ip *model.FloatingIP) []Step {
	if ip == nil || !hasAnyServiceTag(ip.Tags) {
		return nil
	}
	tags := slices.DeleteFunc(slices.Clone(ip.Tags), func(tag string) bool { return r.Owner.IsIn(ownership.Keep, []string{tag}) })
	if r.FloatingIP.Keep {
		return retagFloatingIP(ip, append(tags, ownership.Keep.Tag(r.Owner.UID)), "the floating IP as kept")
	}
	return retagFloatingIP(ip, tags, "the floating IP as no longer kept")
}

// untagAsUser returns the step that gives up the Service's claim to a floating IP that is not its own, if it has one.
func untagAsUser(r model.Request, ip *model.FloatingIP) []Step {
	if !r.Owner.IsIn(ownership.User, ip.Tags) {
		return nil
	}
	return retagFloatingIP(ip, ownership.User.Set(ip.Tags, ""), "floating IP "+ip.FloatingIP+" as no longer in use")
}

func retagFloatingIP(ip *model.FloatingIP, tags []string, what string) []Step {
	add, remove := neutronTagChanges(ip.Tags, tags)
	if len(add) == 0 && len(remove) == 0 {
		return nil
	}
	return []Step{neutronTagStep(RetagFloatingIP{ID: ip.ID, Add: add, Remove: remove}, what).sets(report.Retagged(add, remove))}
}
