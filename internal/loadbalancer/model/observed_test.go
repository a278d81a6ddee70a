package model

import (
	"encoding/json"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListenerOnAndPoolOf(t *testing.T) {
	own := &listeners.Listener{Protocol: "TCP", ProtocolPort: 80, DefaultPoolID: "second"}
	o := Observed{
		Listeners:      []*listeners.Listener{own},
		OtherListeners: []*listeners.Listener{{Protocol: "TCP", ProtocolPort: 443}},
		Pools:          []*pools.Pool{{ID: "first"}, {ID: "second"}},
	}
	assert.Same(t, own, o.ListenerOn(Port{Number: 80, Transport: TCP}))
	assert.Nil(t, o.ListenerOn(Port{Number: 443, Transport: TCP}), "that listener is not the Service's")
	assert.Same(t, o.Pools[1], o.PoolOf(own))
	assert.Nil(t, o.PoolOf(o.OtherListeners[0]))
}

func TestAttachedIP(t *testing.T) {
	o := Observed{FloatingIPs: []*FloatingIP{{}, {PortID: "elsewhere"}, {PortID: "vip"}}}
	o.LoadBalancer = &LoadBalancer{VipPortID: "vip"}
	assert.Same(t, o.FloatingIPs[2], o.AttachedIP())

	o.LoadBalancer = &LoadBalancer{}
	assert.Nil(t, o.AttachedIP(), "a detached floating IP is not on a load balancer that shows no port")
}

func TestVIPs(t *testing.T) {
	var o Observed
	o.LoadBalancer = &LoadBalancer{VipAddress: "fd00::5", AdditionalVips: []loadbalancers.AdditionalVip{{}, {IPAddress: "10.0.0.5"}}}
	assert.Equal(t, addresses("fd00::5", "10.0.0.5"), VIPsOf(o.LoadBalancer))
	assert.Equal(t, ParseIP("10.0.0.5"), o.VIPv4())

	o.LoadBalancer.AdditionalVips = nil
	assert.Zero(t, o.VIPv4())
}

func TestPortsOf(t *testing.T) {
	var ports []*NeutronPort
	require.NoError(t, json.Unmarshal([]byte(`[
		{"device_id": "stranger", "fixed_ips": [{"ip_address": "10.0.0.1"}]},
		{"device_id": "server", "fixed_ips": [{"ip_address": "10.0.0.1"}]},
		{"device_owner": "trunk:subport", "fixed_ips": [{"ip_address": "10.0.0.2"}]}
	]`), &ports))
	for _, tc := range []struct {
		name, serverID, address string
		want                    *NeutronPort
	}{
		{"the server's, where an address recurs", "server", "10.0.0.1", ports[1]},
		{"a trunk's subport", "server", "10.0.0.2", ports[2]},
		{"only other servers have the address", "third", "10.0.0.1", nil},
		{"no port has the address", "server", "10.0.0.3", nil},
		{"the Node has no server", "", "10.0.0.2", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, []*NeutronPort{tc.want}, PortsOf([]Member{{ServerID: tc.serverID, Address: ParseIP(tc.address)}}, ports))
		})
	}
}
