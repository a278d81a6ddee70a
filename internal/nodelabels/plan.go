package nodelabels

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// change sets one label. from is empty if it was missing.
type change struct{ key, from, to string }

// pair is a standard label and its deprecated twin. The framework copies the
// twin over the label, so the two must change in one write.
type pair struct{ key, twin string }

var (
	zonePair   = pair{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone}
	regionPair = pair{v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion}
	typePair   = pair{v1.LabelInstanceTypeStable, v1.LabelInstanceType}
)

func (p pair) valueOn(node *v1.Node) string { return cmp.Or(node.Labels[p.twin], node.Labels[p.key]) }

// plan returns the changes that make a Node's labels true, sorted by key, and
// whether its zone will still differ from Nova's.
func plan(node *v1.Node, t resolve.Topology, cfg config.Labels) (changes []change, isZoneWrong bool) {
	want := t.OwnLabels(cfg)
	// set fills in a pair, and overwrites it if the label may be.
	set := func(p pair, value string, mayOverwrite bool) {
		current := p.valueOn(node)
		if current != "" && (value == "" || !mayOverwrite) {
			value = current
		}
		if value == "" {
			return
		}
		want[p.key] = value
		// Adding the twin to a Node that has only the label would freeze that label.
		if _, hasTwin := node.Labels[p.twin]; hasTwin || current == "" {
			want[p.twin] = value
		}
	}

	isOurs := zonePair.valueOn(node) == node.Labels[resolve.ZoneLabel]
	set(zonePair, t.Zone, cfg.Zone == config.ZoneAlways || cfg.Zone == config.ZoneFollow && isOurs)
	set(regionPair, t.Region, false)
	// With no name to compare it to, a label that is not the ID may yet be true.
	set(typePair, t.InstanceType, t.IsFlavorNamed && typePair.valueOn(node) != t.FlavorID)

	for _, key := range slices.Sorted(maps.Keys(want)) {
		if node.Labels[key] != want[key] {
			changes = append(changes, change{key, node.Labels[key], want[key]})
		}
	}
	return changes, t.Zone != "" && want[zonePair.key] != t.Zone
}
