package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cleanup"
	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/service"
)

// cleaner is one run of the command, with the values of its flags.
type cleaner struct {
	*session
	cloudFlags

	clusterID, cidrList          string
	deletes, forces, onlyOrphans bool
}

func cleanupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "List, or delete, what the controller has made in the cloud for a cluster.",
		Long: `It finds the load balancers, floating IPs, security groups and routes that the controller's tags prove to be
the cluster's, and says why it leaves any other that looks so. It needs no cluster. Interrupted, it can be run again.`,
		Example: `  # See what would go, and then delete it, once the cluster's servers are gone
  $0 cleanup --cloud-config cloud.conf --cluster-name prod
  $0 cleanup --cloud-config cloud.conf --cluster-name prod --delete`,
	}
	c := &cleaner{}
	flags := cmd.Flags()
	c.addTo(flags)
	name := flags.Lookup("cluster-name")
	name.Usage += " (required)"
	name.DefValue = ""
	flags.StringVar(&c.clusterID, "cluster-id", "", "the `UID` of the cluster's Service default/kubernetes, if two clusters bear the name")
	flags.StringVar(&c.cidrList, "cluster-cidr", "", "the pod `CIDRs`, if the router's tags do not have them")
	flags.BoolVar(&c.deletes, "delete", false, "delete, and do not just list")
	flags.BoolVar(&c.forces, "force", false, "delete even while servers of the cluster exist")
	flags.BoolVar(&c.onlyOrphans, "orphans", false, "take only what is left of deleted Services, in a cluster that runs")
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		c.session = s
		if !name.Changed && c.cloudConfig != "" {
			return nil, errors.New("--cluster-name is required: the name that the controller was given, which by default is kubernetes")
		}
		return c.run(ctx)
	})
	return cmd
}

func (c *cleaner) run(ctx context.Context) (*cleanupReport, error) {
	cfg, err := c.load()
	if err != nil {
		return nil, err
	}
	ranges, err := c.checkFlags()
	if err != nil {
		return nil, err
	}
	clouds, err := c.connectToClouds(ctx, cfg)
	if err != nil {
		return nil, err
	}
	scopes := clouds.Distinct()
	var surveys []*cleanup.Survey
	for _, scope := range scopes {
		c.progress.set("Listing the resources of the cloud %q", scope.Name)
		survey, err := cleanup.Read(ctx, scope)
		if err != nil {
			return nil, loadbalancer.Explain(err)
		}
		surveys = append(surveys, survey)
	}

	// The Services are listed after the resources, so that no resource is newer than the list.
	var previewer *service.Previewer
	if c.onlyOrphans {
		previewer, err = c.readCluster(ctx, clouds)
		if err != nil {
			return nil, err
		}
	}
	cluster, err := cleanup.Identify(surveys, c.clusterName, c.clusterID)
	if err != nil {
		return nil, err
	}
	var plans []*cleanup.Plan
	for i, scope := range scopes {
		c.progress.set("Reading the parts of the cluster's resources")
		options := cleanup.Options{Ranges: ranges}
		if c.onlyOrphans {
			options.Orphans, err = orphansIn(ctx, scope, previewer)
			if err != nil {
				return nil, loadbalancer.Explain(err)
			}
		}
		plan, err := cleanup.NewPlan(ctx, surveys[i], cluster, options)
		if err != nil {
			return nil, loadbalancer.Explain(err)
		}
		plans = append(plans, plan)
	}

	isRefused := c.deletes && !c.forces && slices.ContainsFunc(plans, func(p *cleanup.Plan) bool { return len(p.Servers) > 0 })
	if c.deletes && !isRefused {
		for _, plan := range plans {
			plan.Run(ctx, func(what string, done, total int) { c.progress.set("Deleting %s: %d of %d", what, done, total) })
		}
	}
	r := c.report(cluster, plans, isRefused)
	if ctx.Err() != nil && r.hasRun {
		return nil, fmt.Errorf("interrupted with %d deleted, and %d still to delete; run it again", r.count(deleted), r.count(toDelete))
	}
	return r, nil
}

// checkFlags returns the ranges in --cluster-cidr.
func (c *cleaner) checkFlags() ([]netip.Prefix, error) {
	if err := checkClusterName(c.clusterName); err != nil {
		return nil, err
	}
	switch {
	case c.clusterID != "" && !model.IsID(c.clusterID):
		return nil, fmt.Errorf("--cluster-id must be a UID, and is %q", c.clusterID)
	case c.forces && !c.deletes:
		return nil, errors.New("--force does nothing without --delete")
	case c.onlyOrphans && (c.forces || c.cidrList != ""):
		return nil, errors.New("--orphans is for a cluster that runs, so it takes neither --force nor --cluster-cidr")
	}
	return parseOptionalCIDRs(c.cidrList)
}

// connectToClouds fails if any cloud does, since that one could have servers of the cluster, or a second cluster of its name.
func (c *cleaner) connectToClouds(ctx context.Context, cfg *config.Config) (*cloud.Set, error) {
	connect := newCloud
	if c.deletes {
		connect = newWritingCloud
	}
	clients, failedLogins, err := c.logIn(ctx, cfg, connect)
	if err != nil {
		return nil, err
	}
	if len(failedLogins) > 0 {
		return nil, fmt.Errorf("the cloud %q does not work, and cleanup must see them all: %s", failedLogins[0].Object, failedLogins[0].Message)
	}
	return cloud.NewSet(ctx, cfg, clients...), nil
}

// readCluster also takes the cluster's ID from it.
func (c *cleaner) readCluster(ctx context.Context, clouds *cloud.Set) (*service.Previewer, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	services, err := c.listServices(ctx, client)
	if err != nil {
		return nil, err
	}
	snapshot := service.Snapshot{
		Nodes:    corelisters.NewNodeLister(preview.IndexerOf[*v1.Node](nil)),
		Services: corelisters.NewServiceLister(preview.IndexerOf(services)),
	}
	id := ownership.ClusterID(snapshot.Services)
	switch {
	case id == "":
		return nil, errors.New("the cluster has no Service default/kubernetes, whose UID is its ID")
	case c.clusterID != "" && c.clusterID != id:
		return nil, fmt.Errorf("--cluster-id is %s, and the cluster in the kubeconfig has the ID %s", c.clusterID, id)
	}
	c.clusterID = id
	return service.NewPreviewer(ctx, clouds, c.clusterName, snapshot), nil
}

// orphansIn returns the IDs of those that plan lists in one cloud. It is never nil.
func orphansIn(ctx context.Context, scope *cloud.Scope, previewer *service.Previewer) (sets.Set[string], error) {
	ids := sets.New[string]()
	if !scope.Config.LoadBalancer.Enabled {
		return ids, nil
	}
	orphans, err := previewer.Orphans(ctx, scope)
	if err != nil && !openstack.Is(err, openstack.NoEndpoint) {
		return nil, err
	}
	for _, o := range orphans {
		ids.Insert(o.ID)
	}
	return ids, nil
}
