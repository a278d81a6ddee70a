package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkloadRisk is a workload whose replicas, or whose ready replicas, are all on one hypervisor or in one zone.
type WorkloadRisk struct {
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Replicas   int    `json:"replicas"`
	Hypervisor string `json:"hypervisor,omitempty"`
	// Constraint would spread them.
	Constraint v1.TopologySpreadConstraint `json:"constraint"`
	// NotReady is how many other replicas there are. It is zero if the loss takes all that are placed.
	NotReady int `json:"notReady,omitempty"`
}

type workloadName struct{ namespace, kind, name string }

type workload struct {
	// replicas are those that are placed on a Node.
	replicas, ready tally
	unplaced        int
	// hostKey is the label that has the host ID on the first replica's Node.
	hostKey string
	// labels are those that every replica has.
	labels map[string]string
}

type workloads map[workloadName]*workload

// add counts a pod, if it is a replica.
func (w workloads) add(pod *v1.Pod, node Node) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || slices.Contains([]string{"DaemonSet", "Node", "Job"}, owner.Kind) {
		return
	}
	name := workloadName{namespace: pod.Namespace, kind: owner.Kind, name: owner.Name}
	if deployment, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		name.kind = "Deployment"
		name.name = deployment
	}
	seen := w[name]
	if seen == nil {
		seen = &workload{labels: maps.Clone(pod.Labels)}
		delete(seen.labels, appsv1.DefaultDeploymentUniqueLabelKey)
		delete(seen.labels, appsv1.ControllerRevisionHashLabelKey)
		w[name] = seen
	}
	if pod.Spec.NodeName == "" {
		seen.unplaced++
		return
	}
	seen.hostKey = cmp.Or(seen.hostKey, node.hostKey)
	seen.replicas.add(node)
	if isReady(pod) {
		seen.ready.add(node)
	}
	maps.DeleteFunc(seen.labels, func(key, value string) bool { return pod.Labels[key] != value })
}

func (a *Assessment) addWorkloads(all workloads) {
	for name, w := range all {
		add := func(d Domain, lost, notReady int) {
			risks := a.at(d)
			risks.WorkloadRisks = append(risks.WorkloadRisks, WorkloadRisk{
				Namespace:  name.namespace,
				Kind:       name.kind,
				Name:       name.name,
				Replicas:   lost,
				Hypervisor: d.Hypervisor,
				Constraint: w.constraintAgainst(d),
				NotReady:   notReady,
			})
		}
		var takenWhole map[Domain]int
		if w.replicas.total >= 2 {
			takenWhole = w.replicas.holdingAll()
		}
		for d, lost := range takenWhole {
			add(d, lost, 0)
		}
		notReady := w.replicas.total + w.unplaced - w.ready.total
		for d, lost := range w.ready.holdingAll() {
			if notReady > 0 && takenWhole[d] == 0 {
				add(d, lost, notReady)
			}
		}
	}
}

// constraintAgainst returns the constraint that would spread the replicas beyond a Domain.
func (w *workload) constraintAgainst(d Domain) v1.TopologySpreadConstraint {
	key := w.hostKey
	if d.IsZone() {
		key = v1.LabelTopologyZone
	}
	return v1.TopologySpreadConstraint{
		MaxSkew:           1,
		TopologyKey:       key,
		WhenUnsatisfiable: v1.DoNotSchedule,
		NodeTaintsPolicy:  new(v1.NodeInclusionPolicyHonor),
		LabelSelector:     &metav1.LabelSelector{MatchLabels: w.labels},
	}
}
