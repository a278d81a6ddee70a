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

	loadBalancerID  string
	recordedAddress string
	takeOverFrom    string
	portID          string
	loadBalancerIP  netip.Addr
	// sourceRanges is empty if everyone may connect.
	sourceRanges []netip.Prefix
	selector     labels.Selector
	// proxy is empty without the PROXY protocol.
	proxy           pools.Protocol
	forwardsFor     bool
	keepsFloatingIP bool
	hostname        string
	connectionLimit int
	timeouts        model.Timeouts

	// faults are the values that could not be read.
	faults            []*report.Problem
	areMembersInDoubt bool
	// unknownKeys are the annotations under our prefix that mean nothing to us.
	unknownKeys []string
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
		s.read("node-selector in the cloud config", s.NodeSelector, s.choosesMembers(s.readSelector))
	}
	for _, a := range s.annotations() {
		if value, isSet := unread[a.name]; isSet {
			s.read("the annotation "+a.name, value, a.read)
			delete(unread, a.name)
		}
	}
	if s.forwardsFor && s.proxy != "" {
		s.faults = append(s.faults, model.InvalidSetting("the annotations %s and %s cannot both be on", proxyAnnotation, model.ForwardedForAnnotation))
	}
	for _, key := range slices.Sorted(maps.Keys(unread)) {
		if strings.HasPrefix(key, ownPrefix) {
			s.unknownKeys = append(s.unknownKeys, key)
		}
	}
	return s
}

var errUnknownMethod = errors.New("must be ROUND_ROBIN, LEAST_CONNECTIONS, SOURCE_IP or SOURCE_IP_PORT")

// read stores a value, or records a fault that quotes it.
func (s *settings) read(name, value string, read func(string) error) {
	err := read(value)
	if err == nil {
		return
	}
	fault := model.InvalidSetting("%s is %.80q, and %v", name, value, err)
	if errors.Is(err, errUnknownMethod) {
		fault.Reason = model.ReasonMethodUnknown
	}
	s.faults = append(s.faults, fault)
}

// choosesMembers wraps the reader of a setting without which the members are unknown.
func (s *settings) choosesMembers(read func(string) error) func(string) error {
	return func(value string) error {
		err := read(value)
		if err != nil {
			s.areMembersInDoubt = true
		}
		return err
	}
}

func (s *settings) readInternal(value string) error {
	if s.Internal {
		return nil
	}
	return boolean(&s.Internal)(value)
}

// readKeep keeps the floating IP if the value cannot be read.
func (s *settings) readKeep(value string) error {
	s.keepsFloatingIP = true
	return boolean(&s.keepsFloatingIP)(value)
}

func (s *settings) readMonitor(value string) error {
	s.CreateMonitor = new(bool)
	return boolean(s.CreateMonitor)(value)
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

func (s *settings) readIP(value string) error {
	if value == "" {
		return nil
	}
	ip, err := netip.ParseAddr(value)
	if err != nil || ip.Zone() != "" {
		return errors.New("must be an IP address")
	}
	s.loadBalancerIP = ip
	return nil
}

func (s *settings) readRanges(value string) error {
	for _, item := range strings.Fields(strings.ReplaceAll(value, ",", " ")) {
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
	default:
		return errors.New(`must be "true", "v1", "v2" or "false"`)
	}
	return nil
}

// readSelector reads OCCM's dialect, in which "key=" is any value.
func (s *settings) readSelector(value string) error {
	for item := range strings.SplitSeq(value, ",") {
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
