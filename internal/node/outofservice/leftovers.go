package outofservice

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
)

// leftovers are what a Node still has from before it got the taint.
type leftovers struct {
	// oldPods are the pods that the taint evicts, as namespace/name.
	oldPods []string
	// claimsInUse counts the volumes of the pods that tolerate the taint. Those stay attached.
	claimsInUse int
	attachments []attachment
	// volumesInStatus counts those that the Node's own status has as attached.
	volumesInStatus int
	// forbidden names the resources that may not be listed.
	forbidden []string
}

type attachment struct {
	name        string
	isDetaching bool
}

// hasOldVolumes goes by numbers, since matching a pod to its attachments would take the right to read claims.
func (l leftovers) hasOldVolumes() bool {
	if slices.ContainsFunc(l.attachments, func(a attachment) bool { return a.isDetaching }) {
		return true
	}
	return max(len(l.attachments), l.volumesInStatus) > l.claimsInUse
}

// leftoverReader lists and does not watch, since it is needed only for the moments after a Node returns.
type leftoverReader struct {
	client kubernetes.Interface
	// attachmentLists are shared, since the API server cannot select attachments by Node.
	attachmentLists coalesce.Group[map[string][]attachment]
}

// read does without what it may not list.
func (r *leftoverReader) read(ctx context.Context, node *v1.Node, taint v1.Taint) (leftovers, error) {
	left := leftovers{volumesInStatus: len(node.Status.VolumesAttached)}
	pods, err := r.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()})
	switch {
	case apierrors.IsForbidden(err):
		left.forbidden = append(left.forbidden, "pods")
	case err != nil:
		return leftovers{}, fmt.Errorf("listing its pods: %w", err)
	default:
		for i := range pods.Items {
			left.addPod(&pods.Items[i], taint)
		}
	}
	if len(left.oldPods) > 0 {
		slices.Sort(left.oldPods)
		return left, nil
	}

	byNode, err := r.attachmentLists.Do(ctx, "", func() (map[string][]attachment, error) { return r.listAttachments(context.WithoutCancel(ctx)) })
	switch {
	case apierrors.IsForbidden(err):
		left.forbidden = append(left.forbidden, "volumeattachments")
	case err != nil:
		return leftovers{}, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	left.attachments = byNode[node.Name]
	return left, nil
}

func (l *leftovers) addPod(pod *v1.Pod, taint v1.Taint) {
	_, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	if isMirror || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed {
		return // Kubernetes does not run the first, and never runs the others again.
	}
	if pod.DeletionTimestamp != nil || !corev1helpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, false) {
		l.oldPods = append(l.oldPods, pod.Namespace+"/"+pod.Name)
		return
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil {
			l.claimsInUse++
		}
	}
}

// listAttachments returns all the attachments, by the name of their Node.
func (r *leftoverReader) listAttachments(ctx context.Context) (map[string][]attachment, error) {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.client.StorageV1().VolumeAttachments().List(ctx, options)
	})
	byNode := map[string][]attachment{}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		a := item.(*storagev1.VolumeAttachment)
		byNode[a.Spec.NodeName] = append(byNode[a.Spec.NodeName], attachment{name: a.Name, isDetaching: a.DeletionTimestamp != nil})
		return nil
	})
	return byNode, err
}
