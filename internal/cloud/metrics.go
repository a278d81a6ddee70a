package cloud

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	lastReloadSuccessful = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_config_last_reload_successful",
		Help: "1 if the configuration in use is the one on disk, and 0 if that one was rejected.",
	})
	credentialsRefused = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_credentials_refused",
		Help: "1 if Keystone refused the latest login with the configuration in use.",
	})
	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(lastReloadSuccessful, credentialsRefused) })
)
