package cloudprovider

import (
	"cmp"
	"context"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"

	"github.com/openstack-ccm/openstack-ccm/internal/node/hypervisors"
	"github.com/openstack-ccm/openstack-ccm/internal/node/labels"
	"github.com/openstack-ccm/openstack-ccm/internal/node/outofservice"
)

func startInitializing(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	return c.instances.StartInitializing(ctx, client, cfg.ComponentConfig.NodeStatusUpdateFrequency.Duration)
}

func startLifecycle(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	c.instances.StartLifecycle(ctx, client)
	// Pods and attachments are listed under the process's own account, which is the one that the chart grants that to.
	outofservice.Start(ctx, c.clouds, cfg.SharedInformers.Core().V1().Nodes(), client, cmp.Or(cfg.VersionedClient, client))
	return nil
}

// startLabels also starts the Warnings about hypervisors, which are only as true as the labels.
func startLabels(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	nodes := cfg.SharedInformers.Core().V1().Nodes()
	hypervisors.Start(ctx, c.clouds, nodes, client)
	return labels.Start(ctx, c.clouds, c.matcher, nodes, client)
}

func nodeControllerClient(c *Cloud, client kubernetes.Interface) kubernetes.Interface {
	return c.instances.NodeControllerClient(client)
}

func lifecycleControllerClient(c *Cloud, client kubernetes.Interface) kubernetes.Interface {
	return c.instances.LifecycleControllerClient(client)
}
