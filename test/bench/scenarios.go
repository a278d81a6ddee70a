package main

import (
	"errors"
	"slices"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var scenarios = []scenario{
	{"500 Nodes join, matched by UUID", massJoin(500, 5, byUUID, joinLimits{ratio: 1.4, calls: 25})},
	{"500 Nodes join, matched by name", massJoin(500, 5, byName, joinLimits{ratio: 1.4, calls: 25})},
	{"500 Nodes join, with UUIDs of no server", massJoin(500, 5, bareMetal, joinLimits{calls: 25})},
	{"500 small Nodes join, matched by UUID", withSmallNodes(massJoin(500, 5, byUUID, joinLimits{ratio: 1.4, calls: 25}))},
	{"500 Nodes join over five clouds, matched by UUID", joinOverClouds(byUUID)},
	{"500 Nodes join over five clouds, matched by name", joinOverClouds(byName)},
	{"500 Nodes join over five clouds, under other names", joinOverClouds(underAnotherName)},
	{"5,000 Nodes join, matched by UUID", massJoin(5000, 1, byUUID, joinLimits{ratio: 1.5, calls: 150, mebibytes: 160})},
	{"A Node every 2 s, by UUID", steadyJoin(2*time.Second, 15, byUUID)},
	{"A Node every 2 s, by name", steadyJoin(2*time.Second, 15, byName)},
	{"A Node every 300 ms, by UUID", steadyJoin(300*time.Millisecond, 100, byUUID)},
	{"A Node every 300 ms, by name", steadyJoin(300*time.Millisecond, 100, byName)},
	{"A Node every 100 ms, by UUID", steadyJoin(100*time.Millisecond, 300, byUUID)},
	{"A Node every 100 ms, by name", steadyJoin(100*time.Millisecond, 300, byName)},
	{"A Node every 30 ms, by UUID", steadyJoin(30*time.Millisecond, 500, byUUID)},
	{"A Node every 30 ms, by name", steadyJoin(30*time.Millisecond, 500, byName)},
	{"A Node every 15 ms, by UUID", floodJoin(15*time.Millisecond, 1000, byUUID)},
	{"A Node every 15 ms, by name", floodJoin(15*time.Millisecond, 1000, byName)},
	{"Restart and refresh 500 Nodes", restart},
	{"40 Nodes are not ready for 30 s", notReady},
	{"5,000 Nodes idle for a refresh period", idle},
	{"8 Nodes with no server, among 5,000 other servers", nodesWithNoServer},
	{"Memory for 100 Nodes", sizing(100)},
	{"Memory for 500 Nodes", sizing(500)},
	{"Memory for 2,000 Nodes", sizing(2000)},
	{"Memory for 5,000 Nodes", sizing(5000)},
	{"A standby takes over after SIGTERM", handover},
	{"A 502 with a body of 300 MiB", hugeAnswer(502, 20)},
	{"A 200 with a body of 300 MiB", hugeAnswer(200, 600)},
	{"50 new Services", newServices},
	{"Nodes join the pools of 50 Services", nodesJoinPools},
	{"Restart with 50 Services", restartWithServices},
	{"200 Services among 3,000 other floating IPs", othersFloatingIPs},
	{"500 Services on 3 Nodes", manyServices(500, 3, 160)},
	{"500 Services on 100 Nodes", manyServices(500, 100, 0)},
	{"Ten new Services among 300 other load balancers", othersLoadBalancers},
	{"200 Services are idle", idleServices},
	{"A Service of ten times the ports", tenfoldService("", serviceSize{10, 20}, serviceSize{100, 20})},
	{"A Service of ten times the source ranges", tenfoldService("", serviceSize{10, 200}, serviceSize{10, 2000})},
	{"A Service of ten times the rules, on ovn", tenfoldService("lb-provider=ovn\nmanage-security-groups=true", serviceSize{10, 20}, serviceSize{10, 200})},
	{"A Service behind 20 with a huge selector", hostileServices},
	{"A pod moves", podMoves},
	{"5,000 Services that are not ours, with 50,000 endpoints", othersEndpoints},
	{"Routes for 200 Nodes among 2,000 servers", routes},
	{"topology with 5,000 Nodes and 50,000 pods", largeTopology},
	{"A clouds.yaml with 60,000 keys", hugeCloudsYAML},
	{"A clouds.yaml of ten times the size", tenfoldConfig(cloudsYAMLWith)},
	{"A cloud.conf of ten times the size", tenfoldConfig(cloudConfWith)},
}

// kubelet returns the Node that a server registers.
type kubelet func(simcloud.Server) *v1.Node

func byUUID(s simcloud.Server) *v1.Node { return cluster.NewNode(s.Name, cluster.SystemUUID(s.ID)) }
func byName(s simcloud.Server) *v1.Node { return cluster.NewNode(s.Name) }

func underAnotherName(s simcloud.Server) *v1.Node {
	return cluster.NewNode("host-"+s.ID[:8], cluster.SystemUUID(s.ID))
}

func bareMetal(s simcloud.Server) *v1.Node {
	return cluster.NewNode(s.Name, cluster.SystemUUID("ffffffff"+s.ID[8:]))
}

func known(s simcloud.Server) *v1.Node {
	return cluster.NewNode(s.Name, cluster.SystemUUID(s.ID), cluster.ProviderID("openstack:///"+s.ID), cluster.Untainted, cluster.Ready)
}

func nodesOf(servers []simcloud.Server, k kubelet) []*v1.Node {
	nodes := make([]*v1.Node, len(servers))
	for i, s := range servers {
		nodes[i] = k(s)
	}
	return nodes
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// restart starts the controller on Nodes that lack their addresses, so that the
// end of its first refresh shows.
func restart(r *run) ([]figure, error) {
	_, elapsed, err := r.startOnKnownNodes(500)
	if err != nil {
		return nil, err
	}
	// Whatever else a start sets off is part of its cost.
	err = r.sleep(5 * time.Second)
	return []figure{{elapsed.Seconds(), " s", 0}, {r.calls(), " calls", 25}}, err
}

func (r *run) startOnKnownNodes(count int) ([]*v1.Node, time.Duration, error) {
	nodes := nodesOf(r.boot("prod-md-0-", count), known)
	if err := r.register(nodes, nil); err != nil {
		return nil, 0, err
	}
	elapsed, err := r.timeUntilAll(len(nodes), cluster.IsInitialized, r.startController)
	return nodes, elapsed, err
}

func notReady(r *run) ([]figure, error) {
	nodes, _, err := r.startOnKnownNodes(40)
	if err != nil {
		return nil, err
	}
	before := r.calls()
	for _, node := range nodes {
		if err := r.cluster.MarkNotReady(r.ctx, node.Name); err != nil {
			return nil, err
		}
	}
	err = r.sleep(30 * time.Second)
	return []figure{{r.calls() - before, " calls", 10}}, err
}

// idle counts from the end of the first refresh until the second must have ended.
func idle(r *run) ([]figure, error) {
	const period = 5 * time.Minute
	if _, _, err := r.startOnKnownNodes(5000); err != nil {
		return nil, err
	}
	if err := r.sleep(time.Minute); err != nil {
		return nil, err
	}
	calls := r.calls()
	ports := r.cloud.Count("/ports")
	if err := r.sleep(period); err != nil {
		return nil, err
	}
	if r.cloud.Count("/ports") == ports {
		return nil, errors.New("no refresh fell in the period")
	}
	memory, err := r.peakMiB()
	return []figure{{(r.calls() - calls) / period.Minutes(), " calls a minute", 30}, {memory, " MiB", 0}}, err
}

// handover times from the signal until the standby has initialized a new Node.
func handover(r *run) ([]figure, error) {
	if err := r.startIdleController(); err != nil {
		return nil, err
	}
	var times []float64
	for _, s := range r.boot("prod-md-0-", 5) {
		leader := r.controller
		if err := errors.Join(r.startController(), r.sleep(3*time.Second)); err != nil {
			leader.Stop(syscall.SIGKILL)
			return nil, err
		}
		elapsed, err := r.timeUntilAll(1, func(n *v1.Node) bool { return n.Name == s.Name && cluster.IsInitialized(n) }, func() error {
			leader.Stop(syscall.SIGTERM)
			return r.register([]*v1.Node{byUUID(s)}, nil)
		})
		if err != nil {
			return nil, err
		}
		times = append(times, elapsed.Seconds())
	}
	return []figure{{slices.Max(times), " s at worst", 5}}, nil
}
