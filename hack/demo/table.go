package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// show prints the Nodes as the API server has them.
func show(ctx context.Context, c *cluster.Cluster, heading string) error {
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("\n%s\n\n", heading)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NODE\tTAINT\tREGION\tZONE\tHOST-ID\tTYPE\tINTERNAL-IP\tPROVIDER-ID")
	for _, node := range nodes.Items {
		var taint, ip string
		if cluster.IsWaiting(&node) {
			taint = "uninitialized"
		}
		if first := node.Status.Addresses[0]; first.Type == v1.NodeInternalIP {
			ip = first.Address
		}
		cells := []string{
			node.Name, taint, node.Labels[v1.LabelTopologyRegion], node.Labels[v1.LabelTopologyZone],
			shorten(node.Labels[cluster.HostIDLabel], 8), node.Labels[v1.LabelInstanceTypeStable], ip, shorten(node.Spec.ProviderID, 21),
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func shorten(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return text[:length] + "..."
}
