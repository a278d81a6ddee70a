package main

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// loseHypervisor shows the failure of a server's hypervisor, from the first Warning to the recovery.
func loseHypervisor(ctx context.Context, c *cluster.Cluster, cloud *simcloud.Cloud, first simcloud.Server) error {
	second := cloud.Boot(simcloud.Server{Name: "worker-5", Host: first.Host, Zone: first.Zone})
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, cluster.NewNode(second.Name, cluster.Ready), metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := c.AwaitNode(ctx, second.Name, cluster.IsInitialized); err != nil {
		return err
	}
	fmt.Printf("\n%s joins, on the hypervisor of %s.\n", second.Name, first.Name)
	if err := command(c, 0, "topology", "--without", first.HostID()[:8]); err != nil {
		return err
	}

	fmt.Println("\nThat hypervisor dies, and Kubernetes misses both kubelets. Waiting to see that the fault is no wider...")
	if err := errors.Join(c.MarkNotReady(ctx, first.Name), c.MarkNotReady(ctx, second.Name)); err != nil {
		return err
	}
	if err := showEvent(ctx, c, second.Name, "HypervisorSuspected"); err != nil {
		return err
	}

	fmt.Println("\nThe cloud's operator powers it off and evacuates the servers, which arrive stopped. Waiting for the next poll...")
	for _, id := range []string{first.ID, second.ID} {
		cloud.Update(id, func(s *simcloud.Server) {
			s.Host = "compute5"
			s.Status = "SHUTOFF"
		})
	}
	if err := showEvent(ctx, c, second.Name, "OutOfServiceTaintAdded"); err != nil {
		return err
	}

	fmt.Printf("\n%s is started, and its kubelet reports.\n", second.Name)
	cloud.Start(second.ID)
	if err := c.UpdateNodeStatus(ctx, second.Name, cluster.Ready); err != nil {
		return err
	}
	return showEvent(ctx, c, second.Name, "OutOfServiceTaintLifted")
}

func showEvent(ctx context.Context, c *cluster.Cluster, nodeName, reason string) error {
	event, err := c.AwaitEvent(ctx, nodeName, reason)
	if err != nil {
		return fmt.Errorf("waiting for the Event %s: %w", reason, err)
	}
	fmt.Printf("\nEvent %s on %s: %s\n", reason, nodeName, hostID.ReplaceAllString(event.Message, "$1..."))
	return nil
}
