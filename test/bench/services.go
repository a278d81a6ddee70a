package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// driftPeriod is how often the controller checks its load balancers.
const driftPeriod = 5 * time.Minute

// startForServices returns once the controller has initialized some Nodes.
func (r *run) startForServices(nodes int) error {
	r.cloud.Set("subnets", simcloud.PublicSubnetID, simcloud.Object{"cidr": "198.19.0.0/16"})
	if err := r.startWithOctavia(); err != nil {
		return err
	}
	_, err := r.timeJoin(nodesOf(r.boot("prod-md-0-", nodes-1), byUUID), nil)
	return err
}

// expose creates Services of two ports, with a pause after each, and returns once all have an address.
func (r *run) expose(count int, pause time.Duration) error {
	api := r.cluster.Client.CoreV1().Services("default")
	for i := range count {
		service := cluster.NewService(fmt.Sprint("web-", i), cluster.Ports(fmt.Sprint(2*i+1), fmt.Sprint(2*i+2)))
		_, err := api.Create(r.ctx, service, metav1.CreateOptions{})
		if err := errors.Join(err, r.sleep(pause)); err != nil {
			return err
		}
	}
	return wait.PollUntilContextCancel(r.ctx, 3*time.Second, false, func(ctx context.Context) (bool, error) {
		list, err := api.List(ctx, metav1.ListOptions{})
		return err == nil && countPublished(list.Items) == count, err
	})
}

func countPublished(services []v1.Service) (count int) {
	for i := range services {
		if cluster.Address(&services[i]) != "" {
			count++
		}
	}
	return count
}

// peakOfRestart returns the memory that it takes to read all the load balancers of some Services at once.
func (r *run) peakOfRestart(services int) (float64, error) {
	r.controller.Stop(syscall.SIGTERM)
	_, err := r.timeUntil(r.startController, func() bool { return strings.Count(r.controller.Log(), "EnsuredLoadBalancer") >= services })
	if err != nil {
		return 0, err
	}
	return r.peakMiB()
}

// othersFloatingIPs compares the medians of three restarts, before and after the project fills up.
func othersFloatingIPs(r *run) ([]figure, error) {
	const services = 200
	if err := r.startForServices(3); err != nil {
		return nil, err
	}
	if err := r.expose(services, 0); err != nil {
		return nil, err
	}
	var medians []float64
	for _, others := range []int{0, 3000} {
		r.cloud.PutOthersFloatingIPs(others)
		var peaks []float64
		for range 3 {
			peak, err := r.peakOfRestart(services)
			if err != nil {
				return nil, err
			}
			peaks = append(peaks, peak)
		}
		medians = append(medians, median(peaks))
	}
	return []figure{{medians[1], " MiB", 0}, {medians[1] - medians[0], " MiB more than without them", 20}}, nil
}

// manyServices reports the memory that it takes to make Services, and then to restart and check them for drift.
func manyServices(services, nodes int, mostMiB float64) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		if err := r.startForServices(nodes); err != nil {
			return nil, err
		}
		if err := r.expose(services, 0); err != nil {
			return nil, err
		}
		made, madeErr := r.peakMiB()
		_, restartErr := r.peakOfRestart(services)
		sleepErr := r.sleep(driftPeriod + 15*time.Second)
		kept, keptErr := r.peakMiB()
		return []figure{{made, " MiB to make them", mostMiB}, {kept, " MiB to restart and check them", mostMiB}}, errors.Join(madeErr, restartErr, sleepErr, keptErr)
	}
}

// othersLoadBalancers makes the Services a second apart, so that few of them can share a request.
func othersLoadBalancers(r *run) ([]figure, error) {
	r.cloud.PutOthersLoadBalancers(300)
	if err := r.startForServices(3); err != nil {
		return nil, err
	}
	err := r.expose(10, time.Second)
	requests := r.cloud.Requests()
	parts := simcloud.ProjectLists(requests, "listeners") + simcloud.ProjectLists(requests, "pools") + simcloud.ProjectLists(requests, "healthmonitors")
	return []figure{{float64(simcloud.ProjectLists(requests, "loadbalancers")), " lists of the project's", 5}, {float64(parts), " of their parts", 5}}, err
}

// idleServices counts all requests, Nova's too, over two drift checks.
func idleServices(r *run) ([]figure, error) {
	const periods = 2
	if err := r.startForServices(3); err != nil {
		return nil, err
	}
	if err := r.expose(200, 0); err != nil {
		return nil, err
	}
	calls := r.calls()
	writes := len(r.cloud.Writes())
	pools := r.cloud.Count("/pools")
	if err := r.sleep(periods * driftPeriod); err != nil {
		return nil, err
	}
	if r.cloud.Count("/pools") < pools+periods {
		return nil, errors.New("the load balancers were not checked")
	}
	perHour := (r.calls() - calls) / (periods * driftPeriod).Hours()
	return []figure{{perHour, " reads an hour", 600}, {float64(len(r.cloud.Writes()) - writes), " writes", none}}, nil
}
