package instances

import (
	"context"
	"encoding/json"
	"reflect"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodework"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// repairDelay leaves the framework time to write the addresses itself.
const repairDelay = 5 * time.Second

// repairs writes the addresses of Nodes that were left without them. The
// framework tries once, and then not until its next refresh.
type repairs struct {
	resolver func() *resolve.Resolver
	nodes    corelisters.NodeLister
	client   kubernetes.Interface
	queue    workqueue.TypedDelayingInterface[string]
}

func startRepairs(ctx context.Context, resolver func() *resolve.Resolver, nodes corelisters.NodeLister, client kubernetes.Interface) *repairs {
	r := &repairs{resolver: resolver, nodes: nodes, client: client, queue: workqueue.NewTypedDelayingQueue[string]()}
	go nodework.Serve(ctx, r.queue, func(name string) {
		started := time.Now()
		if err := r.repair(ctx, name); resolve.IsTransient(err) && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot repair a Node's addresses", "node", name)
			r.queue.AddAfter(name, time.Until(nodework.NextRetry(time.Time{}, started)))
		}
	})
	go r.followConfiguration(ctx)
	return r
}

// followConfiguration applies a new [Networking] without waiting for a refresh.
func (r *repairs) followConfiguration(ctx context.Context) {
	for current := r.resolver(); ; {
		select {
		case <-ctx.Done():
			return
		case <-current.Replaced:
		}
		before := current.Config.Networking
		if current = r.resolver(); !reflect.DeepEqual(before, current.Config.Networking) {
			nodework.AddAll(r.queue, r.nodes)
		}
	}
}

func (r *repairs) checkSoon(name string) { r.queue.AddAfter(name, repairDelay) }

func (r *repairs) repair(ctx context.Context, name string) error {
	node, err := r.nodes.Get(name)
	if err != nil || resolve.IsWaiting(node) || node.Spec.ProviderID == "" {
		return nil // The Node is gone, or is not ours to repair.
	}
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()

	addresses, err := r.resolver().CurrentAddresses(ctx, node, inventory.Freshness{MustReread: true})
	if err != nil || len(addresses) == 0 {
		return err
	}
	published, err := resolve.Published(node, addresses)
	if err != nil || resolve.HasAddresses(node, published) {
		return err
	}

	// The resource version makes the write fail if the Node is no longer this one.
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion,omitempty"`
		} `json:"metadata"`
		Status struct {
			Addresses []v1.NodeAddress `json:"addresses"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status.Addresses = node.ResourceVersion, published
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = r.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	return err
}
