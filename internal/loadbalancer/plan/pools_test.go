package plan

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestPools(t *testing.T) {
	const (
		setAffinity = "set the session affinity of port 80/TCP"
		createProxy = "create the PROXY pool of port 80/TCP"
		switchPool  = "! switch port 80/TCP to the PROXY pool"
	)
	testPlans(t, Use, []planCase{
		{name: "affinity on", given: func(f *fixture) { f.wantedPool().IsSticky = true }, want: []string{setAffinity}},
		{name: "affinity off", given: func(f *fixture) { f.pools[0].Persistence.Type = "SOURCE_IP" }, want: []string{setAffinity}},
		{name: "algorithm", given: func(f *fixture) { f.wantedPool().Method = "SOURCE_IP" }, want: []string{"set the algorithm of port 80/TCP to SOURCE_IP"}},
		{name: "a lost pool", want: []string{"create the TCP pool of port 80/TCP", fillPool80}, given: func(f *fixture) {
			f.pools = nil
			f.listeners[0].DefaultPoolID = ""
		}},
		{name: "an unused pool", given: func(f *fixture) { f.addPool("unused", "TCP", ownTag) }, want: []string{"delete pool unused"}},
		{name: "a foreign unused pool", given: func(f *fixture) { f.addPool("unused", "TCP", otherTag) }},
		{
			name:  "a new protocol is filled before the switch",
			given: func(f *fixture) { f.wantedPool().Protocol = pools.ProtocolPROXY },
			want:  []string{createProxy, fillPool80, switchPool, "delete pool pool-80"},
		},
		{
			name: "an earlier try is taken up",
			given: func(f *fixture) {
				f.wantedPool().Protocol = pools.ProtocolPROXY
				f.wantedPool().IsSticky = true
				f.addPool("other-protocol", pools.ProtocolPROXYV2, ownTag)
				f.addPool("other-port", pools.ProtocolPROXY, ownTag).Name = "pool_1_" + ownName
				f.addPool("started", pools.ProtocolPROXY, ownTag)
			},
			want: []string{setAffinity, fillPool80, switchPool, "delete pool pool-80", "delete pool other-protocol", "delete pool other-port"},
		},
		{
			name: "the old pool stays for another listener",
			given: func(f *fixture) {
				f.wantedPool().Protocol = pools.ProtocolPROXY
				f.addHandmadeListener(22)
				f.listeners[1].DefaultPoolID = "pool-80"
			},
			want: []string{createProxy, fillPool80, switchPool},
		},
	})
}

func TestARefusedAlgorithmStopsNothing(t *testing.T) {
	f := served()
	f.wantedPool().Method = "UNKNOWN"
	steps := f.plan(t, Use).Steps()
	require.Len(t, steps, 1)
	assert.Equal(t, model.ReasonMethodUnknown, steps[0].ToleratedAs)
}

func TestMonitors(t *testing.T) {
	const deleteMonitor = "delete the health monitor of port 80/TCP"
	update := []string{"update the health monitor of port 80/TCP"}
	drifted := func(edit func(*monitors.Monitor)) func(*fixture) {
		return func(f *fixture) {
			f.wantedPool().Monitor = monitor("HTTP")
			f.pools[0].Monitor = existingMonitor("HTTP")
			edit(&f.pools[0].Monitor)
		}
	}
	testPlans(t, Use, []planCase{
		{name: "added", given: func(f *fixture) { f.wantedPool().Monitor = monitor("TCP") }, want: []string{"create the TCP health monitor of port 80/TCP"}},
		{name: "removed", given: func(f *fixture) { f.pools[0].Monitor = existingMonitor("TCP") }, want: []string{deleteMonitor}},
		{name: "the same", given: drifted(func(*monitors.Monitor) {})},
		{name: "delay", given: drifted(func(m *monitors.Monitor) { m.Delay++ }), want: update},
		{name: "timeout", given: drifted(func(m *monitors.Monitor) { m.Timeout++ }), want: update},
		{name: "retries", given: drifted(func(m *monitors.Monitor) { m.MaxRetries++ }), want: update},
		{name: "retries down", given: drifted(func(m *monitors.Monitor) { m.MaxRetriesDown++ }), want: update},
		{name: "path", given: drifted(func(m *monitors.Monitor) { m.URLPath = "/" }), want: update},
		{name: "a path means nothing to TCP", given: func(f *fixture) {
			f.wantedPool().Monitor = monitor("TCP")
			f.pools[0].Monitor = existingMonitor("TCP")
			f.pools[0].Monitor.URLPath = "/"
		}},
		{
			name: "no monitor probes the port of another type",
			given: func(f *fixture) {
				f.pools[0].Monitor = existingMonitor("TCP")
				f.wantedPool().Monitor = monitor("HTTP")
				f.wantedPool().MonitorPort = 32000
			},
			want: []string{deleteMonitor, "! set the members of port 80/TCP (2 added, 2 removed)", "create the HTTP health monitor of port 80/TCP"},
		},
	})
}

func TestANewPoolAndItsMonitorHaveAllTheirSettings(t *testing.T) {
	f := bare()
	f.wantedPool().IsSticky = true
	f.wantedPool().Monitor = monitor("HTTP")
	p := f.plan(t, Use)
	pool := onlyAction[CreatePool](t, p)
	assert.Equal(t, pools.CreateOpts{
		Name:        "pool_0_" + ownName,
		Tags:        []string{ownTag},
		ListenerID:  onlyAction[CreateListener](t, p).Placeholder,
		Protocol:    "TCP",
		LBMethod:    "ROUND_ROBIN",
		Persistence: &pools.SessionPersistence{Type: "SOURCE_IP"},
	}, pool.Opts)
	assert.Equal(t, monitors.CreateOpts{
		Name: "monitor_0_" + ownName, PoolID: pool.Placeholder,
		Type: "HTTP", HTTPMethod: "GET", URLPath: "/healthz", ExpectedCodes: "200",
		Delay: 5, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 4,
	}, onlyAction[CreateMonitor](t, p).Opts)
}

func TestTwoListenersHavePoolsThatDiffer(t *testing.T) {
	web := tcp(80)
	web.Pool.Protocol = pools.ProtocolPROXY
	web.Pool.Monitor = monitor("HTTP")
	web.Pool.MonitorPort = 32000
	dns := udp(53)
	dns.Pool.Membership = nodes(3)
	dns.Pool.Method = pools.LBMethodLeastConnections
	dns.Pool.IsSticky = true
	dns.Pool.SubnetID = "second-subnet"
	f := bare()
	f.want(web, dns)
	f.apply(t, f.plan(t, Use).Steps())

	webPool := f.poolOn(web.Port)
	require.NotNil(t, webPool)
	assert.Equal(t, []string{"10.0.0.1:30080/32000", "10.0.0.2:30080/32000"}, membersOf(webPool))
	assert.Equal(t, "PROXY", webPool.Protocol)
	assert.Equal(t, "ROUND_ROBIN", webPool.LBMethod)
	assert.Equal(t, "HTTP", webPool.Monitor.Type)
	assert.Empty(t, webPool.Persistence.Type)

	dnsPool := f.poolOn(dns.Port)
	require.NotNil(t, dnsPool)
	require.Equal(t, []string{"10.0.0.3:30053"}, membersOf(dnsPool))
	assert.Equal(t, "second-subnet", dnsPool.Members[0].SubnetID)
	assert.Equal(t, "UDP", dnsPool.Protocol)
	assert.Equal(t, "LEAST_CONNECTIONS", dnsPool.LBMethod)
	assert.Empty(t, dnsPool.Monitor.Type)
	assert.Equal(t, "SOURCE_IP", dnsPool.Persistence.Type)

	f.spec.Listeners[1].Pool.Membership = nodes(2, 3)
	assert.Equal(t, []string{"set the members of port 53/UDP (1 added, 0 removed)"}, describe(f.plan(t, Use).Steps()), "a change to one leaves the other")
}
