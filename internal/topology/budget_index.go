package topology

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
)

// trait is something that a pod can be looked up by: its namespace, a label's key in that namespace, or a whole label.
type trait struct {
	namespace, key, value string
	// hasValue tells a label whose value is empty from a key with any value.
	hasValue bool
}

// budgetIndex finds the few budgets that may select a pod, so that no pod is tried against them all.
type budgetIndex map[trait][]*budget

// newBudgetIndex files each budget under the requirement that the fewest others
// share, since the selectors of one application often differ in a single label.
func newBudgetIndex(all []*budget) budgetIndex {
	uses := map[trait]int{}
	for _, b := range all {
		for _, t := range slices.Concat(requiredTraits(b)...) {
			uses[t]++
		}
	}
	meanUses := func(traits []trait) int {
		total := 0
		for _, t := range traits {
			total += uses[t]
		}
		return total / len(traits)
	}

	index := budgetIndex{}
	for _, b := range all {
		rarest := slices.MinFunc(requiredTraits(b), func(x, y []trait) int { return meanUses(x) - meanUses(y) })
		for _, t := range rarest {
			index[t] = append(index[t], b)
		}
	}
	return index
}

// requiredTraits returns one or more lists. Every pod that the budget selects has exactly one trait of each.
func requiredTraits(b *budget) [][]trait {
	namespace := b.pdb.Namespace
	var required [][]trait
	requirements, _ := b.selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.In:
			var traits []trait
			for value := range r.Values() {
				traits = append(traits, trait{namespace: namespace, key: r.Key(), value: value, hasValue: true})
			}
			required = append(required, traits)
		case selection.Exists:
			required = append(required, []trait{{namespace: namespace, key: r.Key()}})
		}
	}
	if len(required) == 0 {
		return [][]trait{{{namespace: namespace}}}
	}
	return required
}

// candidates returns every budget that selects a pod, once, among a few that may not.
func (index budgetIndex) candidates(pod *v1.Pod) []*budget {
	found := slices.Clone(index[trait{namespace: pod.Namespace}])
	for key, value := range pod.Labels {
		found = append(found, index[trait{namespace: pod.Namespace, key: key}]...)
		found = append(found, index[trait{namespace: pod.Namespace, key: key, value: value, hasValue: true}]...)
	}
	return found
}
