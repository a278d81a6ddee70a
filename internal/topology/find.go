package topology

import (
	"fmt"
	"slices"
	"strings"
)

// mostCandidates is how many zones, and how many hypervisors, an error lists.
const mostCandidates = 20

// FindDomain returns the hypervisor or zone that a name stands for. The name is a host ID
// or the start of one, a zone, REGION/ZONE, or REGION/PROJECT/HOST-ID. An error lists the candidates.
func FindDomain(nodes []Node, name string) (Domain, error) {
	all := slices.Concat(Zones(nodes), Hypervisors(nodes))
	if len(all) == 0 {
		return Domain{}, fmt.Errorf("no hypervisor or zone is called %q: no Node has a host label or a zone label", name)
	}
	matches := matching(all, name)
	switch len(matches) {
	case 0:
		if n, isNode := indexByName(nodes)[name]; isNode && n.host.id != "" {
			return Domain{}, fmt.Errorf("%s is a Node, on hypervisor %s. Give that, or a zone", name, n.host.id)
		}
		return Domain{}, fmt.Errorf("no hypervisor or zone is called %q. These have Nodes:%s", name, listCandidates(all, all))
	case 1:
		return matches[0], nil
	default:
		return Domain{}, fmt.Errorf("%q is ambiguous. Give one of these:%s", name, listCandidates(all, matches))
	}
}

// matching returns the Domains that a name can stand for. A whole name wins over the
// start of a host ID, or else a zone called "a" and a host called "h1" might have no name at all.
func matching(all []Domain, name string) []Domain {
	if name == "" {
		return nil
	}
	var whole, begun []Domain
	for _, d := range all {
		switch {
		case name == d.Zone, name == d.Hypervisor, name == d.fullName():
			whole = append(whole, d)
		case strings.HasPrefix(d.Hypervisor, name):
			begun = append(begun, d)
		}
	}
	if len(whole) > 0 {
		return whole
	}
	return begun
}

// fullName returns a name that no other Domain has. A host ID alone may not be one:
// it is a hash of the project and the host's name, and both can recur in another region.
func (d Domain) fullName() string {
	if d.IsZone() {
		return d.Region + "/" + d.Zone
	}
	return d.Region + "/" + d.Project + "/" + d.Hypervisor
}

// listCandidates returns a line for each candidate, with a name that FindDomain accepts.
func listCandidates(all, candidates []Domain) string {
	var lines strings.Builder
	listed := map[string]int{}
	left := 0
	for _, d := range candidates {
		kind := d.Kind()
		if listed[kind] == mostCandidates {
			left++
			continue
		}
		listed[kind]++
		name := d.Hypervisor
		if len(matching(all, name)) != 1 {
			name = d.fullName()
		}
		fmt.Fprintf(&lines, "\n  %-10s  %s", kind, name)
	}
	if left > 0 {
		fmt.Fprintf(&lines, "\n  and %d more; topology --all shows them", left)
	}
	return lines.String()
}
