// The demo command shows the real controller at work on a real API server, with
// a simulated OpenStack behind it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func main() {
	keep := flag.Bool("keep", false, "stay up until interrupted, and print a kubeconfig")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	fmt.Println("Starting etcd, kube-apiserver and a simulated OpenStack...")
	cloud := simcloud.New()
	server := httptest.NewServer(cloud)
	defer server.Close()
	c, err := cluster.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()

	servers, err := populate(ctx, c, cloud)
	if err != nil {
		return err
	}
	if err := show(ctx, c, "The kubelets have registered their Nodes:"); err != nil {
		return err
	}

	cloudConfig, err := c.WriteFile("cloud.conf", simcloud.CloudConf(server.URL)+"[Nodes]\nout-of-service = true\n")
	if err != nil {
		return err
	}
	controller, err := c.StartController(cluster.ControllerOptions{CloudConfig: cloudConfig})
	if err != nil {
		return err
	}
	defer controller.Stop(syscall.SIGTERM)
	if err = tour(ctx, c, cloud, servers); err == nil {
		err = operate(ctx, c, cloud, cloudConfig)
	}
	if err == nil {
		err = loseHypervisor(ctx, c, cloud, servers[2])
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, controller.Log())
	}

	if keep {
		fmt.Printf("\nIt stays up until Ctrl-C. In another terminal:\n\n  export KUBECONFIG=%s\n  kubectl get nodes -L %s\n"+
			"  bin/openstack-cloud-controller-manager plan --cloud-config %s\n", c.Kubeconfig, cluster.HostIDLabel, cloudConfig)
		<-ctx.Done()
	}
	return nil
}

func populate(ctx context.Context, c *cluster.Cluster, cloud *simcloud.Cloud) ([]simcloud.Server, error) {
	servers := []simcloud.Server{
		{Name: "control-1", Host: "compute1", Zone: "az1"},
		{Name: "worker-1", Host: "compute1", Zone: "az1", Flavor: simcloud.Large},
		{Name: "worker-2", Host: "compute2", Zone: "az1", Flavor: simcloud.Large},
		{Name: "worker-3", Host: "compute3", Zone: "az2", Flavor: simcloud.Large},
	}
	for i, s := range servers {
		servers[i] = cloud.Boot(s)
		node := cluster.NewNode(s.Name, cluster.SystemUUID(servers[i].ID), cluster.Ready)
		if i == 0 {
			cluster.ControlPlane(node)
		}
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

var hostID = regexp.MustCompile(`([0-9a-f]{8})[0-9a-f]{48}`)

func tour(ctx context.Context, c *cluster.Cluster, cloud *simcloud.Cloud, servers []simcloud.Server) error {
	for _, s := range servers {
		if _, err := c.AwaitNode(ctx, s.Name, cluster.IsInitialized); err != nil {
			return err
		}
	}
	if err := show(ctx, c, fmt.Sprintf("The controller has started, and made %d calls to OpenStack:", len(cloud.Requests()))); err != nil {
		return err
	}

	moved := cloud.Migrate(servers[1].ID, "compute4", "az1")
	fmt.Printf("\n%s shares a hypervisor with %s, so it is live-migrated. Waiting for the next poll...\n", moved.Name, servers[0].Name)
	event, err := c.AwaitEvent(ctx, moved.Name, "LabelChanged")
	if err != nil {
		return err
	}
	if err := show(ctx, c, fmt.Sprintf("Event %s: %s", event.Reason, hostID.ReplaceAllString(event.Message, "$1..."))); err != nil {
		return err
	}
	return expose(ctx, c, cloud)
}

func expose(ctx context.Context, c *cluster.Cluster, cloud *simcloud.Cloud) error {
	if _, err := c.Client.CoreV1().Services("default").Create(ctx, cluster.NewService("web", cluster.Ports("80", "443")), metav1.CreateOptions{}); err != nil {
		return err
	}
	service, err := c.AwaitAddress(ctx, "web")
	if err != nil {
		return err
	}
	fmt.Printf("\nThe Service web, of type LoadBalancer, is published at %s. Its listeners and their members:\n\n%s\n",
		cluster.Address(service), strings.Join(simcloud.Describe(cloud, cluster.LoadBalancerID(service)), "\n"))
	return nil
}
