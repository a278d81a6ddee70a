package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// reconfigure replaces the lines after [Global] in the cloud config.
func (r *run) reconfigure(lines string) (err error) {
	r.options.CloudConfig, err = r.cluster.WriteFile("cloud.conf", simcloud.CloudConf(r.cloudURL)+lines)
	return err
}

// timeUntil times from the start of act until a condition holds.
func (r *run) timeUntil(act func() error, isDone func() bool) (time.Duration, error) {
	start := time.Now()
	if err := act(); err != nil {
		return 0, err
	}
	err := wait.PollUntilContextCancel(r.ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) { return isDone(), nil })
	return time.Since(start), err
}

// publish creates three-port Services until there are so many, and times until all have an address.
func (r *run) publish(from, count int) (time.Duration, error) {
	api := r.cluster.Client.CoreV1().Services("default")
	elapsed, err := r.timeUntil(func() error {
		for i := from; i < count; i++ {
			service := cluster.NewService(fmt.Sprint("web-", i), cluster.Ports(fmt.Sprint(3*i+1), fmt.Sprint(3*i+2), fmt.Sprint(3*i+3)))
			if _, err := api.Create(r.ctx, service, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		return nil
	}, func() bool {
		list, err := api.List(r.ctx, metav1.ListOptions{})
		return err == nil && len(slices.DeleteFunc(list.Items, func(s v1.Service) bool { return cluster.Address(&s) == "" })) == count
	})
	return elapsed, errors.Join(err, r.sleep(3*time.Second))
}

// grow times from the registration of more Nodes until every pool has them, and
// returns the most writes that one pool took.
func (r *run) grow(prefix string, count int) (_ time.Duration, mostWrites float64, _ error) {
	writes := len(r.cloud.Writes())
	members := len(r.cloud.List("members")) + count*len(r.cloud.List("pools"))
	elapsed, err := r.timeUntil(func() error { return r.register(nodesOf(r.boot(prefix, count), byUUID), nil) }, func() bool {
		return len(simcloud.Where(r.cloud, "loadbalancers", "provisioning_status", "PENDING_UPDATE")) == 0 && len(r.cloud.List("members")) == members
	})
	err = errors.Join(err, r.sleep(5*time.Second))
	byPath := map[string]float64{"": 0}
	for _, write := range r.cloud.Writes()[writes:] {
		byPath[write.Path]++
	}
	return elapsed, slices.Max(slices.Collect(maps.Values(byPath))), err
}

func (r *run) startWithOctavia() error {
	r.cloud.Configure(func(s *simcloud.Settings) {
		s.CreateTime = 10 * time.Second
		s.ChangeTime = time.Second
	})
	return errors.Join(r.reconfigure("[LoadBalancer]\nsubnet-id="+simcloud.SubnetV4ID), r.startIdleController())
}

func newServices(r *run) ([]figure, error) {
	if err := r.startWithOctavia(); err != nil {
		return nil, err
	}
	one, err := r.publish(0, 1)
	if err != nil {
		return nil, err
	}
	before := r.calls()
	fifty, err := r.publish(1, 51)
	return []figure{{fifty.Seconds(), " s", 0}, {fifty.Seconds() / one.Seconds(), "x one", 3}, {(r.calls() - before) / 50, " calls each", 0}}, err
}

func nodesJoinPools(r *run) ([]figure, error) {
	if err := r.startWithOctavia(); err != nil {
		return nil, err
	}
	_, publishErr := r.publish(0, 1)
	one, _, err := r.grow("prod-md-0-", 1)
	if err := errors.Join(publishErr, err); err != nil {
		return nil, err
	}
	_, publishErr = r.publish(1, 50)
	fifty, loneWrites, loneErr := r.grow("prod-md-1-", 1)
	_, massWrites, massErr := r.grow("prod-md-2-", 20)
	return []figure{
		{fifty.Seconds(), " s for one Node", 0}, {fifty.Seconds() / one.Seconds(), "x one Service", 3},
		{loneWrites, " write a pool", 1}, {massWrites, " for twenty Nodes", 2},
	}, errors.Join(publishErr, loneErr, massErr)
}

func restartWithServices(r *run) ([]figure, error) {
	if err := r.startWithOctavia(); err != nil {
		return nil, err
	}
	if _, err := r.publish(0, 50); err != nil {
		return nil, err
	}
	r.controller.Stop(syscall.SIGTERM)
	calls := r.calls()
	writes := len(r.cloud.Writes())
	_, err := r.timeUntil(r.startController, func() bool { return strings.Count(r.controller.Log(), "EnsuredLoadBalancer") >= 50 })
	return []figure{{float64(len(r.cloud.Writes()) - writes), " writes", none}, {r.calls() - calls, " calls", 0}}, err
}

func routes(r *run) ([]figure, error) {
	const count, period = 200, 10 * time.Second
	r.cloud.Configure(func(s *simcloud.Settings) { s.MaxRoutes = 1000 })
	r.options.Args = []string{"--cluster-cidr=10.244.0.0/16"}
	r.boot("other-", 2000)
	if err := errors.Join(r.reconfigure("[LoadBalancer]\nenabled=false\n[Route]\nrouter-id="+simcloud.RouterID), r.startIdleController()); err != nil {
		return nil, err
	}
	nodes := nodesOf(r.boot("prod-md-0-", count), byUUID)
	for i, node := range nodes {
		cluster.PodCIDRs(fmt.Sprintf("10.244.%d.0/24", i))(node)
	}
	elapsed, err := r.timeUntilAll(count, cluster.IsRouted, func() error { return r.register(nodes, nil) })
	if err := errors.Join(err, r.sleep(period)); err != nil {
		return nil, err
	}
	writes := r.cloud.Writes()
	var mostCalls float64
	for range 7 {
		before := r.calls()
		if err := r.sleep(period); err != nil {
			return nil, err
		}
		mostCalls = max(mostCalls, r.calls()-before)
	}
	idleWrites := len(r.cloud.Writes()) - len(writes)
	writes = slices.DeleteFunc(writes, func(w simcloud.Request) bool { return !strings.Contains(w.Path, "/routers/") })
	return []figure{
		{elapsed.Seconds(), " s", 0}, {float64(len(writes)), " router writes", 20}, {mostCalls, " calls in an idle period", 5}, {float64(idleWrites), " idle writes", none},
	}, nil
}
