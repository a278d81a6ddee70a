package service

import (
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

const (
	ownPrefix = model.AnnotationPrefix

	addressAnnotation        = ownPrefix + "load-balancer-address"
	cloudAnnotation          = ownPrefix + "cloud"
	memberCloudsAnnotation   = ownPrefix + "member-clouds"
	forwardedPortAnnotation  = ownPrefix + "x-forwarded-port"
	forwardedProtoAnnotation = ownPrefix + "x-forwarded-proto"
	monitorPathAnnotation    = ownPrefix + "health-monitor-url-path"
	pausedAnnotation         = ownPrefix + "paused"
	dynamicAnnotation        = ownPrefix + "dynamic-members"
	internalAnnotation       = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	methodAnnotation         = ownPrefix + "lb-method"
	monitorAnnotation        = model.MonitorAnnotation
	proxyAnnotation          = ownPrefix + "proxy-protocol"
	selectorAnnotation       = ownPrefix + "node-selector"
)

// When a change to an annotation takes effect.
const (
	live     = "Live"
	atCreate = "Create"
	// perPort is live too. Such an annotation takes a suffix; see ports.go.
	perPort = "Live, by port"
)

// annotation is a row of docs/annotations.md, and how to read it.
type annotation struct {
	name string
	// read stores a value. Its error completes a sentence that starts with the name.
	read                    func(value string) error
	fallback, when, meaning string
}

// annotations binds every annotation to the setting that it overrides.
func (s *settings) annotations() []annotation {
	const maxTimeout = 24 * 24 * 60 * 60 * 1000 // Octavia's.
	return []annotation{
		{internalAnnotation, s.readInternal, "`false`", live, "No floating IP. `internal-lb` forces it on."},
		{v1.AnnotationLoadBalancerSourceRangesKey, s.readRanges, "Everyone", live, "CIDRs, separated by commas or spaces. Used if `spec.loadBalancerSourceRanges` is empty."},
		{cloudAnnotation, readElsewhere, "The default cloud", atCreate, "The [cloud or region](several-clouds.md#services) of the load balancer. OCCM does not have it."},
		{memberCloudsAnnotation, s.readMemberClouds, "", live, "Further clouds whose Nodes are members, separated by commas, or `*` for all. OCCM does not have it."},
		{ownPrefix + "class", s.readClass, "", atCreate, "The name of a `[LoadBalancerClass]`."},
		{ownPrefix + "subnet-id", id(&s.annotated.SubnetID), "`subnet-id`", atCreate, "The subnet of the VIP. It is the member subnet too, if [nothing else says](load-balancers.md#networks)."},
		{ownPrefix + "network-id", id(&s.annotated.NetworkID), "`network-id`", atCreate, "Its network."},
		{model.PortIDAnnotation, id(&s.portID), "", atCreate, "An existing port to hold that address."},
		{ownPrefix + "member-subnet-id", id(&s.annotated.MemberSubnetID), "`member-subnet-id`", live, "The subnet that Nodes are reached on."},
		{ownPrefix + "floating-network-id", id(&s.FloatingNetworkID), "`floating-network-id`", atCreate, "The external network. Empty: the one that the VIP's router is on."},
		{ownPrefix + "floating-subnet-id", id(&s.annotated.FloatingSubnetID), "`floating-subnet-id`", atCreate, "The external subnet."},
		{ownPrefix + "floating-subnet", checked(&s.annotated.FloatingSubnet, checkSubnetPattern), "`floating-subnet`", atCreate, "A pattern for its name: a glob, or `~` and a regular expression. A leading `!` negates."},
		{ownPrefix + "floating-subnet-tags", text(&s.annotated.FloatingSubnetTags), "`floating-subnet-tags`", atCreate, "Its tags. `a,b`: any. `&a,b`: all. `!a,b`: none. `!&a,b`: not all."},
		{ownPrefix + "keep-floatingip", boolean(&s.keepsFloatingIP), "`false`", live, "Never release the floating IP."},
		{model.IPAnnotation, s.readIPAnnotation, "", live, "As `spec.loadBalancerIP`, with up to one [address](service-controls.md#ask-for-an-address) of each family. OCCM does not have it."},
		{ownPrefix + "lb-provider", s.readProvider, "`lb-provider`", atCreate, "Octavia's provider, such as `amphora` or `ovn`. OCCM does not have it."},
		{ownPrefix + "flavor-id", id(&s.FlavorID), "`flavor-id`", atCreate, "Octavia's flavor."},
		{ownPrefix + "availability-zone", text(&s.AvailabilityZone), "`availability-zone`", atCreate, "Octavia's zone."},
		{model.ReplaceAnnotation, boolean(&s.allowsReplacement), "`false`", live, "Let a change of provider, flavor, zone or subnet [replace the load balancer](service-controls.md#change-the-flavor-zone-provider-or-subnet). OCCM does not have it."},
		{pausedAnnotation, readElsewhere, "`false`", live, "[Write nothing to the cloud](service-controls.md#pause-a-service) for this Service. Any value but `false` pauses it. OCCM does not have it."},
		{methodAnnotation, s.readMethod, "`lb-method`", perPort, "`ROUND_ROBIN`, `LEAST_CONNECTIONS`, `SOURCE_IP` or `SOURCE_IP_PORT`."},
		{selectorAnnotation, s.readSelector, "`node-selector`", live, "Labels that members must have, separated by commas: `key=value`, or `key` for any value. Empty: all Nodes."},
		{ownPrefix + "max-members", number(&s.MaxMembers, 0, maxMembers), "`max-members`", live, "The [most members](service-controls.md#limit-the-members) in a pool; 0 is any number. OCCM does not have it."},
		{dynamicAnnotation, s.readDynamicMembers, "`dynamic-members`", live, "Give new connections only to [Nodes that can serve them](load-balancers.md#which-members-get-traffic). OCCM does not have it."},
		{ownPrefix + "connection-limit", number(&s.connectionLimit, -1, 1<<31-1), "`-1`", perPort, "Connections for each port; -1 is unlimited."},
		{ownPrefix + "timeout-client-data", number(&s.timeouts.ClientData, 0, maxTimeout), "`50000`", perPort, "Milliseconds that a client may be idle."},
		{ownPrefix + "timeout-member-connect", number(&s.timeouts.MemberConnect, 0, maxTimeout), "`5000`", perPort, "Milliseconds to connect to a Node."},
		{ownPrefix + "timeout-member-data", number(&s.timeouts.MemberData, 0, maxTimeout), "`50000`", perPort, "Milliseconds that a Node may be idle."},
		{ownPrefix + "timeout-tcp-inspect", number(&s.timeouts.TCPInspect, 0, maxTimeout), "`0`", perPort, "Milliseconds to wait for more packets to inspect."},
		{model.ForwardedForAnnotation, boolean(&s.forwardsFor), "`false`", perPort, "Speak HTTP on the TCP ports, and add `X-Forwarded-For`."},
		{forwardedProtoAnnotation, optionalBoolean(&s.forwardsProto), "`false`", perPort, "The same, for `X-Forwarded-Proto`. OCCM does not have it."},
		{forwardedPortAnnotation, optionalBoolean(&s.forwardsPort), "`false`", perPort, "The same, for `X-Forwarded-Port`. OCCM does not have it."},
		{proxyAnnotation, s.readProxy, "`false`", perPort, "`true` or `v1`, or `v2`: the PROXY protocol on the TCP ports. Not on a port with an `x-forwarded` header."},
		{model.TLSAnnotation, text(&s.DefaultTLSContainerRef), "`default-tls-container-ref`", perPort, "The URL of a Barbican container or secret: terminate TLS on the TCP ports. Empty: do not."},
		{monitorAnnotation, s.readMonitor, "`create-monitor`", perPort, "Have health monitors. `false` deletes them."},
		{ownPrefix + "health-monitor-delay", seconds(&s.MonitorDelay), "`monitor-delay`", perPort, "Seconds between probes."},
		{ownPrefix + "health-monitor-timeout", seconds(&s.MonitorTimeout), "`monitor-timeout`", perPort, "Seconds allowed for one."},
		{ownPrefix + "health-monitor-max-retries", number(&s.MonitorMaxRetries, 1, 10), "`monitor-max-retries`", perPort, "Successes that bring a member up."},
		{ownPrefix + "health-monitor-max-retries-down", number(&s.MonitorMaxRetriesDown, 1, 10), "`monitor-max-retries-down`", perPort, "Failures that take it down."},
		{monitorPathAnnotation, s.readMonitorPath, "", perPort, "Have an [HTTP monitor of the application](service-controls.md#monitor-the-application) on the TCP ports. Empty: do not. OCCM does not have it."},
		{ownPrefix + "health-monitor-expected-codes", s.readMonitorCodes, "`200`", perPort, "The statuses that it takes for healthy: one, a list or a range. OCCM does not have it."},
		{model.TagsAnnotation, tags(&s.loadBalancerTags), "", live, "[Tags](service-controls.md#tag-the-cloud-resources) for the load balancer, separated by commas."},
		{ownPrefix + "listener-tags", tags(&s.listenerTags), "", perPort, "Tags for its listeners."},
		{ownPrefix + "pool-tags", tags(&s.poolTags), "", perPort, "Tags for its pools."},
		{ownPrefix + "hostname", checked(&s.hostname, checkHostname), "", live, "Publish this name in place of the address."},
		{model.IDAnnotation, id(&s.loadBalancerID), "", live, "Written by the controller. Set it to share or reuse a load balancer."},
		{addressAnnotation, text(&s.recordedAddress), "", "", "Written by the controller: the floating IP, or else the VIP."},
		{model.TakeOverAnnotation, id(&s.takeOverFrom), "", live, "The UID of the Service that this one was restored from. OCCM does not have it."},
		{model.LocationAnnotation, readElsewhere, "", "", "Written by the controller: the [project and region](load-balancers.md#another-project-or-region) of the load balancer. OCCM does not have it."},
	}
}
