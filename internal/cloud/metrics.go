package cloud

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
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
)

// These have series only where there are several clouds.
var (
	cloudCredentialsRefused = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_cloud_credentials_refused",
		Help: "1 for each of several clouds whose Keystone refused the latest login.",
	}, []string{"cloud"})
	cloudReloadRejected = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_cloud_reload_rejected",
		Help: "1 for each of several clouds that keeps its last good configuration, since it does not work with the one on disk.",
	}, []string{"cloud"})
)

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(lastReloadSuccessful, heldBackKeys, credentialsRefused, cloudCredentialsRefused, cloudReloadRejected)
})

// updateMetrics sets the gauges of each cloud, and the one that says whether any is refused.
func (r *reloader) updateMetrics() {
	isAnyRefused := false
	for _, scope := range r.set.All() {
		isRefused := openstack.Is(scope.Client.LoginError(), openstack.Refused)
		isAnyRefused = isAnyRefused || isRefused
		if !r.set.HasSeveral() {
			forgetMetricsOf(scope.Name)
			continue
		}
		cloudCredentialsRefused.WithLabelValues(scope.Name).Set(oneIf(isRefused))
		cloudReloadRejected.WithLabelValues(scope.Name).Set(oneIf(r.isRejected(scope.Name)))
	}
	credentialsRefused.Set(oneIf(isAnyRefused))
}

func forgetMetricsOf(cloudName string) {
	cloudCredentialsRefused.DeleteLabelValues(cloudName)
	cloudReloadRejected.DeleteLabelValues(cloudName)
}

func oneIf(isTrue bool) float64 {
	if isTrue {
		return 1
	}
	return 0
}
