package cloudprovider

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/kubernetes"
	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
)

// LabelController is the name, in --controllers, of the one that keeps labels true.
const LabelController = "node-label-controller"

// ControllerAliases returns the short names that --controllers accepts.
func ControllerAliases() map[string]string {
	aliases := names.CCMControllerAliases()
	aliases["node-label"] = LabelController
	return aliases
}

// Controllers returns the framework's controllers, each with the work of ours
// that it relies on, and our own. They must be given a started *Cloud.
func Controllers() map[string]app.ControllerInitFuncConstructor {
	starts := map[string]startFunc{
		names.CloudNodeController:          startInitializing,
		names.CloudNodeLifecycleController: startLifecycle,
		names.ServiceLBController:          startServices,
		names.NodeRouteController:          startRoutes,
	}
	wraps := map[string]wrapFunc{
		names.CloudNodeController:          nodeControllerClient,
		names.CloudNodeLifecycleController: lifecycleControllerClient,
		names.NodeRouteController:          routeControllerClient,
	}
	all := map[string]app.ControllerInitFuncConstructor{}
	for name, stock := range app.DefaultInitFuncConstructors {
		if name == names.ServiceLBController {
			stock.Constructor = countServiceController
		}
		if wrap := wraps[name]; wrap != nil {
			stock.Constructor = withWrappedClient(stock.Constructor, wrap)
		}
		all[name] = assemble(stock, starts[name])
	}
	// The label controller shares the node controller's service account, which clusters already have.
	account := all[names.CloudNodeController].InitContext
	all[LabelController] = assemble(app.ControllerInitFuncConstructor{InitContext: account}, startLabels)
	return all
}

// errTurnedOff is what a startFunc returns for a controller that is not to run.
var errTurnedOff = errors.New("turned off")

type startFunc func(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error

// assemble returns a controller that runs start and then the stock controller,
// either of which may be absent, for the lifetime of the Cloud.
func assemble(stock app.ControllerInitFuncConstructor, start startFunc) app.ControllerInitFuncConstructor {
	assembled := stock
	assembled.Constructor = func(init app.ControllerInitContext, cfg *appconfig.CompletedConfig, cloud framework.Interface) app.InitFunc {
		return func(ctx context.Context, controllerContext managerapp.ControllerContext) (controller.Interface, bool, error) {
			c, ok := cloud.(*Cloud)
			if !ok {
				return nil, false, fmt.Errorf("the cloud provider is a %T, not OpenStack", cloud)
			}
			ctx, cancel := context.WithCancel(ctx)
			context.AfterFunc(c.lifetime, cancel)

			if start != nil {
				client, err := cfg.ClientBuilder.Client(init.ClientName)
				if err == nil {
					err = start(ctx, c, cfg, client)
				}
				if errors.Is(err, errTurnedOff) {
					return nil, false, nil
				}
				if err != nil {
					return nil, false, err
				}
			}
			if stock.Constructor == nil {
				return nil, true, nil
			}
			return stock.Constructor(init, cfg, cloud)(ctx, controllerContext)
		}
	}
	return assembled
}
