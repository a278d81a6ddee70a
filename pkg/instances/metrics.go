package instances

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	waitingNodes = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_nodes_stuck",
		Help: "Nodes that cannot be initialized, by the reason of their Event.",
	}, []string{"reason"})
	withheldDeletions = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_node_deletions_withheld",
		Help: "Nodes that are not ready and whose server may be gone, but that are kept, by cause.",
	}, []string{"cause"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(waitingNodes, withheldDeletions) })
)
