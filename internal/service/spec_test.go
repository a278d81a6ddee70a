package service

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func TestTheSpecOfAPlainService(t *testing.T) {
	assert.Equal(t, model.Spec{
		ServedFamilies: []model.Family{model.IPv4},
		Listeners: []model.Listener{{
			Port:            model.Port{Number: 80, Transport: model.TCP, NodePort: 30080},
			Protocol:        "TCP",
			ConnectionLimit: -1,
			Timeouts:        &model.Timeouts{ClientData: 50000, MemberConnect: 5000, MemberData: 50000},
			Pool: model.Pool{
				Protocol: "TCP", Method: "ROUND_ROBIN", SubnetID: "nodes", MemberPort: 30080,
				Membership: model.Membership{Members: []model.Member{
					{NodeName: "a", ServerID: "server-a", Address: model.ParseIP("10.0.0.1")},
					{NodeName: "b", ServerID: "server-b", Address: model.ParseIP("10.0.0.2")},
				}},
			},
		}},
	}, givenWith().spec())
}

func TestEachPortHasItsOwnPoolAndMonitor(t *testing.T) {
	spec := givenWith(annotated("enable-health-monitor", "true"), func(g *given) {
		g.service.Spec.Ports = append(g.service.Spec.Ports, v1.ServicePort{Port: 53, Protocol: v1.ProtocolUDP, NodePort: 30053})
	}).spec()
	require.Len(t, spec.Listeners, 2)
	web := spec.Listeners[0]
	dns := spec.Listeners[1]
	assert.Equal(t, []int{0, 1}, []int{web.Index, dns.Index})
	assert.Equal(t, []int{30080, 30053}, []int{web.Pool.MemberPort, dns.Pool.MemberPort})
	assert.Equal(t, []string{"TCP", "UDP-CONNECT"}, []string{web.Pool.Monitor.Type, dns.Pool.Monitor.Type})
}

func TestProtocols(t *testing.T) {
	tls := annotated("default-tls-container-ref", "https://barbican.example/v1/secrets/1")
	forwardedFor := annotated("x-forwarded-for", "true")
	for name, c := range map[string]struct {
		changes  []change
		listener listeners.Protocol
		pool     pools.Protocol
	}{
		"SCTP":                          {[]change{transport(v1.ProtocolSCTP)}, "SCTP", "SCTP"},
		"X-Forwarded-For takes HTTP":    {[]change{forwardedFor}, "HTTP", "HTTP"},
		"TLS":                           {[]change{tls}, "TERMINATED_HTTPS", "HTTP"},
		"TLS with X-Forwarded-For":      {[]change{tls, forwardedFor}, "TERMINATED_HTTPS", "HTTP"},
		"PROXY":                         {[]change{annotated("proxy-protocol", "true")}, "TCP", "PROXY"},
		"TLS with PROXY v2":             {[]change{tls, annotated("proxy-protocol", "v2")}, "TERMINATED_HTTPS", "PROXYV2"},
		"UDP takes no TLS and no PROXY": {[]change{transport(v1.ProtocolUDP), tls, annotated("proxy-protocol", "v2")}, "UDP", "UDP"},
	} {
		t.Run(name, func(t *testing.T) {
			listener := givenWith(c.changes...).spec().Listeners[0]
			assert.Equal(t, c.listener, listener.Protocol)
			assert.Equal(t, c.pool, listener.Pool.Protocol)
			assert.Equal(t, c.listener == "TERMINATED_HTTPS", listener.TLSRef != "")
		})
	}
}

func TestMonitors(t *testing.T) {
	on := annotated("enable-health-monitor", "true")
	udp := transport(v1.ProtocolUDP)
	for name, c := range map[string]struct {
		changes []change
		// kind is empty for no monitor.
		kind string
		port int
	}{
		"none by default":                       {},
		"asked for":                             {[]change{on}, "TCP", 0},
		"asked for, on UDP":                     {[]change{on, udp}, "UDP-CONNECT", 0},
		"Local probes the health port":          {[]change{local}, "HTTP", 32000},
		"Local on UDP":                          {[]change{local, udp}, "HTTP", 32000},
		"Local on UDP before 2.16":              {[]change{local, udp, version(15)}, "UDP-CONNECT", 0},
		"Local on ovn, which has no HTTP":       {[]change{local, onOVN}, "TCP", 0},
		"Local, and turned off":                 {[]change{local, annotated("enable-health-monitor", "false")}, "", 0},
		"Local adds none to an adopted one":     {[]change{local, adopted}, "", 0},
		"Local and adopted, if it is asked for": {[]change{local, adopted, on}, "HTTP", 32000},
	} {
		t.Run(name, func(t *testing.T) {
			pool := givenWith(c.changes...).spec().Listeners[0].Pool
			assert.Equal(t, c.port, pool.MonitorPort)
			if c.kind == "" {
				assert.Nil(t, pool.Monitor)
				return
			}
			want := &model.Monitor{Type: c.kind, Delay: 5, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 3}
			if c.kind == "HTTP" {
				want.URLPath = "/healthz"
			}
			assert.Equal(t, want, pool.Monitor)
		})
	}
}

func TestMonitorSettingsAreKeptWithinOctaviasLimits(t *testing.T) {
	spec := givenWith(local, func(g *given) {
		g.config.LoadBalancer.MonitorDelay = 0
		g.config.LoadBalancer.MonitorMaxRetries = 0
		g.config.LoadBalancer.MonitorMaxRetriesDown = 16
	}).spec()
	assert.Equal(t, &model.Monitor{Type: "HTTP", URLPath: "/healthz", Delay: 1, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 10}, spec.Listeners[0].Pool.Monitor)
}

func TestOVNHasOneAlgorithmAndNoTimeouts(t *testing.T) {
	listener := givenWith(onOVN).spec().Listeners[0]
	assert.Equal(t, pools.LBMethodSourceIpPort, listener.Pool.Method)
	assert.Nil(t, listener.Timeouts)
}

func TestMembers(t *testing.T) {
	for name, c := range map[string]struct {
		nodes       []model.Node
		members     []string
		unaddressed []model.Node
	}{
		"the address in the member subnet wins":  {nodes: []model.Node{node("a", "192.168.0.1", "10.0.0.1")}, members: []string{"a 10.0.0.1"}},
		"behind a router, the family's first":    {nodes: []model.Node{node("a", "fd00::1", "192.168.0.1", "192.168.0.2")}, members: []string{"a 192.168.0.1"}},
		"a Node of another family is left out":   {nodes: []model.Node{node("a", "fd00::1"), node("b", "10.0.0.2")}, members: []string{"b 10.0.0.2"}},
		"no address is a member twice":           {nodes: []model.Node{node("a", "10.0.0.1"), node("b", "10.0.0.1")}, members: []string{"a 10.0.0.1"}},
		"a Node with no address keeps its place": {nodes: []model.Node{node("a"), node("b", "10.0.0.2")}, members: []string{"b 10.0.0.2"}, unaddressed: []model.Node{node("a")}},
	} {
		t.Run(name, func(t *testing.T) {
			pool := givenWith(nodes(c.nodes...)).spec().Listeners[0].Pool
			var members []string
			for _, member := range pool.Members {
				members = append(members, member.NodeName+" "+member.Address.String())
			}
			assert.Equal(t, c.members, members)
			assert.Equal(t, c.unaddressed, pool.Kept)
		})
	}
}

func TestOnlyAProxyServesBothFamilies(t *testing.T) {
	assert.Equal(t, []model.Family{model.IPv4, model.IPv6}, givenWith(dualStack, twoVIPs).spec().ServedFamilies)
	assert.Equal(t, []model.Family{model.IPv4}, givenWith(dualStack, twoVIPs, onOVN).spec().ServedFamilies)
	assert.Equal(t, []model.Family{model.IPv4}, givenWith(dualStack, twoVIPs, transport(v1.ProtocolUDP)).spec().ServedFamilies)
}

func TestFaultsAndNotices(t *testing.T) {
	for name, c := range map[string]struct {
		changes       []change
		fault, notice report.Reason
	}{
		"a value that cannot be read":      {changes: []change{annotated("connection-limit", "many")}, fault: model.ReasonInvalidSetting},
		"an algorithm that does not exist": {changes: []change{annotated("lb-method", "RANDOM")}, fault: model.ReasonMethodUnknown},
		"PROXY with X-Forwarded-For":       {changes: []change{annotated("proxy-protocol", "v2"), annotated("x-forwarded-for", "true")}, fault: model.ReasonInvalidSetting},
		"PROXY on ovn":                     {changes: []change{onOVN, annotated("proxy-protocol", "v2")}, fault: model.ReasonInvalidSetting},
		"another algorithm on ovn":         {changes: []change{onOVN, annotated("lb-method", "ROUND_ROBIN")}, notice: model.ReasonMethodUnknown},
		"no Nodes":                         {changes: []change{nodes()}, notice: model.ReasonNoMembers},
		"Local with no monitor":            {changes: []change{local, adopted}, notice: model.ReasonMonitorMissing},
		"Local with no monitor, knowingly": {changes: []change{local, adopted, annotated("enable-health-monitor", "false")}},
		"dual-stack on one VIP":            {changes: []change{dualStack}, notice: model.ReasonSingleStack},
		"a misspelt annotation":            {changes: []change{annotated("keep-floating-ip", "true")}, notice: model.ReasonUnknownAnnotation},
	} {
		t.Run(name, func(t *testing.T) {
			listOf := func(reason report.Reason) []report.Reason {
				if reason == "" {
					return nil
				}
				return []report.Reason{reason}
			}
			spec := givenWith(c.changes...).spec()
			assert.Equal(t, listOf(c.fault), reasonsOf(spec.Faults))
			assert.Equal(t, listOf(c.notice), reasonsOf(spec.Notices))
		})
	}
}
