package main

import (
	"cmp"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"

	"github.com/openstack-ccm/openstack-ccm/pkg/cloudprovider"
)

// applyDefaults replaces the framework's one worker and 20 requests a second,
// which take minutes over a large scale-up or scale-down. Flags still win.
func applyDefaults(opts *options.CloudControllerManagerOptions) {
	opts.NodeController.ConcurrentNodeSyncs = 32
	opts.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = 16
	// A worker spends its time waiting for Octavia.
	opts.ServiceController.ConcurrentServiceSyncs = 256
	opts.Generic.ClientConnection.QPS = 1000
	opts.Generic.ClientConnection.Burst = 1000
	// A standby looks at the Lease this often, with up to 120% jitter.
	opts.Generic.LeaderElection.RetryPeriod.Duration = time.Second
}

// applyGCDefault trades some CPU in a mass join for a quarter less memory, unless GOGC is set.
func applyGCDefault() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
}

// withLabelController adds the label controller to a --controllers list that names
// the node controller and does not mention the label controller. The list in OCCM's
// chart is such a one.
func withLabelController(controllers []string) []string {
	aliases := cloudprovider.ControllerAliases()
	canonical := func(name string) string { return cmp.Or(aliases[name], name) }
	isOurs := func(item string) bool {
		return canonical(strings.TrimPrefix(item, "-")) == cloudprovider.LabelController
	}
	isNodeController := func(item string) bool { return canonical(item) == names.CloudNodeController }

	if slices.ContainsFunc(controllers, isOurs) || !slices.ContainsFunc(controllers, isNodeController) {
		return controllers
	}
	return append(slices.Clone(controllers), cloudprovider.LabelController)
}
