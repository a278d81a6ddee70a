package main

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	managerapp "k8s.io/controller-manager/app"

	operator "github.com/openstack-ccm/openstack-ccm/internal/cli"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/pkg/cloudprovider"
)

// running says which controllers some flags turn on, for plan.
func running(opts *options.CloudControllerManagerOptions) (operator.Running, error) {
	aliases := cloudprovider.ControllerAliases()
	var list []string
	for _, item := range withLabelController(opts.Generic.Controllers) {
		name := strings.TrimPrefix(item, "-")
		canonical := cmp.Or(aliases[name], name)
		if _, isKnown := cloudprovider.Controllers()[canonical]; !isKnown && item != "*" {
			return operator.Running{}, fmt.Errorf("--controllers has %q, which is no controller", item)
		}
		list = append(list, strings.Replace(item, name, canonical, 1))
	}
	isOn := func(name string) bool { return managerapp.IsControllerEnabled(name, nil, list) }
	return operator.Running{
		Controllers: preview.Controllers{
			Node:      isOn(names.CloudNodeController),
			Labels:    isOn(cloudprovider.LabelController),
			Lifecycle: isOn(names.CloudNodeLifecycleController),
		},
		Services: isOn(names.ServiceLBController),
		Routes:   isOn(names.NodeRouteController) && opts.KubeCloudShared.ConfigureCloudRoutes,
	}, nil
}
