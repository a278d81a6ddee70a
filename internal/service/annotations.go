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
		{internalAnnotation, s.readInternal, "`false`", live, "Gives the Service no floating IP, so that its address is the VIP. `internal-lb` in cloud.conf forces this on."},
		{v1.AnnotationLoadBalancerSourceRangesKey, s.readRanges, "Everyone", live, "The CIDRs that may connect, separated by commas or spaces. It is used only if `spec.loadBalancerSourceRanges` is empty."},
		{cloudAnnotation, readElsewhere, "The default cloud", atCreate, "The [cloud or region](several-clouds.md#services) that the load balancer is created in. OCCM does not have it."},
		{memberCloudsAnnotation, s.readMemberClouds, "", live, "Further clouds whose Nodes are members, separated by commas, or `*` for all. OCCM does not have it."},
		{ownPrefix + "class", s.readClass, "", atCreate, "The name of the `[LoadBalancerClass]` section in cloud.conf to take the [networks](load-balancers.md#networks) from."},
		{ownPrefix + "subnet-id", id(&s.annotated.SubnetID), "`subnet-id`", atCreate, "The subnet of the VIP. It is the member subnet too, if [nothing else sets that](load-balancers.md#the-member-subnet)."},
		{ownPrefix + "network-id", id(&s.annotated.NetworkID), "`network-id`", atCreate, "The network of the VIP."},
		{model.PortIDAnnotation, id(&s.portID), "", atCreate, "An existing Neutron port to hold the VIP."},
		{ownPrefix + "member-subnet-id", id(&s.annotated.MemberSubnetID), "`member-subnet-id`", live, "The subnet on which the load balancer reaches the Nodes."},
		{ownPrefix + "floating-network-id", id(&s.FloatingNetworkID), "`floating-network-id`", atCreate, "The external network that the floating IP comes from. If none is set, it is the one that the VIP's router is on."},
		{ownPrefix + "floating-subnet-id", id(&s.annotated.FloatingSubnetID), "`floating-subnet-id`", atCreate, "The external subnet that the floating IP comes from."},
		{ownPrefix + "floating-subnet", checked(&s.annotated.FloatingSubnet, checkSubnetPattern), "`floating-subnet`", atCreate, "Chooses that subnet by its name, with a glob, or with `~` and a regular expression. A leading `!` negates the pattern."},
		{ownPrefix + "floating-subnet-tags", text(&s.annotated.FloatingSubnetTags), "`floating-subnet-tags`", atCreate, "Chooses that subnet by its tags. It must have any of `a,b`, all of `&a,b`, none of `!a,b`, or not all of `!&a,b`."},
		{ownPrefix + "keep-floatingip", boolean(&s.keepsFloatingIP), "`false`", live, "The floating IP is never released, so that it [outlives the Service](guides/keep-an-address.md)."},
		{model.IPAnnotation, s.readIPAnnotation, "", live, "[Asks for an address](service-controls.md#ask-for-an-address), as `spec.loadBalancerIP` does, and takes up to one of each IP family. OCCM does not have it."},
		{ownPrefix + "lb-provider", s.readProvider, "`lb-provider`", atCreate, "Octavia's [provider](octavia-providers.md), such as `amphora` or `ovn`. OCCM does not have it."},
		{ownPrefix + "flavor-id", id(&s.FlavorID), "`flavor-id`", atCreate, "The ID of the load balancer's flavor in Octavia."},
		{ownPrefix + "availability-zone", text(&s.AvailabilityZone), "`availability-zone`", atCreate, "The load balancer's availability zone in Octavia."},
		{model.ReplaceAnnotation, boolean(&s.allowsReplacement), "`false`", live, "Lets a change of provider, flavor, availability zone or subnet [replace the load balancer](guides/replace-a-load-balancer.md). OCCM does not have it."},
		{pausedAnnotation, readElsewhere, "`false`", live, "The controller [writes nothing to the cloud](guides/pause-a-service.md) for this Service. Any value but `false` pauses it. OCCM does not have it."},
		{methodAnnotation, s.readMethod, "`lb-method`", perPort, "The algorithm with which a pool chooses a member: `ROUND_ROBIN`, `LEAST_CONNECTIONS`, `SOURCE_IP` or `SOURCE_IP_PORT`."},
		{selectorAnnotation, s.readSelector, "`node-selector`", live, "The labels that a Node must have to be a member, separated by commas. Each is `key=value`, or `key` for any value. An empty value selects all Nodes."},
		{ownPrefix + "max-members", number(&s.MaxMembers, 0, maxMembers), "`max-members`", live, "The [most members](guides/limit-members.md) that a pool may have. 0 means no limit. OCCM does not have it."},
		{dynamicAnnotation, s.readDynamicMembers, "`dynamic-members`", live, "Gives new connections only to the [Nodes that can serve them](load-balancer-members.md#which-members-get-traffic). OCCM does not have it."},
		{ownPrefix + "connection-limit", number(&s.connectionLimit, -1, 1<<31-1), "`-1`", perPort, "The most connections that a listener accepts at once. -1 means no limit."},
		{ownPrefix + "timeout-client-data", number(&s.timeouts.ClientData, 0, maxTimeout), "`50000`", perPort, "How long a client may be idle, in milliseconds."},
		{ownPrefix + "timeout-member-connect", number(&s.timeouts.MemberConnect, 0, maxTimeout), "`5000`", perPort, "How long the load balancer may take to connect to a Node, in milliseconds."},
		{ownPrefix + "timeout-member-data", number(&s.timeouts.MemberData, 0, maxTimeout), "`50000`", perPort, "How long a Node may be idle, in milliseconds."},
		{ownPrefix + "timeout-tcp-inspect", number(&s.timeouts.TCPInspect, 0, maxTimeout), "`0`", perPort, "How long the load balancer waits for more packets to inspect, in milliseconds."},
		{model.ForwardedForAnnotation, boolean(&s.forwardsFor), "`false`", perPort, "Makes the TCP ports speak HTTP, and adds the header `X-Forwarded-For` with the [client's address](guides/client-address.md)."},
		{forwardedProtoAnnotation, optionalBoolean(&s.forwardsProto), "`false`", perPort, "Makes the TCP ports speak HTTP, and adds the header `X-Forwarded-Proto`. OCCM does not have it."},
		{forwardedPortAnnotation, optionalBoolean(&s.forwardsPort), "`false`", perPort, "Makes the TCP ports speak HTTP, and adds the header `X-Forwarded-Port`. OCCM does not have it."},
		{proxyAnnotation, s.readProxy, "`false`", perPort, "Uses the [PROXY protocol](guides/client-address.md#with-the-proxy-protocol) on the TCP ports: `true` or `v1` for version 1, and `v2` for version 2. A port cannot also have an `x-forwarded` header."},
		{model.TLSAnnotation, text(&s.DefaultTLSContainerRef), "`default-tls-container-ref`", perPort, "[Terminates TLS](guides/terminate-tls.md) on the TCP ports, with the Barbican container or secret at this URL. An empty value turns TLS off."},
		{monitorAnnotation, s.readMonitor, "`create-monitor`", perPort, "Gives the pools [health monitors](guides/health-monitors.md#when-a-port-has-a-monitor). `false` deletes them."},
		{ownPrefix + "health-monitor-delay", seconds(&s.MonitorDelay), "`monitor-delay`", perPort, "The time between two probes, in seconds."},
		{ownPrefix + "health-monitor-timeout", seconds(&s.MonitorTimeout), "`monitor-timeout`", perPort, "The time allowed for one probe, in seconds."},
		{ownPrefix + "health-monitor-max-retries", number(&s.MonitorMaxRetries, 1, 10), "`monitor-max-retries`", perPort, "The number of successful probes that bring a member up."},
		{ownPrefix + "health-monitor-max-retries-down", number(&s.MonitorMaxRetriesDown, 1, 10), "`monitor-max-retries-down`", perPort, "The number of failed probes that take a member down."},
		{monitorPathAnnotation, s.readMonitorPath, "", perPort, "Gives the TCP ports an [HTTP monitor of the application](guides/health-monitors.md), which asks for this path. An empty value turns that off. OCCM does not have it."},
		{ownPrefix + "health-monitor-expected-codes", s.readMonitorCodes, "`200`", perPort, "The HTTP statuses that this monitor takes for healthy: one status, a list or a range. OCCM does not have it."},
		{model.TagsAnnotation, tags(&s.loadBalancerTags), "", live, "[Tags](guides/tag-cloud-resources.md) for the load balancer, separated by commas."},
		{ownPrefix + "listener-tags", tags(&s.listenerTags), "", perPort, "Tags for the listeners, separated by commas."},
		{ownPrefix + "pool-tags", tags(&s.poolTags), "", perPort, "Tags for the pools, separated by commas."},
		{ownPrefix + "hostname", checked(&s.hostname, checkHostname), "", live, "A host name to publish in the Service's status, in place of the address."},
		{model.IDAnnotation, id(&s.loadBalancerID), "", live, "The controller writes the load balancer's ID here. Set it yourself to [share](guides/share-a-load-balancer.md) or reuse a load balancer."},
		{addressAnnotation, text(&s.recordedAddress), "", "", "The controller writes the floating IP here, or the VIP if there is none."},
		{model.TakeOverAnnotation, id(&s.takeOverFrom), "", live, "The UID of the Service that this one was [restored](guides/restore-a-service.md) from. OCCM does not have it."},
		{model.LocationAnnotation, readElsewhere, "", "", "The controller writes the load balancer's [project and region](load-balancer-ownership.md#another-project-or-region) here. OCCM does not have it."},
	}
}
