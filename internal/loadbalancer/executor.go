package loadbalancer

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// maxBusyTries is how often a write is sent while someone else keeps the load balancer busy.
const maxBusyTries = 10

// guard is what can stop a plan between its steps. The zero guard never does.
type guard struct {
	// source stops the plan once it is no longer current.
	source Source
	// beforeOpening is asked before the load balancer's address is opened.
	beforeOpening func(context.Context) error
}

func (g guard) checkCurrent() error {
	if g.source != nil && !g.source.IsCurrent() {
		return ErrOutdated
	}
	return nil
}

func (g guard) checkMayOpen(ctx context.Context) error {
	if g.beforeOpening != nil {
		if err := g.beforeOpening(ctx); err != nil {
			return err
		}
	}
	return g.checkCurrent()
}

// executor takes the steps of one plan in order, and decides what a failure stops.
type executor struct {
	owner  model.Owner
	writer *writer
	guard  guard
	turns  *turns

	// taken are the steps that worked, and tolerated the refusals that stopped nothing.
	taken     []plan.Step
	tolerated []*report.Problem
	// refused are the steps that stopped a chain, and refusal is the first one's error.
	refused []plan.Step
	refusal error
}

// run returns the error that stopped the plan, or else its Failure, or else the first refusal.
func (x *executor) run(ctx context.Context, p plan.Plan) error {
	for _, kept := range p.Kept {
		klog.InfoS("Leaving a resource in place", "service", klog.KRef(x.owner.Namespace, x.owner.Name), "resource", kept)
	}
	for _, chain := range p.Chains {
		if chain.NeedsAll && x.refusal != nil {
			continue
		}
		if chain.OpensAddress && (len(chain.Steps) > 0 || len(x.taken) > 0) {
			if err := x.guard.checkMayOpen(ctx); err != nil {
				return err
			}
		}
		if err := x.runChain(ctx, chain); err != nil {
			return err
		}
	}
	if p.Failure != nil {
		return p.Failure
	}
	return x.refusal
}

// runChain returns an error only if the whole plan has to stop.
func (x *executor) runChain(ctx context.Context, chain plan.Chain) error {
	// A chain that moves an address, or has taken something away, is finished whatever
	// changes. The next plan may be one that can put nothing back.
	mayStop := !chain.OpensAddress
	for _, step := range chain.Steps {
		if mayStop {
			if err := x.guard.checkCurrent(); err != nil {
				return err
			}
		}
		err := x.take(ctx, step)
		if err == nil {
			x.taken = append(x.taken, step)
			mayStop = mayStop && !step.IsDisruptive
			continue
		}

		err = blame(fmt.Errorf("cannot %s: %w", step.What, err), x.guard.source, plan.PartOf(step.Action))
		if !openstack.WasNotCarriedOut(err) {
			return err
		}
		if notice := tolerate(step, err); notice != nil {
			x.tolerated = append(x.tolerated, notice)
			continue
		}
		x.refused = append(x.refused, step)
		if chain.IsVital {
			return err
		}
		if x.refusal == nil {
			x.refusal = err
		}
		return nil
	}
	return nil
}

// tolerate returns the notice of a refusal that stops nothing, or nil.
func tolerate(step plan.Step, err error) *report.Problem {
	// A floating IP with port forwardings looks unused, and only Neutron's refusal shows that it is not.
	if _, isRelease := step.Action.(plan.ReleaseFloatingIP); isRelease && hasFault(err, "FipInUseByPortForwarding") {
		return report.Problemf(model.ReasonNotOurs, "%v", err).WithRemedy("It is left to whoever forwards its ports")
	}
	if step.ToleratedAs == "" {
		return nil
	}
	return report.Problemf(step.ToleratedAs, "%v", err).WithRemedy(Explain(err).Remedy)
}

// take sends a step's write, and waits until Octavia has carried it out.
func (x *executor) take(ctx context.Context, step plan.Step) error {
	details := []any{"service", klog.KRef(x.owner.Namespace, x.owner.Name), "step", step.What}
	if step.Because != "" {
		details = append(details, "because", step.Because)
	}
	klog.InfoS("Changing a load balancer", details...)

	if !step.Action.LocksLoadBalancer() {
		return x.writer.writeToNeutron(ctx, step.Action)
	}
	if lb := x.writer.loadBalancer; lb != nil {
		endTurn, err := x.turns.take(ctx, lb.ID)
		if err != nil {
			return err
		}
		defer endTurn()
	}
	_, isDeletion := step.Action.(plan.DeleteLoadBalancer)
	for tries := 1; ; tries++ {
		writeErr := x.writer.writeToOctavia(ctx, step.Action)
		isBusy := openstack.Is(writeErr, openstack.Busy) && x.writer.loadBalancer != nil
		if writeErr != nil && (!isBusy || tries == maxBusyTries) {
			return writeErr
		}
		if create, isCreate := step.Action.(plan.CreateLoadBalancer); isCreate && create.IsNotAwaited {
			return writeErr
		}
		err := x.writer.awaitWrite(ctx)
		if isDeletion && openstack.Is(err, openstack.NotFound) {
			return nil
		}
		if err != nil || writeErr == nil {
			return err
		}
	}
}
