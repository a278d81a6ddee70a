// The openstack-cloud-controller-manager command connects a Kubernetes cluster
// to the OpenStack cloud that it runs on.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	framework "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // REST client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // build information metric
	"k8s.io/klog/v2"

	operator "github.com/openstack-ccm/openstack-ccm/internal/cli"
	"github.com/openstack-ccm/openstack-ccm/internal/handover"
	"github.com/openstack-ccm/openstack-ccm/internal/version"
	"github.com/openstack-ccm/openstack-ccm/pkg/cloudprovider"
)

const program = "openstack-cloud-controller-manager"

func main() {
	if err := run(); err != nil {
		// Print it directly, since the logger would fold a list of errors into one line.
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run() error {
	opts, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		return err
	}
	applyDefaults(opts)
	cmd := newCommand(opts)
	if len(os.Args) > 1 && operator.IsCommand(os.Args[1]) {
		os.Exit(operator.Main(program, os.Args[1:], operator.Controller{Flags: cmd.Flags(), Running: func() (operator.Running, error) { return running(opts) }}))
	}
	applyGCDefault()
	return cli.RunNoErrOutput(cmd)
}

func newCommand(opts *options.CloudControllerManagerOptions) *cobra.Command {
	var (
		cloudOptions cloudprovider.Options
		cloud        *cloudprovider.Cloud
		gates        lenientGates
		ownFlags     cliflag.NamedFlagSets
	)
	ownFlags.FlagSet("OpenStack").StringArrayVar(&cloudOptions.UserAgents, "user-agent", nil,
		"Text to put before our own User-Agent in requests to OpenStack. Can be repeated.")
	ownFlags.FlagSet("OpenStack").StringSliceVar(&cloudOptions.CloudNames, "cloud-name", nil,
		`A [Global "name"] section of the cloud config, or an entry of its clouds.yaml, to serve beside the default cloud. Can be repeated.`)

	start := func(cfg *appconfig.CompletedConfig) framework.Interface {
		klog.InfoS("Starting "+program, "version", version.String())
		gates.logIgnored()
		useCanonicalNames(&cfg.ComponentConfig.Generic.LeaderMigration)
		ctx, guardWrites, err := handover.Start(cfg.Config)
		if err == nil {
			err = cloud.Start(ctx, cfg.SharedInformers, guardWrites)
		}
		if err != nil {
			klog.ErrorS(err, "Cannot start")
			klog.FlushAndExit(klog.ExitFlushTimeout, 1)
		}
		go logMissingPermissions(ctx, cfg.Config)
		return cloud
	}
	cmd := app.NewCloudControllerManagerCommand(opts, start, cloudprovider.Controllers(), cloudprovider.ControllerAliases(), ownFlags, wait.NeverStop)
	cmd.Use = program + " --cloud-provider=openstack --cloud-config=FILE"
	cmd.Long = "Initializes Kubernetes Nodes that run on OpenStack, keeps their zone and hypervisor labels true,\n" +
		"removes them once their servers are proven deleted, and manages load balancers and pod routes.\n\n" + operator.Summary()
	gates.install(cmd.Flags())

	// The configuration is checked first, so that a broken one fails at once
	// and not after the API server has been waited for.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// Print our version. The framework would print that of the Kubernetes libraries, which have none.
		if asked := cmd.Flags().Lookup("version").Value.String(); asked == "true" || asked == "raw" {
			fmt.Println(program, version.String())
			os.Exit(0)
		}
		opts.Generic.Controllers = withLabelController(opts.Generic.Controllers)
		provider := opts.KubeCloudShared.CloudProvider
		if provider.Name != cloudprovider.Name {
			return fmt.Errorf("--cloud-provider must be %s", cloudprovider.Name)
		}
		if provider.CloudConfigFile == "" {
			return errors.New("--cloud-config is required: the path of a cloud.conf or a clouds.yaml")
		}
		cloudOptions.ConfigPath = provider.CloudConfigFile
		var err error
		cloud, err = cloudprovider.New(cloudOptions)
		return err
	}
	return cmd
}
