package topology

// QuorumRisk is a hypervisor or zone whose loss leaves no majority of the control plane.
type QuorumRisk struct {
	// Hypervisor is empty for a zone, here and in the other kinds of risk.
	Hypervisor string   `json:"hypervisor,omitempty"`
	Nodes      []string `json:"nodes"`
	// Of is the size of the control plane.
	Of int `json:"of"`
	// Down are its Nodes that are lost already.
	Down []string `json:"down,omitempty"`
}

// QuorumRisks returns the hypervisors that hold half of the control plane or more.
// It assumes that each control-plane Node runs an etcd member.
func QuorumRisks(nodes []Node) []QuorumRisk {
	return Assess(nodes, nil, nil).OfHypervisors().QuorumRisks
}

func (a *Assessment) addQuorum(nodes []Node) {
	controlPlane := where(nodes, func(n Node) bool { return n.IsControlPlane })
	var (
		up      []Node
		down    []string
		running tally
	)
	for _, n := range controlPlane {
		if n.IsDown {
			down = append(down, n.Name)
			continue
		}
		up = append(up, n)
		running.add(n)
	}
	for d := range running.leavingFewerThan(majorityOf(len(controlPlane))) {
		risks := a.at(d)
		risks.QuorumRisks = append(risks.QuorumRisks, QuorumRisk{Hypervisor: d.Hypervisor, Nodes: names(NodesIn(up, d)), Of: len(controlPlane), Down: down})
	}
}

func majorityOf(size int) int { return size/2 + 1 }
