package loadbalancer

import (
	"context"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// Remover carries out the Plans of plan/removal.go, which are no Service's. It is safe for concurrent use.
type Remover struct {
	cloud *reader
	turns turns
}

// NewRemover returns a Remover that reads the cloud until ctx ends.
func NewRemover(ctx context.Context, scope *cloud.Scope) *Remover {
	return &Remover{cloud: newReaders(ctx, scope.Client).prompt}
}

// AwaitIdle returns a load balancer as it is once it takes writes. It fails with NotFound if that is gone.
func (r *Remover) AwaitIdle(ctx context.Context, seen *model.LoadBalancer) (*model.LoadBalancer, error) {
	return r.cloud.awaitIdle(ctx, seen)
}

// Apply takes the steps of a Plan, and waits until the cloud has carried them out.
func (r *Remover) Apply(ctx context.Context, o model.Observed, steps plan.Plan) error {
	x := &executor{writer: newWriter(r.cloud, o, &history{}), turns: &r.turns}
	if err := x.run(ctx, steps); err != nil {
		return err
	}
	if len(x.tolerated) > 0 {
		return InUseError(x.tolerated[0].Cause)
	}
	return nil
}

// InUseError is the refusal to release a floating IP that has port forwardings. Nothing shows those beforehand.
type InUseError string

func (e InUseError) Error() string { return "it is in use: " + string(e) }
