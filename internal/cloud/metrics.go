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
	heldBackKeys = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_config_reload_held_back",
		Help: "1 for each new unknown key that keeps the configuration on disk from being used.",
	}, []string{"key"})
	credentialsRefused = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_credentials_refused",
		Help: "1 if Keystone refused the latest login with the configuration in use.",
	})
	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(lastReloadSuccessful, heldBackKeys, credentialsRefused) })
)
