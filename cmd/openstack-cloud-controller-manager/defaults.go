package main

import "k8s.io/cloud-provider/options"

// applyDefaults replaces the framework's one worker and 20 requests a second,
// which take minutes over a large scale-up. Flags still win.
func applyDefaults(opts *options.CloudControllerManagerOptions) {
	opts.NodeController.ConcurrentNodeSyncs = 32
	opts.Generic.ClientConnection.QPS = 1000
	opts.Generic.ClientConnection.Burst = 1000
}
