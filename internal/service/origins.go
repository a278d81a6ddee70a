package service

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

// originsOf says where each value that the cloud may refuse came from. A new setting that is sent needs a row here.
func originsOf(service *v1.Service, set *settings, r model.Request) model.Origins {
	o := originList{annotations: service.Annotations, portKeys: portKeysOf(set)}
	class := set.class

	o.part = model.PartLoadBalancer
	if service.Annotations[ownPrefix+"lb-provider"] != "" {
		o.annotation("lb-provider", r.Provider, "provider")
	} else {
		o.key("lb-provider", r.Provider, !set.IsProviderSet, "provider")
	}
	o.asWritten("load-balancer-tags", "tag")
	o.either("flavor-id", "flavor-id", r.FlavorID, "flavor")
	o.either("availability-zone", "availability-zone", r.AvailabilityZone, "availability zone", "availability_zone")
	o.annotation("port-id", r.VIP.PortID, "vip port", "vip_port")
	o.network("subnet-id", r.VIP.SubnetID, class.SubnetID, "subnet", "no more ip addresses")
	o.network("network-id", r.VIP.NetworkID, class.NetworkID, "network")
	if r.WantsVIP() {
		o.field(r.IPSetting(), r.LoadBalancerIP.String(), "vip address")
	}
	if r.SecondIP.IsValid() {
		o.field(r.IPSetting(), r.SecondIP.String(), "vip address", "additional_vips")
	}

	o.part = model.PartListener
	o.annotation("connection-limit", strconv.Itoa(set.connectionLimit), "connection_limit")
	o.annotation("timeout-client-data", strconv.Itoa(set.timeouts.ClientData), "timeout_client_data")
	o.annotation("timeout-member-connect", strconv.Itoa(set.timeouts.MemberConnect), "timeout_member_connect")
	o.annotation("timeout-member-data", strconv.Itoa(set.timeouts.MemberData), "timeout_member_data")
	o.annotation("timeout-tcp-inspect", strconv.Itoa(set.timeouts.TCPInspect), "timeout_tcp_inspect")
	for _, header := range []string{"x-forwarded-for", "x-forwarded-proto", "x-forwarded-port"} {
		o.asWritten(header, "insert-headers", "insert_headers")
	}
	o.asWritten("listener-tags", "tag")
	o.either("default-tls-container-ref", "default-tls-container-ref", set.DefaultTLSContainerRef, "certificate", "pkcs12", "terminated_https")
	o.sourceRanges(service, "cidr")
	o.ports(r.Ports)

	o.part = model.PartPool
	o.either("lb-method", "lb-method", set.Method, "algorithm")
	o.asWritten("proxy-protocol", "proxy")
	o.asWritten("pool-tags", "tag")
	if affinity := service.Spec.SessionAffinity; affinity == v1.ServiceAffinityClientIP {
		o.field("spec.sessionAffinity", string(affinity), "persistence")
	}

	o.part = model.PartMembers
	if r.MemberSubnetID == set.annotated.MemberSubnetID || r.MemberSubnetID == class.MemberSubnetID || r.MemberSubnetID == set.MemberSubnetID {
		o.network("member-subnet-id", r.MemberSubnetID, class.MemberSubnetID, "subnet")
	} else {
		o.network("subnet-id", r.MemberSubnetID, class.SubnetID, "subnet")
	}
	o.either("dynamic-members", "dynamic-members", strconv.FormatBool(set.hasDynamicMembers()), "backup")
	o.either("node-selector", "node-selector", set.selector.String(), "address")
	o.key("provider-requires-serial-api-calls", strconv.FormatBool(r.SerialAPICalls), !r.SerialAPICalls, "batch", "requested action")

	o.part = model.PartMonitor
	o.either("enable-health-monitor", "create-monitor", "true", "does not support", "type is only supported")
	o.either("health-monitor-delay", "monitor-delay", fmt.Sprint(int(set.MonitorDelay.Seconds())), "delay")
	o.either("health-monitor-timeout", "monitor-timeout", fmt.Sprint(int(set.MonitorTimeout.Seconds())), "timeout")
	o.either("health-monitor-max-retries", "monitor-max-retries", fmt.Sprint(set.MonitorMaxRetries), "max_retries")
	o.either("health-monitor-max-retries-down", "monitor-max-retries-down", fmt.Sprint(set.MonitorMaxRetriesDown), "max_retries_down")
	o.asWritten("health-monitor-url-path", "url_path")
	o.asWritten("health-monitor-expected-codes", "expected_codes")

	o.part = model.PartFloatingIP
	if r.FloatingIP.NetworkID == "" {
		o.key("floating-network-id", model.NotSet, false, "external network", "no more ip addresses")
	}
	o.network("floating-network-id", r.FloatingIP.NetworkID, class.FloatingNetworkID, "external network", "no more ip addresses")
	o.network("floating-subnet-id", r.FloatingIP.SubnetID, class.FloatingSubnetID, "subnet_id", "no more ip addresses")
	o.network("floating-subnet", r.FloatingIP.SubnetPattern, class.FloatingSubnet, "subnet_id", "no more ip addresses")
	o.network("floating-subnet-tags", r.FloatingIP.SubnetTags, class.FloatingSubnetTags, "subnet_id", "no more ip addresses")
	if r.LoadBalancerIP.IsValid() {
		o.field(r.IPSetting(), r.LoadBalancerIP.String(), "floating_ip_address")
	}

	o.part = model.PartSecurityGroup
	o.key("manage-security-groups", strconv.FormatBool(set.ManageSecurityGroups), false)
	o.sourceRanges(service, "cidr", "remote_ip_prefix")
	return o.origins
}

// originList collects Origins, for one part after another.
type originList struct {
	annotations map[string]string
	// portKeys are the annotations for single ports, by the plain name.
	portKeys map[string][]string
	part     model.Part
	origins  model.Origins
}

func (o *originList) add(setting, value string, isDefault bool, words []string) {
	o.origins = append(o.origins, model.Origin{Part: o.part, Setting: setting, Value: value, IsDefault: isDefault, Words: words})
}

// field adds a value from the Service's spec.
func (o *originList) field(name, value string, words ...string) { o.add(name, value, false, words) }

// key adds a value that only the configuration has.
func (o *originList) key(name, value string, isDefault bool, words ...string) {
	o.add(name+" under [LoadBalancer] in the cloud config", value, isDefault, words)
}

// annotation adds a value that only an annotation has.
func (o *originList) annotation(name, value string, words ...string) {
	_, isSet := o.annotations[ownPrefix+name]
	o.add("the annotation "+ownPrefix+name, value, !isSet, words)
	o.ofPorts(name, words)
}

// asWritten adds an annotation that has no default.
func (o *originList) asWritten(name string, words ...string) {
	o.annotation(name, o.annotations[ownPrefix+name], words...)
}

// ofPorts adds the forms of an annotation that have a suffix.
func (o *originList) ofPorts(name string, words []string) {
	for _, key := range o.portKeys[ownPrefix+name] {
		o.add("the annotation "+key, o.annotations[key], false, words)
	}
}

// portKeysOf returns the first few of each name, since a remedy lists them.
func portKeysOf(set *settings) map[string][]string {
	const most = 5
	keys := map[string][]string{}
	for _, ofPort := range set.ofPorts {
		for _, key := range ofPort.portKeys {
			if plain, _ := splitPortSuffix(key); len(keys[plain]) < most && !slices.Contains(keys[plain], key) {
				keys[plain] = append(keys[plain], key)
			}
		}
	}
	return keys
}

// either adds a value that an annotation overrides in the configuration.
func (o *originList) either(annotation, key, value string, words ...string) {
	if _, isSet := o.annotations[ownPrefix+annotation]; isSet {
		o.annotation(annotation, value, words...)
	} else {
		o.key(key, value, false, words...)
		o.ofPorts(annotation, words)
	}
}

// network adds a value that the class can have too. Which place wins differs, so it goes by the value.
func (o *originList) network(name, value, ofClass string, words ...string) {
	switch value {
	case o.annotations[ownPrefix+name]:
		o.annotation(name, value, words...)
	case ofClass:
		o.add(fmt.Sprintf("%s under [LoadBalancerClass %q] in the cloud config", name, o.annotations[ownPrefix+"class"]), value, false, words)
	default:
		o.key(name, value, false, words...)
	}
}

func (o *originList) sourceRanges(service *v1.Service, words ...string) {
	if ranges := service.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		o.field("spec.loadBalancerSourceRanges", strings.Join(ranges, ","), words...)
	} else {
		o.field("the annotation "+v1.AnnotationLoadBalancerSourceRangesKey, o.annotations[v1.AnnotationLoadBalancerSourceRangesKey], words...)
	}
}

func (o *originList) ports(ports []model.Port) {
	o.field("spec.ports", strings.Trim(fmt.Sprint(ports), "[]"), "protocol_port", "attribute protocol", "sctp", "udp")
}
