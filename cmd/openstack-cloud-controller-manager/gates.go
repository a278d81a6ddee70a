package main

import (
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
)

// lenientGates is --feature-gates without the errors that a cluster-wide list
// brings: gates of other components, and gates that our libraries have locked.
type lenientGates struct {
	pflag.Value

	ignored []string
}

// install puts g in the place of the value of --feature-gates.
func (g *lenientGates) install(flags *pflag.FlagSet) {
	flag := flags.Lookup("feature-gates")
	g.Value = flag.Value
	flag.Value = g
}

func (g *lenientGates) Set(list string) error {
	known := utilfeature.DefaultMutableFeatureGate.GetAll()
	var kept []string
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		spec, isKnown := known[featuregate.Feature(name)]
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		isLockedOtherwise := spec.LockToDefault && spec.Default != on
		if err == nil && (!isKnown || isLockedOtherwise) {
			g.ignored = append(g.ignored, name)
			continue
		}
		kept = append(kept, item)
	}
	return g.Value.Set(strings.Join(kept, ","))
}

// logIgnored warns of the gates that Set left out. Set cannot, since it runs before logging is configured.
func (g *lenientGates) logIgnored() {
	if len(g.ignored) > 0 {
		klog.Warningf("Ignoring feature gates that this controller does not have or cannot change: %q", g.ignored)
	}
}
