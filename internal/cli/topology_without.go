package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// loss is the result of topology --without. Its JSON is a public interface, and is never summarized.
type loss struct {
	Without topology.Domain `json:"without"`
	Nodes   []topology.Node `json:"nodes"`
	Risks   topology.Risks  `json:"risks"`
	// Checks say what the rest cannot be trusted for.
	Checks checks `json:"checks"`

	coverage coverage
	showsAll bool
}

func (*loss) hasFailed() bool { return false }

func (s *session) topologyWithout(ctx context.Context, name string, showsAll bool) (result, error) {
	nodes, err := s.listPlaces(ctx)
	if err != nil {
		return nil, err
	}
	domain, err := topology.FindDomain(nodes, name)
	if err != nil {
		return nil, fmt.Errorf("--without: %w", err)
	}
	found, err := s.survey(ctx, nodes)
	if err != nil {
		return nil, err
	}
	return newLoss(nodes, domain, found, showsAll), nil
}

func newLoss(nodes []topology.Node, domain topology.Domain, found *survey, showsAll bool) *loss {
	doubts := caveats(nodes)
	if domain.IsZone() {
		doubts = zoneCaveats(nodes)
	}
	return &loss{
		Without:  domain,
		Nodes:    topology.NodesIn(nodes, domain),
		Risks:    found.assessment.Of(domain),
		Checks:   append(doubts, found.checks...),
		coverage: found.coverage,
		showsAll: showsAll,
	}
}

func (l *loss) print(out *printer) {
	name := domainName(l.Without)
	out.line("The loss of %s %s takes %s: %s", l.Without.Kind(), name, count(len(l.Nodes), "Node"), l.nodeNames())
	if slices.ContainsFunc(l.Nodes, isControlPlane) {
		out.line("* is the control plane.")
	}
	out.line("")

	lines := riskLines{kind: l.Without.Kind()}
	lines.add(l.Risks, name)
	if lines.isEmpty() {
		l.coverage.printNothingFound(out, "As far as can be seen, it would not")
	} else {
		lines.print(out, l.showsAll)
	}
	if len(l.Checks) > 0 {
		out.line("")
		l.Checks.print(out)
	}
}

// nodeNames returns the names of the lost Nodes. The control plane comes first, so that a summary has it.
func (l *loss) nodeNames() string {
	var controlPlane, workers []string
	for _, n := range l.Nodes {
		if n.IsControlPlane {
			controlPlane = append(controlPlane, n.Name+"*")
		} else {
			workers = append(workers, n.Name)
		}
	}
	names := slices.Concat(controlPlane, workers)
	if len(names) <= mostNodes || l.showsAll {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more; --all lists them", strings.Join(names[:mostOfAKind], ", "), len(names)-mostOfAKind)
}
