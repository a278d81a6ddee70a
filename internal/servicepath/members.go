package servicepath

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// member is one of a pool, and what becomes of a request that is sent to it.
type member struct {
	hop *Hop
	// faulty is hop or the one of its Node, whichever has a Problem. It is nil if neither does.
	faulty *Hop

	isBackup bool
	// isUp is set if the load balancer counts it as able to take requests.
	isUp bool
	// loss is why a request to it would be lost, or nil.
	loss *report.Problem
	// lossAt is where.
	lossAt *Hop
	// isWatched is set if a monitor would notice that loss, and take the member out.
	isWatched bool
}

func (t tracer) members(want model.Listener, pool *pools.Pool, ends endpoints) []*member {
	ports := map[netip.Addr]*model.NeutronPort{}
	for i, port := range model.PortsOf(want.Pool.Members, t.Observed.Ports) {
		ports[want.Pool.Members[i].Address] = port
	}
	monitor := t.Observed.Monitors[pool.ID]
	if monitor != nil && !monitor.AdminStateUp {
		monitor = nil
	}

	var members []*member
	sorted := slices.SortedFunc(slices.Values(t.Observed.Members[pool.ID]), func(a, b pools.Member) int {
		return model.ParseIP(a.Address).Compare(model.ParseIP(b.Address))
	})
	for _, m := range sorted {
		members = append(members, t.member(m, want, pool.ID, monitor, ports[model.ParseIP(m.Address)], ends))
	}
	return members
}

// member follows a request to one member. monitor and port may be nil.
func (t tracer) member(m pools.Member, want model.Listener, poolID string, monitor *model.HealthMonitor, port *model.NeutronPort, ends endpoints) *member {
	hop := newHop(KindMember, m.ID, "%s, %s", model.DescribeMember(m), states(m.ProvisioningStatus, m.OperatingStatus))
	result := &member{hop: hop, isBackup: m.Backup && !t.Site.IsOVN, isUp: m.AdminStateUp && m.OperatingStatus != model.StatusError, isWatched: monitor != nil}
	note := func(at *Hop, problem *report.Problem) {
		if result.faulty == nil && problem != nil {
			result.faulty = at.warnOf(problem)
		}
	}
	lose := func(at *Hop, problem *report.Problem) {
		if result.loss == nil && problem != nil {
			result.loss = problem
			result.lossAt = at
			note(at, problem)
		}
	}

	if !m.AdminStateUp {
		note(hop, switchedOff("member", m.ID, "openstack loadbalancer member set --enable "+poolID+" "+m.ID))
	}
	if m.ProvisioningStatus == model.StatusError {
		lose(hop, inError("member", m.ID))
	}
	if m.ProtocolPort != want.Port.NodePort {
		lose(hop, wrongNodePort(m, want.Port))
	}
	node := t.cluster.Nodes[model.ParseIP(m.Address)]
	if node == nil {
		lose(hop, noNodeAt(m))
		return result
	}
	nodeHop := nodeHopOf(node, port)
	hop.then(nodeHop)
	if t.isLocal() {
		nodeHop.then(ends.on(node.Name)...)
	}

	if nodeinfo.IsSilent(node) || nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		lose(nodeHop, nodeIsDown(node))
	}
	if shutOut := t.checkNodePort(node, port, want.Port, model.ParseIP(m.Address)); shutOut != nil {
		lose(nodeHop, shutOut)
		// A monitor of the health port passes all the same, and so does ovn's, which probes from the subnet.
		result.isWatched = result.isWatched && !model.HasHealthPort(m) && !t.Site.IsOVN
	}
	if shutOut := t.checkProbes(node, port, m, monitor, want.Port); shutOut != nil {
		note(nodeHop, shutOut)
		result.isUp = false
	}

	// kube-proxy fails the probes of a Node that has no pod to send to. That is no fault of the member's.
	lacksPod := ends.areKnown && (!ends.hasAny() || t.isLocal() && !ends.hasOn(node.Name))
	if m.OperatingStatus == model.StatusError && !lacksPod {
		note(hop, memberIsDown(m))
	}
	if lacksPod && ends.hasAny() && result.loss == nil {
		result.loss = noPodOn(node)
		result.lossAt = nodeHop
		result.isWatched = monitor != nil && want.Port.Transport == model.TCP || model.HasHealthPort(m)
	}
	return result
}

func nodeHopOf(node *v1.Node, port *model.NeutronPort) *Hop {
	hop := newHop(KindNode, node.Name, "Ready is %s", cmp.Or(nodeinfo.ReadyCondition(node).Status, "not set"))
	if id := nodeinfo.ServerID(node); id != "" {
		hop.Summary += ", server " + id
	}
	if port != nil {
		hop.Summary += ", port " + port.ID
	}
	return hop
}

// judgeMembers breaks the members that lose requests. It returns a Problem of the pool's, if none serves and none shows why.
func judgeMembers(members []*member, port model.Port, pool *pools.Pool, ends endpoints) *report.Problem {
	if len(members) == 0 {
		return noMembers(pool, port)
	}
	if ends.areKnown && !ends.hasAny() {
		return nil // The endpoints are the cause, and the members' states only follow from that.
	}

	isInUse := func(m *member) bool { return m.isUp && (m.loss == nil || !m.isWatched) }
	hasActive := slices.ContainsFunc(members, func(m *member) bool { return isInUse(m) && !m.isBackup })
	var isServed, isExplained bool
	for _, m := range members {
		switch {
		case !isInUse(m) || m.isBackup && hasActive:
		case m.loss == nil:
			isServed = true
		default:
			m.lossAt.breakWith(m.loss)
			isExplained = true
		}
	}
	// Octavia can show the pool as down before it shows each member so.
	if isServed && pool.OperatingStatus != model.StatusError {
		return nil
	}

	for _, m := range members {
		if m.faulty != nil && !isServed {
			m.faulty.IsBroken = true
			isExplained = true
		}
	}
	switch {
	case isExplained:
		return nil
	case isServed:
		return noMemberIsWell(pool, port)
	}
	return noPodBehind(pool, port)
}
