package cloudprovider

import (
	"context"
	"fmt"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	servicecontroller "k8s.io/cloud-provider/controllers/service"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
)

// newServiceController returns the framework's service controller, which is not
// told of changes to Nodes, since the load balancers follow those by themselves.
// At each one it would list the Nodes for every Service, read its cache while
// its workers write there with no lock, and announce an update yet to be made.
func newServiceController(init app.ControllerInitContext, cfg *appconfig.CompletedConfig, cloud framework.Interface) app.InitFunc {
	return func(ctx context.Context, controllerContext managerapp.ControllerContext) (controller.Interface, bool, error) {
		client, err := cfg.ClientBuilder.Client(init.ClientName)
		if err != nil {
			return nil, false, err
		}
		core, flags := cfg.SharedInformers.Core().V1(), cfg.ComponentConfig
		services, err := servicecontroller.New(cloud, client, core.Services(), silentNodes{core.Nodes()}, flags.KubeCloudShared.ClusterName, utilfeature.DefaultFeatureGate)
		if err != nil {
			return nil, false, fmt.Errorf("making the service controller: %w", err)
		}
		go services.Run(ctx, int(flags.ServiceController.ConcurrentServiceSyncs), controllerContext.ControllerManagerMetrics)
		return nil, true, nil
	}
}

// silentNodes lists Nodes, and drops the handler that it is given.
type silentNodes struct{ coreinformers.NodeInformer }

func (n silentNodes) Informer() cache.SharedIndexInformer {
	return silentInformer{n.NodeInformer.Informer()}
}

type silentInformer struct{ cache.SharedIndexInformer }

func (i silentInformer) AddEventHandlerWithResyncPeriod(cache.ResourceEventHandler, time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(cache.ResourceEventHandlerFuncs{})
}

func startLoadBalancers(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	if !c.initial.LoadBalancer.Enabled {
		return errTurnedOff
	}
	nodes, services := cfg.SharedInformers.Core().V1().Nodes(), cfg.SharedInformers.Core().V1().Services()
	manager := loadbalancer.New(ctx, c.clouds, loadbalancer.Cluster{
		Name: cfg.ComponentConfig.KubeCloudShared.ClusterName, Nodes: nodes.Lister(), Services: services.Lister(),
	})
	c.loadBalancers = manager
	return manager.Start(ctx, client, nodes, services)
}
