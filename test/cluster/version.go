package cluster

import (
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// earlyFeatures are those that tests use, each with the first version of Kubernetes that has it on by default.
var earlyFeatures = []struct {
	gate      string
	defaultIn *version.Version
}{
	{"EndpointSliceTerminatingCondition", version.MajorMinor(1, 22)},
	{"ServiceLoadBalancerClass", version.MajorMinor(1, 22)},
	{"MixedProtocolLBService", version.MajorMinor(1, 24)},
}

// earlyFeatureGates returns the gates that turn those on in an old API server, so that the same tests run on it.
var earlyFeatureGates = sync.OnceValues(func() (gates []string, _ error) {
	printed, err := Output(Command("kube-apiserver", "--version"), "")
	if err != nil {
		return nil, err
	}
	running, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(printed), "Kubernetes "))
	if err != nil {
		return nil, fmt.Errorf("reading kube-apiserver's version: %w", err)
	}
	for _, feature := range earlyFeatures {
		// One that was built without a version says v0.0.0.
		if running.Major() > 0 && running.LessThan(feature.defaultIn) {
			gates = append(gates, feature.gate+"=true")
		}
	}
	return gates, nil
})
