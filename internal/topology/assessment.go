package topology

import (
	"cmp"
	"maps"
	"slices"
)

// Risks are what a loss would take. No list is nil, since the JSON is a public interface.
type Risks struct {
	QuorumRisks       []QuorumRisk       `json:"quorumRisks"`
	WorkloadRisks     []WorkloadRisk     `json:"workloadRisks"`
	BudgetRisks       []BudgetRisk       `json:"budgetRisks"`
	StatefulSetRisks  []StatefulSetRisk  `json:"statefulSetRisks"`
	LoadBalancerRisks []LoadBalancerRisk `json:"loadBalancerRisks"`
}

// ZoneRisks are what the loss of one zone would take.
type ZoneRisks struct {
	Domain
	Risks
}

// Shortfall is a budget or a StatefulSet that has too few ready pods before anything is lost.
type Shortfall struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Ready     int    `json:"ready"`
	Needed    int    `json:"needed"`
	Remedy    string `json:"remedy"`
}

const remedyForShortfall = "Find out why its pods are missing or not ready"

// Assessment is what the loss of each hypervisor, and of each zone, would take.
type Assessment struct {
	// Shortfalls are sorted by kind, namespace and name.
	Shortfalls []Shortfall

	zones    []Domain
	byDomain map[Domain]*Risks
}

// Assess applies every rule. pods and loadBalancers are nil if they could not be read.
func Assess(nodes []Node, pods *Pods, loadBalancers *LoadBalancers) *Assessment {
	a := &Assessment{Shortfalls: []Shortfall{}, zones: Zones(nodes), byDomain: map[Domain]*Risks{}}
	a.addQuorum(nodes)
	if pods != nil {
		a.addWorkloads(pods.workloads)
		a.addBudgets(pods.budgets, pods.statefulSets)
		a.addStatefulSets(pods.statefulSets)
	}
	if loadBalancers != nil {
		a.addLoadBalancers(loadBalancers, nodes)
	}
	slices.SortFunc(a.Shortfalls, func(a, b Shortfall) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return a
}

// at returns the Risks of a Domain, for a rule to add to.
func (a *Assessment) at(d Domain) *Risks {
	if a.byDomain[d] == nil {
		a.byDomain[d] = &Risks{}
	}
	return a.byDomain[d]
}

// Of returns the risks of one hypervisor or zone.
func (a *Assessment) Of(d Domain) Risks { return a.merge([]Domain{d}) }

// OfHypervisors returns the risks of all hypervisors together.
func (a *Assessment) OfHypervisors() Risks {
	atRisk := slices.SortedFunc(maps.Keys(a.byDomain), compareDomains)
	return a.merge(slices.DeleteFunc(atRisk, Domain.IsZone))
}

// OfZones returns every zone, with its risks.
func (a *Assessment) OfZones() []ZoneRisks {
	zones := []ZoneRisks{}
	for _, d := range a.zones {
		zones = append(zones, ZoneRisks{Domain: d, Risks: a.Of(d)})
	}
	return zones
}

// merge returns the risks of some Domains, sorted. The risks of one object stay in the order of the Domains.
func (a *Assessment) merge(domains []Domain) Risks {
	all := Risks{
		QuorumRisks:       []QuorumRisk{},
		WorkloadRisks:     []WorkloadRisk{},
		BudgetRisks:       []BudgetRisk{},
		StatefulSetRisks:  []StatefulSetRisk{},
		LoadBalancerRisks: []LoadBalancerRisk{},
	}
	for _, d := range domains {
		risks := a.byDomain[d]
		if risks == nil {
			continue
		}
		all.QuorumRisks = append(all.QuorumRisks, risks.QuorumRisks...)
		all.WorkloadRisks = append(all.WorkloadRisks, risks.WorkloadRisks...)
		all.BudgetRisks = append(all.BudgetRisks, risks.BudgetRisks...)
		all.StatefulSetRisks = append(all.StatefulSetRisks, risks.StatefulSetRisks...)
		all.LoadBalancerRisks = append(all.LoadBalancerRisks, risks.LoadBalancerRisks...)
	}
	slices.SortFunc(all.WorkloadRisks, func(a, b WorkloadRisk) int {
		return cmp.Or(b.Replicas-a.Replicas, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	slices.SortStableFunc(all.BudgetRisks, func(a, b BudgetRisk) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(all.StatefulSetRisks, func(a, b StatefulSetRisk) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(all.LoadBalancerRisks, func(a, b LoadBalancerRisk) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}
