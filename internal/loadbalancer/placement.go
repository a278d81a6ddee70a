package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// placer chooses the subnets of a load balancer's VIPs and of its members.
type placer struct {
	cloud   *reader
	request model.Request
	version model.APIVersion
	nodes   []model.Node
}

// place returns where a new load balancer goes. In order of preference that is:
//
//  1. the port in port-id
//  2. the subnet in subnet-id, and its network's subnet of the other family
//  3. the network in network-id
//  4. the subnet of the Nodes
func (p placer) place(ctx context.Context) (model.Placement, error) {
	vip := p.request.VIP
	if vip.PortID != "" {
		return p.placeOnPort(ctx)
	}
	placement := model.Placement{NetworkID: vip.NetworkID}
	if vip.NetworkID == "" && vip.SubnetID == "" {
		detected, err := p.detectSubnet(ctx)
		if err != nil {
			return placement, err
		}
		vip.SubnetID = detected
	}

	unplaced := slices.Clone(p.request.Families)
	if vip.SubnetID != "" {
		subnet, err := p.cloud.subnet(ctx, vip.SubnetID)
		if err != nil {
			return placement, fmt.Errorf("reading the subnet-id: %w", err)
		}
		vip.NetworkID = subnet.NetworkID
		if i := slices.Index(unplaced, model.FamilyOf(subnet.CIDR.Addr())); i >= 0 {
			placement.Subnets = []model.Subnet{subnet}
			unplaced = slices.Delete(unplaced, i, i+1)
		}
	}
	canOctaviaChoose := vip.SubnetID == "" && slices.Equal(unplaced, []model.Family{model.IPv4})
	if len(unplaced) == 0 || canOctaviaChoose {
		return placement, nil
	}

	subnets, err := p.cloud.subnetsOfNetwork(ctx, vip.NetworkID)
	if err != nil {
		return placement, err
	}
	for _, family := range unplaced {
		subnet := p.chooseSubnet(subnets, family)
		if subnet != nil && (len(placement.Subnets) == 0 || p.canHaveTwoVIPs()) {
			placement.Subnets = append(placement.Subnets, *subnet)
		}
	}
	if len(placement.Subnets) == 0 {
		return placement, model.InvalidSetting("network %s, which subnet-id or network-id leads to, has no %s subnet", vip.NetworkID, unplaced[0])
	}
	return placement, nil
}

func (p placer) canHaveTwoVIPs() bool {
	since := model.SinceDualStack
	if p.request.HasSourceRanges {
		since = model.SinceDualStackSourceRanges
	}
	return p.version >= since && p.request.CanCrossFamilies(p.request.Provider == model.ProviderOVN)
}

// chooseSubnet returns a subnet of a family, or nil. It prefers the one that
// holds loadBalancerIP, and then one that a Node is on.
func (p placer) chooseSubnet(subnets []*model.Subnet, family model.Family) *model.Subnet {
	holdsRequestedIP := func(s *model.Subnet) bool {
		return s.CIDR.Contains(p.request.LoadBalancerIP) || s.CIDR.Contains(p.request.SecondIP)
	}
	holdsNode := func(s *model.Subnet) bool {
		return slices.ContainsFunc(p.nodes, func(n model.Node) bool { return slices.ContainsFunc(n.Addresses, s.CIDR.Contains) })
	}
	for _, isPreferred := range []func(*model.Subnet) bool{holdsRequestedIP, holdsNode, anything[model.Subnet]} {
		for _, subnet := range subnets {
			if family.Has(subnet.CIDR.Addr()) && isPreferred(subnet) {
				return subnet
			}
		}
	}
	return nil
}

func (p placer) placeOnPort(ctx context.Context) (model.Placement, error) {
	placement := model.Placement{PortID: p.request.VIP.PortID}
	port, err := p.cloud.PortSettings(ctx, placement.PortID)
	if err != nil {
		return placement, fmt.Errorf("reading the port in the annotation %s: %w", model.PortIDAnnotation, err)
	}
	family := p.request.Families[0]
	for _, fixed := range port.FixedIPs {
		if family.Has(fixed.Address) {
			placement.Subnets = []model.Subnet{{ID: fixed.SubnetID, CIDR: netip.PrefixFrom(fixed.Address, fixed.Address.BitLen())}}
			return placement, nil
		}
	}
	return placement, model.InvalidSetting("the port in the annotation %s has no %s address", model.PortIDAnnotation, family)
}

// detectSubnet returns the subnet of the first Node that has a port.
func (p placer) detectSubnet(ctx context.Context) (string, error) {
	const nodesToTry = 5
	family := p.request.Families[0]
	var (
		members   []model.Member
		addresses []string
	)
	for _, node := range p.nodes {
		address := family.FirstOf(node.Addresses)
		if address.IsValid() && node.ServerID != "" && len(members) < nodesToTry {
			members = append(members, model.Member{NodeName: node.Name, ServerID: node.ServerID, Address: address})
			addresses = append(addresses, address.String())
		}
	}
	ports, err := p.cloud.portsAt.find(ctx, anything, addresses...)
	if err != nil {
		return "", err
	}
	for i, port := range model.PortsOf(members, ports) {
		if port != nil {
			return port.SubnetOf(members[i].Address), nil
		}
	}
	return "", report.Problemf(model.ReasonNoMembers, "no eligible Node has an %s address on a port, so there is no subnet to put a load balancer on", family).
		WithRemedy("Set subnet-id under [LoadBalancer] in the cloud config, or wait for a Node")
}

// memberSubnet returns where the Nodes are reached: Request.MemberSubnetID, or else the
// VIP's subnet. It is the zero Subnet if neither is of one of the Service's families.
func (p placer) memberSubnet(ctx context.Context, vipSubnetID string) (model.Subnet, error) {
	fallbackID := vipSubnetID
	// A port can be on any subnet, so as in OCCM it says nothing of where the Nodes are.
	if p.request.VIP.PortID != "" && p.request.VIP.NetworkID == "" && p.request.MemberSubnetID == "" {
		detected, err := p.detectSubnet(ctx)
		if report.IsTransient(err) {
			return model.Subnet{}, err
		}
		if detected != "" {
			fallbackID = detected
		}
	}
	for _, id := range []string{p.request.MemberSubnetID, fallbackID} {
		if id == "" {
			continue
		}
		subnet, err := p.cloud.subnet(ctx, id)
		if err != nil {
			return subnet, fmt.Errorf("reading the member-subnet-id or subnet-id: %w", err)
		}
		if slices.Contains(p.request.Families, model.FamilyOf(subnet.CIDR.Addr())) {
			return subnet, nil
		}
	}
	return model.Subnet{}, nil
}
