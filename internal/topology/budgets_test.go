package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func lostFromBudgets(risks Risks) (lost []int) {
	for _, r := range risks.BudgetRisks {
		lost = append(lost, r.Lost)
	}
	return lost
}

func budgetOf(options ...cluster.BudgetOption) []*policyv1.PodDisruptionBudget {
	return []*policyv1.PodDisruptionBudget{cluster.NewBudget("web", options...)}
}

// withStatus is a budget of generation 2, whose status wants 7 healthy pods.
func withStatus(observedGeneration int64, reason string) cluster.BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) {
		b.Generation = 2
		b.Status = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: observedGeneration, ExpectedPods: 8, DesiredHealthy: 7,
			Conditions: []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: reason}},
		}
	}
}

func TestHowManyPodsABudgetWants(t *testing.T) {
	const five = "a1 a1 a1 a1 a1"
	atLeast, atMost := cluster.MinAvailable, cluster.MaxUnavailable
	for why, c := range map[string]struct {
		pdbs []*policyv1.PodDisruptionBudget
		pods string
		want int
	}{
		"minAvailable":                        {budgetOf(atLeast("2")), five, 2},
		"minAvailable above the pods":         {budgetOf(atLeast("9")), five, 9},
		"a percentage of it is rounded up":    {budgetOf(atLeast("41%")), five, 3},
		"maxUnavailable":                      {budgetOf(atMost("1")), five, 4},
		"its percentage is rounded up too":    {budgetOf(atMost("21%")), five, 3},
		"maxUnavailable above the pods":       {budgetOf(atMost("9")), five, 0},
		"neither":                             {budgetOf(), five, 0},
		"pods that are not ready count":       {budgetOf(atMost("1")), "a1 a1 a1:starting :starting", 3},
		"pods that are being replaced do not": {budgetOf(atMost("1")), "a1 a1 a1:terminating a1:failed", 1},
		"nor do pods with no controller":      {budgetOf(atLeast("100%")), "a1 a1 a1:unowned", 2},
		"a current status":                    {budgetOf(atLeast("2"), withStatus(2, policyv1.SufficientPodsReason)), five, 7},
		"a status that expects no pods": {budgetOf(atMost("1"), withStatus(2, policyv1.InsufficientPodsReason), func(b *policyv1.PodDisruptionBudget) {
			b.Status.ExpectedPods = 0
		}), "a1:unowned a1:unowned a1:unowned", 2},
		"the status of an older spec":  {budgetOf(atLeast("2"), withStatus(1, policyv1.SufficientPodsReason)), five, 2},
		"a status that failed to sync": {budgetOf(atLeast("2"), withStatus(2, policyv1.SyncFailedReason)), five, 2},
	} {
		counted := NewPods(threeZones, c.pdbs, nil)
		for _, pod := range podsOn(cluster.NewReplica, "web", c.pods) {
			counted.Add(pod)
		}
		assert.Equal(t, c.want, counted.budgets.all[0].desiredHealthy(nil), why)
	}
}

func TestABudgetExpectsThePodsThatAStatefulSetLacks(t *testing.T) {
	pods := podsOn(cluster.NewStatefulPod, "web", "a1 b3 d5")
	pdbs := budgetOf(cluster.MaxUnavailable("1"))
	assert.Empty(t, losses(assessPods(pods, pdbs), lostFromBudgets))
	assert.Equal(t, "1:1 3:1 5:1 a:1 b:1 d:1", losses(assessPods(pods, pdbs, cluster.NewStatefulSet("web", 4)), lostFromBudgets))
}

func TestWhichLossesBreakABudget(t *testing.T) {
	selecting := func(selector *metav1.LabelSelector) cluster.BudgetOption {
		return func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector = selector }
	}
	evicted := func(b *policyv1.PodDisruptionBudget) {
		b.Status.DisruptedPods = map[string]metav1.Time{cluster.NewReplica("web", 0, "").Name: metav1.Now()}
	}
	two := cluster.MinAvailable("2")
	for why, c := range map[string]struct {
		pdbs       []*policyv1.PodDisruptionBudget
		pods, want string
		isBroken   bool
	}{
		"just enough are left":         {budgetOf(two), "a1 b3 d5", "", false},
		"two on one hypervisor":        {budgetOf(two), "a1 a1x b3", "1:2 a:2", false},
		"two in one zone":              {budgetOf(two), "a1 a2 b3", "a:2", false},
		"no disruption is allowed":     {budgetOf(two), "a1 b3", "1:1 3:1 a:1 b:1", false},
		"a pod is not ready":           {budgetOf(two), "a1 b3 d5:starting", "1:1 3:1 a:1 b:1", false},
		"a pod is terminating":         {budgetOf(two), "a1 b3 d5:terminating", "1:1 3:1 a:1 b:1", false},
		"a pod has been evicted":       {budgetOf(two, evicted), "d5 a1 b3", "1:1 3:1 a:1 b:1", false},
		"a pod of another namespace":   {budgetOf(two), "a1 b3 d5:elsewhere", "1:1 3:1 a:1 b:1", false},
		"unknown places outlast it":    {budgetOf(two), "a1 bare gone", "", false},
		"it is broken already":         {budgetOf(two), "a1 b3:starting", "1:1 a:1", true},
		"no pod is healthy":            {budgetOf(two), "a1:starting", "", true},
		"it has no pods":               {budgetOf(two), "", "", false},
		"no selector":                  {budgetOf(two, selecting(nil)), "a1 a1", "", false},
		"an empty selector":            {budgetOf(two, selecting(&metav1.LabelSelector{})), "a1 a1 b3:elsewhere", "1:2 a:2", false},
		"only part of a selector fits": {budgetOf(two, selecting(&metav1.LabelSelector{MatchLabels: map[string]string{"app": "web", "tier": "x"}})), "a1 a1", "", false},
	} {
		a := assessPods(podsOn(cluster.NewReplica, "web", c.pods), c.pdbs)
		assert.Equal(t, c.want, losses(a, lostFromBudgets), why)
		assert.Equal(t, c.isBroken, len(a.Shortfalls) == 1, why)
		for _, r := range a.OfHypervisors().BudgetRisks {
			assert.Equal(t, c.isBroken, r.IsAlreadyBroken, why)
		}
	}
}

func TestTheRemedyForABudgetFitsItsState(t *testing.T) {
	for needed, want := range map[string]string{"2": "^Spread its pods over more hypervisors", "3": "^It needs every pod", "4": "^Find out why"} {
		a := assessPods(podsOn(cluster.NewReplica, "web", "a1 a1 a1"), budgetOf(cluster.MinAvailable(needed)))
		assert.Regexp(t, want, a.OfHypervisors().BudgetRisks[0].Remedy)
	}
}

func TestABudgetWithAnInvalidSelectorIsNamed(t *testing.T) {
	pdbs := budgetOf(func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchLabels["app"] = "not valid" })
	assert.Equal(t, []string{"default/web"}, NewPods(threeZones, pdbs, nil).InvalidBudgets())
}
