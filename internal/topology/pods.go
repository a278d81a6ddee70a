package topology

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// Pods counts pods for the rules that need them. It takes them one at a time, so that they need not all be in memory.
type Pods struct {
	nodes        map[string]Node
	workloads    workloads
	budgets      *budgets
	statefulSets statefulSets
}

// NewPods returns a count of no pods.
func NewPods(nodes []Node, pdbs []*policyv1.PodDisruptionBudget, sets []*appsv1.StatefulSet) *Pods {
	return &Pods{nodes: indexByName(nodes), workloads: workloads{}, budgets: newBudgets(pdbs), statefulSets: newStatefulSets(sets)}
}

// Add counts a pod, unless it has ended or is terminating.
func (p *Pods) Add(pod *v1.Pod) {
	if pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed || pod.DeletionTimestamp != nil {
		return
	}
	node := p.nodes[pod.Spec.NodeName]
	p.workloads.add(pod, node)
	p.budgets.add(pod, node)
	p.statefulSets.add(pod, node)
}

// InvalidBudgets returns the budgets that are left out because their selector is not valid, as "namespace/name".
func (p *Pods) InvalidBudgets() []string { return p.budgets.invalid }

func isReady(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
	})
}
