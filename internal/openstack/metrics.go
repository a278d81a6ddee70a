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

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(requestDuration, requests, requestErrors) })
)

// observe is deferred by each call, with a pointer to the error it returns.
func observe(request string, start time.Time, err *error) {
	requestDuration.WithLabelValues(request).Observe(time.Since(start).Seconds())
	requests.WithLabelValues(request).Inc()
	if *err != nil {
		requestErrors.WithLabelValues(request).Inc()
	}
}
