package routes

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// FrameworkClient wraps the client of the framework's route controller, so that a refused
// write of a Node's condition gets an Event, counts in the gauge, and is retried with a
// back-off. Call Start first.
func (m *Manager) FrameworkClient(client kubernetes.Interface) kubernetes.Interface {
	return frameworkClient{Interface: client, manager: m}
}

type frameworkClient struct {
	kubernetes.Interface

	manager *Manager
}

func (c frameworkClient) CoreV1() corev1.CoreV1Interface {
	return frameworkCore{CoreV1Interface: c.Interface.CoreV1(), manager: c.manager}
}

type frameworkCore struct {
	corev1.CoreV1Interface

	manager *Manager
}

func (c frameworkCore) Nodes() corev1.NodeInterface {
	return frameworkNodes{NodeInterface: c.CoreV1Interface.Nodes(), manager: c.manager}
}

type frameworkNodes struct {
	corev1.NodeInterface

	manager *Manager
}

// PatchStatus is how the framework writes the NetworkUnavailable condition.
func (n frameworkNodes) PatchStatus(ctx context.Context, name string, body []byte) (*v1.Node, error) {
	return n.manager.conditions.write(ctx, conditionPatch{nodeName: name, body: body})
}
