package cloudprovider

import (
	"cmp"
	"context"

	"k8s.io/client-go/kubernetes"
	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"

	"github.com/openstack-ccm/openstack-ccm/internal/service"
)

// startServices starts our Service controller, which runs in place of the framework's and under its name.
func startServices(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	if !c.initial.HasLoadBalancers() {
		return errTurnedOff
	}
	services, err := service.Start(ctx, c.clouds, service.Options{
		ClusterName:     cfg.ComponentConfig.KubeCloudShared.ClusterName,
		ConcurrentSyncs: int(cfg.ComponentConfig.ServiceController.ConcurrentServiceSyncs),
		Client:          client,
		WatchClient:     cmp.Or(cfg.VersionedClient, client),
		Nodes:           cfg.SharedInformers.Core().V1().Nodes(),
		Services:        cfg.SharedInformers.Core().V1().Services(),
	})
	if err != nil {
		return err
	}
	services.ServeConditionMetric(ctx)
	c.loadBalancers = services.LoadBalancer()
	return nil
}

// countServiceController keeps the metric running_managed_controllers, as the framework's service controller does.
func countServiceController(app.ControllerInitContext, *appconfig.CompletedConfig, framework.Interface) app.InitFunc {
	return func(ctx context.Context, controllerContext managerapp.ControllerContext) (controller.Interface, bool, error) {
		const name = "service"
		controllerContext.ControllerManagerMetrics.ControllerStarted(name)
		context.AfterFunc(ctx, func() { controllerContext.ControllerManagerMetrics.ControllerStopped(name) })
		return nil, true, nil
	}
}
