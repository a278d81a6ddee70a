package routes

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

const (
	reasonRouteLimit     report.Reason = "RouteLimitReached"
	reasonPairLimit      report.Reason = "AddressPairLimitReached"
	reasonPairsForbidden report.Reason = "AddressPairsForbidden"
	reasonConflict       report.Reason = "RouteConflict"
	reasonNoNextHop      report.Reason = "RouteNextHopMissing"
	reasonRefused        report.Reason = "RouteRefused"
	reasonBlocked        report.Reason = "PodTrafficBlocked"
)

// writeTheCondition completes "Cannot ..." in the Event of a refused write.
const writeTheCondition = "write the Node's NetworkUnavailable condition"

// Neutron's names for its faults.
const (
	faultRouteLimit    = "RoutesExhausted"
	faultPairLimit     = "AllowedAddressPairExhausted"
	faultInvalidRoutes = "InvalidRoutes"
)

// routerError is the failure of a request that names the router.
type routerError struct {
	routerID string
	err      error
}

func (e routerError) Error() string { return e.err.Error() }
func (e routerError) Unwrap() error { return e.err }

func ofRouter(routerID string, err error) error {
	if err == nil {
		return nil
	}
	return routerError{routerID: routerID, err: err}
}

// Explain turns any error of this package into a Problem.
func Explain(err error) *report.Problem {
	cause, isFromCloud := errors.AsType[*openstack.Error](err)
	if !isFromCloud {
		return report.Explain(err)
	}
	if failure, isOfRouter := errors.AsType[routerError](err); isOfRouter {
		return explainRouter(failure.routerID, cause)
	}
	switch {
	case cause.Type == faultPairLimit:
		return report.Problemf(reasonPairLimit, "the Node's port has as many allowed address pairs as Neutron allows: %v", err).
			WithRemedy("Remove a pair, or ask the cloud's operator to raise max_allowed_address_pair in neutron.conf")
	case cause.Status == http.StatusForbidden && strings.Contains(cause.Said, "allowed_address_pairs"):
		return report.Problemf(reasonPairsForbidden, "the Node's port needs an allowed address pair, which by default only the owner of its network may set: %v", err).
			WithRemedy(remedyForOthersNetwork + ". If the network is the project's own, check that the credentials have the role member")
	case cause.Kind == openstack.Rejected, cause.Kind == openstack.NotFound:
		return report.Problemf(reasonRefused, "%v", err).
			WithRemedy("Check the Node's port, and the project of the credentials")
	default:
		return report.Explain(err)
	}
}

func explainRouter(routerID string, cause *openstack.Error) *report.Problem {
	const ofKey = "Neutron refuses router-id %.80q under [Route]: %v"
	switch {
	case cause.Type == faultRouteLimit:
		return report.Problemf(reasonRouteLimit, "the router has as many routes as Neutron allows: %v", cause).
			WithRemedy("Only the cloud's operator can raise it, with max_routes in neutron.conf; or use a pod network that needs no routes")
	case cause.Kind == openstack.OverQuota:
		return report.Problemf(reasonRouteLimit, "the quota allows no more routes: %v", cause).
			WithRemedy("Ask the cloud's operator to raise that quota; or use a pod network that needs no routes")
	case cause.Type == faultInvalidRoutes:
		return report.Problemf(reasonRefused, "%v", cause).
			WithRemedy("Check that the Node's subnet is attached to the router")
	case openstack.IsForbidden(cause):
		return report.Problemf(report.ReasonCredentialsRefused, ofKey, routerID, cause).
			WithRemedy("Check that the router is in the project of the credentials, and that they have the roles member and reader")
	case cause.Kind == openstack.Rejected, cause.Kind == openstack.NotFound:
		return report.Problemf(reasonRefused, ofKey, routerID, cause).
			WithRemedy("Set router-id to the ID, not the name, of a router in the project of the credentials")
	default:
		return report.Explain(cause)
	}
}

const remedyForOthersNetwork = "Put the Nodes on a network of their own project, or use a pod network that needs no routes; " +
	"or ask the cloud's operator to allow update_port:allowed_address_pairs, or to turn port security off"

func othersNetwork(network openstack.NetworkSettings) *report.Problem {
	return report.Problemf(reasonPairsForbidden,
		"network %s is project %s's, and by default only its owner may set the allowed address pairs that routes need on a port with port security",
		network.ID, network.ProjectID).WithRemedy(remedyForOthersNetwork)
}

func routeNotKept(r route) error {
	return report.Problemf(reasonRefused, "Neutron accepted the route to %s, but the router does not have it", r).
		WithRemedy("Ask the cloud's operator whether its routers support extra routes")
}

func warningOf(err error) report.Warning {
	return report.WarningOf("Cannot route to the Node's pods", Explain(err))
}

func cloudRemoved(router Router) error {
	return report.Problemf(report.ReasonCloudRemoved, "the cloud %q is no longer in the cloud config, so its router is left as it is", router.CloudName).
		WithRemedy("Put the cloud back, or remove its routes by hand")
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
