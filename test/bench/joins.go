package main

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// joinLimits are the most that a mass join may take. Zero is no limit.
type joinLimits struct{ ratio, calls, mebibytes float64 }

// massJoin takes turns between the floor and a new controller, since a few seconds
// are easily disturbed. It reports the median times, and the most calls and memory.
func massJoin(count, turns int, k kubelet, limits joinLimits) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		servers := r.boot("prod-md-0-", count)
		timeFloor := func(count int) (time.Duration, error) {
			elapsed, err := r.timeJoin(nodesOf(servers[:count], k), r.floor(servers))
			return elapsed, errors.Join(err, r.removeNodes())
		}
		// The first pass warms the API server, which would otherwise inflate the floor.
		if _, err := timeFloor(500); err != nil {
			return nil, err
		}
		var floors, times, calls, requests, memory []float64
		for range turns {
			floor, err := timeFloor(count)
			if err != nil {
				return nil, err
			}
			if err := r.startIdleController(); err != nil {
				return nil, err
			}
			callsBefore := r.calls()
			requestsBefore, beforeErr := r.requests()
			elapsed, err := r.timeJoin(nodesOf(servers, k), nil)
			calls = append(calls, r.calls()-callsBefore)
			if err := errors.Join(beforeErr, err, r.sleep(time.Second)); err != nil {
				return nil, err
			}
			requestsAfter, afterErr := r.requests()
			peak, err := r.peakMiB()
			floors = append(floors, floor.Seconds())
			times = append(times, elapsed.Seconds())
			requests = append(requests, (requestsAfter-requestsBefore)/float64(count)-1) // One is the registration.
			memory = append(memory, peak)
			r.controller.Stop(syscall.SIGTERM)
			r.controller = nil
			if err := errors.Join(afterErr, err, r.removeNodes()); err != nil {
				return nil, err
			}
		}
		return []figure{
			{median(times), " s", 0},
			{median(times) / median(floors), "x the floor", limits.ratio},
			{slices.Max(calls), " calls", limits.calls},
			{median(requests), " requests to the API server a Node", 0},
			{slices.Max(memory), " MiB", limits.mebibytes},
		}, nil
	}
}

// withSmallNodes is the harder case for a ratio, since the floor's cost is mostly that of the Nodes' size.
func withSmallNodes(scenario func(*run) ([]figure, error)) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		r.hasSmallNodes = true
		return scenario(r)
	}
}

// steadyJoin reports the delays of Nodes that arrive at a pace, in round trips above the floor's median.
func steadyJoin(every time.Duration, count int, k kubelet) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		stream, err := r.measureStream(every, count, k)
		if err != nil {
			return nil, err
		}
		return []figure{
			{median(stream.delays) * 1000, " ms", 0},
			{stream.roundTripsAt(50), " round trips", 3},
			{stream.roundTripsAt(99), " at the 99th percentile", 6},
			{stream.calls / float64(count), " calls a Node", 0},
		}, nil
	}
}

// floodJoin is steadyJoin at a pace that the rate limit is far from allowing a read each.
func floodJoin(every time.Duration, count int, k kubelet) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		stream, err := r.measureStream(every, count, k)
		if err != nil {
			return nil, err
		}
		return []figure{
			{median(stream.delays) * 1000, " ms", 0},
			{slices.Max(stream.delays), " s at worst", 5},
			{stream.calls / float64(count), " calls a Node", 0.25},
		}, nil
	}
}

// stream is the outcome of a steady join. Times are in seconds, and sorted.
type stream struct {
	floors, delays []float64
	calls          float64
}

func (s stream) roundTripsAt(percentile int) float64 {
	return (s.delays[(len(s.delays)*percentile+99)/100-1] - median(s.floors)) / latency.Seconds()
}

// measureStream has 2,000 other servers in the Nodes' own pool, so that a list of it is long.
func (r *run) measureStream(every time.Duration, count int, k kubelet) (s stream, err error) {
	servers := r.boot("prod-md-0-", 2000+count)[:count]
	// The floor needs no long run: a bare client does the same for each Node.
	s.floors, err = r.timeStream(nodesOf(servers[:min(count, 100)], k), min(every, 100*time.Millisecond), r.floor(servers))
	if err != nil {
		return s, err
	}
	if err := errors.Join(r.removeNodes(), r.startIdleController()); err != nil {
		return s, err
	}
	before := r.calls()
	s.delays, err = r.timeStream(nodesOf(servers, k), every, nil)
	s.calls = r.calls() - before
	return s, err
}

// timeStream registers Nodes at a pace, whatever becomes of the earlier ones, and returns how long each took.
func (r *run) timeStream(nodes []*v1.Node, every time.Duration, then initializer) ([]float64, error) {
	doneAfter, err := r.timeEach(len(nodes), cluster.IsInitialized, func() error {
		var group errgroup.Group
		for i := range nodes {
			group.Go(func() error { return errors.Join(r.sleep(time.Duration(i)*every), r.register(nodes[i:i+1], then)) })
		}
		return group.Wait()
	})
	var delays []float64
	for i, node := range nodes {
		delays = append(delays, (doneAfter[node.Name] - time.Duration(i)*every).Seconds())
	}
	slices.Sort(delays)
	return delays, err
}
