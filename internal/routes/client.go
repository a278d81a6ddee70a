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
func (r *Routers) FrameworkClient(client kubernetes.Interface) kubernetes.Interface {
	return reconcile.WithNodes(client, frameworkNodes{NodeInterface: client.CoreV1().Nodes(), routers: r})
}

type frameworkNodes struct {
	corev1.NodeInterface

	routers *Routers
}

// PatchStatus is how the framework writes the NetworkUnavailable condition. That of a Node
// which is left alone rests on routes that ListRoutes has made up, so it is not sent.
func (n frameworkNodes) PatchStatus(ctx context.Context, name string, body []byte) (*v1.Node, error) {
	if n.routers.isLeftAlone(name) {
		return n.routers.cluster.Nodes.Get(name)
	}
	return n.routers.conditions.write(ctx, conditionPatch{nodeName: name, body: body})
}
