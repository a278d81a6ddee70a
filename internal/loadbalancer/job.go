package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// errStartOver follows the making or the loss of a load balancer. That takes
// long, so the Service is read again before anything is opened.
var errStartOver = errors.New("the load balancer is being made anew")

// job is one pass over one Service: observe, plan, apply.
type job struct {
	cloud   *reader
	service *v1.Service
	id      identity
	set     *settings
	memory  *memory

	nodes  func() []*v1.Node
	isLive func(serviceUID string) bool
	// reread returns the Service's settings as they are now, or nil if it wants no load balancer.
	reread func() *settings
	// locks are by load balancer ID.
	locks *coalesce.Locks

	isDeleting bool
	// isPreview collects the changes and makes none.
	isPreview bool
	changes   []Change

	version  int
	backends []backend
	// namesake is a load balancer that has the Service's name, and is not its own.
	namesake string
	notices  []*report.Problem

	hasChangedMembers bool
}

// outcome is how a Service is served.
type outcome struct {
	loadBalancerID string
	address        netip.Addr
	status         v1.LoadBalancerStatus
}

func (j *job) hasTags() bool { return j.version >= sinceTags }

func (j *job) notice(p ...*report.Problem) { j.notices = append(j.notices, p...) }

func (j *job) carryOut(ctx context.Context, p *plan, lb *loadbalancers.LoadBalancer) error {
	if j.isPreview {
		j.changes = append(j.changes, p.changes()...)
		return p.failure
	}
	return j.apply(ctx, p, lb)
}

func (j *job) begin(ctx context.Context) (_ []claim, err error) {
	if j.version, err = j.cloud.version(ctx); err != nil {
		return nil, err
	}
	return j.findClaims(ctx)
}

// ensure brings the cloud in line with the Service.
func (j *job) ensure(ctx context.Context) (result *outcome, err error) {
	claims, err := j.begin(ctx)
	switch {
	case err != nil:
	// A sharer that loses its annotation is asking for a load balancer of its own.
	case len(claims) == 0 || !claims[0].isOwner && j.set.loadBalancerID == "":
		j.noticeWhyNew()
		err = j.create(ctx)
	default:
		err = j.with(ctx, claims[0], func(o *observed) (err error) {
			result, err = j.use(ctx, o)
			return err
		})
		claims = claims[1:]
	}
	if errors.Is(err, errStartOver) {
		return nil, err
	}
	// These are left by a change of address, a move to or from sharing, or a create
	// that was sent twice. Until the new one works, the Service's address is theirs.
	for _, c := range claims {
		switch {
		case !c.isMarked:
		case result == nil:
			_ = j.with(ctx, c, func(o *observed) error { return j.keepAlive(ctx, o) }) // The first error is the one to act on.
		case err == nil:
			_, err = j.release(ctx, c)
		}
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (j *job) keepAlive(ctx context.Context, o *observed) error {
	d, err := j.survey(ctx, o)
	if err != nil || o.lb.ProvisioningStatus == statusError {
		return err
	}
	p := &plan{}
	j.planMembersOnly(p, o, d)
	return j.carryOut(ctx, p, o.lb)
}

// checkStillClosed comes between a plan's other steps and the opening of an
// address. Those take long, and Octavia can accept source ranges and then fail to apply them.
func (j *job) checkStillClosed(ctx context.Context, o *observed, d *desired) error {
	if latest := j.reread(); latest == nil || latest.Internal != j.set.Internal || !slices.Equal(latest.ranges, j.set.ranges) || len(latest.faults) > 0 {
		return errStartOver
	}
	if len(d.cidrs) == 0 {
		return nil
	}
	broken, err := j.cloud.listeners.find(ctx, func(l *listeners.Listener) bool {
		return l.ProvisioningStatus == statusError && j.isMine(l, o.claim) && slices.Contains(l.Loadbalancers, listeners.LoadBalancerID{ID: o.lb.ID})
	}, o.lb.ID)
	if len(broken) > 0 {
		return problem(reasonUnhealthy, "The controller keeps trying; if that lasts, ask the cloud's operator", "listener %s is in ERROR, so its source ranges may not be in force", broken[0].ID)
	}
	return err
}

func (j *job) noticeWhyNew() {
	if id := j.set.loadBalancerID; id != "" {
		j.notice(problem(reasonRecreated, "If another was meant, correct the annotation "+idAnnotation, "load balancer %s does not exist, so the Service gets a new one", id))
	}
	if j.namesake != "" {
		j.notice(problem(reasonNotOurs, "Give each cluster in a project its own --cluster-name. If it is this Service's, set the annotation "+idAnnotation+" to it",
			"load balancer %s has the Service's name, but nothing shows that it is the Service's, so it is left alone", j.namesake))
	}
}

func (j *job) create(ctx context.Context) error {
	j.backends = backendsOf(j.nodes(), j.set.selector)
	lb := &loadbalancers.LoadBalancer{}
	p, err := j.planCreation(ctx, lb)
	if err != nil {
		return err
	}
	// One that comes up in ERROR is dealt with at the next pass.
	if err := j.carryOut(ctx, p, lb); err != nil && lb.ProvisioningStatus != statusError {
		return err
	}
	if j.isPreview {
		return cmp.Or(j.previewFilling(ctx, lb), errStartOver)
	}
	return errStartOver
}

// with locks a load balancer, waits until it is idle, and only then observes it.
func (j *job) with(ctx context.Context, c claim, work func(*observed) error) error {
	unlock, err := j.locks.Lock(ctx, c.lb.ID)
	if err != nil {
		return err
	}
	defer unlock()
	lb, err := j.awaitIdle(ctx, c.lb.ID)
	if isGone(err) {
		return errStartOver
	}
	if err != nil {
		return err
	}
	c, isClaimed := j.claimOn(lb, c.isPublished)
	if !isClaimed {
		return errStartOver
	}
	o, err := j.observe(ctx, c)
	if err != nil {
		return err
	}
	return work(o)
}

func (j *job) use(ctx context.Context, o *observed) (*outcome, error) {
	if o.lb.ProvisioningStatus == statusError {
		return nil, j.discardIfUnused(ctx, o)
	}
	d, err := j.survey(ctx, o)
	if err != nil {
		return nil, err
	}
	j.notice(d.notices...)
	p := j.planUse(o, d)
	isMoving, err := j.needsNewAddress(ctx, o)
	if err := cmp.Or(j.carryOut(ctx, p, o.lb), err); err != nil {
		return nil, err
	}
	if isMoving {
		err := j.create(ctx)
		if j.isPreview && errors.Is(err, errStartOver) {
			err = cmp.Or(j.carryOut(ctx, j.planRelease(o), o.lb), err)
		}
		return nil, err
	}
	return j.outcomeOf(o, d), nil
}

// discardIfUnused deletes a broken load balancer only if it never served.
func (j *job) discardIfUnused(ctx context.Context, o *observed) error {
	hasServed := len(o.lb.Listeners) > 0 || o.isAnnotated || o.attachedIP() != nil
	if hasServed || !o.isOwner || !slices.Contains(tagsOf(o.lb), ownership.Created) {
		return inError(o.lb)
	}
	p := &plan{failure: problem(reasonUnhealthy, "If it keeps failing, check the flavor-id and availability-zone, and ask the cloud's operator",
		"load balancer %s went into ERROR before it served, so it is deleted and made anew", o.lb.ID)}
	p.addVital(j.deleteLoadBalancer(o, true))
	return j.carryOut(ctx, p, o.lb)
}

// survey works out what is desired, and reads the rest of what planning takes.
func (j *job) survey(ctx context.Context, o *observed) (d *desired, err error) {
	if err := j.observePools(ctx, o); err != nil {
		return nil, err
	}
	at := site{version: j.version, isOVN: o.lb.Provider == ovn, isCreated: slices.Contains(tagsOf(o.lb), ownership.Created)}
	for _, address := range addressesOf(o.lb) {
		at.families = append(at.families, familyOf(address))
	}
	if len(at.families) == 0 {
		return nil, &openstack.Error{Message: "Octavia shows no address for load balancer " + o.lb.ID}
	}
	j.backends = backendsOf(j.nodes(), j.set.selector)
	if at.memberSubnet, err = j.memberSubnet(ctx, o.lb.VipSubnetID); err != nil {
		return nil, err
	}
	fault, err := j.checkCertificate(ctx, o.mine)
	if err != nil {
		return nil, err
	}
	if d = desire(j.service, j.set, j.backends, at); fault != nil {
		d.faults = append(d.faults, fault)
	}

	var grouped []member
	if j.set.ManageSecurityGroups {
		grouped = d.members
	}
	if err := j.observeGroups(ctx, o, grouped); err != nil {
		return nil, err
	}
	// Trouble with floating IPs must not keep the pools from following the Nodes.
	if ip, address := j.chooseIP(o); ip == nil && j.takesFloatingIP(o) && len(d.faults) == 0 {
		o.floating, o.floatingErr = j.findFloatingSource(ctx, address.IsValid())
	}
	return d, nil
}

// release reports whether the load balancer stays, for others.
func (j *job) release(ctx context.Context, c claim) (stays bool, err error) {
	err = j.with(ctx, c, func(o *observed) error {
		stays = !j.mayDelete(o)
		return j.carryOut(ctx, j.planRelease(o), o.lb)
	})
	if errors.Is(err, errStartOver) {
		return false, nil
	}
	return stays, err
}

// remove deletes all that is the Service's, and reports whether the load balancer in its annotation stays.
func (j *job) remove(ctx context.Context) (isAnnotatedKept bool, _ error) {
	claims, err := j.begin(ctx)
	if openstack.Is(err, openstack.NoEndpoint) && j.set.loadBalancerID == "" && len(j.service.Status.LoadBalancer.Ingress) == 0 {
		return false, nil // On a cloud without Octavia, it never had anything.
	}
	if err == nil && len(claims) == 0 {
		err = j.checkSettled()
	}
	if err != nil {
		return false, err
	}
	var hasShared bool
	for _, c := range claims {
		stays, err := j.release(ctx, c)
		if err != nil {
			return false, err
		}
		hasShared, isAnnotatedKept = hasShared || stays, isAnnotatedKept || stays && c.isAnnotated
	}

	o := &observed{}
	if o.floatingIPs, err = j.readFloatingIPs(ctx); err != nil {
		return false, err
	}
	if err := j.observeGroups(ctx, o, nil); err != nil {
		return false, err
	}
	return isAnnotatedKept, j.carryOut(ctx, j.planLeftovers(o, hasShared), nil)
}
