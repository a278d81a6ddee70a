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

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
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

func startRepairs(ctx context.Context, clouds *cloud.Set, resolver func() *resolve.Resolver, nodes corelisters.NodeLister, client kubernetes.Interface) *repairs {
	r := &repairs{resolver: resolver, nodes: nodes, client: client, queue: workqueue.NewTypedDelayingQueue[string]()}
	go reconcile.Run(ctx, r.queue, func(ctx context.Context, name string) reconcile.Result {
		started := time.Now()
		if err := r.repair(ctx, name); report.IsTransient(err) && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot repair a Node's addresses", "node", name)
			return reconcile.RequeueAt(reconcile.NextRetry(time.Time{}, started))
		}
		return reconcile.Result{}
	})
	// A new [Networking] applies without waiting for a refresh.
	networking := clouds.Default().Config.Networking
	clouds.OnReload(func(scope *cloud.Scope) {
		if !reflect.DeepEqual(networking, scope.Config.Networking) {
			reconcile.QueueAllNodes(r.queue, r.nodes)
		}
		networking = scope.Config.Networking
	})
	return r
}

func (r *repairs) checkSoon(name string) { r.queue.AddAfter(name, repairDelay) }

func (r *repairs) repair(ctx context.Context, name string) error {
	node, err := r.nodes.Get(name)
	if err != nil || nodeinfo.IsUninitialized(node) || node.Spec.ProviderID == "" {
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
