package loadbalancer

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// repeatAfter keeps a lasting notice alive, as Events expire after an hour.
const repeatAfter = 30 * time.Minute

// All but the last are OCCM's.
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
	failingServices = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_services_failing",
		Help: "Services whose last pass failed, by the reason of their Event.",
	}, []string{"reason"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(passDuration, passes, passErrors, failingServices) })
)

func observe(operation string, start time.Time, err *error) {
	passDuration.WithLabelValues(operation).Observe(time.Since(start).Seconds())
	passes.WithLabelValues(operation).Inc()
	if *err != nil {
		passErrors.WithLabelValues(operation).Inc()
	}
}

type reporter struct {
	recorder record.EventRecorder
	failures *report.Reporter
}

func newReporter(ctx context.Context, client kubernetes.Interface) *reporter {
	registerMetrics()
	recorder := report.NewRecorder(ctx, client, "cloud-provider-openstack") // As in OCCM.
	return &reporter{recorder: recorder, failures: report.NewReporter(client, recorder, failingServices)}
}

// notices records those of a pass that are new, or are due again.
func (r *reporter) notices(j *job) {
	noticedAt := map[string]time.Time{}
	for text, at := range j.memory.noticedAt {
		if time.Since(at) < repeatAfter {
			noticedAt[text] = at
		}
	}
	for _, notice := range j.notices {
		if text := notice.Error(); noticedAt[text].IsZero() {
			noticedAt[text] = time.Now()
			r.recorder.Event(j.service, v1.EventTypeWarning, string(notice.Reason), text)
		}
	}
	j.memory.noticedAt = noticedAt
}

// update records, under the framework's reason, that a pass changed the members of a Service that was already served.
func (r *reporter) update(j *job) {
	if j.hasChangedMembers && len(j.service.Status.LoadBalancer.Ingress) > 0 {
		r.recorder.Event(j.service, v1.EventTypeNormal, "UpdatedLoadBalancer", "Updated the load balancer's members")
	}
}

// result records how a pass ended, and returns the error with its remedy.
func (r *reporter) result(ctx context.Context, service *v1.Service, err error) error {
	switch {
	case err == nil:
		r.failures.Clear(service.UID)
		return nil
	case ctx.Err() != nil:
		return err
	}
	problem := Explain(err)
	r.failures.Warn(service, report.WarningOf("Cannot bring the load balancer in line", problem))
	return problem
}
