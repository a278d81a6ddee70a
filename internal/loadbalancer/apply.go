package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Octavia's provisioning statuses, apart from the PENDING ones.
const (
	statusActive  = "ACTIVE"
	statusError   = "ERROR"
	statusDeleted = "DELETED"
)

const (
	minPoll, maxPoll = 500 * time.Millisecond, 5 * time.Second
	// maxWait is how long a load balancer may be pending before that is reported. The wait then starts over.
	maxWait = 5 * time.Minute
)

// Change is one step of a plan, in words.
type Change struct {
	What string
	// IsDisruptive is set if it can cut off traffic, or change an address.
	IsDisruptive bool
}

// step is a write. Whichever step a plan stops at, the next plan takes up the rest.
type step struct {
	Change

	run func(context.Context) error
	// locks is set if Octavia locks the load balancer until it is done.
	locks bool
	// isDeletion is set if the load balancer is gone after it.
	isDeletion bool
	// changesMembers is set if it adds members to a pool, or removes some.
	changesMembers bool
	// tolerated, if set, turns a refusal into an Event with this reason.
	tolerated report.Reason
}

func neutronStep(run func(context.Context) error, format string, args ...any) step {
	return step{Change: Change{What: fmt.Sprintf(format, args...)}, run: run}
}

func octaviaStep(run func(context.Context) error, format string, args ...any) step {
	s := neutronStep(run, format, args...)
	s.locks = true
	return s
}

func (s step) disruptive() step {
	s.IsDisruptive = true
	return s
}

// chain is steps that each depend on the one before. If the cloud refuses one,
// other chains go on, so that a bad certificate keeps no Node out of the pools.
type chain struct {
	steps []step
	// isVital stops the whole plan if it fails. needsAll skips it if anything has failed.
	isVital, needsAll bool
	// guard, if set, runs first if any step has, and can stop the plan.
	guard func(context.Context) error
}

type plan struct {
	chains []chain
	// failure is why the Service will not be served, even once the steps are done.
	failure error
}

func (p *plan) add(steps ...step) { p.chains = append(p.chains, chain{steps: steps}) }
func (p *plan) addVital(steps ...step) {
	p.chains = append(p.chains, chain{steps: steps, isVital: true})
}
func (p *plan) addLast(steps ...step) {
	p.chains = append(p.chains, chain{steps: steps, needsAll: true})
}

func (p *plan) changes() (changes []Change) {
	for _, c := range p.chains {
		for _, s := range c.steps {
			changes = append(changes, s.Change)
		}
	}
	return changes
}

// apply carries out a plan. lb is kept up to date, and may be nil if no step locks it.
func (j *job) apply(ctx context.Context, p *plan, lb *loadbalancers.LoadBalancer) error {
	var (
		refusal    error
		hasWritten bool
	)
	for _, c := range p.chains {
		if c.needsAll && refusal != nil {
			continue
		}
		if c.guard != nil && (hasWritten || len(c.steps) > 0) {
			if err := c.guard(ctx); err != nil {
				return err
			}
		}
		for _, s := range c.steps {
			hasWritten = true
			err := j.take(ctx, s, lb)
			if err == nil {
				j.hasChangedMembers = j.hasChangedMembers || s.changesMembers
				continue
			}
			err = fmt.Errorf("cannot %s: %w", s.What, err)
			if c.isVital || !wasNotCarriedOut(err) {
				return err
			}
			if s.tolerated != "" {
				j.notice(problem(s.tolerated, Explain(err).Remedy, "%v", err))
				continue
			}
			refusal = cmp.Or(refusal, err)
			break
		}
	}
	return cmp.Or(p.failure, refusal)
}

func (j *job) take(ctx context.Context, s step, lb *loadbalancers.LoadBalancer) error {
	klog.InfoS("Changing a load balancer", "service", klog.KObj(j.service), "step", s.What)
	for tries := 1; ; tries++ {
		err := s.run(ctx)
		if isBusy := openstack.Is(err, openstack.Busy) && tries < 10; !s.locks || err != nil && !isBusy {
			return err
		}
		if err := coalesce.Sleep(ctx, minPoll); err != nil {
			return err
		}
		latest, waitErr := j.awaitIdle(ctx, lb.ID)
		if s.isDeletion && isGone(waitErr) {
			return nil
		}
		if waitErr != nil {
			return waitErr
		}
		if *lb = *latest; lb.ProvisioningStatus == statusError {
			return inError(lb)
		}
		if err == nil {
			return nil
		}
	}
}

var errChanging = problem(reasonPending, "Try again in a minute", "Octavia is changing its load balancer just now, so that is not looked at")

// awaitIdle returns a load balancer once it is no longer pending.
func (j *job) awaitIdle(ctx context.Context, id string) (*loadbalancers.LoadBalancer, error) {
	for started := time.Now(); ; {
		lb, err := j.cloud.loadBalancer(ctx, id)
		if err != nil || lb.ProvisioningStatus == statusActive || lb.ProvisioningStatus == statusError {
			return lb, err
		}
		since := cmp.Or(lb.UpdatedAt, lb.CreatedAt)
		if j.isPreview && time.Since(since) < maxWait {
			return nil, errChanging
		}
		if j.isPreview || time.Since(started) > maxWait {
			return nil, problem(reasonPending, "If that lasts, ask the cloud's operator to look at it; the controller keeps waiting",
				"load balancer %s has been %.20s since %s", id, lb.ProvisioningStatus, since.UTC().Format(time.RFC3339))
		}
		if err := coalesce.Sleep(ctx, min(max(time.Since(started)/8, minPoll), maxPoll)); err != nil {
			return nil, err
		}
	}
}

func inError(lb *loadbalancers.LoadBalancer) error {
	return problem(reasonUnhealthy, "Ask the cloud's operator for a failover, or delete the load balancer to have it made anew",
		"load balancer %s is in ERROR, and Octavia takes no changes to it", lb.ID)
}
