// Package stateful runs a StatefulSet with an attached volume under a real kube-controller-manager
// and scheduler. The kubelets and the CSI attacher are played, as far as those two can see them.
package stateful

import (
	"context"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

const (
	// PodName is that of the StatefulSet's one pod.
	PodName = "db-0"

	volumeName v1.UniqueVolumeName = "kubernetes.io/csi/cinder.csi.openstack.org^data"
	turnPeriod                     = 500 * time.Millisecond
)

const objects = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: cinder.csi.openstack.org, volumeHandle: data}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], volumeName: data, resources: {requests: {storage: 1Gi}}}
`

// Cluster is one with the StatefulSet.
type Cluster struct{ cluster.T }

// Start starts the control plane, with some more flags for kube-controller-manager, and creates the StatefulSet.
func Start(t cluster.T, managerFlags ...string) Cluster {
	t.Helper()
	flags := []string{"--kubeconfig=" + t.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	t.Daemon("kube-scheduler", flags...)
	t.Daemon("kube-controller-manager", slices.Concat(flags, managerFlags, []string{
		"--controllers=statefulset,nodelifecycle,taint-eviction-controller,podgc,attachdetach,persistentvolume-binder",
	})...)
	t.Kubectl(objects, "apply", "--filename=-")
	c := Cluster{t}
	c.keepDoing(c.attachAndDetach)
	return c
}

// keepDoing calls turn until the test ends. A turn that fails, as by a conflict, is made up for by the next.
func (c Cluster) keepDoing(turn func(context.Context) error) {
	var group wait.Group
	c.Cleanup(group.Wait)
	group.Start(func() { wait.UntilWithContext(c.Context(), func(ctx context.Context) { _ = turn(ctx) }, turnPeriod) })
}

// attachAndDetach does what a CSI attacher does.
func (c Cluster) attachAndDetach(ctx context.Context) error {
	attachments := c.Client.StorageV1().VolumeAttachments()
	list, err := attachments.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, a := range list.Items {
		switch {
		case a.DeletionTimestamp != nil:
			a.Finalizers = nil
			_, err = attachments.Update(ctx, &a, metav1.UpdateOptions{})
		case len(a.Finalizers) == 0:
			a.Finalizers = []string{"external-attacher/cinder-csi-openstack-org"}
			_, err = attachments.Update(ctx, &a, metav1.UpdateOptions{})
		case !a.Status.Attached:
			a.Status.Attached = true
			_, err = attachments.UpdateStatus(ctx, &a, metav1.UpdateOptions{})
		}
	}
	return err
}

// Pod returns the StatefulSet's pod once it meets a condition.
func (c Cluster) Pod(condition func(*v1.Pod) bool) (pod *v1.Pod) {
	c.Helper()
	require.NoError(c, wait.PollUntilContextTimeout(c.Context(), 100*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (_ bool, err error) {
		pod, err = c.Client.CoreV1().Pods("default").Get(ctx, PodName, metav1.GetOptions{})
		return err == nil && condition(pod), nil
	}), "the pod never met the condition")
	return pod
}

// IsRunning reports whether a pod runs, which it does only with its volume attached to its Node.
func IsRunning(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodRunning }

// IsAttachedTo reports whether the volume has a VolumeAttachment to a Node.
func (c Cluster) IsAttachedTo(nodeName string) bool {
	c.Helper()
	list, err := c.Client.StorageV1().VolumeAttachments().List(c.Context(), metav1.ListOptions{})
	require.NoError(c, err)
	return slices.ContainsFunc(list.Items, func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName == nodeName })
}
