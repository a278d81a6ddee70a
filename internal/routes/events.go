package routes

import (
	"errors"
	"fmt"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	reasonRouteLimit report.Reason = "RouteLimitReached"
	reasonPairLimit  report.Reason = "AddressPairLimitReached"
	reasonConflict   report.Reason = "RouteConflict"
	reasonNoNextHop  report.Reason = "RouteNextHopMissing"
	reasonRefused    report.Reason = "RouteRefused"
	reasonBlocked    report.Reason = "PodTrafficBlocked"
)

// writeTheCondition completes "Cannot ..." in the Event of a refused write.
const writeTheCondition = "write the Node's NetworkUnavailable condition"

// Neutron's names for its faults.
const (
	faultRouteLimit    = "RoutesExhausted"
	faultPairLimit     = "AllowedAddressPairExhausted"
	faultInvalidRoutes = "InvalidRoutes"
)

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	cause, isFromCloud := errors.AsType[*openstack.Error](err)
	if !isFromCloud {
		return report.Explain(err)
	}
	switch {
	case cause.Type == faultRouteLimit:
		return report.Problemf(reasonRouteLimit, "the router has as many routes as Neutron allows: %v", err).
			WithRemedy("Only the cloud's operator can raise it, with max_routes in neutron.conf; or use a pod network that needs no routes")
	case cause.Type == faultPairLimit:
		return report.Problemf(reasonPairLimit, "the Node's port has as many allowed address pairs as Neutron allows: %v", err).
			WithRemedy("Remove a pair, or ask the cloud's operator to raise max_allowed_address_pair in neutron.conf")
	case cause.Type == faultInvalidRoutes:
		return report.Problemf(reasonRefused, "%v", err).
			WithRemedy("Check that the Node's subnet is attached to the router")
	case cause.Kind == openstack.Rejected, cause.Kind == openstack.NotFound:
		return report.Problemf(reasonRefused, "%v", err).
			WithRemedy("Check router-id in the cloud config, and the project of the credentials")
	default:
		return report.Explain(err)
	}
}

func warningOf(err error) report.Warning {
	return report.WarningOf("Cannot route to the Node's pods", Explain(err))
}

func noExtraRoutes() error {
	return report.Problemf(reasonRefused, "the router has no list of routes, as on a Neutron without the extension extraroute").
		WithRemedy("Remove router-id from the cloud config, and use a pod network that needs no routes")
}

func podCIDRConflict(holder *v1.Node, cidr netip.Prefix) error {
	return report.Problemf(reasonConflict, "Node %s has the pod CIDR %s too", holder.Name, cidr).
		WithRemedy("Delete one of the two Nodes and register it again")
}

func foreignRouteConflict(r route) error {
	return report.Problemf(reasonConflict, "the router sends %s to %s, which is not shown to be this cluster's or to be gone", r.destination, r.hop).
		WithRemedy("If another cluster is on this router, give it another --cluster-cidr; otherwise remove that route")
}

func noNextHop(destination netip.Prefix) error {
	return report.Problemf(reasonNoNextHop, "the Node has no InternalIP for %s on a subnet of the router", destination).
		WithRemedy("If the Node is initialized, attach its subnet to the router in router-id")
}

func noPortAtNextHop(hop netip.Addr) error {
	return report.Problemf(reasonNoNextHop, "no port of the Node's server has its address %s", hop).
		WithRemedy("Check that the server exists, and that the Node has its provider ID")
}

func podTrafficBlocked(portID string, pods netip.Prefix) error {
	return report.Problemf(reasonBlocked, "no rule of the security groups on port %s lets in TCP from %s on all ports", portID, pods).
		WithRemedy(fmt.Sprintf("Add one: openstack security group rule create --ingress --protocol any --remote-ip %s GROUP", pods))
}
