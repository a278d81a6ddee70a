package cli

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

const (
	// Beyond mostNodes, the tree names only the control plane.
	mostNodes     = 50
	mostWorkloads = 10
)

func shortID(id string) string { return strings.ToValidUTF8(id[:min(len(id), 8)], "") }

func isControlPlane(n topology.Node) bool { return n.IsControlPlane }

// branch returns the lines of the tree that go before item i of n, and before its children.
func branch(indent string, i, n int) (own, children string) {
	if i == n-1 {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

func (p *placement) print(out *printer) {
	isSummary := p.nodes > mostNodes && !p.showsAll
	for _, region := range p.Regions {
		out.line("%s", cmp.Or(region.Name, "(no region)"))
		for i, zone := range region.Zones {
			own, indent := branch("", i, len(region.Zones))
			if isSummary {
				printZoneSummary(out, own, indent, zone)
			} else {
				out.line("%s%s", own, cmp.Or(zone.Name, "(no zone)"))
				printHypervisors(out, indent, zone.Hypervisors, func(topology.Node) bool { return true })
			}
		}
	}
	out.line("%s. * is the control plane.", count(p.nodes, "Node"))
	if isSummary {
		out.line("Only its hypervisors are shown; --all shows the rest.")
	}
	out.line("")
	p.printRisks(out)
	if len(p.Checks) > 0 {
		out.line("")
		p.Checks.print(out)
	}
}

func printZoneSummary(out *printer, own, indent string, zone topology.Zone) {
	var nodes, known, fullest int
	for _, h := range zone.Hypervisors {
		nodes += len(h.Nodes)
		if h.ID != "" {
			known++
			fullest = max(fullest, len(h.Nodes))
		}
	}
	out.line("%s%s: %s, %s, at most %d on one", own, cmp.Or(zone.Name, "(no zone)"), count(nodes, "Node"), count(known, "hypervisor"), fullest)
	withControlPlane := slices.DeleteFunc(slices.Clone(zone.Hypervisors), func(h topology.Hypervisor) bool {
		return !slices.ContainsFunc(h.Nodes, isControlPlane)
	})
	printHypervisors(out, indent, withControlPlane, isControlPlane)
}

func printHypervisors(out *printer, indent string, hypervisors []topology.Hypervisor, isNamed func(topology.Node) bool) {
	for i, h := range hypervisors {
		var names []string
		for _, n := range h.Nodes {
			if n.IsControlPlane {
				n.Name += "*"
			}
			if isNamed(n) {
				names = append(names, n.Name)
			}
		}
		if rest := len(h.Nodes) - len(names); rest > 0 {
			names = append(names, count(rest, "worker"))
		}
		own, _ := branch(indent, i, len(hypervisors))
		out.line("%s%s  %s", own, cmp.Or(shortID(h.ID), "(no host)"), strings.Join(names, ", "))
	}
}

func (p *placement) printRisks(out *printer) {
	if len(p.QuorumRisks)+len(p.WorkloadRisks) == 0 {
		out.line("As far as can be seen, no one hypervisor holds the quorum, or all the replicas of a workload.")
		return
	}
	out.line("If one hypervisor fails:")
	for _, r := range p.QuorumRisks {
		out.tagged(red, "  ! ", "%s takes the control plane's quorum: it holds %d of %d (%s)", shortID(r.Hypervisor), len(r.Nodes), r.Of, preview.JoinFirstFew(r.Nodes))
	}
	for i, r := range p.WorkloadRisks {
		if i == mostWorkloads && !p.showsAll {
			out.line("  and %d more workloads; --all lists them", len(p.WorkloadRisks)-i)
			break
		}
		out.tagged(yellow, "  ! ", "%s takes all %d replicas of %s %s/%s. Add to its pods' spec:", shortID(r.Hypervisor), r.Replicas, r.Kind, r.Namespace, r.Name)
		constraint, _ := json.Marshal(r.Constraint) // It has only strings and numbers. JSON is YAML too.
		out.line("      topologySpreadConstraints: [%s]", constraint)
	}
}
