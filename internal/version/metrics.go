package version

import (
	"runtime"
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// RegisterMetric publishes the version. The framework's kubernetes_build_info has that of the Kubernetes libraries, which have none.
var RegisterMetric = sync.OnceFunc(func() {
	buildInfo := metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_build_info",
		Help: "Always 1. The labels give the version of the controller, and of the Go that built it.",
	}, []string{"version", "go_version"})
	legacyregistry.MustRegister(buildInfo)
	buildInfo.WithLabelValues(String(), runtime.Version()).Set(1)
})
