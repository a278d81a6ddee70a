package main

import (
	"crypto/sha256"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// imagesPerNode is the most that a kubelet reports by default.
	imagesPerNode = 50
	// labelsPerNode does not count the controller's own.
	labelsPerNode  = 30
	volumesPerNode = 4
)

// withRealSize returns a copy of a Node with all that a busy kubelet and the usual
// add-ons put in one. The API server adds the managedFields.
func withRealSize(node *v1.Node) *v1.Node {
	node = node.DeepCopy()
	for i := 0; len(node.Labels) < labelsPerNode; i++ {
		node.Labels[fmt.Sprintf("feature.node.kubernetes.io/cpu-cpuid.FEATURE%02d", i)] = "true"
	}
	for key, value := range map[string]string{
		"cluster.x-k8s.io/cluster-name":                          "prod",
		"cluster.x-k8s.io/cluster-namespace":                     "default",
		"cluster.x-k8s.io/machine":                               node.Name,
		"cluster.x-k8s.io/owner-kind":                            "MachineSet",
		"cluster.x-k8s.io/owner-name":                            "prod-md-0-7f9c4",
		"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf(`{"cinder.csi.openstack.org":"%.18x"}`, digest(node.Name)),
		"node.alpha.kubernetes.io/ttl":                           "0",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
	} {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	fillStatus(&node.Status, node.Name)
	return node
}

func fillStatus(status *v1.NodeStatus, name string) {
	status.Capacity = v1.ResourceList{
		v1.ResourceCPU:              resource.MustParse("16"),
		v1.ResourceMemory:           resource.MustParse("65838124Ki"),
		v1.ResourceEphemeralStorage: resource.MustParse("101430960Ki"),
		v1.ResourcePods:             resource.MustParse("110"),
		"hugepages-1Gi":             resource.MustParse("0"),
		"hugepages-2Mi":             resource.MustParse("0"),
	}
	status.Allocatable = status.Capacity
	status.DaemonEndpoints.KubeletEndpoint.Port = 10250
	status.NodeInfo = v1.NodeSystemInfo{
		SystemUUID: status.NodeInfo.SystemUUID, MachineID: fmt.Sprintf("%.16x", digest(name)), BootID: fmt.Sprintf("%.18x", digest(name)),
		KernelVersion: "6.8.0-79-generic", OSImage: "Ubuntu 24.04.3 LTS", ContainerRuntimeVersion: "containerd://2.1.4",
		KubeletVersion: "v1.37.0", OperatingSystem: "linux", Architecture: "amd64",
	}
	now := metav1.Now()
	for _, kind := range []v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure} {
		status.Conditions = append(status.Conditions, v1.NodeCondition{
			Type: kind, Status: v1.ConditionFalse, LastHeartbeatTime: now, LastTransitionTime: now,
			Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind),
		})
	}
	for i := range imagesPerNode {
		repository := fmt.Sprintf("registry.example.com/platform/team-%d/service-%d", i%7, i)
		status.Images = append(status.Images, v1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", repository, digest(repository)), repository + ":v1.24.3"},
			SizeBytes: 100 << 20,
		})
	}
	for i := range volumesPerNode {
		volume := v1.UniqueVolumeName(fmt.Sprintf("kubernetes.io/csi/cinder.csi.openstack.org^%.18x", digest(fmt.Sprint(name, i))))
		status.VolumesInUse = append(status.VolumesInUse, volume)
		status.VolumesAttached = append(status.VolumesAttached, v1.AttachedVolume{Name: volume})
	}
}

func digest(text string) [sha256.Size]byte { return sha256.Sum256([]byte(text)) }

// heartbeat posts a Node's status as its kubelet does when nothing has changed.
func (r *run) heartbeat(name string) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, metav1.Now().ToUnstructured())
	_, err := r.cluster.Client.CoreV1().Nodes().Patch(r.ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
	return err
}
