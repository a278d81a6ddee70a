package reconcile

import (
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// WithNodes returns a client that differs from another only in CoreV1().Nodes().
// It is how we see the writes of the framework's controllers, which only log those that fail.
func WithNodes(client kubernetes.Interface, nodes corev1.NodeInterface) kubernetes.Interface {
	return clientWithCore{Interface: client, core: coreWithNodes{CoreV1Interface: client.CoreV1(), nodes: nodes}}
}

type clientWithCore struct {
	kubernetes.Interface

	core corev1.CoreV1Interface
}

func (c clientWithCore) CoreV1() corev1.CoreV1Interface { return c.core }

type coreWithNodes struct {
	corev1.CoreV1Interface

	nodes corev1.NodeInterface
}

func (c coreWithNodes) Nodes() corev1.NodeInterface { return c.nodes }
