package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// placement is where a new load balancer's own addresses go. With only a
// network, Octavia chooses an IPv4 subnet.
type placement struct {
	portID, networkID string
	subnets           []openstack.Subnet
}

func (p placement) families() []family {
	if len(p.subnets) == 0 {
		return []family{ipv4}
	}
	var families []family
	for _, subnet := range p.subnets {
		families = append(families, familyOf(subnet.CIDR.Addr()))
	}
	return families
}

func (j *job) place(ctx context.Context) (placement, error) {
	if j.set.portID != "" {
		return j.placeOnPort(ctx)
	}
	var p placement
	networkID, subnetID := j.set.vipNetwork()
	p.networkID = networkID
	if networkID == "" && subnetID == "" {
		var err error
		if subnetID, err = j.detectSubnet(ctx); err != nil {
			return p, err
		}
	}
	wanted := familiesOf(j.service)
	if subnetID != "" {
		subnet, err := j.cloud.subnet(ctx, subnetID)
		if err != nil {
			return p, fmt.Errorf("reading the subnet-id: %w", err)
		}
		networkID = subnet.NetworkID
		if f := familyOf(subnet.CIDR.Addr()); slices.Contains(wanted, f) {
			p.subnets, wanted = []openstack.Subnet{subnet}, slices.DeleteFunc(wanted, func(other family) bool { return other == f })
		}
	}
	if len(wanted) == 0 || subnetID == "" && slices.Equal(wanted, []family{ipv4}) {
		return p, nil
	}

	siblings, err := j.cloud.subnetsOfNetwork(ctx, networkID)
	if err != nil {
		return p, err
	}
	canHaveTwo := j.version >= sinceDualStack && translatesFamilies(j.service, j.set.Provider == ovn) && (len(j.set.ranges) == 0 || j.version >= sinceDualStackRanges)
	for _, f := range wanted {
		if subnet := j.subnetOfFamily(siblings, f); subnet != nil && (len(p.subnets) == 0 || canHaveTwo) {
			p.subnets = append(p.subnets, *subnet)
		}
	}
	if len(p.subnets) == 0 {
		return p, badValue(fmt.Sprintf("network %s, which subnet-id or network-id leads to, has no %s subnet", networkID, wanted[0]))
	}
	return p, nil
}

// subnetOfFamily prefers the one with the address that is asked for, and then one that the Nodes are on.
func (j *job) subnetOfFamily(subnets []*openstack.Subnet, f family) *openstack.Subnet {
	subnets = slices.DeleteFunc(slices.Clone(subnets), func(s *openstack.Subnet) bool { return !f.has(s.CIDR.Addr()) })
	hasNodes := func(s *openstack.Subnet) bool {
		return slices.ContainsFunc(j.backends, func(b backend) bool { return slices.ContainsFunc(b.addresses, s.CIDR.Contains) })
	}
	return cmp.Or(first(subnets, func(s *openstack.Subnet) bool { return s.CIDR.Contains(j.set.ip) }), first(subnets, hasNodes), first(subnets, anything))
}

func (j *job) placeOnPort(ctx context.Context) (placement, error) {
	p := placement{portID: j.set.portID}
	port, err := j.cloud.PortSettings(ctx, p.portID)
	if err != nil {
		return p, fmt.Errorf("reading the port in the annotation %sport-id: %w", ownPrefix, err)
	}
	for _, fixed := range port.FixedIPs {
		if familiesOf(j.service)[0].has(fixed.Address) {
			p.subnets = []openstack.Subnet{{ID: fixed.SubnetID, CIDR: netip.PrefixFrom(fixed.Address, fixed.Address.BitLen())}}
			return p, nil
		}
	}
	return p, badValue(fmt.Sprintf("the port in the annotation %sport-id has no %s address", ownPrefix, familiesOf(j.service)[0]))
}

// detectSubnet returns the subnet of the first Node that has a port.
func (j *job) detectSubnet(ctx context.Context) (string, error) {
	var (
		members   []member
		addresses []string
	)
	for _, b := range j.backends {
		if address := b.addressIn(netip.Prefix{}, familiesOf(j.service)[0]); address.IsValid() && b.serverID != "" && len(members) < 5 {
			members, addresses = append(members, member{b, address}), append(addresses, address.String())
		}
	}
	ports, err := j.cloud.portsAt.find(ctx, anything, addresses...)
	if err != nil {
		return "", err
	}
	for i, port := range portsOf(members, ports) {
		if port != nil {
			return port.SubnetOf(members[i].address), nil
		}
	}
	return "", problem(reasonNoMembers, "Set subnet-id under [LoadBalancer] in the cloud config, or wait for a Node",
		"no eligible Node has an %s address on a port, so there is no subnet to put a load balancer on", familiesOf(j.service)[0])
}

// memberSubnet returns the zero subnet if none of the Service's families is known.
func (j *job) memberSubnet(ctx context.Context, own string) (openstack.Subnet, error) {
	// A port can be on any subnet, so as in OCCM it says nothing of where the Nodes are.
	if networkID, _ := j.set.vipNetwork(); j.set.portID != "" && networkID == "" && j.set.memberSubnetID() == "" {
		detected, err := j.detectSubnet(ctx)
		if report.IsTransient(err) {
			return openstack.Subnet{}, err
		}
		own = cmp.Or(detected, own)
	}
	for _, id := range []string{j.set.memberSubnetID(), own} {
		if id == "" || j.set.areMembersInDoubt {
			continue
		}
		subnet, err := j.cloud.subnet(ctx, id)
		if err != nil {
			return subnet, fmt.Errorf("reading the member-subnet-id or subnet-id: %w", err)
		}
		if slices.Contains(familiesOf(j.service), familyOf(subnet.CIDR.Addr())) {
			return subnet, nil
		}
	}
	return openstack.Subnet{}, nil
}

// findFloatingSource leaves the subnet to Neutron if a particular address is wanted.
func (j *job) findFloatingSource(ctx context.Context, isForAddress bool) (source floatingSource, err error) {
	asked := j.set.floating()
	source = floatingSource{networkID: asked.FloatingNetworkID, subnetIDs: []string{asked.FloatingSubnetID}}
	if source.networkID == "" && asked.FloatingSubnetID != "" {
		subnet, err := j.cloud.subnet(ctx, asked.FloatingSubnetID)
		if err != nil && !isGone(err) {
			return source, err
		}
		source.networkID = subnet.NetworkID
	}
	if source.networkID == "" {
		if source.networkID, err = j.detectFloatingNetwork(ctx); err != nil {
			return source, problem(reasonNetworkSearchFailed, "Set floating-network-id in the cloud config; the controller keeps trying", "cannot look for an external network: %v", err)
		}
	}
	if source.networkID == "" || isForAddress || asked.FloatingSubnetID != "" || asked.FloatingSubnet+asked.FloatingSubnetTags == "" {
		return source, nil
	}

	isNamed, err := subnetMatcher(asked.FloatingSubnet)
	if err != nil {
		return source, badValue("floating-subnet in the cloud config " + err.Error())
	}
	subnets, err := j.cloud.subnetsOfNetwork(ctx, source.networkID)
	source.subnetIDs = nil
	for _, subnet := range subnets {
		if subnet.CIDR.Addr().Is4() && isNamed(subnet.Name) && hasSubnetTags(asked.FloatingSubnetTags, subnet.Tags) {
			source.subnetIDs = append(source.subnetIDs, subnet.ID)
		}
	}
	if err == nil && len(source.subnetIDs) == 0 {
		err = badValue(fmt.Sprintf("no subnet of network %s matches floating-subnet %.80q and floating-subnet-tags %.80q", source.networkID, asked.FloatingSubnet, asked.FloatingSubnetTags))
	}
	return source, err
}

// detectFloatingNetwork returns the first external network that has IPv4, or
// may have: tenants often cannot see an external network's subnets.
func (j *job) detectFloatingNetwork(ctx context.Context) (string, error) {
	networks, err := j.cloud.externalNetworks.find(ctx, anything)
	if err != nil {
		return "", err
	}
	for _, network := range networks {
		visible, err := j.cloud.subnetsOfNetwork(ctx, network.ID)
		if err != nil {
			return "", err
		}
		if len(visible) < len(network.Subnets) || slices.ContainsFunc(visible, func(s *openstack.Subnet) bool { return s.CIDR.Addr().Is4() }) {
			return network.ID, nil
		}
	}
	return "", nil
}

var certificateRef = regexp.MustCompile(`(?:^|/)(containers|secrets)/([\w-]+)/?$`)

// checkCertificate asks Barbican about a reference that no listener has yet. It
// asks the catalog's Barbican: the reference's own host would be sent our token.
func (j *job) checkCertificate(ctx context.Context, mine []*listeners.Listener) (fault *report.Problem, _ error) {
	ref := j.set.DefaultTLSContainerRef
	if ref == "" || j.set.ContainerStore != "barbican" || slices.ContainsFunc(mine, func(l *listeners.Listener) bool { return l.DefaultTlsContainerRef == ref }) {
		return nil, nil
	}
	match := certificateRef.FindStringSubmatch(ref)
	if match == nil {
		return badValue(fmt.Sprintf("%s is %.80q, and must end in containers/<ID> or secrets/<ID>", tlsAnnotation, ref)), nil
	}
	err := j.cloud.CheckCertificate(ctx, match[1], match[2])
	if wasNotCarriedOut(err) {
		return badValue(fmt.Sprintf("the certificate in %s cannot be read: %v", tlsAnnotation, err)), nil
	}
	return nil, err
}
