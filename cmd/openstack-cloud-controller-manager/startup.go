package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	managerconfig "k8s.io/controller-manager/config"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/permissions"
	"github.com/openstack-ccm/openstack-ccm/pkg/cloudprovider"
)

// useCanonicalNames makes leader migration hold back the controllers that it
// lists. The framework compares their names as they are, so its own default list
// would let the service and route controllers run beside the in-tree ones.
func useCanonicalNames(migration *managerconfig.LeaderMigrationConfiguration) {
	aliases := cloudprovider.ControllerAliases()
	aliases["service-controller"] = names.ServiceLBController
	aliases["route-controller"] = names.NodeRouteController
	for i, leader := range migration.ControllerLeaders {
		migration.ControllerLeaders[i].Name = cmp.Or(aliases[leader.Name], leader.Name)
	}
}

// logMissingPermissions logs the permissions that the controller lacks. Some would
// otherwise be missed for months, until the first Node is to be deleted.
func logMissingPermissions(ctx context.Context, cfg *appconfig.Config) {
	generic := cfg.ComponentConfig.Generic
	setup := permissions.Setup{UsesServiceAccounts: cfg.ComponentConfig.KubeCloudShared.UseServiceAccountCredentials}
	if election := generic.LeaderElection; election.LeaderElect {
		setup.Leases = []types.NamespacedName{{Namespace: election.ResourceNamespace, Name: election.ResourceName}}
		if generic.LeaderMigrationEnabled {
			setup.Leases = append(setup.Leases, types.NamespacedName{Namespace: election.ResourceNamespace, Name: generic.LeaderMigration.LeaderName})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	missing, err := permissions.Missing(ctx, cfg.Client, "", permissions.Needed(setup))
	switch {
	case err != nil:
		klog.ErrorS(err, "Cannot check the controller's permissions. If the API server's Service address does not work yet, set KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT")
	case len(missing) > 0:
		klog.ErrorS(nil, "The controller lacks permissions, and the work that needs them will fail. Apply the RBAC of this release", "missing", fmt.Sprintf("%q", missing))
	default:
		klog.V(1).InfoS("The controller has all the permissions that it needs")
	}
}
