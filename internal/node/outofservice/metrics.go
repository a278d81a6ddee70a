package outofservice

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	taintedNodes = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_nodes_out_of_service",
		Help: "Nodes that have an out-of-service taint which the controller set.",
	})
	heldNodes = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_out_of_service_held",
		Help: "Nodes whose out-of-service taint is not added, or not lifted, by cause.",
	}, []string{"cause"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(taintedNodes, heldNodes) })
)
