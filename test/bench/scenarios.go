package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var scenarios = []scenario{
	{"500 Nodes join, matched by UUID", massJoin(500, 5, byUUID, 2, 25, 0)},
	{"500 Nodes join, matched by name", massJoin(500, 5, byName, 2, 25, 0)},
	{"500 Nodes join, with UUIDs of no server", massJoin(500, 5, bareMetal, 0, 0, 0)},
	{"5,000 Nodes join, matched by UUID", massJoin(5000, 1, byUUID, 2.5, 250, 200)},
	{"One Node joins among 2,000 servers, by UUID", loneJoin(byUUID)},
	{"One Node joins among 2,000 servers, by name", loneJoin(byName)},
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

// massJoin takes turns between the floor and a new controller, since a few seconds
// are easily disturbed. It reports the median times, and the most calls and memory.
func massJoin(count, turns int, k kubelet, mostRatio, mostCalls, mostMiB float64) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		servers := r.boot("prod-md-0-", count)
		// The first pass warms the API server, which would otherwise inflate the floor.
		if _, err := r.floor(servers[:500], k); err != nil {
			return nil, err
		}
		var floors, times, calls, memory []float64
		for range turns {
			floor, err := r.floor(servers, k)
			if err != nil {
				return nil, err
			}
			if err := r.startIdleController(); err != nil {
				return nil, err
			}
			before := r.calls()
			elapsed, err := r.timeJoin(nodesOf(servers, k), nil)
			if err != nil {
				return nil, err
			}
			peak, err := r.peakMiB()
			floors = append(floors, floor.Seconds())
			times = append(times, elapsed.Seconds())
			calls = append(calls, r.calls()-before)
			memory = append(memory, peak)
			r.controller.Stop(syscall.SIGTERM)
			r.controller = nil
			if err := errors.Join(err, r.removeNodes()); err != nil {
				return nil, err
			}
		}
		return []figure{
			{median(times), " s", 0},
			{median(times) / median(floors), "x the floor", mostRatio},
			{slices.Max(calls), " calls", mostCalls},
			{slices.Max(memory), " MiB", mostMiB},
		}, nil
	}
}

func (r *run) removeNodes() error {
	return errors.Join(r.cluster.Client.CoreV1().Nodes().DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), r.sleep(time.Second))
}

// floor times the registrations and the two writes per Node from a bare client,
// and then removes the Nodes.
func (r *run) floor(servers []simcloud.Server, k kubelet) (time.Duration, error) {
	api := r.cluster.Client.CoreV1().Nodes()
	serverOf := map[string]simcloud.Server{}
	for _, s := range servers {
		serverOf[s.Name] = s
	}
	elapsed, err := r.timeJoin(nodesOf(servers, k), func(node *v1.Node) error {
		s := serverOf[node.Name]
		node.ManagedFields = nil
		node.Status = v1.NodeStatus{} // The API server ignores it.
		node.Spec.ProviderID = "openstack:///" + s.ID
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
		node.Labels[v1.LabelTopologyZone] = s.Zone
		node.Labels[v1.LabelFailureDomainBetaZone] = s.Zone
		node.Labels[v1.LabelTopologyRegion] = simcloud.Region
		node.Labels[v1.LabelFailureDomainBetaRegion] = simcloud.Region
		node.Labels[v1.LabelInstanceTypeStable] = s.Flavor.Name
		node.Labels[v1.LabelInstanceType] = s.Flavor.Name
		node.Labels[cluster.HostIDLabel] = s.HostID()
		if _, err := api.Update(r.ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"status":{"addresses":[{"type":"InternalIP","address":%q},{"type":"Hostname","address":%q},{"$patch":"replace"}]}}`, s.IP(), s.Name)
		_, err := api.Patch(r.ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
	if err != nil {
		return 0, err
	}
	return elapsed, r.removeNodes()
}

// loneJoin reports the medians of several joins. Time is given in round trips,
// after taking off what the same writes cost a bare client.
func loneJoin(k kubelet) func(*run) ([]figure, error) {
	return func(r *run) ([]figure, error) {
		const joins = 9
		r.boot("prod-md-0-", 2000)
		servers := r.boot("prod-md-1-", joins)
		var floors, times, calls []float64
		for i := range servers {
			floor, err := r.floor(servers[i:i+1], k)
			if err != nil {
				return nil, err
			}
			floors = append(floors, floor.Seconds())
		}
		if err := r.startIdleController(); err != nil {
			return nil, err
		}
		for _, s := range servers {
			before := r.calls()
			elapsed, err := r.timeJoin([]*v1.Node{k(s)}, nil)
			if err != nil {
				return nil, err
			}
			times = append(times, elapsed.Seconds())
			calls = append(calls, r.calls()-before)
			if err := r.sleep(1500 * time.Millisecond); err != nil {
				return nil, err
			}
		}
		return []figure{
			{median(times) * 1000, " ms", 0},
			{(median(times) - median(floors)) / latency.Seconds(), " round trips", 3},
			{median(calls), " calls", 3},
		}, nil
	}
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
