package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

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
		join := func(lines string, servers []simcloud.Server) (seconds, calls float64, _ error) {
			if err := errors.Join(r.reconfigure(lines), r.startIdleController()); err != nil {
				return 0, 0, err
			}
			before := allCalls()
			elapsed, err := r.timeJoin(nodesOf(servers, k), nil)
			calls = allCalls() - before
			r.controller.Stop(syscall.SIGTERM)
			r.controller = nil
			return elapsed.Seconds(), calls, errors.Join(err, r.removeNodes())
		}

		// The first pass warms the API server, which would otherwise inflate the time for one cloud.
		if _, _, err := join(oneCloud, together); err != nil {
			return nil, err
		}
		var timesOfOne, timesOfFive, callsOfFive []float64
		for range turns {
			ofOne, _, oneErr := join(oneCloud, together)
			ofFive, calls, fiveErr := join(fiveClouds, spread)
			if err := errors.Join(oneErr, fiveErr); err != nil {
				return nil, err
			}
			timesOfOne = append(timesOfOne, ofOne)
			timesOfFive = append(timesOfFive, ofFive)
			callsOfFive = append(callsOfFive, calls)
		}
		return []figure{
			{median(timesOfFive), " s", 0},
			{median(timesOfFive) / median(timesOfOne), "x the time in one cloud", 1.2},
			{slices.Max(callsOfFive), " calls to all five", 0},
		}, nil
	}
}
