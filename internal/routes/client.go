package routes

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
)

// FrameworkClient wraps the client of the framework's route controller, so that a refused
// write of a Node's condition gets an Event, counts in the gauge, and is retried with a
// back-off. Call Start first.
func (c *Controller) FrameworkClient(client kubernetes.Interface) kubernetes.Interface {
	return reconcile.WithNodes(client, frameworkNodes{NodeInterface: client.CoreV1().Nodes(), controller: c})
}

type frameworkNodes struct {
	corev1.NodeInterface

	controller *Controller
}

// PatchStatus is how the framework writes the NetworkUnavailable condition.
func (n frameworkNodes) PatchStatus(ctx context.Context, name string, body []byte) (*v1.Node, error) {
	return n.controller.conditions.write(ctx, conditionPatch{nodeName: name, body: body})
}
