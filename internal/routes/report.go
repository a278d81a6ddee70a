package routes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	reasonRouteLimit report.Reason = "RouteLimitReached"
	reasonPairLimit  report.Reason = "AddressPairLimitReached"
	reasonConflict   report.Reason = "RouteConflict"
	reasonNoNextHop  report.Reason = "RouteNextHopMissing"
	reasonFailed     report.Reason = "RouteRefused"
	reasonBlocked    report.Reason = "PodTrafficBlocked"
)

// Neutron's names for its limits.
const (
	routeLimit = "RoutesExhausted"
	pairLimit  = "AllowedAddressPairExhausted"
)

var (
	failingNodes = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_routes_failing",
		Help: "Nodes whose pods cannot be routed to, by the reason of their Event.",
	}, []string{"reason"})
	foreignRoutes = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_routes_foreign",
		Help: "Routes inside the cluster's CIDR that are someone else's, and are left alone.",
	})
	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(failingNodes, foreignRoutes) })
)

func problem(reason report.Reason, remedy, format string, args ...any) *report.Problem {
	return &report.Problem{Reason: reason, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	switch cause, _ := errors.AsType[*openstack.Error](err); {
	case cause == nil:
	case cause.Type == routeLimit:
		return problem(reasonRouteLimit, "Only the cloud's operator can raise it, with max_routes in neutron.conf; or use a pod network that needs no routes",
			"the router has as many routes as Neutron allows: %v", err)
	case cause.Type == pairLimit:
		return problem(reasonPairLimit, "Remove a pair, or ask the cloud's operator to raise max_allowed_address_pair in neutron.conf",
			"the Node's port has as many allowed address pairs as Neutron allows: %v", err)
	case cause.Type == "InvalidRoutes":
		return problem(reasonFailed, "Check that the Node's subnet is attached to the router", "%v", err)
	case cause.Kind == openstack.Rejected, cause.Kind == openstack.NotFound:
		return problem(reasonFailed, "Check router-id in the cloud config, and the project of the credentials", "%v", err)
	}
	return report.Explain(err)
}

// report gives each Node the Warning of its first failed claim. It needs the lock.
func (m *Manager) report(ctx context.Context, p *plan) {
	warned := map[types.UID]bool{}
	warn := func(node *v1.Node, err error) {
		if err != nil && !warned[node.UID] && !nodeinfo.IsUninitialized(node) {
			warned[node.UID] = true
			m.warnings.Warn(node, warningOf(err))
		}
	}
	for _, c := range p.claims {
		warn(c.node, c.err)
	}
	m.readGroups(ctx, p)
	for _, c := range p.claims {
		warn(c.node, m.checkGroups(c))
	}
	for uid := range m.warned {
		if !warned[uid] {
			m.warnings.Clear(uid)
		}
	}
	m.warned = warned

	for _, r := range p.foreign {
		if !slices.Contains(m.foreign, r) {
			klog.InfoS("Warning: leaving a route inside --cluster-cidr, since its next hop is not shown to be ours or to be gone. Another cluster on the router may have the same range",
				"route", routeOf(r))
		}
	}
	m.foreign = append([]routers.Route{}, p.foreign...)
	foreignRoutes.Set(float64(len(p.foreign)))
}

// reportOutage warns the Nodes that wait for a route. Those that have one are not harmed.
func (m *Manager) reportOutage(err error) {
	if m.ctx.Err() != nil {
		return
	}
	isRouted := func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeNetworkUnavailable && c.Status == v1.ConditionFalse
	}
	for _, node := range reconcile.AllNodes(m.cluster.Nodes) {
		if len(node.Spec.PodCIDRs) > 0 && !nodeinfo.IsUninitialized(node) && !slices.ContainsFunc(node.Status.Conditions, isRouted) {
			m.warned[node.UID] = true
			m.warnings.Warn(node, warningOf(err))
		}
	}
}

func warningOf(err error) report.Warning {
	return report.WarningOf("Cannot route to the Node's pods", Explain(err))
}

// readGroups is only for advice, so it is rare and its failure changes nothing.
func (m *Manager) readGroups(ctx context.Context, p *plan) {
	var ids []string
	for _, c := range p.claims {
		if c.port != nil && c.isPresent {
			ids = append(ids, c.port.SecurityGroups...)
		}
	}
	if len(ids) == 0 || time.Since(m.groupsReadAt) < 5*time.Minute {
		return
	}
	m.groupsReadAt = time.Now()
	if found, err := m.cloud.SecurityGroupsByID(ctx, ids); err == nil {
		m.groups = found
	}
}

// checkGroups finds a port whose security groups let in nothing from other pods.
// Any rule that might is given the benefit of the doubt.
func (m *Manager) checkGroups(c *claim) error {
	if c.port == nil || !c.isPresent || !c.port.IsFiltered() || len(c.port.SecurityGroups) == 0 {
		return nil
	}
	pods := c.destination
	if i := slices.IndexFunc(m.cluster.CIDRs, func(cidr netip.Prefix) bool { return covers(cidr, pods) }); i >= 0 {
		pods = m.cluster.CIDRs[i]
	}
	for _, id := range c.port.SecurityGroups {
		i := slices.IndexFunc(m.groups, func(g groups.SecGroup) bool { return g.ID == id })
		if i < 0 || slices.ContainsFunc(m.groups[i].Rules, func(r rules.SecGroupRule) bool { return mightAdmit(r, pods) }) {
			return nil
		}
	}
	return problem(reasonBlocked, fmt.Sprintf("Add one: openstack security group rule create --ingress --protocol any --remote-ip %s GROUP", pods),
		"no rule of the security groups on port %s lets in TCP from %s on all ports", c.port.ID, pods)
}

func mightAdmit(r rules.SecGroupRule, pods netip.Prefix) bool {
	isOfFamily := (r.EtherType == string(rules.EtherType6)) == pods.Addr().Is6()
	isTCP := slices.Contains([]string{"", "any", "tcp", "6"}, r.Protocol)
	isAllPorts := r.PortRangeMin <= 1 && (r.PortRangeMax == 0 || r.PortRangeMax == 65535)
	return r.Direction == string(rules.DirIngress) && isOfFamily && isTCP && isAllPorts && (r.RemoteIPPrefix == "" || prefixOf(r.RemoteIPPrefix).Overlaps(pods))
}
