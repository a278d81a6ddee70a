package loadbalancer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// planUse returns the steps from what is observed to what is desired. It calls nothing.
func (j *job) planUse(o *observed, d *desired) *plan {
	p := &plan{}
	if !o.isOwner && !o.isMarked && !j.isTaggedAsSharer(o.lb) {
		if p.failure = cmp.Or(together(d.faults), j.checkPorts(o, d), j.checkSharing(o)); p.failure != nil {
			return p
		}
	}
	p.addVital(j.planTags(o, "mark", func(tags []string) []string { return j.markedTags(o, tags) }, "")...)
	if p.failure = cmp.Or(together(d.faults), j.checkPorts(o, d), j.checkInternal(o), j.checkGroup(o, d)); p.failure != nil {
		j.planMembersOnly(p, o, d)
		return p
	}

	// What closes comes before what opens.
	p.addVital(j.planGoingInternal(o)...)
	opening, closing := j.planGroup(o, d)
	p.add(opening...)
	j.planListeners(p, o, d)
	steps, failure := j.planFloatingIP(o)
	p.chains = append(p.chains, chain{steps: steps, needsAll: true, guard: func(ctx context.Context) error { return j.checkStillClosed(ctx, o, d) }})
	p.addLast(closing...)
	p.addLast(j.planTidying(o)...)
	p.failure = failure
	return p
}

func (j *job) checkSharing(o *observed) error {
	users := slices.DeleteFunc(tagsOf(o.lb), func(tag string) bool { return !isServiceTag(tag) })
	switch {
	case !j.hasTags():
		return problem(reasonCannotShare, "Remove the annotation "+idAnnotation, "load balancer %s is not the Service's own, and sharing takes Octavia 2.5", o.lb.ID)
	case len(users) >= j.set.MaxShared:
		return problem(reasonCannotShare, "Raise max-shared-lb under [LoadBalancer] in the cloud config", "load balancer %s already serves %d Services", o.lb.ID, len(users))
	}
	return cmp.Or(j.checkInternal(o), j.checkSharedAddress(o))
}

func (j *job) checkInternal(o *observed) error {
	if o.isOwner || !j.set.Internal {
		return nil
	}
	return problem(reasonCannotShare, "Remove the annotation "+idAnnotation+j.restoreHint(ownership.Owner.In(o.lb.Tags), o.lb.Name),
		"an internal Service cannot share load balancer %s, whose owner decides if it is public", o.lb.ID)
}

func (j *job) checkPorts(o *observed, d *desired) error {
	for _, port := range d.ports {
		if l := first(o.others, func(l *listeners.Listener) bool { return serves(l, port.ServicePort) }); l != nil {
			return problem(reasonNotOurs, "Choose another port, or remove the annotation "+idAnnotation+j.restoreHint(ownership.Service.In(l.Tags), l.Tags...),
				"port %s on load balancer %s belongs to listener %s (%.80q)", port, o.lb.ID, l.ID, l.Name)
		}
	}
	return nil
}

// restoreHint is for what a Service with the same name has marked.
func (j *job) restoreHint(uids []string, names ...string) string {
	if len(uids) == 0 || !idShape.MatchString(uids[0]) || !slices.ContainsFunc(names, j.id.isName) {
		return ""
	}
	return ". If this Service is a restored copy of Service " + uids[0] + ", which is gone, set the annotation " + takeOverAnnotation + " to that UID"
}

// markedTags only adds, apart from the cluster's ID: until the listeners are
// marked too, the old tags and name are what tells whose they are.
func (j *job) markedTags(o *observed, tags []string) []string {
	isAdoption := o.isOwner && len(ownership.Owner.In(tags)) == 0
	if isAdoption {
		tags = with(tags, ownership.Owner.Tag(j.id.uid))
		if j.ignoresIP(o) {
			tags = ownership.IgnoredIP.Set(tags, j.set.ip.String())
		}
	}
	if !j.hasTags() {
		return tags
	}
	if tags = with(tags, j.id.name(), ownership.Service.Tag(j.id.uid)); o.isOwner {
		tags = j.id.inCluster(tags)
	}
	return tags
}

// planTidying renames the load balancer, and drops the tags that no longer hold.
func (j *job) planTidying(o *observed) []step {
	tidy := func(tags []string) []string {
		tags = j.withoutOwnTags(o, j.markedTags(o, tags))
		if o.isOwner {
			tags = ownership.Owner.Set(tags, j.id.uid)
			if !slices.Contains(tags, ownership.IgnoredIP.Tag(j.set.ip.String())) {
				tags = ownership.IgnoredIP.Set(tags, "")
			}
		}
		return j.markedTags(o, tags)
	}
	var name string
	if o.isOwner && o.lb.Name != j.id.name() && (j.id.isName(o.lb.Name) || o.lb.Name == j.id.inTreeName()) {
		name = j.id.name()
		j.notice(problem(reasonRename, "Nothing needs doing", "load balancer %s is renamed from %q to %q", o.lb.ID, o.lb.Name, name))
	}
	if name == "" && isSameSet(j.markedTags(o, tagsOf(o.lb)), tidy(tagsOf(o.lb))) {
		return nil
	}
	return j.planTags(o, "rename or retag", tidy, name)
}

// withoutOwnTags drops the Service's tags of any age, but for a name that a
// Service in another cluster goes by too.
func (j *job) withoutOwnTags(o *observed, tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		isOthers := slices.ContainsFunc(o.others, func(l *listeners.Listener) bool { return slices.Contains(l.Tags, tag) }) || tag == o.lb.Name && !o.isOwner
		return j.id.isName(tag) && !isOthers || j.id.isIn(ownership.Service, []string{tag})
	})
}

// planTags edits the tags as they are at the time of the write, since a Service
// in another cluster may have added its own.
func (j *job) planTags(o *observed, verb string, edit func([]string) []string, name string) []step {
	if name == "" && isSameSet(tagsOf(o.lb), edit(tagsOf(o.lb))) {
		return nil
	}
	return []step{octaviaStep(func(ctx context.Context) error {
		var opts loadbalancers.UpdateOpts
		if tags := with(edit(tagsOf(o.lb))); j.hasTags() {
			opts.Tags = &tags
			if strings.Contains(o.lb.Description, ownership.Owner.Tag("")) {
				opts.Description = new(describedWith(o.lb.Description, nil))
			}
		} else {
			opts.Description = new(describedWith(o.lb.Description, tags))
		}
		if name != "" {
			opts.Name = &name
		}
		return j.cloud.UpdateLoadBalancer(ctx, o.lb.ID, opts)
	}, "%s load balancer %s", verb, o.lb.ID)}
}
