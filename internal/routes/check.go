package routes

import (
	"context"
	"maps"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// CheckRouter reads a router, and returns a warning for each of its networks on which Neutron's
// default policy forbids address pairs. Only a write could show that the cloud's own policy does.
func CheckRouter(ctx context.Context, client *openstack.Client, routerID string) (warnings []*report.Problem, _ error) {
	if _, err := readRouter(ctx, client, routerID); err != nil {
		return nil, err
	}
	ports, err := client.FindPorts(ctx, openstack.ByDevice, routerID)
	if err != nil {
		return nil, err
	}
	var networkIDs []string
	for _, port := range slices.DeleteFunc(ports, isGateway) {
		networkIDs = append(networkIDs, port.NetworkID)
	}
	networks, err := readOthersNetworks(ctx, client, networkIDs)
	for _, network := range networks {
		if network.HasPortSecurity {
			warnings = append(warnings, othersNetwork(network))
		}
	}
	return warnings, err
}

// doubtPairs returns a Problem for each Node whose port lacks a pair and is on another project's network, by name.
func doubtPairs(ctx context.Context, client *openstack.Client, podRoutes []podRoute) (map[string]*report.Problem, error) {
	nodesByNetwork := map[string][]string{}
	for _, pr := range podRoutes {
		if pr.port != nil && lacksPair(pr.port, pr.route.destination) {
			nodesByNetwork[pr.port.NetworkID] = append(nodesByNetwork[pr.port.NetworkID], pr.node.Name)
		}
	}
	networks, err := readOthersNetworks(ctx, client, slices.Collect(maps.Keys(nodesByNetwork)))
	doubts := map[string]*report.Problem{}
	for _, network := range networks {
		for _, name := range nodesByNetwork[network.ID] {
			doubts[name] = othersNetwork(network)
		}
	}
	return doubts, err
}

// readOthersNetworks returns those of some networks that are shown to be another project's.
func readOthersNetworks(ctx context.Context, client *openstack.Client, ids []string) ([]openstack.NetworkSettings, error) {
	location, err := client.Location(ctx)
	if err != nil {
		return nil, err
	}
	networks, err := client.NetworkSettings(ctx, ids...)
	return slices.DeleteFunc(networks, func(n openstack.NetworkSettings) bool { return n.ProjectID == "" || n.ProjectID == location.ProjectID }), err
}
