package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

const (
	// Beyond mostNodes, the tree names only the control plane.
	mostNodes = 50
	// mostOfAKind is how many workloads are listed together, and likewise for the other kinds.
	mostOfAKind = 10
)

func shortID(id string) string { return strings.ToValidUTF8(id[:min(len(id), 8)], "") }

// domainName returns a hypervisor as the tree shows it, and a zone as region/zone.
func domainName(d topology.Domain) string {
	if !d.IsZone() {
		return shortID(d.Hypervisor)
	}
	return strings.TrimPrefix(d.Region+"/"+d.Zone, "/")
}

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
		inCloud := ""
		if name := h.Nodes[0].Cloud; name != "" && h.ID != "" {
			inCloud = "  (cloud " + name + ")"
		}
		out.line("%s%s  %s%s", own, cmp.Or(shortID(h.ID), "(no host)"), strings.Join(names, ", "), inCloud)
	}
}

func (p *placement) printRisks(out *printer) {
	if len(p.AlreadyBroken) > 0 {
		out.line("Before anything fails:")
		printShortfalls(out, p.AlreadyBroken, p.showsAll)
		out.line("")
	}
	p.printHypervisorRisks(out)
	if len(p.ZoneRisks) > 0 {
		out.line("")
		p.printZoneRisks(out)
	}
}

func (p *placement) printHypervisorRisks(out *printer) {
	if p.unplaced == p.nodes {
		out.line("No Node's hypervisor is known, so neither is the cost of losing one.")
		return
	}
	lines := riskLines{kind: "hypervisor"}
	lines.add(p.Risks, "")
	p.printSection(out, &lines)
}

func (p *placement) printZoneRisks(out *printer) {
	if len(p.ZoneRisks) == 1 && p.zoneless == 0 {
		out.line("Every Node is in zone %s, so its loss takes the whole cluster.", domainName(p.ZoneRisks[0].Domain))
		return
	}
	if len(p.ZoneRisks) == 1 {
		out.line("Every Node whose zone is known is in zone %s, so its loss takes them all.", domainName(p.ZoneRisks[0].Domain))
		return
	}
	lines := riskLines{kind: "zone"}
	for _, zone := range p.ZoneRisks {
		lines.add(zone.Risks, domainName(zone.Domain))
	}
	p.printSection(out, &lines)
}

// printSection prints the risks of all hypervisors, or of all zones. What is broken already has had its line above.
func (p *placement) printSection(out *printer, lines *riskLines) {
	lines.dropAlreadyBroken()
	if !lines.isEmpty() {
		out.line("If one %s fails:", lines.kind)
		lines.print(out, p.showsAll)
		return
	}
	if len(p.AlreadyBroken) > 0 {
		p.coverage.printNothingFound(out, "Apart from what is broken already, and as far as can be seen, no one "+lines.kind+"'s loss would")
		return
	}
	p.coverage.printNothingFound(out, "As far as can be seen, no one "+lines.kind+"'s loss would")
}

func printShortfalls(out *printer, shortfalls []topology.Shortfall, showsAll bool) {
	for i, s := range shortfalls {
		if i == mostOfAKind && !showsAll {
			out.line("  and %d more; --all lists them", len(shortfalls)-i)
			return
		}
		out.tagged(yellow, "  ! ", "%s %s/%s %s: it has %s, and needs %d", s.Kind, s.Namespace, s.Name, shortfallVerbs[s.Kind], count(s.Ready, "ready pod"), s.Needed)
		out.line("      %s.", s.Remedy)
	}
}

var shortfallVerbs = map[string]string{"PodDisruptionBudget": "is already broken", "StatefulSet": "already has no majority"}
