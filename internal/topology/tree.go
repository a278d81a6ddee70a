// Package topology says where Nodes are and what one failure would cost. It is
// pure functions of labels, and so needs no cloud.
package topology

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// SCSHostLabel is the Sovereign Cloud Stack's key for the host ID.
const SCSHostLabel = "topology.scs.community/host-id"

// ControlPlaneLabels are the keys that mark a Node of the control plane.
var ControlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// Node is where one Node is. What its labels do not say is empty.
type Node struct {
	Name           string `json:"name"`
	IsControlPlane bool   `json:"controlPlane"`
	// Cloud is empty unless the controller serves several.
	Cloud string `json:"cloud,omitempty"`
	// IsDown is a control-plane Node that is lost already. NodesOf leaves it unset, since no label shows it.
	IsDown bool `json:"-"`

	region, zone string
	// novaRegion and novaZone are where Nova has the server. They can differ from the
	// standard labels above, which can be set by hand.
	novaRegion, novaZone string
	host                 host
	hostKey              string
}

// host is a hypervisor. Its ID is different in each project.
type host struct{ region, project, id string }

// NodesOf reads labels, and sorts by place and then by name.
func NodesOf(nodes []*v1.Node) []Node {
	placed := make([]Node, len(nodes))
	for i, node := range nodes {
		labels := node.Labels
		isControlPlane := slices.ContainsFunc(ControlPlaneLabels, func(key string) bool { return metav1.HasLabel(node.ObjectMeta, key) })
		n := Node{Name: node.Name, IsControlPlane: isControlPlane, region: labels[v1.LabelTopologyRegion], zone: labels[v1.LabelTopologyZone], hostKey: nodeinfo.HostIDLabel}
		n.Cloud = labels[nodeinfo.CloudLabel]
		if labels[n.hostKey] == "" {
			n.hostKey = SCSHostLabel
		}
		n.novaRegion = cmp.Or(labels[nodeinfo.RegionLabel], n.region)
		n.novaZone = cmp.Or(labels[nodeinfo.ZoneLabel], n.zone)
		if id := labels[n.hostKey]; id != "" {
			n.host = host{n.novaRegion, labels[nodeinfo.ProjectLabel], id}
		}
		placed[i] = n
	}
	slices.SortFunc(placed, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.region, b.region), cmp.Compare(a.zone, b.zone), cmp.Compare(a.host.project, b.host.project), cmp.Compare(a.host.id, b.host.id), cmp.Compare(a.Name, b.Name))
	})
	return placed
}

// Region is the top of the tree.
type Region struct {
	Name  string `json:"name"`
	Zones []Zone `json:"zones"`
}

// Zone is an availability zone.
type Zone struct {
	Name        string       `json:"name"`
	Hypervisors []Hypervisor `json:"hypervisors"`
}

// Hypervisor is a machine and its Nodes. The Nodes whose host is unknown are under one with no ID.
type Hypervisor struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	Nodes   []Node `json:"nodes"`
}

// Tree groups Nodes by region, zone and hypervisor. They must be sorted, as NodesOf returns them.
func Tree(nodes []Node) []Region {
	regions := []Region{}
	for _, inRegion := range runs(nodes, func(n Node) string { return n.region }) {
		region := Region{Name: inRegion[0].region}
		for _, inZone := range runs(inRegion, func(n Node) string { return n.zone }) {
			zone := Zone{Name: inZone[0].zone}
			for _, onHost := range runs(inZone, func(n Node) host { return n.host }) {
				zone.Hypervisors = append(zone.Hypervisors, Hypervisor{ID: onHost[0].host.id, Project: onHost[0].host.project, Nodes: onHost})
			}
			region.Zones = append(region.Zones, zone)
		}
		regions = append(regions, region)
	}
	return regions
}

// runs cuts sorted Nodes wherever a key changes.
func runs[K comparable](nodes []Node, key func(Node) K) (all [][]Node) {
	start := 0
	for end := 1; end <= len(nodes); end++ {
		if end == len(nodes) || key(nodes[end]) != key(nodes[start]) {
			all = append(all, nodes[start:end])
			start = end
		}
	}
	return all
}

func where(nodes []Node, isWanted func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !isWanted(n) })
}

func names(nodes []Node) []string {
	all := make([]string, len(nodes))
	for i, n := range nodes {
		all[i] = n.Name
	}
	slices.Sort(all)
	return all
}

// distinct returns the sorted values of a key, without the empty one.
func distinct(nodes []Node, key func(Node) string) []string {
	values := make([]string, len(nodes))
	for i, n := range nodes {
		values[i] = key(n)
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

// Projects returns the projects that share a region with another. Host IDs can be compared only within
// a project, but no machine is in two regions.
func Projects(nodes []Node) []string {
	return sharingARegion(nodes, func(n Node) string { return n.host.region }, func(n Node) string { return n.host.project })
}

// CloudsOfOneRegion returns the clouds whose Nodes have the same region label as another's.
func CloudsOfOneRegion(nodes []Node) []string {
	return sharingARegion(nodes, func(n Node) string { return n.region }, func(n Node) string { return n.Cloud })
}

// sharingARegion returns the sorted values of a key in the regions that have more than one.
func sharingARegion(nodes []Node, regionOf, key func(Node) string) []string {
	byRegion := map[string][]Node{}
	for _, n := range nodes {
		byRegion[regionOf(n)] = append(byRegion[regionOf(n)], n)
	}
	var shared []Node
	for _, inRegion := range byRegion {
		if len(distinct(inRegion, key)) > 1 {
			shared = append(shared, inRegion...)
		}
	}
	return distinct(shared, key)
}

// Unplaced returns the Nodes that have no host label.
func Unplaced(nodes []Node) []string {
	return names(where(nodes, func(n Node) bool { return n.host.id == "" }))
}
