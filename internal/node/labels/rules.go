package labels

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// change sets one label. from is empty if the label was missing.
type change struct{ key, from, to string }

// standardLabel is a well-known label and its deprecated beta form. The framework
// copies the beta label over the other, so the two must change in one write.
type standardLabel struct{ key, betaKey string }

var (
	zoneLabel         = standardLabel{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone}
	regionLabel       = standardLabel{v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion}
	instanceTypeLabel = standardLabel{v1.LabelInstanceTypeStable, v1.LabelInstanceType}
)

func (l standardLabel) valueOn(node *v1.Node) string {
	return cmp.Or(node.Labels[l.betaKey], node.Labels[l.key])
}

// diff returns the changes that make a Node's labels true, sorted by key, and
// whether its zone will still differ from Nova's. It never removes a label.
func diff(node *v1.Node, topology match.Topology, cfg config.Labels) (changes []change, isZoneWrong bool) {
	wanted := topology.OwnLabels(cfg)
	want := func(label standardLabel, value string) {
		if value == "" {
			return
		}
		wanted[label.key] = value
		// Do not add the beta label to a Node that has only the current one:
		// the framework would then undo every edit of the current one.
		_, hasBeta := node.Labels[label.betaKey]
		if hasBeta || label.valueOn(node) == "" {
			wanted[label.betaKey] = value
		}
	}
	zone := wantedZone(node, topology, cfg)
	want(zoneLabel, zone)
	want(regionLabel, cmp.Or(regionLabel.valueOn(node), topology.Region))
	want(instanceTypeLabel, wantedInstanceType(node, topology))

	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if node.Labels[key] != wanted[key] {
			changes = append(changes, change{key: key, from: node.Labels[key], to: wanted[key]})
		}
	}
	return changes, topology.Zone != "" && zone != topology.Zone
}

// wantedZone applies the setting zone under [Labels].
func wantedZone(node *v1.Node, topology match.Topology, cfg config.Labels) string {
	current := zoneLabel.valueOn(node)
	wasWrittenByUs := current == node.Labels[nodeinfo.ZoneLabel]
	switch {
	case topology.Zone == "":
		return current
	case current == "", cfg.Zone == config.ZoneAlways:
		return topology.Zone
	case cfg.Zone == config.ZoneFollow && wasWrittenByUs:
		return topology.Zone
	default:
		return current
	}
}

// wantedInstanceType follows a resize, and keeps a label that may be true.
func wantedInstanceType(node *v1.Node, topology match.Topology) string {
	current := instanceTypeLabel.valueOn(node)
	switch {
	case current == "":
		return topology.InstanceType
	case topology.InstanceType == "", !topology.HasFlavorName:
		return current // It may be the name that Nova withholds.
	case current == topology.FlavorID:
		return current // Older providers wrote the ID.
	default:
		return topology.InstanceType
	}
}
