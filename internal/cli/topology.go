package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// placement is the result of topology. Its JSON is a public interface, and is never summarized.
type placement struct {
	Regions []topology.Region `json:"regions"`
	// Risks are those of the hypervisors.
	topology.Risks
	ZoneRisks     []topology.ZoneRisks `json:"zoneRisks"`
	AlreadyBroken []topology.Shortfall `json:"alreadyBroken"`
	// Checks say what the rest cannot be trusted for.
	Checks checks `json:"checks"`

	nodes int
	// unplaced and zoneless are how many of the Nodes have no known hypervisor, and no known zone.
	unplaced, zoneless int
	coverage           coverage
	showsAll           bool
}

func (*placement) hasFailed() bool { return false }

// verdict is the result of topology --check. Its JSON is a public interface.
type verdict struct {
	Standard string `json:"standard"`
	// Verdict is passed, failed or incomplete.
	Verdict string `json:"verdict"`
	Checks  checks `json:"checks"`
}

func (v verdict) hasFailed() bool { return v.Checks.hasFailed() }

func (v verdict) print(p *printer) {
	v.Checks.print(p)
	p.line("")
	p.line("%s: %s (%s).", v.Standard, v.Verdict, v.Checks.summary())
}

func topologyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topology",
		Short: "Show which hypervisors and zones the Nodes are in, and what losing one would cost.",
		Long:  "It reads only the cluster, and needs no cloud credentials.",
		Example: `  # Show the current cluster
  $0 topology
  # Before maintenance: list what the loss of one hypervisor would take
  $0 topology --without 90371412
  # In CI: fail unless the cluster meets scs-0214-v2
  $0 topology --check`,
	}
	without := cmd.Flags().StringArray("without", nil, "list only what the loss of this `host-or-zone` would take: a host ID or its start, a zone, or region/zone")
	isCheck := cmd.Flags().Bool("check", false, "give the verdict of the Sovereign Cloud Stack standard scs-0214-v2")
	showsAll := cmd.Flags().Bool("all", false, "do not summarize a large cluster")
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		hasWithout := cmd.Flags().Changed("without")
		switch {
		case hasWithout && *isCheck:
			return nil, errors.New("--without and --check cannot be used together")
		case len(*without) > 1:
			return nil, errors.New("--without takes one hypervisor or zone at a time")
		case hasWithout && (*without)[0] == "":
			return nil, errors.New("--without is empty: give a host ID or its start, a zone, or region/zone")
		case hasWithout:
			return s.topologyWithout(ctx, (*without)[0], *showsAll)
		case *isCheck:
			return s.topologyVerdict(ctx)
		default:
			return s.topology(ctx, *showsAll)
		}
	})
	return cmd
}

func (s *session) topology(ctx context.Context, showsAll bool) (result, error) {
	nodes, err := s.listPlaces(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.survey(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return newPlacement(nodes, found, showsAll), nil
}

func newPlacement(nodes []topology.Node, found *survey, showsAll bool) *placement {
	return &placement{
		Regions:       topology.Tree(nodes),
		Risks:         found.assessment.OfHypervisors(),
		ZoneRisks:     found.assessment.OfZones(),
		AlreadyBroken: found.assessment.Shortfalls,
		Checks:        append(append(caveats(nodes), zoneCaveats(nodes)...), found.checks...),
		nodes:         len(nodes),
		unplaced:      len(topology.Unplaced(nodes)),
		zoneless:      len(topology.Zoneless(nodes)),
		coverage:      found.coverage,
		showsAll:      showsAll,
	}
}

func (s *session) topologyVerdict(ctx context.Context) (result, error) {
	nodes, err := s.listPlaces(ctx)
	if err != nil {
		return nil, err
	}
	return checkStandard(nodes), nil
}

// caveats returns the reasons why the placement may be incomplete or wrong.
func caveats(nodes []topology.Node) checks {
	c := checks{}
	if projects := topology.Projects(nodes); len(projects) > 1 {
		c.add(warning, "projects", "", "the Nodes are in %d projects. Host IDs compare only within one, so two of these hypervisors may be the same machine", len(projects))
	}
	if unplaced := topology.Unplaced(nodes); len(unplaced) > 0 {
		c.add(warning, "hosts", "Run doctor, if they are OpenStack servers", "the hypervisor is unknown for %s: %s", count(len(unplaced), "Node"), preview.JoinFirstFew(unplaced))
	}
	return c
}

// zoneCaveats returns the reasons why the risks of zones may be incomplete or wrong.
func zoneCaveats(nodes []topology.Node) checks {
	c := checks{}
	if zoneless := topology.Zoneless(nodes); len(zoneless) > 0 {
		c.add(warning, "zones", "Run doctor, if they are OpenStack servers", "the zone is unknown for %s: %s", count(len(zoneless), "Node"), preview.JoinFirstFew(zoneless))
	}
	if regionless := topology.Regionless(nodes); len(regionless) > 0 {
		c.add(warning, "zones", "Run doctor, if they are OpenStack servers", "the region is unknown for %s, whose zone is counted apart: %s", count(len(regionless), "Node"), preview.JoinFirstFew(regionless))
	}
	if clouds := topology.CloudsOfOneRegion(nodes); len(clouds) > 0 {
		c.add(warning, "zones", "", "the clouds %s have regions of the same name, so their zones of the same name count as one, as they do for the scheduler", preview.JoinFirstFew(clouds))
	}
	if moved := topology.InAnotherZone(nodes); len(moved) > 0 {
		c.add(warning, "zones", "Run doctor", "zones are judged by their label, and Nova has another zone for %s: %s", count(len(moved), "Node"), preview.JoinFirstFew(moved))
	}
	return c
}

// checkStandard holds the Nodes to the standard scs-0214-v2.
func checkStandard(nodes []topology.Node) verdict {
	d := topology.DistributionOf(nodes)
	c := checks{}
	for _, key := range slices.Sorted(maps.Keys(d.Unlabelled)) {
		c.add(failed, "labels", "Run doctor", "%s is missing from %s: %s", key, count(len(d.Unlabelled[key]), "Node"), preview.JoinFirstFew(d.Unlabelled[key]))
	}
	if len(c) == 0 && len(nodes) > 0 {
		c.pass("labels", "every Node has a region and a zone")
	}

	switch size := len(d.ControlPlane.Nodes); {
	case size == 0:
		c.add(skipped, "machines", "Run this against the cluster that hosts the control plane", "no control-plane Node is visible, so its spread over machines and zones is not checked")
	case d.ControlPlane.SpansMachines:
		c.pass("machines", "the control plane is on at least two physical machines")
	case size == 1:
		c.add(failed, "machines", "Run three control-plane Nodes, in a server group with anti-affinity", "the control plane is the single Node %s", d.ControlPlane.Nodes[0])
	default:
		c.add(failed, "machines", "Put them in a server group with anti-affinity, and check that they have host labels",
			"nothing shows that %s are on more than one physical machine", preview.JoinFirstFew(d.ControlPlane.Nodes))
	}
	checkZones(&c, "control-plane Nodes", d.ControlPlane.Zones)
	checkZones(&c, "workers", d.Workers.Zones)

	v := verdict{Standard: "scs-0214-v2", Verdict: "passed", Checks: append(c, caveats(nodes)...)}
	if c.hasFailed() {
		v.Verdict = "failed"
	} else if c.count(skipped) > 0 {
		v.Verdict = "incomplete"
	}
	return v
}

func checkZones(c *checks, group string, zones []string) {
	switch {
	case len(zones) == 1:
		c.add(warning, "zones", "Use several failure domains, if the cloud has them", "the %s are all in zone %s", group, zones[0])
	case len(zones) > 1:
		c.pass("zones", "the %s are in %d zones", group, len(zones))
	}
}
