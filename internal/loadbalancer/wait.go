package loadbalancer

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	minPoll = 500 * time.Millisecond
	maxPoll = 5 * time.Second
	// maxPending is how long a load balancer may be pending before that is reported.
	maxPending = 5 * time.Minute
)

// errChanging ends a dry run, which does not wait.
var errChanging = report.Problemf(model.ReasonPending, "Octavia is changing its load balancer just now, so that is not looked at").
	WithRemedy("Try again in a minute")

// awaitIdle returns a load balancer once it is no longer pending.
func (r *reader) awaitIdle(ctx context.Context, seen *model.LoadBalancer) (*model.LoadBalancer, error) {
	return r.pollUntilIdle(ctx, seen, true)
}

// awaitWrite is awaitIdle after a write, when there is no point in looking at once.
func (r *reader) awaitWrite(ctx context.Context, seen *model.LoadBalancer) (*model.LoadBalancer, error) {
	return r.pollUntilIdle(ctx, seen, false)
}

func (r *reader) pollUntilIdle(ctx context.Context, seen *model.LoadBalancer, immediate bool) (*model.LoadBalancer, error) {
	var (
		lb *model.LoadBalancer
		// firstLook is zero until then.
		firstLook time.Time
	)
	// The longer it has taken, the longer it is likely to take.
	interval := wait.DelayFunc(func() time.Duration {
		if firstLook.IsZero() {
			return minPoll
		}
		return min(max(time.Since(firstLook)/8, minPoll), maxPoll)
	})
	err := interval.Until(ctx, immediate, true, func(ctx context.Context) (isDone bool, err error) {
		if firstLook.IsZero() {
			firstLook = time.Now()
		}
		lb, err = r.reread(ctx, seen)
		switch {
		case err != nil:
			return false, err
		case isIdle(lb):
			return true, nil
		case time.Since(firstLook) > maxPending:
			return false, stuckPending(lb)
		}
		return false, nil
	})
	return lb, err
}

// requireIdle is awaitIdle for a dry run.
func (r *reader) requireIdle(ctx context.Context, seen *model.LoadBalancer) (*model.LoadBalancer, error) {
	lb, err := r.reread(ctx, seen)
	switch {
	case err != nil || isIdle(lb):
		return lb, err
	case time.Since(pendingSince(lb)) < maxPending:
		return nil, errChanging
	}
	return nil, stuckPending(lb)
}

func isIdle(lb *model.LoadBalancer) bool {
	return lb.ProvisioningStatus == model.StatusActive || lb.ProvisioningStatus == model.StatusError
}

func pendingSince(lb *model.LoadBalancer) time.Time { return cmp.Or(lb.UpdatedAt, lb.CreatedAt) }

func stuckPending(lb *model.LoadBalancer) error {
	return report.Problemf(model.ReasonPending, "load balancer %s has been %.20s since %s", lb.ID, lb.ProvisioningStatus, pendingSince(lb).UTC().Format(time.RFC3339)).
		WithRemedy("If that lasts, ask the cloud's operator to look at it; the controller keeps waiting")
}
