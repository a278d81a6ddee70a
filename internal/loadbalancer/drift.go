package loadbalancer

import (
	"context"
	"errors"
	"sync"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
)

// ErrInterrupted ends a Check that has made way for a Shift.
var ErrInterrupted = errors.New("the check was interrupted")

// Check is a Reconcile that nothing is waiting for. Until it begins to write, InterruptChecks ends it.
func (e *Engine) Check(ctx context.Context, scope *cloud.Scope, source Source) (Result, error) {
	p := e.newPass(scope, source.Request())
	p.source = source
	checkCtx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	e.checks.add(p, interrupt)
	defer e.checks.remove(p)

	result, err := e.run(checkCtx, p, p.reconcile)
	if err != nil && checkCtx.Err() != nil {
		return result, ErrInterrupted
	}
	return result, err
}

// InterruptChecks has the Checks of a load balancer make way for a Shift. When all are checked at once, their reads take a while.
func (e *Engine) InterruptChecks(loadBalancerID string) {
	e.checks.mu.Lock()
	defer e.checks.mu.Unlock()
	for _, interrupt := range e.checks.byLoadBalancer[loadBalancerID] {
		interrupt()
	}
}

// runningChecks are the Checks that have written nothing yet.
type runningChecks struct {
	mu             sync.Mutex
	byLoadBalancer map[string]map[*pass]context.CancelFunc
}

func (r *runningChecks) add(p *pass, interrupt context.CancelFunc) {
	id := p.request.LoadBalancerID
	if id == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byLoadBalancer == nil {
		r.byLoadBalancer = map[string]map[*pass]context.CancelFunc{}
	}
	if r.byLoadBalancer[id] == nil {
		r.byLoadBalancer[id] = map[*pass]context.CancelFunc{}
	}
	r.byLoadBalancer[id][p] = interrupt
}

// remove takes any pass. Once it has returned, that pass is either interrupted already or never will be.
func (r *runningChecks) remove(p *pass) {
	id := p.request.LoadBalancerID
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byLoadBalancer[id], p)
	if len(r.byLoadBalancer[id]) == 0 {
		delete(r.byLoadBalancer, id)
	}
}
