package outofservice

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// taintValue marks the taint as ours. Kubernetes goes by the key alone, and people write "nodeshutdown".
	// Nodes keep it across releases.
	taintValue = "openstack-ccm"

	sparingAnnotation = "node.openstack.org/prevent-out-of-service"
)

func isOurs(taint v1.Taint) bool {
	return taint.Key == v1.TaintNodeOutOfService && taint.Value == taintValue
}

// ourTaint returns the taint that we set on a Node, if it has one.
func ourTaint(node *v1.Node) (_ v1.Taint, isSet bool) {
	i := slices.IndexFunc(node.Spec.Taints, isOurs)
	if i < 0 {
		return v1.Taint{}, false
	}
	return node.Spec.Taints[i], true
}

// HasOurTaint reports whether a Node has an out-of-service taint that we set.
func HasOurTaint(node *v1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, isOurs) }

func addTaint(node *v1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, v1.Taint{
		Key: v1.TaintNodeOutOfService, Value: taintValue, Effect: v1.TaintEffectNoExecute, TimeAdded: new(metav1.Now()),
	})
}

func liftTaint(node *v1.Node) { node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurs) }

// isSpared reports whether a Node's annotation forbids the taint. Any value but "false" does.
func isSpared(node *v1.Node) bool {
	value, isSet := node.Annotations[sparingAnnotation]
	return isSet && !strings.EqualFold(value, "false")
}
