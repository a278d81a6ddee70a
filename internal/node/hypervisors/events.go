package hypervisors

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// The reasons of the Warnings.
const (
	ReasonQuorumAtRisk report.Reason = "QuorumOnOneHypervisor"
	ReasonSuspected    report.Reason = "HypervisorSuspected"
)

// A message lists at most so many. One server is enough for the cloud's operator to find the hypervisor.
const (
	mostNodes   = 20
	mostServers = 3
)

func quorumProblem(risk topology.QuorumRisk) *report.Problem {
	problem := report.Problemf(ReasonQuorumAtRisk, "Hypervisor %s holds %d of the %d control-plane Nodes (%s), so its failure would take etcd's quorum",
		risk.Hypervisor, len(risk.Nodes), risk.Of, report.JoinAtMost(risk.Nodes, mostNodes))
	if risk.Of == 2 {
		return problem.WithRemedy("Run three control-plane Nodes, each on a hypervisor of its own: two cannot lose either")
	}
	return problem.WithRemedy("Have the cloud's operator migrate all but one of them, or replace them one at a time with servers in a server group with anti-affinity")
}

// suspectProblem takes the statuses of the Nodes' servers, which are none if Nova cannot say.
func suspectProblem(suspect topology.SilentHypervisor, nodes []*v1.Node, statuses []string) *report.Problem {
	cause := fmt.Sprintf("Hypervisor %s may have failed: its Nodes %s have all stopped reporting, while Nodes elsewhere have not. ",
		suspect.Hypervisor, report.JoinAtMost(suspect.Nodes, mostNodes))
	if suspect.WholeZone != "" {
		cause += fmt.Sprintf("No Node in zone %s reports, so it could be the zone. ", suspect.WholeZone)
	}
	if len(statuses) == 0 {
		cause += "The state of their servers cannot be read from Nova"
	} else {
		cause += fmt.Sprintf("Nova still shows their servers as %s, as it does on a dead hypervisor", strings.Join(statuses, " and "))
	}

	var servers []string
	for _, node := range nodes {
		servers = append(servers, fmt.Sprintf("%.64s", cmp.Or(nodeinfo.ServerID(node), node.Name)))
	}
	evidence := "that host ID"
	if suspect.Project != "" {
		evidence += ", project " + suspect.Project
	}
	return &report.Problem{
		Reason: ReasonSuspected,
		Cause:  cause,
		Remedy: fmt.Sprintf("Give the cloud's operator %s, the time %s and the servers %s, and ask to have the hypervisor checked, and if it is dead, fenced and evacuated. "+
			"Until then the servers may be running, so nothing is tainted or deleted for this",
			evidence, suspect.Since.UTC().Format(time.RFC3339), report.JoinAtMost(servers, mostServers)),
	}
}
