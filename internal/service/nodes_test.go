package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

func TestWhichChangesToANodeMatter(t *testing.T) {
	excluded := func(value string) func(*v1.Node) {
		return func(n *v1.Node) { n.Labels[v1.LabelNodeExcludeBalancers] = value }
	}
	tainted := func(key string) func(*v1.Node) {
		return func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: key, Effect: v1.TaintEffectNoSchedule}} }
	}
	notReady := func(n *v1.Node) {
		n.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionFalse}}
	}
	for name, c := range map[string]struct {
		edit                func(*v1.Node)
		isEligible, matters bool
	}{
		"not ready":               {notReady, true, false},
		"cordoned":                {func(n *v1.Node) { n.Spec.Unschedulable = true }, true, false},
		"any label":               {func(n *v1.Node) { n.Labels["pool"] = "web" }, true, true},
		"another address":         {func(n *v1.Node) { n.Status.Addresses[0].Address = "10.0.0.2" }, true, true},
		"uninitialized":           {tainted(cloudproviderapi.TaintExternalCloudProvider), true, true},
		"excluded":                {excluded("true"), false, true},
		"excluded, as by kubeadm": {excluded(""), false, true},
		"not excluded":            {excluded("false"), true, true},
		"about to be scaled down": {tainted("ToBeDeletedByClusterAutoscaler"), false, true},
		"being deleted":           {func(n *v1.Node) { n.DeletionTimestamp = &metav1.Time{} }, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			before := &v1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{}},
				Status:     v1.NodeStatus{Addresses: []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: "10.0.0.1"}}},
			}
			after := before.DeepCopy()
			c.edit(after)
			assert.Equal(t, c.isEligible, isEligible(after))
			assert.Equal(t, c.matters, canChangeMembers(before, after))
		})
	}
}
