package topology

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Distribution is what the standard scs-0214-v2 asks about.
type Distribution struct {
	// Unlabelled are the Nodes that lack a required label, by its key.
	Unlabelled            map[string][]string
	ControlPlane, Workers Spread
}

// Spread is how some Nodes are placed.
type Spread struct {
	Nodes []string
	// Zones are written as "region/zone".
	Zones []string
	// SpansMachines is true only if the labels show two Nodes to be on different ones.
	SpansMachines bool
}

// DistributionOf says how Nodes are spread. They must be sorted, as NodesOf returns them.
func DistributionOf(nodes []Node) Distribution {
	d := Distribution{
		Unlabelled:   map[string][]string{},
		ControlPlane: spreadOf(where(nodes, func(n Node) bool { return n.IsControlPlane })),
		Workers:      spreadOf(where(nodes, func(n Node) bool { return !n.IsControlPlane })),
	}
	for key, value := range map[string]func(Node) string{
		v1.LabelTopologyRegion: func(n Node) string { return n.region },
		v1.LabelTopologyZone:   func(n Node) string { return n.zone },
	} {
		if lacking := where(nodes, func(n Node) bool { return value(n) == "" }); len(lacking) > 0 {
			d.Unlabelled[key] = names(lacking)
		}
	}
	return d
}

func spreadOf(nodes []Node) Spread {
	inZones := where(nodes, func(n Node) bool { return n.zone != "" })
	s := Spread{
		Nodes: names(nodes),
		Zones: distinct(inZones, func(n Node) string { return n.region + "/" + n.zone }),
	}
	// It is enough to compare one Node of each place.
	places := slices.CompactFunc(slices.Clone(nodes), func(a, b Node) bool {
		return a.host == b.host && a.novaRegion == b.novaRegion && a.novaZone == b.novaZone
	})
	s.SpansMachines = slices.ContainsFunc(places, func(a Node) bool {
		return slices.ContainsFunc(places, func(b Node) bool { return areApart(a, b) })
	})
	return s
}

// areApart reports whether two Nodes are known to be on different machines. Host IDs
// decide within one project. Otherwise the zones do, as a machine is in only one.
func areApart(a, b Node) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	if differ(a.novaRegion, b.novaRegion) {
		return true
	}
	if a.host.id != "" && b.host.id != "" && a.host.project == b.host.project {
		return a.host.id != b.host.id
	}
	return differ(a.novaZone, b.novaZone)
}
