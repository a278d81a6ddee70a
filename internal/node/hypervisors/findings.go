package hypervisors

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// Finding is a problem with one hypervisor, which concerns some of its Nodes.
type Finding struct {
	HostID  string
	Nodes   []*v1.Node
	Problem *report.Problem
}

// Examine returns what the controller would warn of in a cluster as it is now. It
// calls nothing. The Scope is nil if the cloud cannot be asked.
func Examine(scope *cloud.Scope, nodes []*v1.Node) []Finding {
	s := newSurvey(scope, nodes)
	return append(s.quorumRisks(), s.suspects(func(node *v1.Node) bool { return isExplained(scope, node) })...)
}

// survey is all the Nodes of a cluster at one time.
type survey struct {
	scope  *cloud.Scope
	placed []topology.Node
	byName map[string]*v1.Node
}

func newSurvey(scope *cloud.Scope, nodes []*v1.Node) survey {
	s := survey{scope: scope, placed: topology.NodesOf(nodes), byName: make(map[string]*v1.Node, len(nodes))}
	for _, node := range nodes {
		s.byName[node.Name] = node
	}
	return s
}

// quorumRisks leaves out a control plane of one Node, which no placement can help.
func (s survey) quorumRisks() (findings []Finding) {
	for _, risk := range topology.QuorumRisks(s.placed) {
		if nodes := s.managed(risk.Nodes); risk.Of > 1 && len(nodes) > 0 {
			findings = append(findings, Finding{HostID: risk.Hypervisor, Nodes: nodes, Problem: quorumProblem(risk)})
		}
	}
	return findings
}

func (s survey) suspects(isExplained func(*v1.Node) bool) (findings []Finding) {
	silences := map[string]topology.Silence{}
	for name, node := range s.byName {
		if nodeinfo.IsSilent(node) {
			silences[name] = topology.Silence{Since: nodeinfo.ReadyCondition(node).LastTransitionTime.Time, IsExplained: isExplained(node)}
		}
	}
	for _, suspect := range topology.Suspects(s.placed, silences) {
		if nodes := s.managed(suspect.Nodes); len(nodes) > 0 {
			findings = append(findings, Finding{HostID: suspect.Hypervisor, Nodes: nodes, Problem: suspectProblem(suspect, nodes, currentStatuses(s.scope, nodes))})
		}
	}
	return findings
}

// managed returns those of some Nodes that are ours to speak of. The others only count.
func (s survey) managed(names []string) (nodes []*v1.Node) {
	for _, name := range names {
		if node := s.byName[name]; s.scope == nil || !s.scope.IsUnmanaged(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// isExplained reports whether something was done to a silent Node's server that accounts for the silence.
// A reboot does not: it is what people try first, and on a dead hypervisor it never ends.
func isExplained(scope *cloud.Scope, node *v1.Node) bool {
	if nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return true
	}
	switch lastStatus(scope, node) {
	case "", openstack.Active, openstack.Rebooting, openstack.HardRebooting:
		return false
	default:
		return true
	}
}

// lastStatus returns what Nova last showed of a Node's server, or "".
func lastStatus(scope *cloud.Scope, node *v1.Node) openstack.Status {
	if scope == nil {
		return ""
	}
	return scope.Inventory.LastSighting(nodeinfo.ServerID(node)).Status
}

// currentStatuses returns the distinct statuses of some Nodes' servers, or none unless all are known and up to date.
func currentStatuses(scope *cloud.Scope, nodes []*v1.Node) (statuses []string) {
	for _, node := range nodes {
		status := lastStatus(scope, node)
		if status == "" || scope.Inventory.Lag() != nil {
			return nil
		}
		statuses = append(statuses, string(status))
	}
	slices.Sort(statuses)
	return slices.Compact(statuses)
}
