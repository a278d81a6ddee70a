package hypervisors

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// clockMargin allows for times that are in whole seconds, and from different clocks.
const clockMargin = 5 * time.Second

// Finding is a problem with one hypervisor, which concerns some of its Nodes.
type Finding struct {
	HostID  string
	Nodes   []*v1.Node
	Problem *report.Problem
}

// Diagnosis is what can be said of the hypervisors from one look at the cluster.
type Diagnosis struct {
	QuorumRisks, Suspects []Finding
	// Alibis count the hypervisors whose Nodes are all silent, and that are not suspected, by the reason.
	Alibis map[topology.Alibi]int
}

// Examine calls nothing. Unlike the controller, it does not wait to see that a fault is no
// wider. clouds is nil if they cannot be asked.
func Examine(clouds *cloud.Set, nodes []*v1.Node) Diagnosis {
	return newSnapshot(clouds, nodes).diagnose(func(node *v1.Node) bool { return isExplained(clouds, node) })
}

// snapshot is all the Nodes of a cluster at one time.
type snapshot struct {
	clouds *cloud.Set
	placed []topology.Node
	byName map[string]*v1.Node
}

func newSnapshot(clouds *cloud.Set, nodes []*v1.Node) snapshot {
	s := snapshot{clouds: clouds, placed: topology.NodesOf(nodes), byName: make(map[string]*v1.Node, len(nodes))}
	for _, node := range nodes {
		s.byName[node.Name] = node
	}
	return s
}

// quorumRisks leaves out a control plane of one Node, which no placement can help.
func (s snapshot) quorumRisks() (findings []Finding) {
	for _, risk := range topology.QuorumRisks(s.placed) {
		if nodes := s.managed(risk.Nodes); risk.Of > 1 && len(nodes) > 0 {
			findings = append(findings, Finding{HostID: risk.Hypervisor, Nodes: nodes, Problem: quorumProblem(risk)})
		}
	}
	return findings
}

func (s snapshot) diagnose(hasOtherCause func(*v1.Node) bool) Diagnosis {
	silences := map[string]topology.Silence{}
	for name, node := range s.byName {
		if nodeinfo.IsSilent(node) {
			silences[name] = topology.Silence{Since: silentSince(node), IsExplained: hasOtherCause(node)}
		}
	}
	d := Diagnosis{QuorumRisks: s.quorumRisks(), Alibis: map[topology.Alibi]int{}}
	for _, h := range topology.SilentHypervisors(s.placed, silences) {
		switch nodes := s.managed(h.Nodes); {
		case h.Alibi != "":
			d.Alibis[h.Alibi]++
		case len(nodes) > 0:
			d.Suspects = append(d.Suspects, Finding{HostID: h.Hypervisor, Nodes: nodes, Problem: suspectProblem(h, nodes, currentStatuses(s.clouds, nodes))})
		}
	}
	return d
}

func silentSince(node *v1.Node) time.Time {
	return nodeinfo.ReadyCondition(node).LastTransitionTime.Time
}

// managed returns those of some Nodes that are ours to speak of. The others only count.
func (s snapshot) managed(names []string) (nodes []*v1.Node) {
	for _, name := range names {
		if node := s.byName[name]; s.clouds == nil || !s.clouds.Default().IsUnmanaged(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// isExplained reports whether something was done to a silent Node's server that accounts for the silence.
// A reboot or a live migration does not: those are what people try first, and on a dead hypervisor they fail.
func isExplained(clouds *cloud.Set, node *v1.Node) bool {
	if nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return true
	}
	scope := cloudOf(clouds, node)
	if scope == nil {
		return false
	}
	server := scope.Inventory.LastSighting(nodeinfo.ServerID(node))
	// An evacuation launches the server anew. The first launch came before the Node registered.
	isLaunchedAfter := func(local time.Time) bool {
		return server.LaunchedAt.After(scope.Client.NovaTime(local).Add(clockMargin))
	}
	if isLaunchedAfter(node.CreationTimestamp.Time) && isLaunchedAfter(silentSince(node)) {
		return true
	}
	return !slices.Contains([]openstack.Status{"", openstack.Active, openstack.Rebooting, openstack.HardRebooting, openstack.Migrating}, server.Status)
}

// currentStatuses returns the distinct statuses of some Nodes' servers, or none unless all are known and up to date.
func currentStatuses(clouds *cloud.Set, nodes []*v1.Node) (statuses []string) {
	for _, node := range nodes {
		scope := cloudOf(clouds, node)
		if scope == nil || scope.Inventory.Lag() != nil {
			return nil
		}
		status := scope.Inventory.LastSighting(nodeinfo.ServerID(node)).Status
		if status == "" {
			return nil
		}
		statuses = append(statuses, string(status))
	}
	slices.Sort(statuses)
	return slices.Compact(statuses)
}

// cloudOf returns nil if a Node's cloud is not known, or clouds is nil.
func cloudOf(clouds *cloud.Set, node *v1.Node) *cloud.Scope {
	if clouds == nil {
		return nil
	}
	return clouds.OfNode(node)
}
