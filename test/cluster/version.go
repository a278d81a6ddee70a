package cluster

import (
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// earlyFeatures are those that tests use, each with the first minor version of Kubernetes that has it on by default.
var earlyFeatures = []struct {
	gate      string
	defaultIn uint
}{
	{"EndpointSliceTerminatingCondition", 22},
	{"ServiceLoadBalancerClass", 22},
	{"MixedProtocolLBService", 24},
}

var serverVersion = sync.OnceValues(func() (*version.Version, error) {
	printed, err := Output(Command("kube-apiserver", "--version"), "")
	if err != nil {
		return nil, err
	}
	running, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(printed), "Kubernetes "))
	if err != nil {
		return nil, fmt.Errorf("reading kube-apiserver's version: %w", err)
	}
	return running, nil
})

// IsOlderThan reports whether the tests' API server is of a version before 1.minor.
func IsOlderThan(minor uint) (bool, error) {
	running, err := serverVersion()
	if err != nil {
		return false, err
	}
	// One that was built without a version says v0.0.0.
	return running.Major() == 1 && running.Minor() < minor, nil
}

// earlyFeatureGates returns the gates that turn earlyFeatures on in an old API server, so that the same tests run on it.
func earlyFeatureGates() (gates []string, _ error) {
	for _, feature := range earlyFeatures {
		isOff, err := IsOlderThan(feature.defaultIn)
		if err != nil {
			return nil, err
		}
		if isOff {
			gates = append(gates, feature.gate+"=true")
		}
	}
	return gates, nil
}
