package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// errLookAgain means that the Service's load balancers are no longer those that were found.
var errLookAgain = errors.New("the load balancer is being made anew")

// pass is one Reconcile, Shift or Release. It only puts things in order: the finder
// and the reader read, package plan decides, and the executor writes.
type pass struct {
	engine  *Engine
	cloud   *reader
	request model.Request
	history *history
	scope   *cloud.Scope
	// source is nil in a Release and in a Shift.
	source Source
	// isCheck is set in a Check.
	isCheck bool
	// isInspection is set in an Inspect.
	isInspection bool

	version model.APIVersion
	// replacement is nil unless the last lookup found one under way.
	replacement *replacement
	// hasWritten is set once a write may have been sent.
	hasWritten bool
	result     Result
}

func (p *pass) notice(notices ...*report.Problem) {
	p.result.Notices = append(p.result.Notices, notices...)
}

// find returns the Service's load balancers. If an annotation cannot be followed, it returns the others with the error.
func (p *pass) find(ctx context.Context) (findings, error) {
	var err error
	p.version, err = p.cloud.version(ctx)
	if err != nil {
		return findings{}, err
	}
	f := finder{cloud: p.cloud, cluster: p.engine.cluster, request: p.request, version: p.version, isReleasing: p.source == nil}
	found, err := f.find(ctx)
	p.request.Owner.FormerUID = f.request.Owner.FormerUID
	if err == nil || len(found.candidates) > 0 {
		locateErr := p.locate(ctx, len(found.candidates) > 0)
		err = cmp.Or(locateErr, err)
	}
	return found, err
}

// locate notes where the Service's load balancer is. If none was found, and the last one was seen in another
// project or region, it fails: that one is not gone, so to make another or to finish a release would leak it.
func (p *pass) locate(ctx context.Context, isFound bool) error {
	here, err := p.cloud.Location(ctx)
	if err != nil {
		return err
	}
	if isFound {
		p.result.Location = here
		return nil
	}
	recorded := p.request.RecordedLocation
	if recorded == (model.Location{}) || recorded == here {
		return nil
	}
	return report.Problemf(model.ReasonElsewhere, "the Service's load balancer is in project %.64q in region %.64q, and the cloud config is now for project %q in region %q, so nothing is made or forgotten",
		recorded.ProjectID, recorded.Region, here.ProjectID, here.Region).
		WithRemedy(remedyForElsewhere)
}

const remedyForElsewhere = "Correct the cloud config. To move on purpose, remove the annotations " + model.LocationAnnotation + " and " + model.IDAnnotation +
	", and delete the old load balancer and its floating IP by hand; the address changes"

// observeOtherServices adds the Services that the load balancer's tags name, or that have a claim to one of the floating IPs.
func (p *pass) observeOtherServices(o *model.Observed) {
	uids := sets.New[string]()
	addresses := sets.New[netip.Addr]()
	if o.LoadBalancer != nil {
		uids.Insert(ownership.Service.In(o.LoadBalancer.Tags)...).Insert(ownership.Owner.In(o.LoadBalancer.Tags)...)
	}
	for _, ip := range o.FloatingIPs {
		uids.Insert(ownership.Service.In(ip.Tags)...).Insert(ownership.User.In(ip.Tags)...)
		addresses.Insert(model.ParseIP(ip.FloatingIP))
	}
	o.OtherServices = p.engine.cluster.OtherServices(p.scope, func(other model.OtherService) bool {
		return other.UID != p.request.Owner.UID && (uids.Has(other.UID) || addresses.Has(other.PublishedIP))
	})
}

// withLock locks a load balancer, waits until it is idle, and only then observes it.
func (p *pass) withLock(ctx context.Context, c model.Candidate, work func(context.Context, model.Observed) error) error {
	unlock, err := p.engine.loadBalancerLocks.Lock(ctx, c.LoadBalancer.ID)
	if err != nil {
		return err
	}
	defer unlock()

	await := p.cloud.awaitIdle
	if p.engine.isDryRun {
		await = p.cloud.requireIdle
	}
	lb, err := await(ctx, c.LoadBalancer)
	if openstack.Is(err, openstack.NotFound) {
		return errLookAgain
	}
	if err != nil {
		return err
	}
	c, isRelated := plan.Relate(p.request, lb, c.IsPublished)
	if !isRelated {
		return errLookAgain
	}
	o, err := p.cloud.observe(ctx, p.request, p.version, c)
	if err != nil {
		return err
	}
	p.observeOtherServices(&o)
	return work(ctx, o)
}

// apply carries out a plan, or in a dry run lists its steps, and adds what happened to the result.
func (p *pass) apply(ctx context.Context, steps plan.Plan, o model.Observed, g guard) (*executor, error) {
	p.notice(steps.Notices...)
	w := newWriter(p.cloud, o, p.history)
	x := &executor{owner: p.request.Owner, writer: w, guard: g, turns: &p.engine.turns}
	if p.engine.isDryRun {
		for _, step := range steps.Steps() {
			p.recordStep(step, o)
		}
		return x, steps.Failure
	}

	p.announceAfterReload(steps)
	if len(steps.Steps()) > 0 {
		p.engine.checks.remove(p)
		if err := ctx.Err(); err != nil {
			return x, err
		}
		p.hasWritten = true
		p.history.pools = nil
		p.history.members = nil
	}
	err := x.run(ctx, steps)
	for _, step := range x.taken {
		p.recordStep(step, o)
		if id := p.floatingIPLostBy(step); id != "" {
			p.result.LostIPs = append(p.result.LostIPs, w.addressOf(id))
		}
	}
	p.notice(x.tolerated...)
	return x, err
}

// announceAfterReload logs all the steps of a Service's first plan under a new configuration, before any is taken.
func (p *pass) announceAfterReload(steps plan.Plan) {
	isFirst := p.history.generation != 0 && p.history.generation != p.scope.Generation
	p.history.generation = p.scope.Generation
	if !isFirst || len(steps.Steps()) == 0 {
		return
	}
	var all []string
	for _, step := range steps.Steps() {
		all = append(all, step.What)
	}
	klog.InfoS("The new configuration is about to change a load balancer", "service", klog.KRef(p.request.Owner.Namespace, p.request.Owner.Name), "steps", all)
}

func (p *pass) recordStep(step plan.Step, o model.Observed) {
	// A Service that has no address yet is opened as it asks, and nobody has shut it.
	step.OpensAccess = step.OpensAccess && p.request.IsPublished
	p.result.Changes = append(p.result.Changes, step.Change)
	p.notice(step.Notices...)
	switch action := step.Action.(type) {
	case plan.SetMembers, plan.CreateMember, plan.SetMemberRole, plan.DeleteMember:
		p.result.HasChangedMembers = true
		p.result.MembersBecause = cmp.Or(step.Because, p.result.MembersBecause)
	case plan.CreateListener:
		if transport := model.Transport(action.Opts.Protocol); transport == model.UDP || transport == model.SCTP {
			p.recordSharers(o)
		}
	case plan.AllocateFloatingIP, plan.AttachFloatingIP, plan.DetachFloatingIP, plan.ReleaseFloatingIP:
		p.recordSharers(o)
	}
}

func (p *pass) recordSharers(o model.Observed) {
	if o.LoadBalancer != nil {
		users := ownership.Service.In(o.LoadBalancer.Tags)
		p.result.Sharers = slices.DeleteFunc(users, func(uid string) bool { return uid == p.request.Owner.UID })
	}
}

// floatingIPLostBy returns the ID of the floating IP that a step takes away for good, if there is one.
func (p *pass) floatingIPLostBy(step plan.Step) string {
	switch action := step.Action.(type) {
	case plan.ReleaseFloatingIP:
		return action.ID
	case plan.DetachFloatingIP:
		// Otherwise it makes way for another, and is put back if that is refused.
		if p.request.IsInternal {
			return action.ID
		}
	}
	return ""
}

// checkSettled fails while a create that got no answer may still show up.
func (p *pass) checkSettled() error {
	if time.Now().Before(p.history.unsettledUntil) {
		return report.Problemf(model.ReasonPending, "Octavia did not answer a request for a load balancer, and may still be carrying it out").
			WithRemedy("The controller looks again shortly")
	}
	return nil
}
