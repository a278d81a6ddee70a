package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// joinCost has the calls to all the clouds, and the requests to the API server for each Node.
type joinCost struct{ seconds, calls, requests float64 }

// joinOverClouds takes turns between 500 Nodes in one cloud, and 100 in each of five.
// Those are of one pool and arrive mixed, so that no name or order says which cloud to ask.
func joinOverClouds(k kubelet) func(*run) ([]figure, error) {
	const (
		turns         = 5
		oneCloud      = "[LoadBalancer]\nenabled=false\n"
		serversInEach = 100
	)
	return func(r *run) ([]figure, error) {
		clouds := []*simcloud.Cloud{r.cloud}
		fiveClouds := oneCloud + "[Global]\n"
		for i := range 4 {
			name := fmt.Sprint("region-", i)
			clouds = append(clouds, r.cloud.AddRegion(name))
			fiveClouds += "regions=" + name + "\n"
		}
		together := r.boot("prod-md-0-", len(clouds)*serversInEach)
		var spread []simcloud.Server
		for _, cloud := range clouds {
			spread = append(spread, r.bootIn(cloud, "prod-md-1-", serversInEach)...)
		}
		r.random.Shuffle(len(spread), func(i, j int) { spread[i], spread[j] = spread[j], spread[i] })

		allCalls := func() (calls float64) {
			for _, cloud := range clouds {
				calls += float64(len(cloud.Requests()))
			}
			return calls
		}
		join := func(lines string, servers []simcloud.Server) (joinCost, error) {
			if err := errors.Join(r.reconfigure(lines), r.startIdleController()); err != nil {
				return joinCost{}, err
			}
			callsBefore := allCalls()
			requestsBefore, beforeErr := r.requests()
			elapsed, err := r.timeJoin(nodesOf(servers, k), nil)
			calls := allCalls() - callsBefore
			err = errors.Join(err, r.sleep(time.Second))
			requestsAfter, afterErr := r.requests()
			r.controller.Stop(syscall.SIGTERM)
			r.controller = nil
			requests := (requestsAfter-requestsBefore)/float64(len(servers)) - 1 // One is the registration.
			return joinCost{seconds: elapsed.Seconds(), calls: calls, requests: requests}, errors.Join(beforeErr, err, afterErr, r.removeNodes())
		}

		// The first pass warms the API server, which would otherwise inflate the time for one cloud.
		if _, err := join(oneCloud, together); err != nil {
			return nil, err
		}
		var timesOfOne, timesOfFive, calls, requests []float64
		for range turns {
			ofOne, oneErr := join(oneCloud, together)
			ofFive, fiveErr := join(fiveClouds, spread)
			if err := errors.Join(oneErr, fiveErr); err != nil {
				return nil, err
			}
			timesOfOne = append(timesOfOne, ofOne.seconds)
			timesOfFive = append(timesOfFive, ofFive.seconds)
			calls = append(calls, ofFive.calls)
			requests = append(requests, ofFive.requests)
		}
		return []figure{
			{median(timesOfFive), " s", 0},
			{median(timesOfFive) / median(timesOfOne), "x the time in one cloud", 1.2},
			{slices.Max(calls), " calls to all five", 0},
			{slices.Max(requests), " requests to the API server a Node", 0},
		}, nil
	}
}
