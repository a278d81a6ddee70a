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

// QuorumRisk is a hypervisor whose loss leaves no majority of the control plane.
type QuorumRisk struct {
	Hypervisor string   `json:"hypervisor"`
	Nodes      []string `json:"nodes"`
	// Of is the size of the control plane.
	Of int `json:"of"`
}

// QuorumRisks returns the hypervisors that hold half of the control plane or more.
// It assumes that each control-plane Node runs an etcd member.
func QuorumRisks(nodes []Node) []QuorumRisk {
	controlPlane := where(nodes, func(n Node) bool { return n.IsControlPlane })
	byHost := map[host][]Node{}
	for _, n := range controlPlane {
		byHost[n.host] = append(byHost[n.host], n)
	}
	risks := []QuorumRisk{}
	for h, lost := range byHost {
		if h.id != "" && 2*(len(controlPlane)-len(lost)) <= len(controlPlane) {
			risks = append(risks, QuorumRisk{Hypervisor: h.id, Nodes: names(lost), Of: len(controlPlane)})
		}
	}
	slices.SortFunc(risks, func(a, b QuorumRisk) int { return cmp.Compare(a.Hypervisor, b.Hypervisor) })
	return risks
}

// WorkloadRisk is a workload whose replicas are all on one hypervisor.
type WorkloadRisk struct {
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Replicas   int    `json:"replicas"`
	Hypervisor string `json:"hypervisor"`
	// Constraint would spread them.
	Constraint v1.TopologySpreadConstraint `json:"constraint"`
}

type workloadName struct{ namespace, kind, name string }

type workload struct {
	replicas int
	first    Node
	// mayBeSpread is set by a second hypervisor, or by one that is unknown.
	mayBeSpread bool
	// labels are those that every replica has.
	labels map[string]string
}

// Workloads takes pods one at a time, so that they need not all be in memory.
type Workloads struct {
	nodes  map[string]Node
	byName map[workloadName]*workload
}

// NewWorkloads returns an empty set.
func NewWorkloads(nodes []Node) *Workloads {
	w := &Workloads{nodes: map[string]Node{}, byName: map[workloadName]*workload{}}
	for _, n := range nodes {
		w.nodes[n.Name] = n
	}
	return w
}

// Add counts a pod, if it is a replica that is placed and has not ended.
func (w *Workloads) Add(pod *v1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	hasEnded := pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed || pod.DeletionTimestamp != nil
	if owner == nil || slices.Contains([]string{"DaemonSet", "Node", "Job"}, owner.Kind) || pod.Spec.NodeName == "" || hasEnded {
		return
	}
	name := workloadName{namespace: pod.Namespace, kind: owner.Kind, name: owner.Name}
	if deployment, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		name.kind = "Deployment"
		name.name = deployment
	}
	node := w.nodes[pod.Spec.NodeName]
	seen := w.byName[name]
	if seen == nil {
		seen = &workload{first: node, labels: maps.Clone(pod.Labels)}
		delete(seen.labels, appsv1.DefaultDeploymentUniqueLabelKey)
		delete(seen.labels, appsv1.ControllerRevisionHashLabelKey)
		w.byName[name] = seen
	}
	seen.replicas++
	seen.mayBeSpread = seen.mayBeSpread || node.host.id == "" || node.host != seen.first.host
	maps.DeleteFunc(seen.labels, func(key, value string) bool { return pod.Labels[key] != value })
}

// Risks returns the workloads that are on one hypervisor, those with the most replicas first.
func (w *Workloads) Risks() []WorkloadRisk {
	risks := []WorkloadRisk{}
	for name, seen := range w.byName {
		if seen.replicas < 2 || seen.mayBeSpread {
			continue
		}
		risks = append(risks, WorkloadRisk{
			Namespace:  name.namespace,
			Kind:       name.kind,
			Name:       name.name,
			Replicas:   seen.replicas,
			Hypervisor: seen.first.host.id,
			Constraint: v1.TopologySpreadConstraint{
				MaxSkew:           1,
				TopologyKey:       seen.first.hostKey,
				WhenUnsatisfiable: v1.DoNotSchedule,
				NodeTaintsPolicy:  new(v1.NodeInclusionPolicyHonor),
				LabelSelector:     &metav1.LabelSelector{MatchLabels: seen.labels},
			},
		})
	}
	slices.SortFunc(risks, func(a, b WorkloadRisk) int {
		return cmp.Or(b.Replicas-a.Replicas, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return risks
}
