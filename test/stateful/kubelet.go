package stateful

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// Kubelet plays one for the StatefulSet's pod.
type Kubelet struct {
	// IsOff stops all that it does.
	IsOff atomic.Bool
	// KeepsMount is a pod that is slow to end: the kubelet reports, but neither confirms its deletion nor unmounts its volume.
	KeepsMount atomic.Bool

	cluster Cluster
	name    string
}

// Join registers a Node, and plays its kubelet until the test ends.
func (c Cluster) Join(name string, options ...cluster.NodeOption) *Kubelet {
	c.Helper()
	c.Register(name, append(options, cluster.Ready, cluster.Annotation("volumes.kubernetes.io/controller-managed-attach-detach", "true"), func(n *v1.Node) {
		n.Status.Allocatable = v1.ResourceList{v1.ResourcePods: resource.MustParse("10")}
	})...)
	c.Kubectl(fmt.Sprintf(`{"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": %q},
		"spec": {"drivers": [{"name": "cinder.csi.openstack.org", "nodeID": %[1]q}]}}`, name), "create", "--filename=-")
	k := &Kubelet{cluster: c, name: name}
	c.keepDoing(k.turn)
	return k
}

func (k *Kubelet) turn(ctx context.Context) error {
	if k.IsOff.Load() {
		return nil
	}
	if err := k.renewLease(ctx); err != nil {
		return err
	}
	pods := k.cluster.Client.CoreV1().Pods("default")
	pod, err := pods.Get(ctx, PodName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	hasPod := err == nil && pod.Spec.NodeName == k.name
	node, err := k.report(ctx, hasPod || k.KeepsMount.Load())
	if err != nil || !hasPod || k.KeepsMount.Load() {
		return err
	}

	if pod.DeletionTimestamp != nil {
		return pods.Delete(ctx, PodName, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	isAttached := slices.ContainsFunc(node.Status.VolumesAttached, func(v v1.AttachedVolume) bool { return v.Name == volumeName })
	if isAttached && !IsRunning(pod) {
		pod.Status.Phase = v1.PodRunning
		pod.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "db", State: v1.ContainerState{Running: &v1.ContainerStateRunning{}}}}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	return err
}

func (k *Kubelet) renewLease(ctx context.Context) error {
	leases := k.cluster.Client.CoordinationV1().Leases(v1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, k.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.name}}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	lease.Spec.RenewTime = new(metav1.NowMicro())
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// report writes the Node's status if it has changed, and returns the Node.
func (k *Kubelet) report(ctx context.Context, usesVolume bool) (*v1.Node, error) {
	nodes := k.cluster.Client.CoreV1().Nodes()
	before, err := nodes.Get(ctx, k.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	node := before.DeepCopy()
	if cluster.IsSilent(node) {
		cluster.Ready(node)
	}
	node.Status.VolumesInUse = nil
	if usesVolume {
		node.Status.VolumesInUse = []v1.UniqueVolumeName{volumeName}
	}
	if equality.Semantic.DeepEqual(before, node) {
		return node, nil
	}
	return nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
}
