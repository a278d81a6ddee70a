package loadbalancer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// The n of the API version 2.n that each feature came with.
const (
	sinceTimeouts       = 1
	sinceTags           = 5
	sinceFlavors        = 6
	sinceRanges         = 12
	sinceZones          = 14
	sinceUDPHTTPMonitor = 16
	sinceDualStack      = 26
	// At 2.26, source ranges on a load balancer with two addresses break its listeners.
	sinceDualStackRanges = 28
)

const ovn = "ovn"

// site is the load balancer that a Service is on, or would be.
type site struct {
	version int
	isOVN   bool
	// families are those of its own addresses.
	families     []family
	isCreated    bool
	memberSubnet openstack.Subnet
}

// supports is for the features that ovn lacks at any version.
func (s site) supports(since int) bool { return s.version >= since && !s.isOVN }

// desired is what a Service calls for.
type desired struct {
	ports    []desiredPort
	method   pools.LBMethod
	isSticky bool
	// timeouts is nil where there are none.
	timeouts *timeouts
	// cidrs may reach the listeners. Empty is everyone.
	cidrs []string
	// sources are where the Nodes see traffic come from.
	sources           []netip.Prefix
	isEnforcedByGroup bool

	// served are the families whose addresses lead to the members, which are of one.
	served  []family
	family  family
	subnet  openstack.Subnet
	members []member
	// unaddressed are the Nodes that have no address just now. They keep the members that they have.
	unaddressed []backend

	// With any faults, only members change. Notices are Events and no more.
	faults, notices []*report.Problem
}

type member struct {
	backend

	address netip.Addr
}

type desiredPort struct {
	v1.ServicePort

	index       int
	listener    listeners.Protocol
	pool        pools.Protocol
	tlsRef      string
	forwardsFor bool
	// monitor has no type if there is to be none.
	monitor     monitor
	monitorPort int
}

type monitor struct {
	kind                                 string
	delay, timeout, retries, retriesDown int
}

// desire is a pure function of its arguments.
func desire(service *v1.Service, set *settings, backends []backend, at site) *desired {
	d := &desired{method: pools.LBMethod(set.Method), isSticky: service.Spec.SessionAffinity == v1.ServiceAffinityClientIP, faults: slices.Clone(set.faults)}
	if at.supports(sinceTimeouts) {
		d.timeouts = &set.timeouts
	}
	if at.isOVN {
		d.fitToOVN(service, set)
	}
	for i, port := range service.Spec.Ports {
		d.addPort(i, port, service, set, at)
	}
	d.chooseMembers(service, backends, at)
	d.restrict(set, at)

	if isLocal(service) && set.CreateMonitor == nil && !at.isCreated {
		d.notices = append(d.notices, problem(reasonNoMonitor,
			fmt.Sprintf("Let the load balancer reach the Nodes' port %d, and set the annotation %s to true; false silences this", service.Spec.HealthCheckNodePort, monitorAnnotation),
			"with externalTrafficPolicy: Local and no health monitor, traffic that goes to a Node without a pod is dropped"))
	}
	if d.served = at.families; len(d.served) > 1 && !translatesFamilies(service, at.isOVN) {
		d.served = []family{d.family}
	}
	if len(familiesOf(service)) > len(d.served) {
		d.notices = append(d.notices, problem(reasonSingleStack,
			"A second address takes a new amphora load balancer, only TCP ports, Octavia 2.26 (2.28 with source ranges), and a subnet of each family on one network",
			"the Service is dual-stack, and its load balancer serves only %s", d.served[0]))
	}
	if len(set.unknownKeys) > 0 {
		d.notices = append(d.notices, problem(reasonUnknownKey, "Check their spelling", "these annotations are ignored: %.100q", set.unknownKeys[:min(len(set.unknownKeys), 5)]))
	}
	return d
}

// translatesFamilies reports whether clients of one family can reach members of the other, which takes a proxy.
func translatesFamilies(service *v1.Service, isOVN bool) bool {
	return !isOVN && !slices.ContainsFunc(service.Spec.Ports, func(p v1.ServicePort) bool { return p.Protocol == v1.ProtocolUDP || p.Protocol == v1.ProtocolSCTP })
}

func isLocal(service *v1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal && service.Spec.HealthCheckNodePort != 0
}

func (d *desired) fitToOVN(service *v1.Service, set *settings) {
	if asked := service.Annotations[methodAnnotation]; asked != "" && asked != string(pools.LBMethodSourceIpPort) {
		d.notices = append(d.notices, problem(reasonMethodUnknown, "Remove the annotation "+methodAnnotation, "ovn has only the algorithm SOURCE_IP_PORT, so that is used"))
	}
	d.method = pools.LBMethodSourceIpPort
	if set.proxy != "" || set.forwardsFor || set.DefaultTLSContainerRef != "" {
		d.faults = append(d.faults, badValue("ovn can do none of "+strings.Join([]string{proxyAnnotation, forwardAnnotation, tlsAnnotation}, ", ")))
	}
}

func (d *desired) addPort(index int, port v1.ServicePort, service *v1.Service, set *settings, at site) {
	if port.Protocol == "" {
		port.Protocol = v1.ProtocolTCP
	}
	p := desiredPort{ServicePort: port, index: index, listener: listeners.Protocol(port.Protocol), pool: pools.Protocol(port.Protocol)}
	if port.Protocol == v1.ProtocolTCP {
		p.tlsRef, p.forwardsFor = set.DefaultTLSContainerRef, set.forwardsFor
		switch {
		case p.tlsRef != "":
			p.listener, p.pool = listeners.ProtocolTerminatedHTTPS, pools.ProtocolHTTP
		case p.forwardsFor:
			p.listener, p.pool = listeners.ProtocolHTTP, pools.ProtocolHTTP
		}
		if set.proxy != "" {
			p.pool = set.proxy
		}
	}

	// On an adopted load balancer, a firewall could block the health port and take every member down.
	isMonitored := isLocal(service) && at.isCreated
	if set.CreateMonitor != nil {
		isMonitored = *set.CreateMonitor
	}
	if isMonitored {
		p.monitor = monitor{
			kind:  string(port.Protocol),
			delay: max(1, int(set.MonitorDelay/time.Second)), timeout: max(1, int(set.MonitorTimeout/time.Second)),
			retries: int(min(max(set.MonitorMaxRetries, 1), 10)), retriesDown: int(min(max(set.MonitorMaxRetriesDown, 1), 10)),
		}
		switch isUDP := port.Protocol == v1.ProtocolUDP; {
		case isLocal(service) && !at.isOVN && (!isUDP || at.supports(sinceUDPHTTPMonitor)):
			p.monitor.kind, p.monitorPort = monitors.TypeHTTP, int(service.Spec.HealthCheckNodePort)
		case isUDP:
			p.monitor.kind = monitors.TypeUDPConnect
		}
	}
	d.ports = append(d.ports, p)
}

func (d *desired) chooseMembers(service *v1.Service, backends []backend, at site) {
	d.family = familiesOf(service)[0]
	if at.memberSubnet.CIDR.IsValid() {
		d.family = familyOf(at.memberSubnet.CIDR.Addr())
	}
	// ovn keeps the client's address.
	if d.subnet, d.sources = at.memberSubnet, []netip.Prefix{at.memberSubnet.CIDR}; at.isOVN {
		d.sources = []netip.Prefix{d.family.everyone()}
	}
	isTaken := map[netip.Addr]bool{}
	for _, b := range backends {
		switch address := b.addressIn(at.memberSubnet.CIDR, d.family); {
		case len(b.addresses) == 0:
			d.unaddressed = append(d.unaddressed, b)
		case address.IsValid() && !isTaken[address]:
			isTaken[address] = true
			d.members = append(d.members, member{b, address})
		}
	}
	if len(d.members) == 0 {
		d.notices = append(d.notices, problem(reasonNoMembers, "Check the node-selector, and the label "+v1.LabelNodeExcludeBalancers,
			"no eligible Node has an %s address, so the pools keep the members that they have", d.family))
	}
}

// restrict finds a way to enforce the source ranges, or a fault: an empty list
// of CIDRs would let everyone in.
func (d *desired) restrict(set *settings, at site) {
	var (
		ranges []netip.Prefix
		isOpen = true
	)
	for _, f := range at.families {
		ranges = append(ranges, slices.DeleteFunc(slices.Clone(set.ranges), func(p netip.Prefix) bool { return !f.has(p.Addr()) })...)
		isOpen = isOpen && slices.Contains(set.ranges, f.everyone())
	}
	refuse := func(why, remedy string) {
		d.faults = append(d.faults, problem(reasonRangesIgnored, remedy+", or remove them; until then nothing more is opened", "the source ranges cannot be enforced: %s", why))
	}
	switch {
	case len(set.ranges) == 0 || isOpen:
	case len(ranges) == 0:
		refuse("none is "+string(at.families[0])+", as the load balancer's address is", "Add one that is")
	case at.isOVN && set.ManageSecurityGroups:
		d.sources, d.isEnforcedByGroup = ranges, true
	case at.isOVN:
		refuse("ovn has no allowed CIDRs", "Set manage-security-groups = true under [LoadBalancer] in the cloud config")
	case at.version < sinceRanges:
		refuse("they take Octavia 2.12", "Have Octavia upgraded")
	case len(at.families) > 1 && at.version < sinceDualStackRanges:
		refuse("on a load balancer with two addresses they take Octavia 2.28", "Create the Service anew, which gives it one address")
	default:
		for _, prefix := range ranges {
			d.cidrs = append(d.cidrs, prefix.String())
		}
	}
}
