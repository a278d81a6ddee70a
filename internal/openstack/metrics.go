package openstack

import (
	"sync"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// The names and the label are OCCM's, so that dashboards keep working. As
// there, a call counts once however many pages or tries it takes.
var (
	requestDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: "openstack_api_request_duration_seconds",
		Help: "Time taken by calls to OpenStack.",
	}, []string{"request"})
	requests = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "openstack_api_requests_total",
		Help: "Calls to OpenStack.",
	}, []string{"request"})
	requestErrors = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "openstack_api_request_errors_total",
		Help: "Calls to OpenStack that failed.",
	}, []string{"request"})
)

// These repeat the ones above for each of several clouds. A further label on those would change what a query of them returns.
var (
	cloudRequestDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: "cloudprovider_openstack_cloud_request_duration_seconds",
		Help: "Time taken by calls to each of several clouds.",
	}, []string{"cloud"})
	cloudRequests = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_cloud_requests_total",
		Help: "Calls to each of several clouds.",
	}, []string{"cloud", "request"})
	cloudRequestErrors = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_cloud_request_errors_total",
		Help: "Calls to each of several clouds that failed. The answer that an object is not there is no failure.",
	}, []string{"cloud", "request"})
)

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(requestDuration, requests, requestErrors, cloudRequestDuration, cloudRequests, cloudRequestErrors)
})

// observe is deferred by each call, with a pointer to the error it returns.
func (c *Client) observe(request string, start time.Time, err *error) {
	seconds := time.Since(start).Seconds()
	requestDuration.WithLabelValues(request).Observe(seconds)
	requests.WithLabelValues(request).Inc()
	if *err != nil {
		requestErrors.WithLabelValues(request).Inc()
	}
	if !c.cfg.IsOneOfSeveral {
		return
	}
	cloudRequestDuration.WithLabelValues(c.cfg.Name).Observe(seconds)
	cloudRequests.WithLabelValues(c.cfg.Name, request).Inc()
	// A joining Node is looked for in every cloud, and all but one say that they do not have it.
	if *err != nil && !Is(*err, NotFound) {
		cloudRequestErrors.WithLabelValues(c.cfg.Name, request).Inc()
	}
}
