package loadbalancer

import (
	"context"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

// turns gives a load balancer one write at a time, so that a Shift can go between the steps of a sharer's pass.
type turns struct {
	next, writing coalesce.Locks
}

// take waits for a turn. Whoever is next holds that lock while it waits, so one that has just written cannot go again first.
func (t *turns) take(ctx context.Context, loadBalancerID string) (end func(), err error) {
	leaveQueue, err := t.next.Lock(ctx, loadBalancerID)
	if err != nil {
		return nil, err
	}
	defer leaveQueue()
	return t.writing.Lock(ctx, loadBalancerID)
}
