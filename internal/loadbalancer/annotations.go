package loadbalancer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	ownPrefix = "loadbalancer.openstack.org/"

	idAnnotation       = ownPrefix + "load-balancer-id"
	addressAnnotation  = ownPrefix + "load-balancer-address"
	takeOverAnnotation = ownPrefix + "take-over-from"
	internalAnnotation = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	tlsAnnotation      = ownPrefix + "default-tls-container-ref"
	methodAnnotation   = ownPrefix + "lb-method"
	monitorAnnotation  = ownPrefix + "enable-health-monitor"
	proxyAnnotation    = ownPrefix + "proxy-protocol"
	forwardAnnotation  = ownPrefix + "x-forwarded-for"
)

// When a change to an annotation takes effect.
const (
	live     = "Live"
	atCreate = "Create"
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
		{ownPrefix + "class", s.choosesMembers(s.readClass), "", atCreate, "The name of a `[LoadBalancerClass]`."},
		{ownPrefix + "subnet-id", s.choosesMembers(id(&s.asked.SubnetID)), "`subnet-id`", atCreate, "The subnet of the load balancer's own address."},
		{ownPrefix + "network-id", id(&s.asked.NetworkID), "`network-id`", atCreate, "Its network."},
		{ownPrefix + "port-id", id(&s.portID), "", atCreate, "An existing port to hold that address."},
		{ownPrefix + "member-subnet-id", s.choosesMembers(id(&s.asked.MemberSubnetID)), "`member-subnet-id`", live, "The subnet that Nodes are reached on."},
		{ownPrefix + "floating-network-id", id(&s.FloatingNetworkID), "`floating-network-id`", atCreate, "The external network. Empty: the first that has IPv4."},
		{ownPrefix + "floating-subnet-id", id(&s.asked.FloatingSubnetID), "`floating-subnet-id`", atCreate, "The external subnet."},
		{ownPrefix + "floating-subnet", checked(&s.asked.FloatingSubnet, checkSubnetPattern), "`floating-subnet`", atCreate, "A pattern for its name: a glob, or `~` and a regular expression. A leading `!` negates."},
		{ownPrefix + "floating-subnet-tags", text(&s.asked.FloatingSubnetTags), "`floating-subnet-tags`", atCreate, "Its tags. `a,b`: any. `&a,b`: all. `!a,b`: none. `!&a,b`: not all."},
		{ownPrefix + "keep-floatingip", s.readKeep, "`false`", live, "Never release the floating IP."},
		{ownPrefix + "flavor-id", id(&s.FlavorID), "`flavor-id`", atCreate, "Octavia's flavor."},
		{ownPrefix + "availability-zone", text(&s.AvailabilityZone), "`availability-zone`", atCreate, "Octavia's zone."},
		{methodAnnotation, s.readMethod, "`lb-method`", live, "`ROUND_ROBIN`, `LEAST_CONNECTIONS`, `SOURCE_IP` or `SOURCE_IP_PORT`."},
		{ownPrefix + "node-selector", s.choosesMembers(s.readSelector), "`node-selector`", live, "Labels that members must have, separated by commas: `key=value`, or `key` for any value. Empty: all Nodes."},
		{ownPrefix + "connection-limit", number(&s.connectionLimit, -1, 1<<31-1), "`-1`", live, "Connections for each port; -1 is unlimited."},
		{ownPrefix + "timeout-client-data", number(&s.timeouts.clientData, 0, maxTimeout), "`50000`", live, "Milliseconds that a client may be idle."},
		{ownPrefix + "timeout-member-connect", number(&s.timeouts.memberConnect, 0, maxTimeout), "`5000`", live, "Milliseconds to connect to a Node."},
		{ownPrefix + "timeout-member-data", number(&s.timeouts.memberData, 0, maxTimeout), "`50000`", live, "Milliseconds that a Node may be idle."},
		{ownPrefix + "timeout-tcp-inspect", number(&s.timeouts.tcpInspect, 0, maxTimeout), "`0`", live, "Milliseconds to wait for more packets to inspect."},
		{forwardAnnotation, boolean(&s.forwardsFor), "`false`", live, "Speak HTTP on the TCP ports, and add `X-Forwarded-For`."},
		{proxyAnnotation, s.readProxy, "`false`", live, "`true` or `v1`, or `v2`: the PROXY protocol on the TCP ports. Not with `x-forwarded-for`."},
		{tlsAnnotation, text(&s.DefaultTLSContainerRef), "`default-tls-container-ref`", live, "The URL of a Barbican container or secret: terminate TLS on the TCP ports. Empty: do not."},
		{monitorAnnotation, s.readMonitor, "`create-monitor`", live, "Have health monitors. `false` deletes them."},
		{ownPrefix + "health-monitor-delay", seconds(&s.MonitorDelay), "`monitor-delay`", live, "Seconds between probes."},
		{ownPrefix + "health-monitor-timeout", seconds(&s.MonitorTimeout), "`monitor-timeout`", live, "Seconds allowed for one."},
		{ownPrefix + "health-monitor-max-retries", number(&s.MonitorMaxRetries, 1, 10), "`monitor-max-retries`", live, "Successes that bring a member up."},
		{ownPrefix + "health-monitor-max-retries-down", number(&s.MonitorMaxRetriesDown, 1, 10), "`monitor-max-retries-down`", live, "Failures that take it down."},
		{ownPrefix + "hostname", checked(&s.hostname, checkHostname), "", live, "Publish this name in place of the address."},
		{idAnnotation, id(&s.loadBalancerID), "", live, "Written by the controller. Set it to share or reuse a load balancer."},
		{addressAnnotation, text(new(string)), "", "", "Written by the controller: the floating IP, or else the load balancer's own address."},
		{takeOverAnnotation, id(&s.formerUID), "", live, "The UID of the Service that this one was restored from. OCCM does not have it."},
	}
}

func text(dst *string) func(string) error {
	return func(value string) error { *dst = value; return nil }
}

// checked stores a value that is empty, or passes a check.
func checked(dst *string, check func(string) error) func(string) error {
	return func(value string) error {
		if value != "" {
			if err := check(value); err != nil {
				return err
			}
		}
		*dst = value
		return nil
	}
}

// idShape keeps a value from being anything more than one segment of a URL.
var idShape = regexp.MustCompile(`^[\w-]{1,64}$`)

func id(dst *string) func(string) error {
	return checked(dst, func(value string) error {
		if !idShape.MatchString(value) {
			return errors.New("must be an ID")
		}
		return nil
	})
}

func checkHostname(value string) error {
	if len(validation.IsDNS1123Subdomain(value)) > 0 {
		return errors.New("must be a DNS name in lower case")
	}
	return nil
}

// boolean takes no other spelling. OCCM read "True" as the default, and to read
// it as true now would change a working load balancer unasked.
func boolean(dst *bool) func(string) error {
	return func(value string) error {
		if value != "true" && value != "false" {
			return errors.New(`must be "true" or "false"`)
		}
		*dst = value == "true"
		return nil
	}
}

func number[T int | uint](dst *T, least, most int) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return fmt.Errorf("must be a whole number from %d to %d, with no unit", least, most)
		}
		*dst = T(n)
		return nil
	}
}

func seconds(dst *time.Duration) func(string) error {
	return func(value string) error {
		n := int(*dst / time.Second)
		err := number(&n, 1, 24*60*60)(value)
		*dst = time.Duration(n) * time.Second
		return err
	}
}

func fields(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
