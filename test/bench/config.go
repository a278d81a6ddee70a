package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// cloudsYAMLWith returns a file whose entry has so many keys for other clients.
func cloudsYAMLWith(keys int) string {
	var b strings.Builder
	b.WriteString("clouds:\n a:\n  auth: {auth_url: 'http://127.0.0.1/v3', user_id: u, password: p}\n")
	for i := range keys {
		fmt.Fprintf(&b, "  k%05d: 1\n", i)
	}
	return b.String()
}

// cloudConfWith returns a file with so many keys and headers, for namespaces.
func cloudConfWith(keys int) string {
	var b strings.Builder
	b.WriteString(simcloud.CloudConf("http://127.0.0.1"))
	for i := range keys / 2 {
		fmt.Fprintf(&b, "[LoadBalancerNamespace \"team-%d\"]\nallow-ip = 203.0.113.%d\n", i, i%256)
	}
	return b.String()
}

// loadCost is the median time of a load, and the memory that one allocates in all.
type loadCost struct {
	seconds, mib float64
	refusal      error
}

func (r *run) timeLoad(content string) (loadCost, error) {
	const turns = 9
	if r.options.Binary != "" {
		return loadCost{}, errors.New("the reader is ours alone")
	}
	path, err := r.cluster.WriteFile("measured.conf", content)
	if err != nil {
		return loadCost{}, err
	}
	var (
		cost          loadCost
		times         []float64
		before, after runtime.MemStats
	)
	runtime.ReadMemStats(&before)
	for range turns {
		start := time.Now()
		_, cost.refusal = config.Load(path)
		times = append(times, time.Since(start).Seconds())
	}
	runtime.ReadMemStats(&after)
	slices.Sort(times)
	cost.seconds = times[turns/2]
	cost.mib = float64(after.TotalAlloc-before.TotalAlloc) / turns / (1 << 20)
	return cost, nil
}

func hugeCloudsYAML(r *run) ([]figure, error) {
	cost, err := r.timeLoad(cloudsYAMLWith(60_000))
	if err != nil {
		return nil, err
	}
	if cost.refusal == nil || !strings.Contains(cost.refusal.Error(), "limit of 10000 keys") {
		return nil, errors.Join(errors.New("the file was not refused for its keys"), cost.refusal)
	}
	return []figure{{cost.seconds, " s to refuse it", 1}, {cost.mib, " MiB allocated", 64}}, nil
}

// tenfoldConfig compares a large file with one ten times its size, which is just inside the limit.
func tenfoldConfig(fileWith func(keys int) string) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		small, smallErr := r.timeLoad(fileWith(990))
		large, largeErr := r.timeLoad(fileWith(9900))
		if err := errors.Join(smallErr, largeErr, small.refusal, large.refusal); err != nil {
			return nil, err
		}
		return []figure{
			{large.seconds / small.seconds, " times as long", 20},
			{large.mib / small.mib, " times the memory", 15},
			{large.seconds, " s", 0},
			{large.mib, " MiB allocated", 64},
		}, nil
	}
}
