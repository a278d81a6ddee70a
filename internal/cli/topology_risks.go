package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// riskLine is what the loss of one hypervisor or zone does to one object, in words.
type riskLine struct {
	// object is what is at risk. Lines with the same one are printed as one.
	object string
	// domain is the name of the hypervisor or zone, and harm the rest of the sentence.
	domain, harm string
	// advice goes on the next line.
	advice string
	// lost is how many pods the loss takes.
	lost            int
	isAlreadyBroken bool
}

// riskLines are the risks of some hypervisors, or of some zones, in words.
type riskLines struct {
	// kind is "hypervisor" or "zone".
	kind string

	quorum, workloads, budgets, statefulSets, loadBalancers []riskLine
}

// add takes the risks of the hypervisor or zone with a name. If the name is empty, each risk names its own hypervisor.
func (l *riskLines) add(risks topology.Risks, domain string) {
	name := func(hypervisor string) string { return cmp.Or(domain, shortID(hypervisor)) }
	for _, r := range risks.QuorumRisks {
		l.quorum = append(l.quorum, quorumLine(name(r.Hypervisor), l.kind, r))
	}
	takenWhole := map[string]bool{}
	for _, r := range risks.WorkloadRisks {
		line := workloadLine(name(r.Hypervisor), r)
		takenWhole[line.object] = r.NotReady == 0
		l.workloads = append(l.workloads, line)
	}
	for _, r := range risks.BudgetRisks {
		l.budgets = append(l.budgets, budgetLine(name(r.Hypervisor), r))
	}
	for _, r := range risks.StatefulSetRisks {
		// The line about all its replicas says more.
		if line := statefulSetLine(name(r.Hypervisor), r); !takenWhole[line.object] {
			l.statefulSets = append(l.statefulSets, line)
		}
	}
	for _, r := range risks.LoadBalancerRisks {
		l.loadBalancers = append(l.loadBalancers, loadBalancerLine(name(r.Hypervisor), r))
	}
}

func quorumLine(domain, kind string, r topology.QuorumRisk) riskLine {
	line := riskLine{
		domain: domain,
		harm:   fmt.Sprintf("takes the control plane's quorum: it holds %d of %d (%s)", len(r.Nodes), r.Of, preview.JoinFirstFew(r.Nodes)),
		advice: "Spread three or more control-plane Nodes so that no " + kind + " has half of them.",
	}
	if len(r.Down) > 0 {
		line.harm += ", with " + preview.JoinFirstFew(r.Down) + " down already"
		line.advice = "Bring back the control-plane Nodes that are down."
	}
	return line
}

func workloadLine(domain string, r topology.WorkloadRisk) riskLine {
	object := fmt.Sprintf("%s %s/%s", r.Kind, r.Namespace, r.Name)
	if r.NotReady > 0 {
		harm := fmt.Sprintf("takes every ready replica of %s: only %d of %d are ready", object, r.Replicas, r.Replicas+r.NotReady)
		return riskLine{object: object, domain: domain, harm: harm, advice: "Find out why the others are not ready.", lost: r.Replicas}
	}
	constraint, _ := json.Marshal(r.Constraint) // It has only strings and numbers. JSON is YAML too.
	return riskLine{
		object: object,
		domain: domain,
		harm:   fmt.Sprintf("takes all %d replicas of %s. Add to its pods' spec:", r.Replicas, object),
		advice: fmt.Sprintf("topologySpreadConstraints: [%s]", constraint),
		lost:   r.Replicas,
	}
}

func budgetLine(domain string, r topology.BudgetRisk) riskLine {
	object := "PodDisruptionBudget " + r.Namespace + "/" + r.Name
	taken := fmt.Sprintf("%d of %s", r.Lost, count(r.Healthy, "healthy pod"))
	line := riskLine{object: object, domain: domain, advice: r.Remedy + ".", lost: r.Lost, isAlreadyBroken: r.IsAlreadyBroken}
	switch {
	case r.IsAlreadyBroken:
		line.harm = fmt.Sprintf("takes %s of %s, which is already broken: it needs %d", taken, object, r.DesiredHealthy)
	case r.Healthy == r.DesiredHealthy:
		line.harm = fmt.Sprintf("breaks %s, which allows no disruption: it takes %s", object, taken)
	default:
		line.harm = fmt.Sprintf("breaks %s: it takes %s, and %d must stay", object, taken, r.DesiredHealthy)
	}
	return line
}

func statefulSetLine(domain string, r topology.StatefulSetRisk) riskLine {
	object := "StatefulSet " + r.Namespace + "/" + r.Name
	left := fmt.Sprintf("it leaves %d of %d replicas ready", r.Ready-r.Lost, r.Replicas)
	line := riskLine{object: object, domain: domain, advice: r.Remedy + ".", lost: r.Lost, isAlreadyBroken: r.IsAlreadyBroken}
	if r.IsAlreadyBroken {
		line.harm = fmt.Sprintf("takes %s of %s, which already has no majority: %s", count(r.Lost, "ready pod"), object, left)
	} else {
		line.harm = fmt.Sprintf("takes the majority of %s: %s", object, left)
	}
	return line
}

func loadBalancerLine(domain string, r topology.LoadBalancerRisk) riskLine {
	object := "load balancer " + r.Namespace + "/" + r.Name
	taken := fmt.Sprintf("all %d ready endpoints", r.Endpoints)
	if r.Endpoints == 1 {
		taken = "the only ready endpoint"
	}
	return riskLine{object: object, domain: domain, harm: "takes " + taken + " of " + object, advice: r.Remedy + ".", lost: r.Endpoints}
}

func (l *riskLines) dropAlreadyBroken() {
	isAlreadyBroken := func(line riskLine) bool { return line.isAlreadyBroken }
	l.budgets = slices.DeleteFunc(l.budgets, isAlreadyBroken)
	l.statefulSets = slices.DeleteFunc(l.statefulSets, isAlreadyBroken)
}

func (l *riskLines) isEmpty() bool {
	return len(l.quorum)+len(l.workloads)+len(l.budgets)+len(l.statefulSets)+len(l.loadBalancers) == 0
}

func (l *riskLines) print(out *printer, showsAll bool) {
	for _, line := range l.quorum {
		out.tagged(red, "  ! ", "%s %s", line.domain, line.harm)
		out.line("      %s", line.advice)
	}
	l.printObjects(out, l.workloads, "workload", showsAll)
	l.printObjects(out, l.budgets, "PodDisruptionBudget", showsAll)
	l.printObjects(out, l.statefulSets, "StatefulSet", showsAll)
	l.printObjects(out, l.loadBalancers, "load balancer", showsAll)
}

// printObjects prints one line for each object, about the loss that takes the most from it, and only names
// the other losses. A budget that allows no disruption is broken by every hypervisor that has one of its pods.
func (l *riskLines) printObjects(out *printer, lines []riskLine, noun string, showsAll bool) {
	objects := groupByObject(lines)
	for i, losses := range objects {
		if i == mostOfAKind && !showsAll {
			out.line("  and %s; --all lists them", count(len(objects)-i, "more "+noun))
			return
		}
		worst := losses[0]
		out.tagged(yellow, "  ! ", "%s %s%s", worst.domain, worst.harm, l.otherLosses(losses[1:]))
		out.line("      %s", worst.advice)
	}
}

func (l *riskLines) otherLosses(others []riskLine) string {
	if len(others) == 0 {
		return ""
	}
	var names []string
	for _, line := range others {
		names = append(names, line.domain)
	}
	return fmt.Sprintf(". It is also at risk from %s: %s", count(len(others), "other "+l.kind), preview.JoinFirstFew(names))
}

// groupByObject returns the lines of each object. The greatest loss comes first, among the objects and within each.
func groupByObject(lines []riskLine) [][]riskLine {
	byLoss := slices.Clone(lines)
	slices.SortStableFunc(byLoss, func(a, b riskLine) int { return b.lost - a.lost })
	var groups [][]riskLine
	positions := map[string]int{}
	for _, line := range byLoss {
		position, ok := positions[line.object]
		if !ok {
			position = len(groups)
			positions[line.object] = position
			groups = append(groups, nil)
		}
		groups[position] = append(groups[position], line)
	}
	return groups
}
