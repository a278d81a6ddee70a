//go:build lab && linux

package traffic

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
)

func from(pod *dataplane.Pod) func(dataplane.Answer) bool {
	return func(a dataplane.Answer) bool { return a.Pod == pod.Name }
}

// testPodMoves has the old pod serve until it gets no more requests, which must be before a monitor could have seen to that.
func testPodMoves(t dataplane.T, local *target) {
	const longestLinger = (monitorRetriesDown - 1) * monitorDelay
	var loads []*dataplane.Load
	for _, client := range local.clients() {
		loads = append(loads, startSteadyLoad(t, client))
	}
	old := local.Pods[0]
	replacement := t.AddPod(local.App, t.Nodes[1])
	t.Terminate(local.App, old)
	began := time.Now()
	for _, load := range loads {
		t.AwaitStreak("only the new pod to answer", load, from(replacement))
	}
	assert.Less(t, time.Since(began), longestLinger, "only the monitor moved the traffic")
	t.StopPod(local.App, old)
	for _, load := range loads {
		assertNothingLost(t, load)
	}
}

// testDrain keeps a connection to the only pod, while that pod's Node is drained and taken out of the load balancer.
func testDrain(t dataplane.T, local *target) {
	evicted := local.Pods[0]
	node := evicted.Node
	load := startSteadyLoad(t, local.client)
	conn, err := local.client.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	assertConnected := func(when string) {
		t.Helper()
		answer, err := conn.Ask()
		require.NoError(t, err, "the connection is cut %s", when)
		require.Equal(t, evicted.Name, answer.Pod)
	}
	assertConnected("from the start")

	defer t.Include(node)
	t.Cordon(node)
	replacement := t.AddPod(local.App, t.Nodes[0])
	t.Terminate(local.App, evicted)
	defer t.StopPod(local.App, evicted)
	now := load.Elapsed()
	t.Await("only the new pod to answer", func() error {
		assertConnected("once the pod is terminating")
		return load.Streak(now, from(replacement))
	})

	t.Exclude(node)
	t.Await("the Node to leave the pools", func() error {
		assertConnected("once the Node is excluded")
		if slices.ContainsFunc(t.Members(local.App), func(m pools.Member) bool { return m.Address == node.Address }) {
			return errors.New("it is a member")
		}
		return nil
	})
	t.AwaitActive(cluster.LoadBalancerID(local.Service))
	// The controller gathers changes of Nodes for 2 s, and may have more to do after the pools.
	time.Sleep(3 * time.Second)
	assertNothingLost(t, load)
	assertConnected("once the Node has left")
}

// testStoppedServer uses a Service with no monitor, and a Node that goes on saying Ready.
func testStoppedServer(t dataplane.T, web *target) {
	node := t.Nodes[2]
	load := t.StartLoad(web.client)
	defer load.Stop()
	// The Node has no pod, so it forwards requests under its own address.
	awaitInUse := func() {
		t.Helper()
		since := load.Elapsed()
		t.Await("requests through "+node.Name, func() error {
			requests := load.Finished()
			if !slices.ContainsFunc(requests, func(r dataplane.Request) bool { return r.At > since && r.Answer.Peer == node.Address }) {
				return fmt.Errorf("none came, and %s", requests)
			}
			return nil
		})
	}
	awaitInUse()

	func() {
		t.PowerOff(node)
		defer t.PowerOn(node)
		t.AwaitStreak("the stopped server to get no requests", load, dataplane.FromAnyPod)
		t.Log(load.Finished())
	}()
	awaitInUse()
	t.AwaitStreak("steady traffic", load, dataplane.FromAnyPod)
}
