package service

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// isLocal reports whether only the Nodes with a pod take traffic, and say so on the health port.
func isLocal(service *v1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal && service.Spec.HealthCheckNodePort != 0
}

func isPublished(service *v1.Service) bool { return len(service.Status.LoadBalancer.Ingress) > 0 }

func ownerOf(service *v1.Service, clusterName, clusterID string) model.Owner {
	return model.Owner{Namespace: service.Namespace, Name: service.Name, UID: string(service.UID), ClusterName: clusterName, ClusterID: clusterID}
}

// buildRequest is a pure function of its arguments.
func buildRequest(service *v1.Service, set *settings, owner model.Owner) model.Request {
	request := model.Request{
		Owner:     owner,
		CreatedAt: service.CreationTimestamp.Time,

		LoadBalancerID:   set.loadBalancerID,
		TakeOverFrom:     set.takeOverFrom,
		RecordedAddress:  model.ParseIP(set.recordedAddress),
		RecordedLocation: whereaboutsIn(service).Location,
		OnlyTagsAreProof: set.serviceClasses.isForeign(service),

		Ports:           portsOf(service),
		Families:        familiesOf(service),
		IsInternal:      set.Internal,
		HasSourceRanges: len(set.sourceRanges) > 0,
		LoadBalancerIP:  set.loadBalancerIP,
		IsIPAnnotated:   set.isIPAnnotated,
		SecondIP:        set.secondIP,
		Tags:            set.loadBalancerTags,

		Provider:          set.Provider,
		MayUseAnyProvider: !set.IsProviderSet,
		FlavorID:          set.FlavorID,
		AvailabilityZone:  set.AvailabilityZone,
		VIP:               vipRequest(set),
		FloatingIP:        floatingIPRequest(set),
		MemberSubnetID:    cmp.Or(set.annotated.MemberSubnetID, set.class.MemberSubnetID, set.MemberSubnetID, set.SubnetID, set.annotated.SubnetID, set.class.SubnetID),

		FollowsEndpoints: isLocal(service) && set.hasDynamicMembers(),

		AllowsReplacement: set.allowsReplacement,

		MaxSharedServices: set.MaxShared,
		CascadeDelete:     set.CascadeDelete,
		SerialAPICalls:    set.SerialAPICalls,

		Faults:                set.faults,
		AreMembersInDoubt:     set.areMembersInDoubt,
		IsMemberSubnetInDoubt: set.isMemberSubnetInDoubt,
	}
	if set.ContainerStore == "barbican" {
		request.BarbicanRefs = set.certificates()
	}
	// The status of another controller's Service was written by that one.
	if !set.serviceClasses.isForeign(service) {
		request.IsPublished = isPublished(service)
		request.PublishedIPs = publishedIPs(service)
		request.PublishesHostname = slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(ingress v1.LoadBalancerIngress) bool { return ingress.IP == "" })
	}
	return request
}

// portsOf leaves out those past the limit. The Service then has a fault, and only its members change.
func portsOf(service *v1.Service) []model.Port {
	var ports []model.Port
	for _, port := range service.Spec.Ports[:min(len(service.Spec.Ports), maxPorts)] {
		transport := model.Transport(cmp.Or(port.Protocol, v1.ProtocolTCP))
		ports = append(ports, model.Port{Number: int(port.Port), Transport: transport, NodePort: int(port.NodePort)})
	}
	return ports
}

func familiesOf(service *v1.Service) []model.Family {
	if len(service.Spec.IPFamilies) == 0 {
		return []model.Family{model.IPv4}
	}
	var families []model.Family
	for _, family := range service.Spec.IPFamilies {
		families = append(families, model.Family(family))
	}
	return families
}

// publishedIPs returns the addresses in a Service's status.
func publishedIPs(service *v1.Service) []netip.Addr {
	var ips []netip.Addr
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ip := addressOf(ingress); ip.IsValid() {
			ips = append(ips, ip)
		}
	}
	return ips
}

// addressOf finds the address in a host name such as 192.0.2.1.nip.io too. It is the zero address if there is none.
func addressOf(ingress v1.LoadBalancerIngress) netip.Addr {
	parts := strings.Split(ingress.Hostname, ".")
	if ingress.IP == "" && len(parts) > 4 {
		return model.ParseIP(strings.Join(parts[:4], "."))
	}
	return model.ParseIP(ingress.IP)
}

// vipRequest follows OCCM: the class wins over the annotations, except on an internal Service.
func vipRequest(set *settings) model.VIPRequest {
	first := set.class
	if set.Internal {
		first = set.annotated
	}
	return model.VIPRequest{
		PortID:    set.portID,
		NetworkID: cmp.Or(first.NetworkID, set.annotated.NetworkID, set.class.NetworkID, set.NetworkID),
		SubnetID:  cmp.Or(first.SubnetID, set.annotated.SubnetID, set.class.SubnetID, set.SubnetID),
	}
}

// floatingIPRequest takes all three ways to choose a subnet from one place: the
// class if it has any of them, or else the annotations, or else the configuration.
func floatingIPRequest(set *settings) model.FloatingIPRequest {
	chosen := set.LoadBalancerNetworks
	for _, networks := range []config.LoadBalancerNetworks{set.annotated, set.class} {
		if networks.FloatingSubnetID != "" || networks.FloatingSubnet != "" || networks.FloatingSubnetTags != "" {
			chosen = networks
		}
	}
	return model.FloatingIPRequest{
		NetworkID:     cmp.Or(set.class.FloatingNetworkID, set.FloatingNetworkID),
		SubnetID:      chosen.FloatingSubnetID,
		SubnetPattern: chosen.FloatingSubnet,
		SubnetTags:    chosen.FloatingSubnetTags,
		Keep:          set.keepsFloatingIP,
	}
}
