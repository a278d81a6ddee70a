package service

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// settings are the configuration, overridden by a Service's annotations.
type settings struct {
	config.LoadBalancer

	// annotated and class compete with the configuration's networks. See request.go for which wins.
	annotated, class config.LoadBalancerNetworks
	classes          map[string]*config.LoadBalancerNetworks

	// serviceClasses are the values of spec.loadBalancerClass that are served. sourceOf sets them.
	serviceClasses classes

	allowsReplacement bool
	loadBalancerID    string
	recordedAddress   string
	takeOverFrom      string
	portID            string
	// secondIP is the IPv6 address of an annotation that has both families.
	loadBalancerIP, secondIP                 netip.Addr
	isIPAnnotated                            bool
	loadBalancerTags, listenerTags, poolTags []string
	// sourceRanges is empty if everyone may connect.
	sourceRanges []netip.Prefix
	selector     labels.Selector
	// memberClouds are the names of those beside the load balancer's own, or everyCloud.
	memberClouds []string
	// proxy is empty without the PROXY protocol.
	proxy       pools.Protocol
	forwardsFor bool
	// These are nil unless an annotation sets them.
	forwardsProto, forwardsPort, annotatedMonitor *bool
	monitorPath                                   *string

	monitorCodes    string
	keepsFloatingIP bool
	hostname        string
	connectionLimit int
	timeouts        model.Timeouts

	// ofPorts are the settings of each port, by its index. They are these very ones unless the port has annotations of its own.
	ofPorts []*settings
	// portKeys are those annotations, in the settings of a port.
	portKeys []string

	// faults are the values that could not be read.
	faults                                   []*report.Problem
	areMembersInDoubt, isMemberSubnetInDoubt bool
	// unknownKeys are the annotations under our prefix that mean nothing to us, and portlessKeys are for a port that the Service lacks.
	unknownKeys, portlessKeys []string
}

func readSettings(service *v1.Service, cfg *config.Config) *settings {
	s := &settings{
		LoadBalancer:    cfg.LoadBalancer,
		classes:         cfg.LoadBalancerClasses,
		selector:        labels.Everything(),
		connectionLimit: -1,
		timeouts:        model.Timeouts{ClientData: 50000, MemberConnect: 5000, MemberData: 50000},
	}
	unread := maps.Clone(service.Annotations)
	if len(service.Spec.LoadBalancerSourceRanges) > 0 {
		delete(unread, v1.AnnotationLoadBalancerSourceRangesKey)
		s.read("spec.loadBalancerSourceRanges", strings.Join(service.Spec.LoadBalancerSourceRanges, ","), s.readRanges)
	}
	s.read("spec.loadBalancerIP", service.Spec.LoadBalancerIP, s.readIP)
	if unread[methodAnnotation] == "" {
		s.read("lb-method in the cloud config", s.Method, s.readMethod)
	}
	if _, isReplaced := unread[selectorAnnotation]; !isReplaced {
		s.areMembersInDoubt = !s.read("node-selector in the cloud config", s.NodeSelector, s.readSelector)
	}
	for _, a := range s.annotations() {
		if value, isSet := unread[a.name]; isSet {
			s.readAnnotation(a, value)
			delete(unread, a.name)
		}
	}
	s.checkSize(len(service.Spec.Ports))
	s.readPorts(service.Spec.Ports, unread)
	for _, key := range slices.Sorted(maps.Keys(unread)) {
		if _, suffix := splitPortSuffix(key); suffix != "" {
			s.portlessKeys = append(s.portlessKeys, key)
		} else if strings.HasPrefix(key, ownPrefix) {
			s.unknownKeys = append(s.unknownKeys, key)
		}
	}
	return s
}

var errUnknownMethod = errors.New("must be ROUND_ROBIN, LEAST_CONNECTIONS, SOURCE_IP or SOURCE_IP_PORT")

func (s *settings) readAnnotation(a annotation, value string) {
	isRead := s.read("the annotation "+a.name, value, func(value string) error {
		if err := checkLength(a.name, value); err != nil {
			return err
		}
		return a.read(value)
	})
	if isRead {
		return
	}
	switch strings.TrimPrefix(a.name, ownPrefix) {
	case "node-selector", "member-clouds", "max-members":
		s.areMembersInDoubt = true
	case "class", "subnet-id", "member-subnet-id":
		s.isMemberSubnetInDoubt = true
	case "keep-floatingip":
		s.keepsFloatingIP = true
	}
}

// read stores a value and reports that it could, or records a fault that quotes it.
func (s *settings) read(name, value string, read func(string) error) bool {
	err := read(value)
	if err == nil {
		return true
	}
	fault := model.InvalidSetting("%s is %.80q, and %v", name, value, err)
	if errors.Is(err, errUnknownMethod) {
		fault.Reason = model.ReasonMethodUnknown
	}
	s.faults = append(s.faults, fault)
	return false
}

// addFaults leaves out those that are there already, as when two ports have one number.
func (s *settings) addFaults(faults ...*report.Problem) {
	const most = 10
	for _, fault := range faults {
		if len(s.faults) < most && !slices.ContainsFunc(s.faults, func(other *report.Problem) bool { return *other == *fault }) {
			s.faults = append(s.faults, fault)
		}
	}
}

func (s *settings) readProvider(value string) error {
	if value == "" {
		return nil
	}
	if !model.IsID(value) {
		return errors.New("must be the name of an Octavia provider, such as amphora or ovn")
	}
	s.Provider = value
	s.IsProviderSet = true
	return nil
}

func (s *settings) readInternal(value string) error {
	if s.Internal {
		return nil
	}
	return boolean(&s.Internal)(value)
}

// readDynamicMembers leaves the configuration's setting if the value cannot be read.
func (s *settings) readDynamicMembers(value string) error {
	var isOn bool
	if err := boolean(&isOn)(value); err != nil {
		return err
	}
	s.DynamicMembers = &isOn
	return nil
}

func (s *settings) hasDynamicMembers() bool { return s.DynamicMembers == nil || *s.DynamicMembers }

// wantsDynamicMembers is hasDynamicMembers for the handlers that all Services share, which must parse nothing of a user's.
func wantsDynamicMembers(service *v1.Service, cfg *config.Config) bool {
	switch service.Annotations[dynamicAnnotation] {
	case "true":
		return true
	case "false":
		return false
	}
	return cfg.LoadBalancer.DynamicMembers == nil || *cfg.LoadBalancer.DynamicMembers
}

func (s *settings) readRanges(value string) error {
	items := strings.Fields(strings.ReplaceAll(value, ",", " "))
	if len(items) > maxSourceRanges {
		return overLimit(len(items), "ranges", maxSourceRanges)
	}
	for _, item := range items {
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			return errors.New("must be CIDRs, such as 192.0.2.0/24")
		}
		s.sourceRanges = append(s.sourceRanges, prefix.Masked())
	}
	slices.SortFunc(s.sourceRanges, netip.Prefix.Compare)
	s.sourceRanges = slices.Compact(s.sourceRanges)
	return nil
}

const everyCloud = "*"

func (s *settings) readMemberClouds(value string) error {
	s.memberClouds = splitList(value)
	return nil
}

func (s *settings) readClass(name string) error {
	if name == "" {
		return nil
	}
	class := s.classes[name]
	if class == nil {
		return fmt.Errorf("must name a [LoadBalancerClass] of the cloud config: %q", slices.Sorted(maps.Keys(s.classes)))
	}
	s.class = *class
	return nil
}

func (s *settings) readMethod(value string) error {
	known := []pools.LBMethod{"", pools.LBMethodRoundRobin, pools.LBMethodLeastConnections, pools.LBMethodSourceIp, pools.LBMethodSourceIpPort}
	if !slices.Contains(known, pools.LBMethod(value)) {
		return errUnknownMethod
	}
	s.Method = cmp.Or(value, s.Method, string(pools.LBMethodRoundRobin))
	return nil
}

func (s *settings) readProxy(value string) error {
	switch value {
	case "true", "v1":
		s.proxy = pools.ProtocolPROXY
	case "v2":
		s.proxy = pools.ProtocolPROXYV2
	case "false", "":
		s.proxy = ""
	default:
		return errors.New(`must be "true", "v1", "v2" or "false"`)
	}
	return nil
}

// readSelector reads OCCM's dialect, in which "key=" is any value.
func (s *settings) readSelector(value string) error {
	items := strings.Split(value, ",")
	if len(items) > maxSelectorLabels {
		return overLimit(len(items), "labels", maxSelectorLabels)
	}
	for _, item := range items {
		key, wanted, _ := strings.Cut(strings.TrimSpace(item), "=")
		if key == "" && wanted == "" {
			continue
		}
		requirement, err := labels.NewRequirement(key, selection.Exists, nil)
		if wanted != "" {
			requirement, err = labels.NewRequirement(key, selection.Equals, []string{wanted})
		}
		if err != nil {
			return errors.New("must be labels such as pool=web,edge")
		}
		s.selector = s.selector.Add(*requirement)
	}
	return nil
}
