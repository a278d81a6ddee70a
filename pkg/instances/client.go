package instances

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/addresses"
	"github.com/openstack-ccm/openstack-ccm/internal/node/initialize"
	"github.com/openstack-ccm/openstack-ccm/internal/node/lifecycle"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// NodeControllerClient wraps the client of the framework's node controller, which only
// logs a write that fails. Through this client, a refused write gets an Event, counts
// in a gauge, and is retried with a back-off. Call StartInitializing first.
func (i *Instances) NodeControllerClient(client kubernetes.Interface) kubernetes.Interface {
	return reconcile.WithNodes(client, nodeControllerNodes{NodeInterface: client.CoreV1().Nodes(), initialize: i.initialize, addresses: i.addresses})
}

// LifecycleControllerClient is NodeControllerClient for the framework's lifecycle
// controller. Call StartLifecycle first.
func (i *Instances) LifecycleControllerClient(client kubernetes.Interface) kubernetes.Interface {
	return reconcile.WithNodes(client, lifecycleControllerNodes{NodeInterface: client.CoreV1().Nodes(), lifecycle: i.lifecycle})
}

type nodeControllerNodes struct {
	corev1.NodeInterface

	initialize *initialize.Controller
	addresses  *addresses.Controller
}

// Update is how the framework initializes a Node.
func (n nodeControllerNodes) Update(ctx context.Context, node *v1.Node, options metav1.UpdateOptions) (*v1.Node, error) {
	var updated *v1.Node
	err := n.initialize.WriteForFramework(node, func() (err error) {
		updated, err = n.NodeInterface.Update(ctx, node, options)
		return err
	})
	return updated, err
}

// Patch of the status is how the framework writes addresses. Its only other patch copies
// a beta label over the current one. That is not reported here: the label controller
// writes the same label, and reports its refusal.
func (n nodeControllerNodes) Patch(ctx context.Context, name string, kind types.PatchType, body []byte, options metav1.PatchOptions, subresources ...string) (*v1.Node, error) {
	if !slices.Contains(subresources, "status") {
		return n.NodeInterface.Patch(ctx, name, kind, body, options, subresources...)
	}
	var patched *v1.Node
	err := n.addresses.WriteForFramework(name, func() (err error) {
		patched, err = n.NodeInterface.Patch(ctx, name, kind, body, options, subresources...)
		return err
	})
	return patched, err
}

type lifecycleControllerNodes struct {
	corev1.NodeInterface

	lifecycle *lifecycle.Controller
}

// Patch is how the framework adds and removes the shutdown taint.
func (n lifecycleControllerNodes) Patch(ctx context.Context, name string, kind types.PatchType, body []byte, options metav1.PatchOptions, subresources ...string) (*v1.Node, error) {
	var patched *v1.Node
	err := n.lifecycle.WriteForFramework(name, func() (err error) {
		patched, err = n.NodeInterface.Patch(ctx, name, kind, body, options, subresources...)
		return err
	})
	return patched, err
}

// Delete names the UID, where the framework goes by name: a new Node may have that name by now.
func (n lifecycleControllerNodes) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return n.lifecycle.DeleteForFramework(name, func(uid types.UID) error {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
		return n.NodeInterface.Delete(ctx, name, options)
	})
}
