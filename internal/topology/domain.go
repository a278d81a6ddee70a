package topology

import (
	"cmp"
	"maps"
	"slices"
)

// Domain is what fails as one: a hypervisor, or a zone. The zero Domain is one that is unknown.
type Domain struct {
	Region string `json:"region"`
	// Zone is set only for a zone.
	Zone string `json:"zone,omitempty"`
	// Hypervisor and Project are set only for a hypervisor.
	Hypervisor string `json:"hypervisor,omitempty"`
	Project    string `json:"project,omitempty"`
}

// IsZone reports whether the Domain is a zone.
func (d Domain) IsZone() bool { return d.Zone != "" }

// Kind returns "zone" or "hypervisor".
func (d Domain) Kind() string {
	if d.IsZone() {
		return "zone"
	}
	return "hypervisor"
}

func (d Domain) isKnown() bool { return d != Domain{} }

func compareDomains(a, b Domain) int {
	return cmp.Or(cmp.Compare(a.Hypervisor, b.Hypervisor), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Project, b.Project))
}

func hypervisorOf(n Node) Domain {
	return Domain{Region: n.host.region, Project: n.host.project, Hypervisor: n.host.id}
}

// zoneOf returns a Node's zone by the standard labels, since the tree and the scheduler go by those.
func zoneOf(n Node) Domain {
	if n.zone == "" {
		return Domain{}
	}
	return Domain{Region: n.region, Zone: n.zone}
}

// Hypervisors returns those that the Nodes are known to be on, sorted.
func Hypervisors(nodes []Node) []Domain { return domains(nodes, hypervisorOf) }

// Zones returns those that the Nodes are known to be in, sorted.
func Zones(nodes []Node) []Domain { return domains(nodes, zoneOf) }

func domains(nodes []Node, domainOf func(Node) Domain) []Domain {
	known := map[Domain]bool{}
	for _, n := range nodes {
		if d := domainOf(n); d.isKnown() {
			known[d] = true
		}
	}
	return slices.SortedFunc(maps.Keys(known), compareDomains)
}

// NodesIn returns the Nodes that fail with a Domain, sorted by name.
func NodesIn(nodes []Node, d Domain) []Node {
	lost := where(nodes, func(n Node) bool { return hypervisorOf(n) == d || zoneOf(n) == d })
	slices.SortFunc(lost, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return lost
}

// Zoneless returns the Nodes that have no zone label.
func Zoneless(nodes []Node) []string {
	return names(where(nodes, func(n Node) bool { return n.zone == "" }))
}

// Regionless returns the Nodes that have a zone label and no region label, if others have both. Their zone then looks like two.
func Regionless(nodes []Node) []string {
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.region != "" }) {
		return nil
	}
	return names(where(nodes, func(n Node) bool { return n.zone != "" && n.region == "" }))
}

// InAnotherZone returns the Nodes whose zone label is not the zone that Nova has them in.
func InAnotherZone(nodes []Node) []string {
	return names(where(nodes, func(n Node) bool { return n.zone != "" && n.zone != n.novaZone }))
}

func indexByName(nodes []Node) map[string]Node {
	index := make(map[string]Node, len(nodes))
	for _, n := range nodes {
		index[n.Name] = n
	}
	return index
}
