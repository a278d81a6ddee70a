package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// memoryCap is a hard limit on the controller's private memory, in MiB. Past it, the process dies.
const memoryCap = 256

// serviceSize is what a Service's cost grows with.
type serviceSize struct{ ports, ranges int }

func (s serviceSize) service(name string) *v1.Service {
	var ports, ranges []string
	for i := range s.ports {
		ports = append(ports, fmt.Sprint(1000+i))
	}
	for i := range s.ranges {
		ranges = append(ranges, fmt.Sprintf("172.%d.%d.0/24", 16+i/128, i%128*2))
	}
	return cluster.NewService(name, cluster.Ports(ports...), cluster.From(ranges...))
}

// buildCost is what one controller spends on making one load balancer.
type buildCost struct{ cpuSeconds, calls, mib float64 }

// tenfoldService compares two Services, each made by a new controller under memoryCap. Octavia takes no time.
func tenfoldService(settings string, usual, large serviceSize) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		if err := r.reconfigure("[LoadBalancer]\nsubnet-id=" + simcloud.SubnetV4ID + "\n" + settings); err != nil {
			return nil, err
		}
		r.cloud.Configure(func(s *simcloud.Settings) {
			s.Latency = 0
			s.PerRecord = 0
			s.CreateTime = 0
			s.ChangeTime = 0
		})
		small, err := r.build(usual.service("usual"))
		if err != nil {
			return nil, err
		}
		big, err := r.build(large.service("large"))
		return []figure{
			{big.cpuSeconds / small.cpuSeconds, " times the CPU", 15},
			{big.calls / small.calls, " times the calls", 12},
			{big.cpuSeconds, " s of CPU", 0},
			{big.mib - small.mib, " MiB more", 30},
		}, err
	}
}

func (r *run) build(service *v1.Service) (buildCost, error) {
	if err := errors.Join(r.startIdleController(), r.capMemory()); err != nil {
		return buildCost{}, err
	}
	calls := r.calls()
	cpuBefore, err := r.cpuSeconds()
	if err != nil {
		return buildCost{}, err
	}
	api := r.cluster.Client.CoreV1().Services("default")
	if _, err := api.Create(r.ctx, service, metav1.CreateOptions{}); err != nil {
		return buildCost{}, err
	}
	if err := r.untilService(service.Name, func(s *v1.Service) bool { return s != nil && cluster.Address(s) != "" }); err != nil {
		return buildCost{}, err
	}
	cpu, cpuErr := r.cpuSeconds()
	peak, peakErr := r.peakMiB()
	cost := buildCost{cpuSeconds: cpu - cpuBefore, calls: r.calls() - calls, mib: peak}

	deleteErr := api.Delete(r.ctx, service.Name, metav1.DeleteOptions{})
	goneErr := r.untilService(service.Name, func(s *v1.Service) bool { return s == nil })
	r.controller.Stop(syscall.SIGTERM)
	return cost, errors.Join(cpuErr, peakErr, deleteErr, goneErr)
}

// untilService waits for a Service to be in some state. One that does not exist is nil.
func (r *run) untilService(name string, isDone func(*v1.Service) bool) error {
	return wait.PollUntilContextCancel(r.ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		select {
		case <-r.controller.Exited():
			return false, errors.New("the controller exited")
		default:
		}
		list, err := r.cluster.Client.CoreV1().Services("default").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
		if err != nil {
			return false, err
		}
		if len(list.Items) == 0 {
			return isDone(nil), nil
		}
		return isDone(&list.Items[0]), nil
	})
}

// hostileServices has a sound Service arrive behind many that are past a limit.
func hostileServices(r *run) ([]figure, error) {
	const hostile = 20
	if err := errors.Join(r.startWithOctavia(), r.capMemory()); err != nil {
		return nil, err
	}
	alone, err := r.publish(0, 1)
	if err != nil {
		return nil, err
	}
	api := r.cluster.Client.CoreV1().Services("default")
	selector := cluster.With("node-selector", strings.Repeat("a,", 130_000))
	for i := range hostile {
		service := cluster.NewService(fmt.Sprint("hostile-", i), cluster.Ports(fmt.Sprint(2000+i)), selector)
		if _, err := api.Create(r.ctx, service, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	behind, err := r.publish(1, 2)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(r.controller.Log(), "where the limit is") {
		return nil, errors.New("no Service was refused for its size")
	}
	peak, err := r.peakMiB()
	return []figure{{behind.Seconds() / alone.Seconds(), "x its time alone", 1.5}, {peak, " MiB", 0}}, err
}

func (r *run) capMemory() error {
	output, err := exec.CommandContext(r.ctx, "prlimit", fmt.Sprint("--pid=", r.controller.PID()), fmt.Sprint("--data=", memoryCap<<20)).CombinedOutput() //nolint:gosec // Two numbers.
	if err != nil {
		return fmt.Errorf("prlimit: %w: %s", err, output)
	}
	return nil
}

// cpuSeconds returns the time that the controller's threads have spent running.
func (r *run) cpuSeconds() (float64, error) {
	tasks := fmt.Sprintf("/proc/%d/task/", r.controller.PID())
	threads, err := os.ReadDir(tasks)
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, thread := range threads {
		stat, err := os.ReadFile(tasks + thread.Name() + "/schedstat") //nolint:gosec // The kernel's.
		if err != nil {
			return 0, err
		}
		var running time.Duration
		if _, err := fmt.Sscan(string(stat), &running); err != nil {
			return 0, err
		}
		total += running
	}
	return total.Seconds(), nil
}
