package cloudprovider

import (
	"unique"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/outofservice"
)

// trimNode makes a Node small enough to cache thousands. It drops the fields that nothing reads. Those are
// not lost by a write: an update of a Node ignores its status and keeps its managed fields, and the status is only patched.
func trimNode(obj any) (any, error) {
	node, isNode := obj.(*v1.Node)
	if !isNode {
		return obj, nil
	}
	node.ManagedFields = nil
	node.Labels = internAll(node.Labels)
	node.Annotations = internAll(node.Annotations)
	status := v1.NodeStatus{Addresses: node.Status.Addresses, NodeInfo: v1.NodeSystemInfo{SystemUUID: node.Status.NodeInfo.SystemUUID}}
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady || condition.Type == v1.NodeNetworkUnavailable {
			status.Conditions = append(status.Conditions, condition)
		}
	}
	if outofservice.HasOurTaint(node) {
		status.VolumesAttached = node.Status.VolumesAttached
	}
	node.Status = status
	return node, nil
}

// internAll returns a copy that shares its strings with those of other Nodes, which have nearly the same labels.
func internAll(items map[string]string) map[string]string {
	if items == nil {
		return nil
	}
	interned := make(map[string]string, len(items))
	for key, value := range items {
		interned[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return interned
}
