package topology

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func budgetSelecting(t *testing.T, text string) *policyv1.PodDisruptionBudget {
	t.Helper()
	selector, err := metav1.ParseToLabelSelector(text)
	require.NoError(t, err)
	return cluster.NewBudget(text, func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector = selector })
}

func TestEachKindOfSelectorCountsAPodOnce(t *testing.T) {
	pod := cluster.NewReplica("web", 0, "a1")
	pod.Labels["blank"] = ""
	for selector, want := range map[string]int{
		"":                        1,
		"app=web":                 1,
		"app=db":                  0,
		"app in (db,web)":         1,
		"app notin (db)":          1,
		"app notin (web)":         0,
		"app":                     1,
		"tier":                    0,
		"!tier":                   1,
		"!app":                    0,
		"blank":                   1,
		"blank=":                  1,
		"app=web,blank,!tier":     1,
		"app=web,blank notin (x)": 1,
		"app=web,!blank":          0,
	} {
		b := newBudgets([]*policyv1.PodDisruptionBudget{budgetSelecting(t, selector)})
		b.add(pod, Node{})
		assert.Equal(t, want, b.all[0].selected, selector)
	}
}

func TestAPodIsTriedAgainstFewOfManyBudgets(t *testing.T) {
	pod := cluster.NewReplica("app-7", 0, "a1")
	pod.Labels["a-shared"] = "x"
	pod.Labels["z-shared"] = "x"
	pod.Labels["own-7"] = "x"
	for _, format := range []string{"app=app-%d", "a-shared=x,app=app-%d,z-shared=x", "a-shared,app in (app-%d,other)", "a-shared=x,own-%d"} {
		var pdbs []*policyv1.PodDisruptionBudget
		for i := range 1000 {
			inAnotherNamespace := budgetSelecting(t, "")
			inAnotherNamespace.Namespace = fmt.Sprint("namespace-", i)
			pdbs = append(pdbs, budgetSelecting(t, fmt.Sprintf(format, i)), inAnotherNamespace)
		}
		tried := len(newBudgets(pdbs).index.candidates(pod))
		assert.Equal(t, 1, tried, format)
	}
}
