package plan

import (
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// tagLoadBalancer returns the first step of a Plan, which records that the Service uses the load balancer.
func tagLoadBalancer(r model.Request, o model.Observed) []Step {
	tags := model.TagsOf(o.LoadBalancer)
	return retagLoadBalancer(o, "mark", tags, withOwnTags(r, o, tags), "")
}

// tidyLoadBalancer returns the last step of a Plan, which renames the load balancer
// and drops the tags that no longer hold. Until the listeners have been tagged, the
// old name and tags are what tells whose they are.
func tidyLoadBalancer(r model.Request, o model.Observed) []Step {
	lb := o.LoadBalancer
	before := withOwnTags(r, o, model.TagsOf(lb))
	after := withoutOwnTags(r, o, before)
	if o.IsOwner {
		after = ownership.Owner.Set(after, r.Owner.UID)
		if !slices.Contains(after, ownership.IgnoredIP.Tag(r.LoadBalancerIP.String())) {
			after = ownership.IgnoredIP.Set(after, "")
		}
		if o.Version.HasTags() {
			after = ownership.WithUserTags(after, r.Tags)
		}
	}
	after = withOwnTags(r, o, after)

	name := r.Owner.LoadBalancerName()
	hasFormerName := lb.Name != name && (r.Owner.IsNamedBy(lb.Name) || lb.Name == r.Owner.InTreeName())
	if !o.IsOwner || !hasFormerName {
		return retagLoadBalancer(o, "rename or retag", before, after, "")
	}
	steps := retagLoadBalancer(o, "rename or retag", before, after, name)
	steps[0].Notices = []*report.Problem{
		report.Problemf(model.ReasonRename, "load balancer %s is renamed from %q to %q", lb.ID, lb.Name, name).WithRemedy("Nothing needs doing"),
	}
	return steps
}

// checkMayTag returns a notice if tags that the Service asks for are not set.
func checkMayTag(r model.Request, s model.Spec, o model.Observed) *report.Problem {
	asksForPartTags := slices.ContainsFunc(s.Listeners, func(l model.Listener) bool { return len(l.Tags)+len(l.Pool.Tags) > 0 })
	switch {
	case !o.Version.HasTags() && (len(r.Tags) > 0 || asksForPartTags):
		return report.Problemf(model.ReasonProviderLimit, "tags take Octavia 2.5, so the Service's are not set").WithRemedy("Remove those annotations")
	case !o.IsOwner && len(r.Tags) > 0:
		return report.Problemf(model.ReasonNotOurs, "the Service only shares load balancer %s, so the annotation %s is ignored", o.LoadBalancer.ID, model.TagsAnnotation).
			WithRemedy("Put it on the Service that owns the load balancer, or use listener-tags")
	}
	return nil
}

// withOwnTags returns a load balancer's tags with those that the Service should have
// there. It removes nothing but another cluster ID.
func withOwnTags(r model.Request, o model.Observed, tags []string) []string {
	isAdoption := o.IsOwner && !hasOwnerTag(tags)
	if isAdoption {
		tags = model.WithTags(tags, ownership.Owner.Tag(r.Owner.UID))
		if ignoresLoadBalancerIP(r, o) {
			tags = ownership.IgnoredIP.Set(tags, r.LoadBalancerIP.String())
		}
	}
	if !o.Version.HasTags() {
		return tags
	}
	tags = model.WithTags(tags, r.Owner.LoadBalancerName(), ownership.Service.Tag(r.Owner.UID))
	if o.IsOwner {
		tags = r.Owner.WithClusterTag(tags)
	}
	return tags
}

// withoutOwnTags returns a load balancer's tags without those that name the Service
// as a user. A name stays if a Service in another cluster goes by it too.
func withoutOwnTags(r model.Request, o model.Observed, tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		if !r.Owner.IsNamedBy(tag) {
			return r.Owner.IsIn(ownership.Service, []string{tag})
		}
		isOnOthersListener := slices.ContainsFunc(o.OtherListeners, func(l *listeners.Listener) bool { return slices.Contains(l.Tags, tag) })
		isOwnersName := !o.IsOwner && tag == o.LoadBalancer.Name
		return !isOnOthersListener && !isOwnersName
	})
}

// retagLoadBalancer returns no step if the tags are the same and there is no new name.
func retagLoadBalancer(o model.Observed, verb string, before, after []string, name string) []Step {
	add, remove := ownership.Diff(before, after)
	if len(add) == 0 && len(remove) == 0 && name == "" {
		return nil
	}
	s := step(RetagLoadBalancer{Add: add, Remove: remove, Name: name}, "%s load balancer %s", verb, o.LoadBalancer.ID)
	if name != "" {
		s = s.sets(ifChanged("name", o.LoadBalancer.Name, name)...)
	}
	if len(add) > 0 || len(remove) > 0 {
		s = s.sets(report.Retagged(add, remove))
	}
	return []Step{s}
}

// Opts returns the request for the load balancer as it is at the time of the write.
func (a RetagLoadBalancer) Opts(lb *model.LoadBalancer, version model.APIVersion) loadbalancers.UpdateOpts {
	tags := slices.DeleteFunc(model.TagsOf(lb), func(tag string) bool { return slices.Contains(a.Remove, tag) })
	tags = model.WithTags(tags, a.Add...)

	opts := loadbalancers.UpdateOpts{Name: nilIfZero(a.Name)}
	if !version.HasTags() {
		opts.Description = new(model.DescriptionWithTags(lb.Description, tags))
		return opts
	}
	opts.Tags = &tags
	// Octavia has been upgraded, so the tags move out of the description.
	if strings.Contains(lb.Description, ownership.Owner.Tag("")) {
		opts.Description = new(model.DescriptionWithTags(lb.Description, nil))
	}
	return opts
}

// neutronTagChanges returns the changes to the tags of a floating IP or a security group.
// Nil tags mean a cloud that has none, where the name or description must do.
func neutronTagChanges(have, want []string) (add, remove []string) {
	if have == nil {
		return nil, nil
	}
	return ownership.Diff(have, want)
}

// neutronTagStep returns a step that may be refused, since a cloud's policy can forbid tags.
func neutronTagStep(action Action, what string) Step {
	s := step(action, "tag %s", what)
	s.ToleratedAs = model.ReasonRequestRefused
	return s
}

func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
