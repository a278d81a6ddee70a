package model

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/stretchr/testify/assert"
)

func TestWantsVIP(t *testing.T) {
	for _, tc := range []struct {
		name, ip         string
		isInternal, want bool
	}{
		{name: "no address", isInternal: true},
		{name: "IPv4 names the floating IP", ip: "203.0.113.1"},
		{name: "IPv4 on an internal Service", ip: "10.0.0.1", isInternal: true, want: true},
		{name: "IPv6 has no floating IPs", ip: "fd00::1", want: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, Request{LoadBalancerIP: ParseIP(tc.ip), IsInternal: tc.isInternal}.WantsVIP())
		})
	}
}

func TestOnlyTCPOnAmphoraCrossesFamilies(t *testing.T) {
	with := func(transport Transport) Request {
		return Request{Ports: []Port{{Transport: TCP}, {Transport: transport}}}
	}
	assert.True(t, with(TCP).CanCrossFamilies(false))
	assert.False(t, with(TCP).CanCrossFamilies(true))
	assert.False(t, with(UDP).CanCrossFamilies(false))
	assert.False(t, with(SCTP).CanCrossFamilies(false))
}

func TestAListenerHoldsThePortOfItsTransport(t *testing.T) {
	for protocol, holds := range map[string]Transport{"TCP": TCP, "HTTP": TCP, "TERMINATED_HTTPS": TCP, "UDP": UDP, "SCTP": SCTP} {
		l := &listeners.Listener{Protocol: protocol, ProtocolPort: 53}
		for _, transport := range []Transport{TCP, UDP, SCTP} {
			port := Port{Number: 53, Transport: transport}
			assert.Equal(t, transport == holds, port.IsHeldBy(l), "%s on %s", protocol, port)
		}
		assert.False(t, Port{Number: 54, Transport: holds}.IsHeldBy(l), protocol)
	}
}
