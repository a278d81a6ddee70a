package servicepath

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// member is one of a pool, with what lies behind it.
type member struct {
	pools.Member

	hop *Hop
	// node and nodeHop are nil if no Node has its address, and port if its server's is not known.
	node    *v1.Node
	nodeHop *Hop
	port    *model.NeutronPort

	// setAside is why the load balancer sends it nothing, and loss why a request to it would be lost. Either may be nil.
	setAside, loss *fault
}

// fault is what is wrong with a member.
type fault struct {
	at      *Hop
	problem *report.Problem
	// isNoticed is set for a loss that fails the monitor's probes too, so that the member is taken out.
	isNoticed bool
	// isExpected is set if it only follows from where the pods are, and is nothing to warn of.
	isExpected bool
}

// poolTracer follows requests to the members of one pool.
type poolTracer struct {
	tracer

	want model.Listener
	pool *pools.Pool
	// monitor is nil if there is none that is switched on.
	monitor *model.HealthMonitor
	ends    endpoints
}

func (t poolTracer) members() (members []member) {
	ports := map[netip.Addr]*model.NeutronPort{}
	for i, port := range model.PortsOf(t.want.Pool.Members, t.Observed.Ports) {
		ports[t.want.Pool.Members[i].Address] = port
	}
	byAddress := func(a, b pools.Member) int { return model.ParseIP(a.Address).Compare(model.ParseIP(b.Address)) }
	for _, observed := range slices.SortedFunc(slices.Values(t.Observed.Members[t.pool.ID]), byAddress) {
		address := model.ParseIP(observed.Address)
		m := member{Member: observed, node: t.cluster.Nodes[address], port: ports[address]}
		m.hop = newHop(KindMember, m.ID, "%s, %s", model.DescribeMember(observed), states(m.ProvisioningStatus, m.OperatingStatus))
		if m.node != nil {
			m.nodeHop = t.nodeHop(m)
			m.hop.then(m.nodeHop)
		}
		m.loss = t.findLoss(m)
		m.setAside = t.whySetAside(m)
		for _, f := range m.faults() {
			f.at.warnOf(f.problem)
		}
		if m.node != nil {
			m.nodeHop.warnOf(t.doubtNodePort(m.node, m.port, t.want.Port, address))
		}
		members = append(members, m)
	}
	return members
}

// faults returns those that are worth a warning.
func (m member) faults() []*fault {
	return slices.DeleteFunc([]*fault{m.loss, m.setAside}, func(f *fault) bool { return f == nil || f.isExpected })
}

func (m member) getsRequests() bool {
	return m.setAside == nil && (m.loss == nil || !m.loss.isNoticed)
}

func (t poolTracer) nodeHop(m member) *Hop {
	hop := newHop(KindNode, m.node.Name, "Ready is %s", cmp.Or(nodeinfo.ReadyCondition(m.node).Status, "not set"))
	if id := nodeinfo.ServerID(m.node); id != "" {
		hop.Summary += ", server " + id
	}
	if m.port != nil {
		hop.Summary += ", port " + m.port.ID
	}
	if t.isLocal() {
		hop.then(t.ends.on(m.node.Name)...)
	}
	return hop
}

// findLoss returns the first reason why a request to a member would be lost, or nil.
func (t poolTracer) findLoss(m member) *fault {
	isProbed := needsAnAnswer(t.monitor)
	isNodePortProbed := isProbed && !model.HasHealthPort(m.Member)
	if m.ProvisioningStatus == model.StatusError {
		return &fault{at: m.hop, problem: inError("member", m.ID), isNoticed: isProbed}
	}
	if m.node == nil {
		return &fault{at: m.hop, problem: noNodeAt(m.Member), isNoticed: isProbed}
	}
	if m.ProtocolPort != t.want.Port.NodePort {
		return &fault{at: m.hop, problem: wrongNodePort(m.Member, t.want.Port), isNoticed: isNodePortProbed}
	}
	if nodeinfo.IsSilent(m.node) || nodeinfo.HasTaint(m.node, cloudapi.TaintNodeShutdown) {
		return &fault{at: m.nodeHop, problem: nodeIsDown(m.node), isNoticed: isProbed}
	}
	if shutOut := t.checkNodePort(m.node, m.port, t.want.Port, model.ParseIP(m.Address)); shutOut != nil {
		// ovn's probes pass any security group.
		return &fault{at: m.nodeHop, problem: shutOut, isNoticed: isNodePortProbed && !t.Site.IsOVN}
	}
	if t.lacksPod(m) {
		return &fault{at: m.nodeHop, problem: noPodOn(m.node), isNoticed: isProbed, isExpected: true}
	}
	return nil
}

// needsAnAnswer reports whether a monitor takes out a member that is silent. A UDP monitor takes silence for health. monitor may be nil.
func needsAnAnswer(monitor *model.HealthMonitor) bool {
	return monitor != nil && monitor.Type != monitors.TypeUDPConnect
}

// whySetAside returns the first reason why the load balancer sends a member nothing, or nil.
func (t poolTracer) whySetAside(m member) *fault {
	if !m.AdminStateUp {
		return &fault{at: m.hop, problem: switchedOff("member", m.ID, "openstack loadbalancer member set --enable "+t.pool.ID+" "+m.ID)}
	}
	// ovn ignores weights.
	if m.Weight == 0 && !t.Site.IsOVN {
		return &fault{at: m.hop, problem: noWeight(m.Member, t.pool)}
	}
	if m.node != nil {
		if shutOut := t.checkProbes(m.node, m.port, m.Member, t.monitor, t.want.Port); shutOut != nil {
			return &fault{at: m.nodeHop, problem: shutOut}
		}
	}
	if m.OperatingStatus == model.StatusError {
		return &fault{at: m.hop, problem: memberIsDown(m.Member), isExpected: t.lacksPod(m)}
	}
	return nil
}

// lacksPod reports whether kube-proxy on a member's Node is known to have no pod to send to.
func (t poolTracer) lacksPod(m member) bool {
	if !t.ends.areKnown || m.node == nil {
		return false
	}
	return !t.ends.hasAny() || t.isLocal() && !t.ends.hasOn(m.node.Name)
}

// judge breaks the hops at which members lose requests. It returns a Problem of the pool's, if none serves and none shows why.
func (t poolTracer) judge(members []member) *report.Problem {
	if len(members) == 0 {
		return noMembers(t.pool, t.want.Port)
	}
	if t.ends.areKnown && !t.ends.hasAny() {
		return nil // The endpoints are the cause, and the members' states only follow from that.
	}

	inUse := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !m.getsRequests() })
	// Backups get requests only if no other member does. ovn knows no backups.
	if isBackup := func(m member) bool { return m.Backup && !t.Site.IsOVN }; !allAre(inUse, isBackup) {
		inUse = slices.DeleteFunc(inUse, isBackup)
	}
	isLossy := false
	for _, m := range inUse {
		if m.loss != nil {
			m.loss.at.breakWith(m.loss.problem)
			isLossy = true
		}
	}
	switch {
	case isLossy:
		return nil
	case len(inUse) > 0 && t.pool.OperatingStatus == model.StatusError:
		return noMemberIsWell(t.pool, t.want.Port) // Octavia can show that of the pool before it shows it of each member.
	case len(inUse) > 0:
		return nil
	}

	// No member gets requests, so each one's fault is what loses them.
	isExplained := false
	for _, m := range members {
		for _, f := range m.faults() {
			f.at.breakWith(f.problem)
			isExplained = true
		}
	}
	if isExplained {
		return nil
	}
	return noPodBehind(t.pool, t.want.Port)
}

func allAre(members []member, isSo func(member) bool) bool {
	return !slices.ContainsFunc(members, func(m member) bool { return !isSo(m) })
}
