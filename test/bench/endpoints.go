package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// localService is one that follows its endpoints, and the names of its Nodes.
type localService struct {
	*run

	service *v1.Service
	nodes   []string
	moves   int
}

func (r *run) startWithLocalService() (*localService, error) {
	if err := r.startWithOctavia(); err != nil {
		return nil, err
	}
	s := &localService{run: r, service: cluster.NewService("local", cluster.Ports("1000"), cluster.Local)}
	nodes := nodesOf(r.boot("prod-md-0-", 3), byUUID)
	for _, node := range nodes {
		s.nodes = append(s.nodes, node.Name)
	}
	_, joinErr := r.timeJoin(nodes, nil)
	_, serviceErr := r.cluster.Client.CoreV1().Services("default").Create(r.ctx, s.service, metav1.CreateOptions{})
	_, sliceErr := r.cluster.Client.DiscoveryV1().EndpointSlices("default").Create(r.ctx, cluster.NewEndpointSlice(s.service, s.nodes[0]), metav1.CreateOptions{})
	if err := errors.Join(joinErr, serviceErr, sliceErr); err != nil {
		return nil, err
	}
	_, err := r.cluster.AwaitAddress(r.ctx, s.service.Name)
	return s, err
}

// movePod returns the time from the write of the EndpointSlice to Octavia's getting the members, and the reads before that.
func (s *localService) movePod() (delay time.Duration, reads int, _ error) {
	s.moves++
	slice := cluster.NewEndpointSlice(s.service, s.nodes[s.moves%len(s.nodes)])
	before := len(s.cloud.Requests())
	start := time.Now()
	if _, err := s.cluster.Client.DiscoveryV1().EndpointSlices("default").Update(s.ctx, slice, metav1.UpdateOptions{}); err != nil {
		return 0, 0, err
	}
	if err := s.sleep(3 * time.Second); err != nil {
		return 0, 0, err
	}
	requests := slices.DeleteFunc(s.cloud.Requests()[before:], func(r simcloud.Request) bool { return !strings.Contains(r.Path, "/lbaas/") })
	i := slices.IndexFunc(requests, simcloud.Request.IsWrite)
	if i < 0 {
		return 0, 0, errors.New("the members did not follow the pod")
	}
	return requests[i].At.Sub(start), i, nil
}

func podMoves(r *run) ([]figure, error) {
	s, err := r.startWithLocalService()
	if err != nil {
		return nil, err
	}
	var delays []float64
	mostReads := 0
	before := r.calls()
	const moves = 9
	for range moves {
		delay, reads, err := s.movePod()
		if err != nil {
			return nil, err
		}
		delays = append(delays, float64(delay.Milliseconds()))
		mostReads = max(mostReads, reads)
	}
	return []figure{
		{median(delays), " ms to the request", 0}, {slices.Max(delays), " ms at worst", 200},
		{float64(mostReads), " reads before it", none}, {(r.calls() - before) / moves, " calls a move", 0},
	}, nil
}

// othersEndpoints compares the peak memory of a start among 5,000 Services that are not ours with that of a start
// without them.
func othersEndpoints(r *run) ([]figure, error) {
	s, err := r.startWithLocalService()
	if err != nil {
		return nil, err
	}
	alone, err := s.peakAfterRestart()
	if err != nil {
		return nil, err
	}
	others := make([]*v1.Service, 5000)
	for i := range others {
		others[i] = cluster.NewService(fmt.Sprint("other-", i))
		others[i].Spec.Type = v1.ServiceTypeClusterIP
		others[i].Spec.Ports[0].NodePort = 0
	}
	err = createEach(others, func(_ int, service *v1.Service) error {
		_, err := r.cluster.Client.CoreV1().Services("default").Create(r.ctx, service, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	withServices, err := s.peakAfterRestart()
	if err != nil {
		return nil, err
	}

	err = createEach(others, func(i int, service *v1.Service) error {
		pods := make([]string, 10)
		for j := range pods {
			pods[j] = fmt.Sprintf("prod-md-1-7d9c5b6f48-%05d", (10*i+j)%1000)
		}
		_, err := r.cluster.Client.DiscoveryV1().EndpointSlices("default").Create(r.ctx, cluster.NewEndpointSlice(service, pods...), metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	withEndpoints, err := s.peakAfterRestart()
	return []figure{{withEndpoints - alone, " MiB in all", 30}, {withEndpoints - withServices, " MiB of it for the endpoints", 0}}, err
}

func createEach(services []*v1.Service, create func(int, *v1.Service) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i, service := range services {
		group.Go(func() error { return create(i, service) })
	}
	return group.Wait()
}

// peakAfterRestart returns the median of three starts. Each ends with a move, which shows that the slices have been read.
func (s *localService) peakAfterRestart() (float64, error) {
	var peaks []float64
	for range 3 {
		s.controller.Stop(syscall.SIGTERM)
		_, startErr := s.timeUntil(s.startController, func() bool { return strings.Contains(s.controller.Log(), "EnsuredLoadBalancer") })
		sleepErr := s.sleep(3 * time.Second)
		_, _, moveErr := s.movePod()
		peak, peakErr := s.peakMiB()
		if err := errors.Join(startErr, sleepErr, moveErr, peakErr); err != nil {
			return 0, err
		}
		peaks = append(peaks, peak)
	}
	return median(peaks), nil
}
