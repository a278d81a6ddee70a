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
	p.isCheck = true
	p.cloud = e.readersOf(scope).patient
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
	for _, check := range e.checks.byPass {
		if loadBalancerID != "" && check.loadBalancerID == loadBalancerID {
			check.interrupt()
		}
	}
}

// runningChecks are the Checks that have written nothing yet.
type runningChecks struct {
	mu     sync.Mutex
	byPass map[*pass]runningCheck
}

type runningCheck struct {
	loadBalancerID string
	interrupt      context.CancelFunc
}

func (r *runningChecks) add(p *pass, interrupt context.CancelFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byPass[p] = runningCheck{loadBalancerID: p.request.LoadBalancerID, interrupt: interrupt}
}

// remove takes any pass. Once it has returned, that pass is either interrupted already or never will be.
func (r *runningChecks) remove(p *pass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byPass, p)
}
