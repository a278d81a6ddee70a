package lifecycle

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/openstack-ccm/openstack-ccm/internal/node/initialize"
)

var (
	withheldDeletions = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_node_deletions_withheld",
		Help: "Nodes that are not ready and whose server may be gone, but that are kept, by cause.",
	}, []string{"cause"})

	// stuckNodes counts the Nodes whose shutdown taint the API server refuses to add or remove.
	stuckNodes = initialize.StuckNodes

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(withheldDeletions) })
)
