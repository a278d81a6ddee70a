package topology

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// BudgetRisk is a loss that takes healthy pods of a PodDisruptionBudget, and leaves fewer than it wants.
type BudgetRisk struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Hypervisor string `json:"hypervisor,omitempty"`
	// Lost is how many of the Healthy pods the loss takes.
	Lost           int `json:"lost"`
	Healthy        int `json:"healthy"`
	DesiredHealthy int `json:"desiredHealthy"`
	// IsAlreadyBroken is set if there are too few even without the loss.
	IsAlreadyBroken bool   `json:"alreadyBroken"`
	Remedy          string `json:"remedy"`
}

// budget is a PodDisruptionBudget, and what has been seen of its pods.
type budget struct {
	pdb      *policyv1.PodDisruptionBudget
	selector labels.Selector

	selected int
	healthy  tally
	// ofStatefulSets counts the selected pods of each StatefulSet, and ofOthers those of any other controller.
	ofStatefulSets map[types.NamespacedName]int
	ofOthers       int
}

type budgets struct {
	all     []*budget
	index   budgetIndex
	invalid []string
}

func newBudgets(pdbs []*policyv1.PodDisruptionBudget) *budgets {
	b := &budgets{}
	for _, pdb := range pdbs {
		if pdb.Spec.Selector == nil {
			continue // It selects nothing, whereas an empty one selects the whole namespace.
		}
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if err != nil {
			// The API server keeps such a budget if an older version of it let one in.
			b.invalid = append(b.invalid, pdb.Namespace+"/"+pdb.Name)
			continue
		}
		b.all = append(b.all, &budget{pdb: pdb, selector: selector, ofStatefulSets: map[types.NamespacedName]int{}})
	}
	b.index = newBudgetIndex(b.all)
	return b
}

func (b *budgets) add(pod *v1.Pod, node Node) {
	for _, candidate := range b.index.candidates(pod) {
		if candidate.selector.Matches(labels.Set(pod.Labels)) {
			candidate.add(pod, node)
		}
	}
}

func (b *budget) add(pod *v1.Pod, node Node) {
	b.selected++
	if set, ok := statefulSetOf(pod); ok {
		b.ofStatefulSets[set]++
	} else if metav1.GetControllerOfNoCopy(pod) != nil {
		b.ofOthers++
	}
	// A pod whose eviction has been granted is as good as terminating.
	_, isEvicted := b.pdb.Status.DisruptedPods[pod.Name]
	if isReady(pod) && !isEvicted {
		b.healthy.add(node)
	}
}

// desiredHealthy returns how many pods must be healthy. It is the disruption
// controller's figure if that is current, and otherwise worked out as the controller does.
func (b *budget) desiredHealthy(sets statefulSets) int {
	spec := b.pdb.Spec
	expected := b.expectedPods(sets)
	switch {
	case hasCurrentStatus(b.pdb):
		return int(b.pdb.Status.DesiredHealthy)
	case spec.MaxUnavailable != nil:
		return max(0, expected-scale(spec.MaxUnavailable, expected))
	case spec.MinAvailable != nil:
		return scale(spec.MinAvailable, expected)
	default:
		return 0
	}
}

// hasCurrentStatus reports whether the disruption controller has worked out the status for
// this spec. When it fails to, it says so in a condition and leaves the old figures in place.
// For pods that have no controller it expects none, and so wants none to be healthy.
func hasCurrentStatus(pdb *policyv1.PodDisruptionBudget) bool {
	if pdb.Status.ObservedGeneration == 0 || pdb.Status.ObservedGeneration != pdb.Generation || pdb.Status.ExpectedPods == 0 {
		return false
	}
	allowed := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition)
	return allowed == nil || allowed.Reason != policyv1.SyncFailedReason
}

// expectedPods returns the sum of the scales of the pods' controllers, so a pod that has none
// does not count. Only StatefulSets are read: for the rest, the pods that exist stand for the scale.
// If no pod has a controller, they all count.
func (b *budget) expectedPods(sets statefulSets) int {
	expected := b.ofOthers
	for name, pods := range b.ofStatefulSets {
		if set := sets[name]; set != nil {
			expected += set.replicas
		} else {
			expected += pods
		}
	}
	return cmp.Or(expected, b.selected)
}

// scale returns an integer as it is, and a percentage of a total rounded up. Kubernetes rounds up for both fields.
func scale(value *intstr.IntOrString, total int) int {
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(value, total, true) // The API server refuses any other string.
	return scaled
}

func (a *Assessment) addBudgets(all *budgets, sets statefulSets) {
	for _, b := range all.all {
		if b.selected == 0 {
			continue // It protects nothing, as when its workload is scaled to zero.
		}
		desired := b.desiredHealthy(sets)
		isBroken := b.healthy.total < desired
		if isBroken {
			a.Shortfalls = append(a.Shortfalls, Shortfall{
				Namespace: b.pdb.Namespace,
				Kind:      "PodDisruptionBudget",
				Name:      b.pdb.Name,
				Ready:     b.healthy.total,
				Needed:    desired,
				Remedy:    remedyForBrokenBudget,
			})
		}
		for d, lost := range b.healthy.leavingFewerThan(desired) {
			risks := a.at(d)
			risks.BudgetRisks = append(risks.BudgetRisks, BudgetRisk{
				Namespace:       b.pdb.Namespace,
				Name:            b.pdb.Name,
				Hypervisor:      d.Hypervisor,
				Lost:            lost,
				Healthy:         b.healthy.total,
				DesiredHealthy:  desired,
				IsAlreadyBroken: isBroken,
				Remedy:          remedyForBudget(d, b.healthy.total-desired),
			})
		}
	}
}

const remedyForBrokenBudget = remedyForShortfall + ", or loosen the budget"

// remedyForBudget takes the number of healthy pods that the budget can spare. Spreading helps only if there are some.
func remedyForBudget(d Domain, spare int) string {
	switch {
	case spare < 0:
		return remedyForBrokenBudget
	case spare == 0:
		return "It needs every pod that is healthy now, so no placement helps. Add replicas, or loosen the budget"
	default:
		return "Spread its pods over more " + d.Kind() + "s, or loosen the budget"
	}
}
