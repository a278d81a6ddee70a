package cloudprovider

import (
	"context"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"

	"github.com/openstack-ccm/openstack-ccm/internal/node/labels"
)

func startInitializing(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	return c.instances.StartInitializing(ctx, client, cfg.ComponentConfig.NodeStatusUpdateFrequency.Duration)
}

func startLifecycle(ctx context.Context, c *Cloud, _ *appconfig.CompletedConfig, client kubernetes.Interface) error {
	c.instances.StartLifecycle(ctx, client)
	return nil
}

func startLabels(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	return labels.Start(ctx, c.clouds, c.matcher, cfg.SharedInformers.Core().V1().Nodes(), client)
}

func nodeControllerClient(c *Cloud, client kubernetes.Interface) kubernetes.Interface {
	return c.instances.NodeControllerClient(client)
}

func lifecycleControllerClient(c *Cloud, client kubernetes.Interface) kubernetes.Interface {
	return c.instances.LifecycleControllerClient(client)
}
