package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// This file says when a floating IP or a port is in use by something else, so that a Service may not take it.

// holderOf returns the other Service whose address a floating IP is, whether or not it is attached just now, or nil.
// The tags come first, since sharers have the address in their status too, and a status can have a host name instead.
func holderOf(r model.Request, others []model.OtherService, ip *model.FloatingIP) *model.OtherService {
	if r.Owner.IsIn(holderKind(ip), ip.Tags) {
		return nil
	}
	if holder := holderByTags(others, ip); holder != nil {
		return holder
	}
	if r.HasAddress(model.ParseIP(ip.FloatingIP)) {
		return nil
	}
	return publisherOf(others, ip)
}

// holderKind returns the kind of tag that names the last Service to have had a floating IP on its own load balancer.
func holderKind(ip *model.FloatingIP) ownership.Kind {
	if len(ownership.User.In(ip.Tags)) > 0 {
		return ownership.User
	}
	return ownership.Service
}

// holderByTags returns the other Service that had a floating IP last, unless it has moved on, or nil.
func holderByTags(others []model.OtherService, ip *model.FloatingIP) *model.OtherService {
	kind := holderKind(ip)
	address := model.ParseIP(ip.FloatingIP)
	for _, other := range others {
		hasOrWantsIt := slices.Contains([]netip.Addr{other.PublishedIP, other.RecordedAddress, other.LoadBalancerIP}, address)
		// One that it was allocated for keeps it while it is internal, too.
		isKeptForIt := kind == ownership.Service && !other.LoadBalancerIP.IsValid()
		if slices.Contains(kind.In(ip.Tags), other.UID) && (hasOrWantsIt || isKeptForIt) {
			return &other
		}
	}
	return nil
}

// publisherOf returns another Service that has a floating IP in its status, or nil.
func publisherOf(others []model.OtherService, ip *model.FloatingIP) *model.OtherService {
	address := model.ParseIP(ip.FloatingIP)
	for _, other := range others {
		if other.PublishedIP == address {
			return &other
		}
	}
	return nil
}

// checkNotHeld returns why a Service may not attach a floating IP that is another Service's.
func checkNotHeld(r model.Request, o model.Observed, ip *model.FloatingIP) error {
	// Those who share the load balancer publish its address, and want it back there.
	sharers := ownership.Service.In(model.TagsOf(o.LoadBalancer))
	isSharer := func(other model.OtherService) bool { return slices.Contains(sharers, other.UID) }
	holder := holderOf(r, slices.DeleteFunc(slices.Clone(o.OtherServices), isSharer), ip)
	if holder == nil {
		return nil
	}
	return report.Problemf(model.ReasonIPNotApplied, "floating IP %s is the address of Service %s/%s", ip.FloatingIP, holder.Namespace, holder.Name).
		WithRemedy("Choose another spec.loadBalancerIP. To move the address, give that Service keep-floatingip, and then delete it or give it another loadBalancerIP")
}

// The verdicts of mayDetach.
var (
	wasOnThePortBefore = no("it was on the port in " + model.PortIDAnnotation + " before the load balancer was made")
	isOnANamedPort     = no("it is on the port in " + model.PortIDAnnotation + ", and was never the Service's address")
	leadsOnlyHere      = yes("it leads only to the Service's load balancer")
)

// mayDetach says whether the floating IP on a Service's load balancer may be taken off it.
func mayDetach(r model.Request, o model.Observed, ip *model.FloatingIP) verdict {
	if own := wasAllocatedForService(r, o, ip); own.isYes {
		return own
	}
	if slices.Contains(model.TagsOf(o.LoadBalancer), ownership.FoundIP.Tag(ip.ID)) {
		return wasOnThePortBefore
	}
	address := model.ParseIP(ip.FloatingIP)
	isItsAddress := r.HasAddress(address) || r.PublishesHostname && r.RecordedAddress == address
	if ip.PortID == r.VIP.PortID && !isItsAddress {
		return isOnANamedPort
	}
	return leadsOnlyHere
}

// checkMayDetach returns why the load balancer's floating IP has to stay where it is.
func checkMayDetach(r model.Request, o model.Observed) error {
	ip := o.AttachedIP()
	if ip == nil {
		return nil
	}
	permit := mayDetach(r, o, ip)
	if permit.isYes {
		return nil
	}
	return report.Problemf(model.ReasonNotOurs, "floating IP %s would have to be detached, and %s", ip.FloatingIP, permit.reason).
		WithRemedy("If nothing else needs it, detach it by hand")
}

// PortUsers is what the cloud shows about the port in port-id, before a load balancer is made on it.
type PortUsers struct {
	Port model.NeutronPort
	// Neighbours are the ports of its network.
	Neighbours []model.NeutronPort
	// LoadBalancerID is one that has its VIP on the port, or "".
	LoadBalancerID string
	// FloatingIP is the one on the port, or nil.
	FloatingIP    *model.FloatingIP
	OtherServices []model.OtherService
}

// CheckPort returns why a Service may not have a load balancer on a port. Octavia would replace its security groups, and take its traffic.
func CheckPort(r model.Request, users PortUsers) error {
	why := whyPortIsTaken(r, users)
	if why == "" {
		return nil
	}
	return report.Problemf(model.ReasonNotOurs, "port %s, in the annotation %s, %s", users.Port.ID, model.PortIDAnnotation, why).
		WithRemedy("Name a port that nothing else uses, or remove the annotation")
}

func whyPortIsTaken(r model.Request, users PortUsers) string {
	port := users.Port
	if users.LoadBalancerID != "" {
		return "holds the address of load balancer " + users.LoadBalancerID
	}
	// OpenStack's own device owners have a colon, as in trunk:subport, which has no device.
	if port.DeviceID != "" || strings.Contains(port.DeviceOwner, ":") {
		return fmt.Sprintf("is in use by %.80q", strings.TrimSpace(port.DeviceOwner+" "+port.DeviceID))
	}
	for _, neighbour := range users.Neighbours {
		if answersFor(neighbour, port) {
			return "has an address that port " + neighbour.ID + " answers for, by an allowed address pair"
		}
	}

	ip := users.FloatingIP
	if ip == nil || FoundIPID(r, ip) == "" {
		return ""
	}
	if holder := holderOf(r, users.OtherServices, ip); holder != nil {
		return fmt.Sprintf("has floating IP %s, which is the address of Service %s/%s", ip.FloatingIP, holder.Namespace, holder.Name)
	}
	if r.IsInternal {
		return fmt.Sprintf("has floating IP %s, which an internal Service would have to detach", ip.FloatingIP)
	}
	if r.LoadBalancerIP.Is4() && r.LoadBalancerIP != model.ParseIP(ip.FloatingIP) {
		return fmt.Sprintf("has floating IP %s, which spec.loadBalancerIP would replace", ip.FloatingIP)
	}
	return ""
}

// answersFor reports whether a port may use one of another's addresses, as the servers behind a virtual IP do.
// A pair for a whole range says nothing of one address.
func answersFor(neighbour, port model.NeutronPort) bool {
	for _, pair := range neighbour.AddressPairs {
		address := model.ParseIP(pair.IPAddress)
		if prefix, err := netip.ParsePrefix(pair.IPAddress); err == nil && prefix.IsSingleIP() {
			address = prefix.Addr()
		}
		if port.SubnetOf(address) != "" {
			return true
		}
	}
	return false
}

// FoundIPID returns the ID of the floating IP on the port in port-id, unless there is none or it is the Service's own.
func FoundIPID(r model.Request, ip *model.FloatingIP) string {
	if ip == nil || wasAllocatedForService(r, model.Observed{}, ip).isYes {
		return ""
	}
	// The status alone is too little, since the Service also publishes one that it found there before.
	if address := model.ParseIP(ip.FloatingIP); address == r.LoadBalancerIP && r.HasAddress(address) {
		return ""
	}
	return ip.ID
}
