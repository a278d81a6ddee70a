package main

import (
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// sizing reports the peak memory of a controller that starts on a cluster, gives each
// Node its labels and addresses, and then runs on through heartbeats and address refreshes.
// Both come ten times as often as by default.
func sizing(count int) func(*run) ([]figure, error) {
	const period = 30 * time.Second
	return func(r *run) ([]figure, error) {
		r.options.Args = append(r.options.Args, "--node-status-update-frequency="+period.String())
		nodes, _, err := r.startOnKnownNodes(count)
		if err != nil {
			return nil, err
		}
		portReads := r.cloud.Count("/ports")
		for range 2 {
			started := time.Now()
			for i, node := range nodes {
				due := started.Add(period * time.Duration(i+1) / time.Duration(count))
				if err := errors.Join(r.sleep(time.Until(due)), r.heartbeat(node.Name)); err != nil {
					return nil, err
				}
			}
		}
		if r.cloud.Count("/ports") == portReads {
			return nil, errors.New("no refresh fell in the period")
		}
		peak, err := r.peakMiB()
		return []figure{{peak, " MiB", 0}}, err
	}
}

// nodesWithNoServer runs past the second resync of the Nodes, five minutes after the first.
// Four Nodes are bare metal, and four have outlived their servers and Nova's records of them.
func nodesWithNoServer(r *run) ([]figure, error) {
	const others = 5000
	for i := range others {
		r.cloud.Boot(simcloud.Server{Name: fmt.Sprint("other-", i), Updated: time.Now().Add(-24 * time.Hour)})
	}
	var nodes []*v1.Node
	for i := range 4 {
		firmware := fmt.Sprintf("ffffffff-0000-4000-8000-%012d", i)
		purged := fmt.Sprintf("eeeeeeee-0000-4000-8000-%012d", i)
		nodes = append(nodes,
			cluster.NewNode(fmt.Sprint("prod-metal-", i), cluster.Untainted, cluster.Ready, cluster.SystemUUID(firmware), cluster.InternalIPs(fmt.Sprint("192.0.2.", i+1))),
			cluster.NewNode(fmt.Sprint("prod-stale-", i), cluster.Untainted, cluster.NotReady, cluster.SystemUUID(purged), cluster.ProviderID("openstack:///"+purged)),
		)
	}
	if err := errors.Join(r.register(nodes, nil), r.startController(), r.sleep(7*time.Minute)); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if _, err := r.cluster.AwaitEvent(r.ctx, node.Name, "ServerNotFound"); err != nil {
			return nil, fmt.Errorf("the Node %s was never looked up: %w", node.Name, err)
		}
	}
	servers := 0
	for _, request := range r.cloud.Requests() {
		servers += request.Records
	}
	return []figure{{float64(servers) / others, " lists of the project", 1}, {r.calls(), " calls", 0}}, nil
}
