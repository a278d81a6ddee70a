package labels

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	labelChanges = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_node_label_changes_total",
		Help: "Labels added to initialized Nodes or corrected on them, by key.",
	}, []string{"label"})
	mislabelledNodes = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_nodes_mislabelled",
		Help: "Initialized Nodes whose labels cannot be kept true, by the reason of their Event.",
	}, []string{"reason"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(labelChanges, mislabelledNodes) })
)
