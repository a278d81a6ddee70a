package initialize

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// StuckNodes registers and returns the gauge of Nodes that are stuck. The address and
// lifecycle controllers count in it too, when they cannot make their writes.
var StuckNodes = sync.OnceValue(func() *metrics.GaugeVec {
	gauge := metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_nodes_stuck",
		Help: "Nodes that cannot be initialized, or whose addresses or taints cannot be written, by the reason of their Event.",
	}, []string{"reason"})
	legacyregistry.MustRegister(gauge)
	return gauge
})
