package cloudprovider

import (
	"context"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

// startRoutes starts our part of the route controller, if the flags and the configuration turn it on.
func startRoutes(ctx context.Context, c *Cloud, cfg *appconfig.CompletedConfig, client kubernetes.Interface) error {
	flags := cfg.ComponentConfig.KubeCloudShared
	routers := routes.RoutersIn(c.initial)
	if !flags.ConfigureCloudRoutes || len(routers) == 0 {
		return errTurnedOff
	}
	// Without --cluster-cidr the framework's controller exits the process, and no Node would be initialized.
	if flags.ClusterCIDR == "" {
		klog.ErrorS(nil, "Routes are off: [Route] router-id is set, but --cluster-cidr is not")
		return errTurnedOff
	}
	cidrs, err := routes.ParseCIDRs(flags.ClusterCIDR)
	if err != nil {
		return err
	}
	nodes := cfg.SharedInformers.Core().V1().Nodes()
	services := cfg.SharedInformers.Core().V1().Services()
	c.routes = routes.NewRouters(ctx, c.clouds, routers, routes.Cluster{Name: flags.ClusterName, CIDRs: cidrs, Nodes: nodes.Lister(), Services: services.Lister()})
	c.routes.Start(ctx, client, nodes.Informer().HasSynced, services.Informer().HasSynced)
	return nil
}

func routeControllerClient(c *Cloud, client kubernetes.Interface) kubernetes.Interface {
	return c.routes.FrameworkClient(client)
}
