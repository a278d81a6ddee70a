// Package plan decides what to change in the cloud for one Service. It is pure: it
// is given no client, changes none of its inputs, and records nothing.
//
// Create, Use, Release and Leftovers return the plans. The rules that say what is
// a Service's are in relation.go, those that say what is another's in claims.go and
// isolation.go, and those that permit a deletion in loadbalancer_rules.go and floatingip_rules.go.
package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Plan is the steps from what is observed to what is wanted. Whichever step it is
// stopped at, the next Plan takes up the rest.
type Plan struct {
	Chains []Chain
	// Failure is why the Service will not be served, even once the steps are done.
	Failure error
	// Notices hold whether or not the steps are taken.
	Notices []*report.Problem
	// FloatingIPID is the floating IP to publish once the steps are done, if there is one.
	FloatingIPID string
	// Kept says what a release leaves in place and why, for the log.
	Kept []string
}

// Chain is steps that each depend on the one before. If the cloud refuses one, the
// other chains go on, so that a bad certificate keeps no Node out of the pools.
type Chain struct {
	Steps []Step
	// IsVital stops the whole Plan if the chain fails.
	IsVital bool
	// NeedsAll skips the chain if an earlier one has failed.
	NeedsAll bool
	// OpensAddress marks the point from which the load balancer can be reached.
	// Whatever shuts clients out must be in force by then. The chain may have no steps.
	OpensAddress bool
}

// Step is one write to the cloud.
type Step struct {
	report.Change

	Action Action
	// Because is the rule that permits a deletion, or why a member stands back, for the log.
	Because string
	// ToleratedAs, if it is set, turns a refusal into a notice with this reason.
	ToleratedAs report.Reason
	// Notices are true only once the step has been taken.
	Notices []*report.Problem
}

// Steps returns the steps of all the chains.
func (p Plan) Steps() (steps []Step) {
	for _, chain := range p.Chains {
		steps = append(steps, chain.Steps...)
	}
	return steps
}

func step(action Action, format string, args ...any) Step {
	return Step{Action: action, Change: report.Change{What: fmt.Sprintf(format, args...)}}
}

func disruptiveStep(action Action, format string, args ...any) Step {
	s := step(action, format, args...)
	s.IsDisruptive = true
	return s
}

func (p *Plan) add(steps ...Step) { p.addChain(Chain{Steps: steps}) }

func (p *Plan) addVital(steps ...Step) { p.addChain(Chain{Steps: steps, IsVital: true}) }

func (p *Plan) addIfAllWorked(steps ...Step) { p.addChain(Chain{Steps: steps, NeedsAll: true}) }

func (p *Plan) addChain(chain Chain) {
	if len(chain.Steps) > 0 {
		p.Chains = append(p.Chains, chain)
	}
}

func (p *Plan) notice(notice *report.Problem) {
	if notice != nil {
		p.Notices = append(p.Notices, notice)
	}
}

func is[A Action](s Step) bool {
	_, isIt := s.Action.(A)
	return isIt
}

// verdict is a rule's answer, with the reason for it.
type verdict struct {
	isYes  bool
	reason string
}

func yes(reason string) verdict { return verdict{isYes: true, reason: reason} }

func no(reason string) verdict { return verdict{reason: reason} }

func isSameSet(a, b []string) bool { return sets.New(a...).Equal(sets.New(b...)) }
