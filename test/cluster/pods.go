package cluster

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NewReplica returns a pod of a Deployment in the default namespace, as it is once it is on a Node.
func NewReplica(deployment string, index int, nodeName string) *v1.Pod {
	const hash = "5d8f7c9b64"
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: fmt.Sprint(deployment, "-", hash, "-", index), Labels: map[string]string{"app": deployment, "pod-template-hash": hash},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-" + hash, UID: "1", Controller: new(true)}},
		},
		Spec: v1.PodSpec{NodeName: nodeName, Containers: []v1.Container{{
			Name: "main", Image: "registry.example.com/" + deployment + ":v1", Args: []string{"--listen=:8080"}, Ports: []v1.ContainerPort{{ContainerPort: 8080}},
			Env:       []v1.EnvVar{{Name: "MODE", Value: "production"}},
			Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")}},
		}}},
	}
}
