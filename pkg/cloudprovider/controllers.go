package cloudprovider

import (
	"context"
	"fmt"
	"maps"

	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
)

// Controllers returns the framework's controllers, each with the work of ours
// that it relies on. They must be given a started *Cloud.
func Controllers() map[string]app.ControllerInitFuncConstructor {
	all := maps.Clone(app.DefaultInitFuncConstructors)
	all[names.CloudNodeController] = after(all[names.CloudNodeController],
		func(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, clientName string) error {
			client, err := cfg.ClientBuilder.Client(clientName)
			if err != nil {
				return err
			}
			return c.instances.StartInitializing(ctx, client, cfg.ComponentConfig.NodeStatusUpdateFrequency.Duration)
		})
	return all
}

type startFunc func(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, clientName string) error

// after returns a controller that starts once start has run.
func after(inner app.ControllerInitFuncConstructor, start startFunc) app.ControllerInitFuncConstructor {
	outer := inner
	outer.Constructor = func(init app.ControllerInitContext, cfg *appconfig.CompletedConfig, cloud framework.Interface) app.InitFunc {
		return func(ctx context.Context, controllerContext managerapp.ControllerContext) (controller.Interface, bool, error) {
			c, ok := cloud.(*Cloud)
			if !ok {
				return nil, false, fmt.Errorf("the cloud provider is a %T, not OpenStack", cloud)
			}
			if err := start(ctx, c, cfg, init.ClientName); err != nil {
				return nil, false, err
			}
			return inner.Constructor(init, cfg, cloud)(ctx, controllerContext)
		}
	}
	return outer
}
