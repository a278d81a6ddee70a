package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestWhichLossesTakeTheMajorityOfAStatefulSet(t *testing.T) {
	for why, c := range map[string]struct {
		replicas, firstOrdinal int32
		pods, want             string
		isBroken               bool
	}{
		"three zones":                {3, 0, "a1 b3 d5", "", false},
		"two of three on one host":   {3, 0, "a1 a1x b3", "1:2 a:2", false},
		"two of three in one zone":   {3, 0, "a1 a2 b3", "a:2", false},
		"two of five":                {5, 0, "a1 a1 b3 b3 d5", "", false},
		"half is no majority":        {4, 0, "a1 a1 b3 d5", "1:2 a:2", false},
		"one of two":                 {2, 0, "a1 b3", "1:1 3:1 a:1 b:1", false},
		"a single replica":           {1, 0, "a1", "", false},
		"scaled to zero":             {0, 0, "", "", false},
		"a replica is missing":       {5, 0, "a1 a1 b3 d5", "1:2 a:2", false},
		"a replica is not ready":     {3, 0, "a1 b3 d5:starting", "1:1 3:1 a:1 b:1", false},
		"a replica is terminating":   {3, 0, "a1 b3 d5:terminating", "1:1 3:1 a:1 b:1", false},
		"another group's pod":        {3, 0, "a1 b3 d5:foreign", "1:1 3:1 a:1 b:1", false},
		"another namespace's pod":    {3, 0, "a1 b3 d5:elsewhere", "1:1 3:1 a:1 b:1", false},
		"it is being scaled down":    {3, 0, "a1 a1 b3 d5 d5", "1:2 a:2", false},
		"its ordinals start at two":  {3, 2, "d5 d5 a1 a1 b3", "1:2 a:2", false},
		"unknown places outlast it":  {3, 0, "a1 bare bare", "", false},
		"it has no majority already": {3, 0, "a1 b3:starting", "1:1 a:1", true},
		"it has no pods":             {3, 0, "", "", true},
	} {
		set := cluster.NewStatefulSet("db", c.replicas)
		set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: c.firstOrdinal}
		a := assessPods(podsOn(cluster.NewStatefulPod, "db", c.pods), nil, set)
		assert.Equal(t, c.want, losses(a, func(risks Risks) (lost []int) {
			for _, r := range risks.StatefulSetRisks {
				assert.Equal(t, c.isBroken, r.IsAlreadyBroken, why)
				lost = append(lost, r.Lost)
			}
			return lost
		}), why)
		assert.Equal(t, c.isBroken, len(a.Shortfalls) == 1, why)
	}
}

func TestTheRemedyForAStatefulSetFitsItsState(t *testing.T) {
	for _, c := range []struct {
		replicas   int32
		pods, want string
	}{
		{3, "a1 a1 b3", "no hypervisor has half"},
		{2, "a1 b3", "run three replicas"},
		{3, "a1 b3 d5:starting", "missing or not ready"},
		{5, "a1 a1", "missing or not ready"},
	} {
		a := assessPods(podsOn(cluster.NewStatefulPod, "db", c.pods), nil, cluster.NewStatefulSet("db", c.replicas))
		assert.Contains(t, a.OfHypervisors().StatefulSetRisks[0].Remedy, c.want, c.pods)
	}
}
