//go:build lab && linux

package dataplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// AwaitActive returns once a load balancer has no change under way.
func (t T) AwaitActive(id string) {
	t.Helper()
	t.Await("load balancer "+id, func() error {
		lb, err := loadbalancers.Get(t.Context(), t.Cloud.Octavia, id).Extract()
		if err == nil && lb.ProvisioningStatus != "ACTIVE" {
			err = fmt.Errorf("it is %s", lb.ProvisioningStatus)
		}
		return err
	})
}

// Members returns those of all the pools of an App's load balancer.
func (t T) Members(app *App) (members []pools.Member) {
	t.Helper()
	lb, err := loadbalancers.Get(t.Context(), t.Cloud.Octavia, cluster.LoadBalancerID(app.Service)).Extract()
	require.NoError(t, err)
	for _, pool := range lb.Pools {
		pages, err := pools.ListMembers(t.Cloud.Octavia, pool.ID, nil).AllPages(t.Context())
		require.NoError(t, err)
		ofPool, err := pools.ExtractMembers(pages)
		require.NoError(t, err)
		members = append(members, ofPool...)
	}
	return members
}

// WatchUpdates follows an App's load balancer. The function that it returns ends the watch,
// and returns each time at which the load balancer was seen to turn ACTIVE, counted from now.
func (t T) WatchUpdates(app *App) (stop func() []time.Duration) {
	ctx, cancel := context.WithCancel(t.Context())
	began := time.Now()
	id := cluster.LoadBalancerID(app.Service)
	var times []time.Duration
	ended := make(chan error, 1)
	go func() {
		wasActive := true
		ended <- wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			lb, err := loadbalancers.Get(ctx, t.Cloud.Octavia, id).Extract()
			if err != nil {
				return false, err
			}
			isActive := lb.ProvisioningStatus == "ACTIVE"
			if isActive && !wasActive {
				times = append(times, time.Since(began))
			}
			wasActive = isActive
			return false, nil
		})
	}()
	return func() []time.Duration {
		t.Helper()
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			require.NoError(t, err)
		}
		return times
	}
}
