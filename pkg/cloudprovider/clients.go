package cloudprovider

import (
	"context"

	"k8s.io/client-go/kubernetes"
	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
)

// wrapFunc wraps the client of one of the framework's controllers.
type wrapFunc func(*Cloud, kubernetes.Interface) kubernetes.Interface

// withWrappedClient returns one of the framework's controllers, unchanged but for its
// client. It is for assemble, which has checked that the cloud is a *Cloud.
func withWrappedClient(stock app.InitFuncConstructor, wrap wrapFunc) app.InitFuncConstructor {
	return func(init app.ControllerInitContext, cfg *appconfig.CompletedConfig, cloud framework.Interface) app.InitFunc {
		return func(ctx context.Context, controllerContext managerapp.ControllerContext) (controller.Interface, bool, error) {
			client, err := cfg.ClientBuilder.Client(init.ClientName)
			if err != nil {
				return nil, false, err
			}
			copied := *cfg.Config
			copied.ClientBuilder = oneClient{ControllerClientBuilder: cfg.ClientBuilder, client: wrap(cloud.(*Cloud), client)}
			return stock(init, copied.Complete(), cloud)(ctx, controllerContext)
		}
	}
}

// oneClient hands out the same client whichever name it is asked for.
type oneClient struct {
	framework.ControllerClientBuilder

	client kubernetes.Interface
}

func (b oneClient) Client(string) (kubernetes.Interface, error) { return b.client, nil }
func (b oneClient) ClientOrDie(string) kubernetes.Interface     { return b.client }
