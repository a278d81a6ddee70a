package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// The topology scenario has a workload for each Node, all in one namespace. The first are StatefulSets, the rest Deployments.
const (
	topologyNodes         = 5000
	topologyReplicas      = 10
	topologyStatefulSets  = 2000
	topologyLoadBalancers = 2000
	// sharedLabel is on every pod and in every budget's selector, so that it is of no help in matching them.
	sharedLabel = "acme.example.com/part-of"
)

// largeTopology times the command with only Nodes and pods, and again with thousands of budgets, StatefulSets and load balancers.
func largeTopology(r *run) ([]figure, error) {
	if r.options.Binary != "" {
		return nil, errors.New("the command is ours alone")
	}
	var nodes []*v1.Node
	for i, s := range r.boot("prod-md-0-", topologyNodes) {
		nodes = append(nodes, cluster.NewNode(s.Name, cluster.Untainted, cluster.Ready,
			cluster.Label(v1.LabelTopologyRegion, "RegionOne"), cluster.Label(v1.LabelTopologyZone, s.Zone), cluster.Label(cluster.HostIDLabel, s.HostID())))
		if i < 3 {
			cluster.ControlPlane(nodes[i])
		}
	}
	if err := r.register(nodes, nil); err != nil {
		return nil, err
	}
	if err := forEachWorkload(func(i int) error { return r.runWorkload(i, nodes) }); err != nil {
		return nil, err
	}
	plain, _, err := r.timeTopology("2990 more workloads")
	if err != nil {
		return nil, err
	}

	if err := forEachWorkload(func(i int) error { return r.protectWorkload(i, nodes) }); err != nil {
		return nil, err
	}
	awkward, lines, err := r.timeTopology("2990 more workloads", "4990 more PodDisruptionBudgets", "1990 more StatefulSets", "1990 more load balancers")
	return []figure{
		{plain.Seconds(), " s", 5},
		{awkward.Seconds(), " s with 5,000 budgets, 2,000 StatefulSets and 2,000 load balancers", 5},
		{float64(lines), " lines", 0},
	}, err
}

func forEachWorkload(create func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range topologyNodes {
		group.Go(func() error { return create(i) })
	}
	return group.Wait()
}

func workloadName(i int) string { return fmt.Sprint("app-", i) }

// nodesOfWorkload returns the Node of each replica. A Deployment has them all on one.
// A StatefulSet has a majority on one, and each of the rest on a hypervisor of its own.
func nodesOfWorkload(i int, nodes []*v1.Node) []string {
	names := make([]string, topologyReplicas)
	for replica := range names {
		offset := 0
		if i < topologyStatefulSets {
			offset = max(0, replica-topologyReplicas/2)
		}
		names[replica] = nodes[i+offset].Name
	}
	return names
}

func (r *run) runWorkload(i int, nodes []*v1.Node) error {
	newPod := cluster.NewReplica
	if i < topologyStatefulSets {
		newPod = cluster.NewStatefulPod
	}
	for replica, node := range nodesOfWorkload(i, nodes) {
		pod := newPod(workloadName(i), replica, node)
		pod.Labels[sharedLabel] = "shop"
		if err := r.cluster.RunPod(r.ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// protectWorkload gives a workload a budget that allows no disruption, and some their StatefulSet or a load balancer.
func (r *run) protectWorkload(i int, nodes []*v1.Node) error {
	client := r.cluster.Client
	budget := cluster.NewBudget(workloadName(i), cluster.MaxUnavailable("0%"))
	budget.Spec.Selector.MatchLabels[sharedLabel] = "shop"
	if _, err := client.PolicyV1().PodDisruptionBudgets("default").Create(r.ctx, budget, metav1.CreateOptions{}); err != nil {
		return err
	}
	if i < topologyStatefulSets {
		_, err := client.AppsV1().StatefulSets("default").Create(r.ctx, cluster.NewStatefulSet(workloadName(i), topologyReplicas), metav1.CreateOptions{})
		return err
	}
	if i >= topologyStatefulSets+topologyLoadBalancers {
		return nil
	}
	service := cluster.NewService(workloadName(i))
	service.Spec.Ports[0].NodePort = int32(30000 + i - topologyStatefulSets)
	if _, err := client.CoreV1().Services("default").Create(r.ctx, service, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := client.DiscoveryV1().EndpointSlices("default").Create(r.ctx, cluster.NewEndpointSlice(service, nodesOfWorkload(i, nodes)...), metav1.CreateOptions{})
	return err
}

// timeTopology runs the command once the API server has fallen quiet, and requires some phrases in its output.
func (r *run) timeTopology(phrases ...string) (elapsed time.Duration, lines int, _ error) {
	if _, err := cluster.Binary(); err != nil { // The first call builds it, which is not to be timed.
		return 0, 0, err
	}
	if err := r.sleep(5 * time.Second); err != nil {
		return 0, 0, err
	}
	start := time.Now()
	stdout, stderr, code, err := cluster.Operate(r.cluster.Kubeconfig, "topology")
	elapsed = time.Since(start)
	if err != nil {
		return 0, 0, err
	}
	for _, phrase := range phrases {
		if code != 0 || !strings.Contains(stdout, phrase) {
			return 0, 0, fmt.Errorf("topology exited with %d, and should have said %q:\n%s%s", code, phrase, stdout, stderr)
		}
	}
	return elapsed, strings.Count(stdout, "\n"), nil
}
