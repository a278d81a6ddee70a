package loadbalancer

import (
	"context"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// findFloatingIPSource returns where a new floating IP comes from. If a particular
// address is wanted, the patterns for its subnet are not applied.
func (r *reader) findFloatingIPSource(ctx context.Context, asked model.FloatingIPRequest, lb *model.LoadBalancer, isForAddress bool) (model.FloatingIPSource, error) {
	networkID, err := r.floatingNetwork(ctx, asked, lb)
	source := model.FloatingIPSource{NetworkID: networkID, SubnetIDs: []string{asked.SubnetID}}
	if err != nil || networkID == "" {
		return source, err
	}
	hasPattern := asked.SubnetPattern != "" || asked.SubnetTags != ""
	if !hasPattern || asked.SubnetID != "" || isForAddress {
		return source, nil
	}
	source.SubnetIDs, err = r.matchingSubnets(ctx, networkID, asked)
	return source, err
}

// floatingNetwork returns floating-network-id, or else the network of floating-subnet-id, or else one that is detected.
func (r *reader) floatingNetwork(ctx context.Context, asked model.FloatingIPRequest, lb *model.LoadBalancer) (string, error) {
	if asked.NetworkID != "" {
		return asked.NetworkID, nil
	}
	if asked.SubnetID != "" {
		subnet, err := r.subnet(ctx, asked.SubnetID)
		// Tenants often cannot see an external network's subnets.
		if !openstack.Is(err, openstack.NotFound) {
			return subnet.NetworkID, err
		}
	}
	id, err := r.detectFloatingNetwork(ctx, lb)
	if err != nil {
		return "", report.Problemf(model.ReasonNetworkSearchFailed, "cannot look for an external network: %v", err).
			WithRemedy("Set floating-network-id in the cloud config; the controller keeps trying")
	}
	return id, nil
}

// detectFloatingNetwork returns the external network that the VIP's router is on. If it cannot
// see that router, it returns the first that has IPv4, or has subnets that we cannot see.
func (r *reader) detectFloatingNetwork(ctx context.Context, lb *model.LoadBalancer) (string, error) {
	networks, err := r.externalNetworks.find(ctx, anything)
	if err != nil {
		return "", err
	}
	if len(networks) > 1 {
		id, err := r.gatewayNetworkOf(ctx, lb)
		if err != nil || id != "" {
			return id, err
		}
	}
	for _, network := range networks {
		visible, err := r.subnetsOfNetwork(ctx, network.ID)
		if err != nil {
			return "", err
		}
		if len(visible) < len(network.Subnets) || slices.ContainsFunc(visible, isIPv4Subnet) {
			return network.ID, nil
		}
	}
	return "", nil
}

// routerInterfaces are the device owners of a plain, a distributed and a highly available router's ports.
var routerInterfaces = []string{"network:router_interface", "network:router_interface_distributed", "network:ha_router_replicated_interface"}

// gatewayNetworkOf returns the external network of a router on the subnet of one of a load balancer's VIPs, or "".
func (r *reader) gatewayNetworkOf(ctx context.Context, lb *model.LoadBalancer) (string, error) {
	subnetIDs := []string{lb.VipSubnetID}
	for _, vip := range lb.AdditionalVips {
		subnetIDs = append(subnetIDs, vip.SubnetID)
	}
	ports, err := r.FindPorts(ctx, openstack.ByDeviceOwner, routerInterfaces...)
	if err != nil {
		return "", err
	}
	for _, port := range ports {
		if !slices.ContainsFunc(port.FixedIPs, func(ip openstack.FixedIP) bool { return ip.Address.Is4() && slices.Contains(subnetIDs, ip.SubnetID) }) {
			continue
		}
		router, err := r.Router(ctx, port.DeviceID)
		// The router of a shared network is often another project's.
		if err != nil && !openstack.WasNotCarriedOut(err) {
			return "", err
		}
		if id := router.GatewayInfo.NetworkID; id != "" {
			return id, nil
		}
	}
	return "", nil
}

func isIPv4Subnet(s *model.Subnet) bool { return s.CIDR.Addr().Is4() }

func (r *reader) matchingSubnets(ctx context.Context, networkID string, asked model.FloatingIPRequest) ([]string, error) {
	matchesName, err := model.SubnetMatcher(asked.SubnetPattern)
	if err != nil {
		return nil, model.InvalidSetting("floating-subnet in the cloud config %v", err)
	}
	subnets, err := r.subnetsOfNetwork(ctx, networkID)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, subnet := range subnets {
		if isIPv4Subnet(subnet) && matchesName(subnet.Name) && model.HasSubnetTags(asked.SubnetTags, subnet.Tags) {
			ids = append(ids, subnet.ID)
		}
	}
	if len(ids) == 0 {
		return nil, model.InvalidSetting("no subnet of network %s matches floating-subnet %.80q and floating-subnet-tags %.80q", networkID, asked.SubnetPattern, asked.SubnetTags)
	}
	return ids, nil
}
