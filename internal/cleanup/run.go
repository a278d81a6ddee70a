package cleanup

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
)

// Remedy is that of any deletion that has failed.
const Remedy = "Once that is put right, run this again"

// deletion is the writes that take one resource away, or several that go together.
type deletion struct {
	resources []*Resource
	write     func(context.Context) error
}

// stage is deletions that do not depend on each other.
type stage []deletion

// add adds a deletion. It is carried out only if one of its resources is to go.
func (s *stage) add(write func(context.Context) error, resources ...*Resource) {
	*s = append(*s, deletion{resources: resources, write: write})
}

// Progress is told how many of the deletions of a stage have ended. Calls may be concurrent.
type Progress func(what string, done, total int)

// Run deletes the resources that are to go, and notes in each how that went. Whatever
// it is stopped by, the marks that are left let a second run find the rest:
//
//  1. Routes are first, since the ports' tags have no name to find the cluster by.
//  2. A security group without tags goes while its load balancer still shows whose it is.
//  3. A floating IP goes while its load balancer still shows that nothing else has it. If it does not, that one stays too.
//  4. Then go the load balancers, and the listeners on those that stay.
//  5. Only if all of those did, what proves which Services were the cluster's goes too:
//     the floating IPs of load balancers without tags, and the other security groups.
//  6. The routers' tags go only if the routes did.
func (p *Plan) Run(ctx context.Context, progress Progress) {
	haveRoutesGone := p.routes.run(ctx, "routes", progress)
	p.runServiceStages(ctx, progress)
	if haveRoutesGone {
		p.routerTags.run(ctx, "the routers' tags", progress)
	}
}

// runServiceStages is steps 2 to 5 of Run.
func (p *Plan) runServiceStages(ctx context.Context, progress Progress) {
	if !p.untaggedGroups.run(ctx, "security groups", progress) {
		return
	}
	p.floatingIPs.run(ctx, "floating IPs", progress)
	if !p.loadBalancers.run(ctx, "load balancers", progress) {
		return
	}
	p.floatingIPsThatProve.run(ctx, "floating IPs", progress)
	p.groups.run(ctx, "security groups", progress)
}

// run goes on past a failure, and reports whether there was none.
func (s stage) run(ctx context.Context, what string, progress Progress) bool {
	var due []deletion
	for _, d := range s {
		d.resources = slices.DeleteFunc(slices.Clone(d.resources), func(r *Resource) bool { return !r.ShouldDelete })
		if len(d.resources) > 0 {
			due = append(due, d)
		}
	}
	if len(due) == 0 || ctx.Err() != nil {
		return ctx.Err() == nil
	}

	var (
		group errgroup.Group
		done  atomic.Int64
	)
	progress(what, 0, len(due))
	group.SetLimit(concurrency)
	for _, d := range due {
		group.Go(func() error {
			err := d.write(ctx)
			for _, r := range d.resources {
				r.record(err)
			}
			progress(what, int(done.Add(1)), len(due))
			return d.resources[0].Err
		})
	}
	return group.Wait() == nil
}

// record notes how the deletion of a resource has ended.
func (r *Resource) record(err error) {
	if inUse, isInUse := errors.AsType[loadbalancer.InUseError](err); isInUse {
		r.ShouldDelete = false
		r.Reason = inUse.Error()
		return
	}
	r.IsDeleted = err == nil
	r.Err = err
}
