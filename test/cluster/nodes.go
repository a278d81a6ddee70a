package cluster

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/retry"
	cloudapi "k8s.io/cloud-provider/api"
)

// HostIDLabel is spelt out, so that tests notice if the product's changes.
const HostIDLabel = "topology.openstack.org/host-id"

// NodeOption changes a Node before it is registered.
type NodeOption func(*v1.Node)

// NewNode returns a Node as `kubelet --cloud-provider=external` registers it.
func NewNode(name string, options ...NodeOption) *v1.Node {
	now := metav1.Now()
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelOSStable: "linux"}},
		Spec:       v1.NodeSpec{Taints: []v1.Taint{{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: v1.TaintEffectNoSchedule}}},
		Status: v1.NodeStatus{
			Addresses:  []v1.NodeAddress{{Type: v1.NodeHostName, Address: name}},
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionFalse, LastHeartbeatTime: now, LastTransitionTime: now}},
		},
	}
	for _, option := range options {
		option(node)
	}
	return node
}

// SystemUUID sets what the firmware reports, which on a VM is the server's ID.
func SystemUUID(id string) NodeOption {
	return func(n *v1.Node) { n.Status.NodeInfo.SystemUUID = id }
}

// ProviderID is the kubelet's --provider-id.
func ProviderID(id string) NodeOption { return func(n *v1.Node) { n.Spec.ProviderID = id } }

// NodeIP is the kubelet's --node-ip.
func NodeIP(ips string) NodeOption { return Annotation(cloudapi.AnnotationAlphaProvidedIPAddr, ips) }

// Annotation sets an annotation.
func Annotation(key, value string) NodeOption {
	return func(n *v1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) }
}

// Label sets a label.
func Label(key, value string) NodeOption {
	return func(n *v1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, key, value) }
}

// InternalIPs puts addresses in the status, before those that it has.
func InternalIPs(ips ...string) NodeOption {
	return func(n *v1.Node) {
		for i, ip := range ips {
			n.Status.Addresses = slices.Insert(n.Status.Addresses, i, v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip})
		}
	}
}

// ControlPlane gives a Node kubeadm's label.
func ControlPlane(n *v1.Node) { Label("node-role.kubernetes.io/control-plane", "")(n) }

// PodCIDRs sets what kube-controller-manager allocates.
func PodCIDRs(cidrs ...string) NodeOption {
	return func(n *v1.Node) {
		n.Spec.PodCIDR = cidrs[0]
		n.Spec.PodCIDRs = cidrs
	}
}

// IsRouted reports whether the route controller has declared a Node's network available.
func IsRouted(node *v1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeNetworkUnavailable && c.Status == v1.ConditionFalse
	})
}

// Untainted is a Node that was initialized before, or never asked to be.
func Untainted(n *v1.Node) { n.Spec.Taints = nil }

// Ready is a Node whose kubelet is healthy.
func Ready(n *v1.Node) {
	ready := readiness(n)
	ready.Status = v1.ConditionTrue
	ready.LastHeartbeatTime = metav1.Now()
}

func readiness(n *v1.Node) *v1.NodeCondition {
	return &n.Status.Conditions[slices.IndexFunc(n.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady })]
}

// NotReady is a Node whose kubelet has just been given up on.
func NotReady(n *v1.Node) {
	ready := readiness(n)
	ready.Status = v1.ConditionUnknown
	ready.LastTransitionTime = metav1.Now()
}

// IsSilent reports whether a Node's kubelet has been given up on.
func IsSilent(n *v1.Node) bool { return readiness(n).Status == v1.ConditionUnknown }

// Unwell is a Node whose kubelet has just reported that it is not ready.
func Unwell(n *v1.Node) {
	ready := readiness(n)
	ready.Status = v1.ConditionFalse
	ready.LastHeartbeatTime = metav1.Now()
	ready.LastTransitionTime = metav1.Now()
}

// HasTaint reports whether a Node has a taint with the key.
func HasTaint(node *v1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == key })
}

// IsWaiting reports whether a Node has the uninitialized taint.
func IsWaiting(node *v1.Node) bool { return HasTaint(node, cloudapi.TaintExternalCloudProvider) }

// IsShutDown reports whether a Node has the shutdown taint.
func IsShutDown(node *v1.Node) bool { return HasTaint(node, cloudapi.TaintNodeShutdown) }

// IsOutOfService reports whether a Node has the out-of-service taint, whoever set it.
func IsOutOfService(node *v1.Node) bool { return HasTaint(node, v1.TaintNodeOutOfService) }

// IsInService is the opposite of IsOutOfService.
func IsInService(node *v1.Node) bool { return !IsOutOfService(node) }

// OutOfService adds that taint with a value: "nodeshutdown" as people do, or "openstack-ccm" as the controller does.
func OutOfService(value string) NodeOption {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: v1.TaintNodeOutOfService, Value: value, Effect: v1.TaintEffectNoExecute, TimeAdded: new(metav1.Now())})
	}
}

// HasLabel returns the condition that a Node has a label.
func HasLabel(key, value string) func(*v1.Node) bool {
	return func(node *v1.Node) bool { return node.Labels[key] == value }
}

// IsInitialized reports whether a Node has lost the taint and has an IP address.
func IsInitialized(node *v1.Node) bool {
	return !IsWaiting(node) && slices.ContainsFunc(node.Status.Addresses, func(a v1.NodeAddress) bool { return a.Type != v1.NodeHostName })
}

// Addresses returns a Node's addresses as "Type address".
func Addresses(node *v1.Node) []string {
	var addresses []string
	for _, a := range node.Status.Addresses {
		addresses = append(addresses, string(a.Type)+" "+a.Address)
	}
	return addresses
}

// Await polls until the condition holds, for at most two minutes.
func Await(ctx context.Context, condition wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, condition)
}

// AwaitNode returns the Node once it meets the condition, or as it was last seen.
func (c *Cluster) AwaitNode(ctx context.Context, name string, condition func(*v1.Node) bool) (node *v1.Node, err error) {
	err = Await(ctx, func(ctx context.Context) (bool, error) {
		node, err = c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		return err == nil && condition(node), err
	})
	return node, err
}

// Events returns the Events of a Node that have a reason, or any if it is empty.
func Events(ctx context.Context, client kubernetes.Interface, nodeName, reason string) ([]v1.Event, error) {
	list, err := client.CoreV1().Events("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(e v1.Event) bool {
		return e.InvolvedObject.Name != nodeName || reason != "" && e.Reason != reason
	}), nil
}

// AwaitEvent returns a Node's first Event with the reason, once there is one.
func (c *Cluster) AwaitEvent(ctx context.Context, nodeName, reason string) (event v1.Event, err error) {
	err = Await(ctx, func(ctx context.Context) (bool, error) {
		events, err := Events(ctx, c.Client, nodeName, reason)
		if len(events) > 0 {
			event = events[0]
		}
		return len(events) > 0, err
	})
	return event, err
}

// WatchNodes delivers every version of every Node after a resource version.
func (c *Cluster) WatchNodes(ctx context.Context, resourceVersion string) (watch.Interface, error) {
	return watchtools.NewRetryWatcherWithContext(ctx, resourceVersion, &cache.ListWatch{WatchFuncWithContext: c.Client.CoreV1().Nodes().Watch})
}

// MarkNotReady does what the control plane does when a kubelet falls silent.
func (c *Cluster) MarkNotReady(ctx context.Context, name string) error {
	return c.UpdateNodeStatus(ctx, name, NotReady)
}

// UpdateNodeStatus changes a Node's status, as its kubelet or the control plane would.
func (c *Cluster) UpdateNodeStatus(ctx context.Context, name string, change NodeOption) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			change(node)
			_, err = c.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
}
