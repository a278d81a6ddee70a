package loadbalancer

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
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// settings are the configuration, overridden by a Service's annotations.
type settings struct {
	config.LoadBalancer

	// asked and class compete with the configuration's networks; see the methods.
	asked, class config.LoadBalancerNetworks
	classes      map[string]*config.LoadBalancerNetworks

	loadBalancerID, formerUID, portID string
	// ip is spec.loadBalancerIP.
	ip netip.Addr
	// ranges is empty if everyone may connect.
	ranges          []netip.Prefix
	selector        labels.Selector
	proxy           pools.Protocol
	forwardsFor     bool
	keepsFloatingIP bool
	hostname        string
	connectionLimit int
	timeouts        timeouts

	// faults are the values that could not be read. With any, only members change.
	faults            []*report.Problem
	areMembersInDoubt bool
	unknownKeys       []string
}

type timeouts struct{ clientData, memberConnect, memberData, tcpInspect int }

func readSettings(service *v1.Service, cfg *config.Config) *settings {
	s := &settings{
		LoadBalancer: cfg.LoadBalancer, classes: cfg.LoadBalancerClasses,
		selector: labels.Everything(), connectionLimit: -1, timeouts: timeouts{50000, 5000, 50000, 0},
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
	if _, isReplaced := unread[ownPrefix+"node-selector"]; !isReplaced {
		s.read("node-selector in the cloud config", s.NodeSelector, s.choosesMembers(s.readSelector))
	}
	for _, a := range s.annotations() {
		if value, isSet := unread[a.name]; isSet {
			s.read("the annotation "+a.name, value, a.read)
			delete(unread, a.name)
		}
	}
	if s.forwardsFor && s.proxy != "" {
		s.faults = append(s.faults, badValue(fmt.Sprintf("the annotations %s and %s cannot both be on", proxyAnnotation, forwardAnnotation)))
	}
	s.unknownKeys = slices.DeleteFunc(slices.Sorted(maps.Keys(unread)), func(key string) bool { return !strings.HasPrefix(key, ownPrefix) })
	return s
}

var errUnknownMethod = errors.New("must be ROUND_ROBIN, LEAST_CONNECTIONS, SOURCE_IP or SOURCE_IP_PORT")

func (s *settings) read(name, value string, read func(string) error) {
	if err := read(value); err != nil {
		fault := badValue(fmt.Sprintf("%s is %.80q, and %v", name, value, err))
		if errors.Is(err, errUnknownMethod) {
			fault.Reason = reasonMethodUnknown
		}
		s.faults = append(s.faults, fault)
	}
}

func (s *settings) choosesMembers(read func(string) error) func(string) error {
	return func(value string) error {
		err := read(value)
		s.areMembersInDoubt = s.areMembersInDoubt || err != nil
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

func (s *settings) readIP(value string) (err error) {
	if value == "" {
		return nil
	}
	if s.ip, err = netip.ParseAddr(value); err != nil || s.ip.Zone() != "" {
		return errors.New("must be an IP address")
	}
	return nil
}

func (s *settings) readRanges(value string) error {
	for _, item := range fields(value) {
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			return errors.New("must be CIDRs, such as 192.0.2.0/24")
		}
		s.ranges = append(s.ranges, prefix.Masked())
	}
	slices.SortFunc(s.ranges, netip.Prefix.Compare)
	s.ranges = slices.Compact(s.ranges)
	return nil
}

func (s *settings) readClass(name string) error {
	if class := s.classes[name]; class != nil && name != "" {
		s.class = *class
	} else if name != "" {
		return fmt.Errorf("must name a [LoadBalancerClass] of the cloud config: %q", slices.Sorted(maps.Keys(s.classes)))
	}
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

// vipNetwork returns where the load balancer's own address goes, if anything says.
func (s *settings) vipNetwork() (networkID, subnetID string) {
	first := s.class
	if s.Internal {
		first = s.asked
	}
	return cmp.Or(first.NetworkID, s.asked.NetworkID, s.class.NetworkID, s.NetworkID), cmp.Or(first.SubnetID, s.asked.SubnetID, s.class.SubnetID, s.SubnetID)
}

func (s *settings) memberSubnetID() string {
	return cmp.Or(s.asked.MemberSubnetID, s.class.MemberSubnetID, s.MemberSubnetID, s.SubnetID, s.asked.SubnetID, s.class.SubnetID)
}

// floating returns where floating IPs come from. The three ways to choose a
// subnet all come from the first source that has any.
func (s *settings) floating() config.LoadBalancerNetworks {
	chosen := s.LoadBalancerNetworks
	for _, source := range []config.LoadBalancerNetworks{s.asked, s.class} {
		if source.FloatingSubnetID != "" || source.FloatingSubnet != "" || source.FloatingSubnetTags != "" {
			chosen = source
		}
	}
	chosen.FloatingNetworkID = cmp.Or(s.class.FloatingNetworkID, s.FloatingNetworkID)
	return chosen
}
