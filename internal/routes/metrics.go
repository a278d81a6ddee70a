package routes

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	failingNodes = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_routes_failing",
		Help: "Nodes whose pods cannot be routed to, by the reason of their Event.",
	}, []string{"reason"})
	foreignRoutes = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_routes_foreign",
		Help: "Routes inside the cluster's CIDR that are someone else's, and are left alone.",
	})
	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(failingNodes, foreignRoutes) })
)

// foreignCounts sets the gauge of foreign routes to the sum over all the routers.
type foreignCounts struct {
	mu       sync.Mutex
	byRouter map[Router]int
}

func (f *foreignCounts) set(router Router, count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byRouter[router] = count
	total := 0
	for _, count := range f.byRouter {
		total += count
	}
	foreignRoutes.Set(float64(total))
}
