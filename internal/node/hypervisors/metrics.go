package hypervisors

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	nodesHoldingQuorum = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_hypervisor_quorum_nodes",
		Help: "Control-plane Nodes on a hypervisor whose failure would take the quorum, by its host ID.",
	}, []string{"host_id"})
	nodesOnSuspects = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_hypervisor_suspected_nodes",
		Help: "Silent Nodes on a hypervisor that has probably failed, by its host ID.",
	}, []string{"host_id"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(nodesHoldingQuorum, nodesOnSuspects) })
)
