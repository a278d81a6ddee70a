package cluster

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NewStatefulSet returns one in the default namespace, whose pods are those of NewStatefulPod.
func NewStatefulSet(name string, replicas int32) *appsv1.StatefulSet {
	pod := NewStatefulPod(name, 0, "")
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}, Spec: pod.Spec},
		},
	}
}

// NewStatefulPod is NewReplica for a StatefulSet.
func NewStatefulPod(set string, ordinal int, nodeName string) *v1.Pod {
	pod := NewReplica(set, ordinal, nodeName)
	pod.Name = fmt.Sprint(set, "-", ordinal)
	pod.Labels = map[string]string{"app": set, appsv1.StatefulSetPodNameLabel: pod.Name}
	pod.OwnerReferences[0].Kind = "StatefulSet"
	pod.OwnerReferences[0].Name = set
	return pod
}

// BudgetOption changes a PodDisruptionBudget.
type BudgetOption func(*policyv1.PodDisruptionBudget)

// NewBudget returns a PodDisruptionBudget in the default namespace, for the pods of the workload with the same name.
func NewBudget(name string, options ...BudgetOption) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}},
	}
	for _, option := range options {
		option(budget)
	}
	return budget
}

// MinAvailable takes a value such as "2" or "50%".
func MinAvailable(value string) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.Parse(value)) }
}

// MaxUnavailable takes a value such as "2" or "50%".
func MaxUnavailable(value string) BudgetOption {
	return func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.Parse(value)) }
}

// ReadyPod gives a pod the status of one that runs and is ready, and returns it.
func ReadyPod(pod *v1.Pod) *v1.Pod {
	pod.Status.Phase = v1.PodRunning
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	return pod
}

// RunPod creates a pod, and reports it ready as its kubelet would.
func (c *Cluster) RunPod(ctx context.Context, pod *v1.Pod) error {
	api := c.Client.CoreV1().Pods(pod.Namespace)
	created, err := api.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = api.UpdateStatus(ctx, ReadyPod(created), metav1.UpdateOptions{})
	return err
}
