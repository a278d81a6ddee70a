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

func largeTopology(r *run) ([]figure, error) {
	if r.options.Binary != "" {
		return nil, errors.New("the command is ours alone")
	}
	var nodes []*v1.Node
	for i, s := range r.boot("prod-md-0-", 5000) {
		nodes = append(nodes, cluster.NewNode(s.Name, cluster.Untainted, cluster.Ready,
			cluster.Label(v1.LabelTopologyRegion, "RegionOne"), cluster.Label(v1.LabelTopologyZone, s.Zone), cluster.Label(cluster.HostIDLabel, s.HostID())))
		if i < 3 {
			cluster.ControlPlane(nodes[i])
		}
	}
	var pods errgroup.Group
	pods.SetLimit(clients)
	for i := range 50_000 {
		pods.Go(func() error {
			// The replicas of a Deployment are 5,000 apart, and so share a Node.
			_, err := r.cluster.Client.CoreV1().Pods("default").Create(r.ctx, cluster.NewReplica(fmt.Sprint("app-", i%5000), i, nodes[i%5000].Name), metav1.CreateOptions{})
			return err
		})
	}
	if err := errors.Join(pods.Wait(), r.register(nodes, nil), r.sleep(5*time.Second)); err != nil {
		return nil, err
	}

	start := time.Now()
	stdout, stderr, code, err := cluster.Operate(r.cluster.Kubeconfig, "topology")
	elapsed := time.Since(start)
	if err == nil && (code != 0 || !strings.Contains(stdout, "4990 more workloads")) {
		err = fmt.Errorf("topology exited with %d:\n%s%s", code, stdout, stderr)
	}
	return []figure{{elapsed.Seconds(), " s", 5}, {float64(strings.Count(stdout, "\n")), " lines", 0}}, err
}
