package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// operate shows the commands for operators.
func operate(ctx context.Context, c *cluster.Cluster, cloud *simcloud.Cloud, cloudConfig string) error {
	// doctor checks the permissions that this gives.
	manifest := filepath.Join(cluster.Root(), "manifests", "openstack-ccm.yaml")
	if _, err := cluster.Output(cluster.Command("kubectl", "apply", "--kubeconfig", c.Kubeconfig, "--cache-dir", c.Dir, "--filename", manifest), ""); err != nil {
		return err
	}
	for i := range 2 {
		if _, err := c.Client.CoreV1().Pods("default").Create(ctx, cluster.NewReplica("web", i, "worker-2"), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if err := command(c, 0, "topology"); err != nil {
		return err
	}

	cloud.Boot(simcloud.Server{Name: "worker-4"})
	cloud.Boot(simcloud.Server{Name: "worker-4"})
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, cluster.NewNode("worker-4"), metav1.CreateOptions{}); err != nil {
		return err
	}
	fmt.Println("\nworker-4 registers, and keeps its taint.")
	return command(c, 2, "doctor", "--cloud-config", cloudConfig)
}

func command(c *cluster.Cluster, wantCode int, args ...string) error {
	stdout, stderr, code, err := cluster.Operate(c.Kubeconfig, args...)
	if err != nil {
		return err
	}
	fmt.Print(strings.ReplaceAll(fmt.Sprintf("\n$ openstack-cloud-controller-manager %s\n%s", strings.Join(args, " "), stdout), c.Dir+"/", ""))
	if code != wantCode {
		return fmt.Errorf("%s exited with %d: %s", args[0], code, stderr)
	}
	return nil
}
