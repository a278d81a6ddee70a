package service

import (
	"sync"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/openstack-ccm/openstack-ccm/internal/service/health"
)

// The values of the label "operation".
const (
	operationEnsure = "loadbalancer_ensure"
	operationUpdate = "loadbalancer_update"
	operationDelete = "loadbalancer_delete"
)

var failingServices = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Name: "cloudprovider_openstack_services_failing",
	Help: "Services whose last pass failed, by the reason of their Event.",
}, []string{"reason"})

var nodesDown = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Name: "cloudprovider_openstack_load_balancer_nodes_down",
	Help: "Nodes that look dead to load balancers. Off and Unreachable ones get no new connections, and Suspect ones are left as they are.",
}, []string{"state"})

var shiftDuration = metrics.NewHistogram(&metrics.HistogramOpts{
	Name:    "cloudprovider_openstack_member_shift_duration_seconds",
	Help:    "Time taken to move a Service's traffic to where its pods are.",
	Buckets: []float64{1, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 120},
})

// OCCM's metrics.
var (
	passDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:    "cloudprovider_openstack_reconcile_duration_seconds",
		Help:    "Time taken by passes over load balancers.",
		Buckets: append(append([]float64{0.01, 0.05, 0.1, 0.5, 1}, metrics.LinearBuckets(2.5, 2.5, 12)...), 50, 75, 100, 1000),
	}, []string{"operation"})
	passes = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_reconcile_total",
		Help: "Passes over load balancers.",
	}, []string{"operation"})
	passErrors = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_reconcile_errors_total",
		Help: "Passes over load balancers that failed.",
	}, []string{"operation"})
)

// The metrics of the framework's service controller.
var (
	syncs = metrics.NewCounter(&metrics.CounterOpts{
		Name: "service_controller_loadbalancer_sync_total",
		Help: "Passes that set up or updated a load balancer.",
	})
	nodeSyncErrors = metrics.NewCounter(&metrics.CounterOpts{
		Name: "service_controller_nodesync_error_total",
		Help: "Passes for a change of Nodes that failed.",
	})
	nodeSyncDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Name:    "service_controller_nodesync_latency_seconds",
		Help:    "Time taken by passes for a change of Nodes.",
		Buckets: metrics.ExponentialBuckets(1, 2, 15),
	})
	updateDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Name:    "service_controller_update_loadbalancer_host_latency_seconds",
		Help:    "Time taken by passes over a load balancer that was already set up.",
		Buckets: metrics.ExponentialBuckets(1, 2, 15),
	})
)

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(failingServices, nodesDown, shiftDuration, passDuration, passes, passErrors, syncs, nodeSyncErrors, nodeSyncDuration, updateDuration)
	legacyregistry.CustomMustRegister(servicesByCondition)
})

func countNodesDown(report health.Report) {
	counts := map[health.Verdict]float64{health.Suspect: 0, health.Unreachable: 0, health.Off: 0}
	for _, verdict := range report.Verdicts {
		counts[verdict]++
	}
	for verdict, count := range counts {
		nodesDown.WithLabelValues(verdict.String()).Set(count)
	}
}

func observePass(operation string, why trigger, started time.Time, err error) {
	seconds := time.Since(started).Seconds()
	passDuration.WithLabelValues(operation).Observe(seconds)
	passes.WithLabelValues(operation).Inc()
	if err != nil {
		passErrors.WithLabelValues(operation).Inc()
	}

	if operation != operationDelete {
		syncs.Inc()
	}
	if operation == operationUpdate {
		updateDuration.Observe(seconds)
	}
	if why == nodesChanged {
		nodeSyncDuration.Observe(seconds)
		if err != nil {
			nodeSyncErrors.Inc()
		}
	}
}
