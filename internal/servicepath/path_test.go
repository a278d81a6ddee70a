package servicepath

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// fixture is a sound Service on amphora, with a pod on node-1, and node-1 and node-2 as members.
type fixture struct {
	loadbalancer.Inspection

	service   *v1.Service
	nodes     []*v1.Node
	pods      []string
	hasSlices bool

	listener *listeners.Listener
	pool     *pools.Pool
	members  []pools.Member
	monitor  *model.HealthMonitor
	ip       *model.FloatingIP
	group    *groups.SecGroup
}

func rule(port int, source string) rules.SecGroupRule {
	return rules.SecGroupRule{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", PortRangeMin: port, PortRangeMax: port, RemoteIPPrefix: source}
}

func sound() *fixture {
	f := &fixture{
		service:   cluster.NewService("web"),
		pods:      []string{"node-1"},
		hasSlices: true,
		listener:  &listeners.Listener{ID: "l", Protocol: "TCP", ProtocolPort: 80, AdminStateUp: true, DefaultPoolID: "p"},
		pool:      &pools.Pool{ID: "p", AdminStateUp: true},
		ip:        &model.FloatingIP{ID: "ip", FloatingIP: "203.0.113.1", PortID: "vip"},
		group:     &groups.SecGroup{ID: "nodes", Rules: []rules.SecGroupRule{rule(30080, "10.0.0.0/24"), rule(31000, "10.0.0.0/24")}},
	}
	f.service.Spec.Selector = map[string]string{"app": "web"}
	f.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "203.0.113.1"}}
	f.Request = model.Request{IsPublished: true, PublishedIPs: []netip.Addr{netip.MustParseAddr("203.0.113.1")}}
	f.Site.MemberSubnet.CIDR = netip.MustParsePrefix("10.0.0.0/24")
	f.Observed.LoadBalancer = &model.LoadBalancer{ID: "lb", VipAddress: "10.0.0.200", VipPortID: "vip", AdminStateUp: true}
	want := model.Listener{Port: model.Port{Number: 80, Transport: model.TCP, NodePort: 30080}}
	for n := 1; n <= 2; n++ {
		name, address := fmt.Sprint("node-", n), netip.MustParseAddr(fmt.Sprint("10.0.0.", n))
		f.nodes = append(f.nodes, cluster.NewNode(name, cluster.Ready, cluster.InternalIPs(address.String())))
		f.members = append(f.members, pools.Member{ID: fmt.Sprint("m", n), Address: address.String(), ProtocolPort: 30080, Weight: 1, AdminStateUp: true})
		want.Pool.Members = append(want.Pool.Members, model.Member{NodeName: name, ServerID: name, Address: address})
		f.Observed.Ports = append(f.Observed.Ports, &model.NeutronPort{
			ID: "port-" + name, DeviceID: name, FixedIPs: []openstack.FixedIP{{Address: address}}, SecurityGroups: []string{"nodes"},
		})
	}
	f.Spec.Listeners = []model.Listener{want}
	return f
}

func (f *fixture) trace() *Hop {
	o := &f.Observed
	o.Listeners = []*listeners.Listener{f.listener}
	o.Pools = []*pools.Pool{f.pool}
	o.Members = map[string][]pools.Member{"p": f.members}
	o.Monitors = map[string]*model.HealthMonitor{"p": f.monitor}
	o.FloatingIPs = []*model.FloatingIP{f.ip}
	o.OtherGroups = []*groups.SecGroup{f.group}
	known := Cluster{Nodes: IndexNodes(f.nodes)}
	if f.hasSlices {
		known.Slices = []*discoveryv1.EndpointSlice{cluster.NewEndpointSlice(f.service, f.pods...)}
	}
	return Trace(f.service, loadbalancer.Result{Inspection: &f.Inspection}, known)
}

type edit = func(*fixture)

func monitored(f *fixture) {
	f.monitor = &model.HealthMonitor{ID: "hm", Type: "TCP", AdminStateUp: true}
}
func local(f *fixture) { cluster.Local(f.service) }
func ovn(f *fixture)   { f.Site.IsOVN = true }

func probesHealthPort(f *fixture) {
	local(f)
	monitored(f)
	for i := range f.members {
		f.members[i].MonitorPort = 31000
	}
}

func down(members ...int) edit {
	return func(f *fixture) {
		for _, i := range members {
			f.members[i].OperatingStatus = model.StatusError
		}
	}
}

func pods(nodes ...string) edit { return func(f *fixture) { f.pods = nodes } }

func only(allowed ...rules.SecGroupRule) edit { return func(f *fixture) { f.group.Rules = allowed } }

func TestWhereAPathBreaks(t *testing.T) {
	fromGroup := rule(30080, "")
	fromGroup.RemoteGroupID = "nodes"
	allNodePorts := rule(30000, "")
	allNodePorts.PortRangeMax = 32767
	udp, sixth := rule(30080, ""), rule(30080, "")
	udp.Protocol = "udp"
	sixth.EtherType = "IPv6"
	silent := func(f *fixture) { cluster.NotReady(f.nodes[1]) }
	probedOverUDP := func(f *fixture) { f.monitor = &model.HealthMonitor{ID: "hm", Type: "UDP-CONNECT", AdminStateUp: true} }
	secondIsShut := func(f *fixture) {
		f.Observed.Groups = []*groups.SecGroup{{ID: "shut"}}
		f.Observed.Ports[1].SecurityGroups = []string{"shut"}
	}
	enforcesRanges := func(f *fixture) {
		f.Spec.SecurityGroup = model.SecurityGroup{IsManaged: true, EnforcesSourceRanges: true, Rules: []model.Rule{
			{Protocol: "tcp", Port: 30080, Source: netip.MustParsePrefix("192.0.2.0/24")},
			{Protocol: "tcp", Port: 31000, Source: f.Site.MemberSubnet.CIDR},
		}}
	}

	for _, tc := range []struct {
		name  string
		edits []edit
		// want matches the first broken hop, or else the first with a warning. It is empty if there is neither.
		want string
	}{
		{"sound", nil, ""},
		{"the floating IP is detached", []edit{func(f *fixture) { f.ip.PortID = "" }}, "^broken address 203.0.113.1: .*attached to nothing"},
		{"it is on a server", []edit{func(f *fixture) { f.ip.PortID = "server" }}, "^broken address .*attached to port server"},
		{"it was released", []edit{func(f *fixture) { f.ip = &model.FloatingIP{} }}, "^broken address .*no floating IP of this project"},
		{"behind a host name", []edit{func(f *fixture) {
			f.ip.PortID = ""
			f.Request.RecordedAddress, f.Request.PublishedIPs = f.Request.PublishedIPs[0], nil
		}}, "^broken address"},
		{"the load balancer is off", []edit{func(f *fixture) { f.Observed.LoadBalancer.AdminStateUp = false }}, "^broken load balancer lb: .*switched off"},
		{"it is in ERROR", []edit{func(f *fixture) { f.Observed.LoadBalancer.ProvisioningStatus = "ERROR" }}, "^broken load balancer lb: .*ERROR"},
		{"the listener is off, and so is what follows", []edit{func(f *fixture) { f.listener.AdminStateUp = false }, pods()}, "^broken listener l: .*switched off"},
		{"it is in ERROR", []edit{func(f *fixture) { f.listener.ProvisioningStatus = "ERROR" }}, "^broken listener l: .*ERROR"},
		{"it is missing", []edit{func(f *fixture) { f.listener.ProtocolPort = 81 }}, "^broken listener : port 80/TCP has no listener"},
		{"the pool is missing", []edit{func(f *fixture) { f.listener.DefaultPoolID = "" }}, "^broken pool : "},
		{"it is off", []edit{func(f *fixture) { f.pool.AdminStateUp = false }}, "^broken pool p: .*switched off"},
		{"it is empty", []edit{func(f *fixture) { f.members = nil }}, "^broken pool p: .*no members"},
		{"only the pool shows its members down", []edit{monitored, func(f *fixture) { f.pool.OperatingStatus = "ERROR" }}, "^broken pool p: .*all the members"},
		{"amphora's monitor is in ERROR", []edit{monitored, func(f *fixture) { f.monitor.ProvisioningStatus = "ERROR" }}, "^warning health monitor"},
		{"ovn's is", []edit{ovn, only(allNodePorts), monitored, func(f *fixture) { f.monitor.ProvisioningStatus = "ERROR" }}, "^broken health monitor"},

		{"one member is down", []edit{monitored, down(1)}, "^warning member m2: .*down"},
		{"all are", []edit{monitored, down(0, 1)}, "^broken member m1: .*down"},
		{"one is off", []edit{func(f *fixture) { f.members[0].AdminStateUp = false }}, "^warning member m1: .*switched off"},
		{"all are off", []edit{func(f *fixture) { f.members[0].AdminStateUp, f.members[1].AdminStateUp = false, false }}, "^broken member m1: .*switched off"},
		{"one is on another port", []edit{func(f *fixture) { f.members[1].ProtocolPort = 30081 }}, "^broken member m2: .*not on the node port"},
		{"and only its health port is probed", []edit{probesHealthPort, pods("node-1", "node-2"), func(f *fixture) { f.members[1].ProtocolPort = 30081 }}, "^broken member m2"},
		{"all have no weight", []edit{func(f *fixture) { f.members[0].Weight, f.members[1].Weight = 0, 0 }}, "^broken member m1: .*weight 0"},
		{"which ovn ignores", []edit{ovn, only(allNodePorts), func(f *fixture) { f.members[0].Weight, f.members[1].Weight = 0, 0 }}, ""},
		{"one is no Node", []edit{func(f *fixture) { f.nodes = f.nodes[:1] }}, "^broken member m2: no Node has"},
		{"a Node that is gone had a member's address", []edit{func(f *fixture) {
			f.nodes = append(f.nodes, cluster.NewNode("old", cluster.NotReady, cluster.InternalIPs("10.0.0.1")))
		}}, ""},
		{"a Node is silent", []edit{silent}, "^broken Node node-2: .*silent"},
		{"but a monitor takes it out", []edit{silent, monitored}, "^warning Node node-2"},
		{"unless it takes silence for health", []edit{silent, probedOverUDP}, "^broken Node node-2"},
		{"but it is a backup", []edit{silent, func(f *fixture) { f.members[1].Backup = true }}, "^warning Node node-2"},

		{"no pod is ready", []edit{pods("node-1:starting")}, "^broken endpoints : port 80/TCP has no ready endpoint"},
		{"so the members are down too", []edit{pods(), monitored, down(0, 1)}, "^broken endpoints"},
		{"a pod lingers", []edit{pods("node-1:terminating")}, ""},
		{"a pod on a Node that is no member", []edit{pods("node-3")}, ""},
		{"there is no slice yet", []edit{func(f *fixture) { f.hasSlices = false }}, ""},
		{"and no selector", []edit{func(f *fixture) { f.hasSlices, f.service.Spec.Selector = false, nil }}, "^warning endpoints"},
		{"Local: a Node without a pod is down", []edit{probesHealthPort, down(1)}, ""},
		{"Local: it is about to be", []edit{probesHealthPort}, ""},
		{"Local: it gets requests", []edit{local}, "^broken Node node-2: .*no ready pod"},
		{"Local: since the monitor is gone", []edit{probesHealthPort, func(f *fixture) { f.monitor = nil }}, "^broken Node node-2: .*no ready pod"},
		{"Local: or is switched off", []edit{probesHealthPort, func(f *fixture) { f.monitor.AdminStateUp = false }}, "^broken Node node-2: .*no ready pod"},
		{"Local: only a backup has the pod", []edit{probesHealthPort, down(1), func(f *fixture) { f.members[0].Backup = true }}, ""},
		{"Local: the Node with the pod is down", []edit{probesHealthPort, down(0, 1)}, "^broken member m1: .*down"},
		{"Local: the pod is on no member", []edit{probesHealthPort, pods("node-3"), down(0, 1)}, "^broken pool p: no member .* is a Node with a ready pod"},

		{"no rule", []edit{only()}, "^broken Node node-1: no security group on port port-node-1 .* 10.0.0.0/24 reach the node port 30080/TCP"},
		{"one Node is shut, and a monitor takes it out", []edit{monitored, secondIsShut}, "^warning Node node-2"},
		{"but a UDP monitor does not", []edit{probedOverUDP, secondIsShut}, "^broken Node node-2"},
		{"a range of ports", []edit{only(allNodePorts)}, ""},
		{"another protocol, family or source", []edit{only(udp, sixth, rule(30080, "192.0.2.0/24"))}, "^broken Node node-1"},
		{"only a bastion", []edit{only(rule(30080, "10.0.0.200/32"))}, "^warning Node node-1: .*only a part of that subnet"},
		{"a group that the amphora is not in", []edit{only(fromGroup)}, "^broken Node node-1"},
		{"the health port is shut", []edit{probesHealthPort, only(rule(30080, ""))}, "^broken Node node-1: .*health port 31000/TCP"},
		{"only the health port is open", []edit{probesHealthPort, only(rule(31000, ""))}, "^broken Node node-1: .*node port"},
		{"no port security", []edit{only(), func(f *fixture) {
			f.Observed.Ports[0].PortSecurity, f.Observed.Ports[1].PortSecurity = new(false), new(false)
		}}, ""},
		{"a group that cannot be read", []edit{func(f *fixture) { f.group.ID = "other" }, only()}, ""},
		{"our group was taken off", []edit{func(f *fixture) {
			f.Spec.SecurityGroup.IsManaged, f.Observed.Ports[1].SecurityGroups = true, []string{}
		}}, "^broken Node node-2"},
		{"ovn: open to the subnet alone", []edit{ovn}, "^broken Node node-1: .*0.0.0.0/0 reach"},
		{"ovn: and to the pods", []edit{ovn, only(rule(30080, "192.168.0.0/16"))}, "^broken Node node-1"},
		{"ovn: open to the other family", []edit{ovn, only(sixth)}, "^broken Node node-1"},
		{"ovn: open to clients", []edit{ovn, only(rule(30080, "192.0.2.0/24"))}, ""},
		{"ovn: its probes pass any group", []edit{ovn, monitored, only(rule(30080, "192.0.2.0/24"))}, ""},
		{"ovn: open to the source ranges", []edit{ovn, enforcesRanges, only(rule(30080, "192.0.2.0/24"))}, ""},
		{"ovn: open only to the health port's source", []edit{ovn, enforcesRanges}, "^broken Node node-1: .*node port"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := sound()
			for _, change := range tc.edits {
				change(f)
			}
			path := f.trace()
			var found string
			if hop := path.FirstProblem(); hop != nil {
				found = fmt.Sprintf("warning %s %s: %s", hop.Kind, hop.ID, hop.Problem)
			}
			if hop := path.FirstBroken(); hop != nil {
				found = fmt.Sprintf("broken %s %s: %s", hop.Kind, hop.ID, hop.Problem)
			}
			if tc.want == "" {
				assert.Empty(t, found)
			} else {
				assert.Regexp(t, tc.want, found)
			}
		})
	}
}

func TestAPublishedServiceWithNoLoadBalancerIsBroken(t *testing.T) {
	assert.Equal(t, KindLoadBalancer, Trace(sound().service, loadbalancer.Result{IsMissing: true}, Cluster{}).FirstBroken().Kind)
	assert.Nil(t, Trace(cluster.NewService("new"), loadbalancer.Result{IsMissing: true}, Cluster{}).FirstProblem())
}
