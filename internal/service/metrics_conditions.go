package service

import (
	"context"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics"
)

var servicesDesc = metrics.NewDesc("cloudprovider_openstack_services",
	"Services that the controller serves, by the status and the reason of each of their conditions.",
	[]string{"condition", "status", "reason"}, nil, metrics.ALPHA, "")

var servicesByCondition = &conditionCollector{}

// conditionCollector counts the conditions in the cache of Services at each scrape, so it agrees with kubectl and keeps no series that is over.
type conditionCollector struct {
	metrics.BaseStableCollector

	// cluster is nil unless a Controller runs. So a replica that does not lead has no series, and a sum over all replicas is true.
	cluster atomic.Pointer[cluster]
}

// ServeConditionMetric publishes the count of the Controller's Services by condition, until ctx ends.
func (c *Controller) ServeConditionMetric(ctx context.Context) {
	servicesByCondition.cluster.Store(c.cluster)
	context.AfterFunc(ctx, func() { servicesByCondition.cluster.CompareAndSwap(c.cluster, nil) })
}

func (*conditionCollector) DescribeWithStability(descs chan<- *metrics.Desc) { descs <- servicesDesc }

func (c *conditionCollector) CollectWithStability(series chan<- metrics.Metric) {
	known := c.cluster.Load()
	if known == nil {
		return
	}
	for state, count := range countConditions(known.allServices(), known.classes) {
		series <- metrics.NewLazyConstMetric(servicesDesc, metrics.GaugeValue, float64(count), state.condition, string(state.status), state.reason)
	}
}

// conditionState is the labels of one series.
type conditionState struct {
	condition string
	status    metav1.ConditionStatus
	reason    string
}

// countConditions counts each of our Services once for each type of condition. One that lacks the condition,
// as when the API server refuses the write, counts as Unknown.
func countConditions(services []*v1.Service, ours classes) map[conditionState]int {
	counts := map[conditionState]int{}
	for _, service := range services {
		if !ours.getsPass(service) {
			continue
		}
		for _, conditionType := range []string{conditionReady, conditionDegraded} {
			state := conditionState{condition: conditionType, status: metav1.ConditionUnknown}
			if condition := meta.FindStatusCondition(service.Status.Conditions, conditionType); condition != nil {
				state.status = condition.Status
				state.reason = condition.Reason
			}
			counts[state]++
		}
	}
	return counts
}
