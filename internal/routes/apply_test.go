package routes

import (
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Neutron replaces a port's whole list of pairs, so every write must carry those of others.
func TestAWriteOfPairsKeepsThoseOfOthers(t *testing.T) {
	ours := ports.AddressPair{IPAddress: cidr5}
	virtualIP := ports.AddressPair{IPAddress: "10.0.0.200", MACAddress: "fa:16:3e:00:00:01"}
	otherRange := ports.AddressPair{IPAddress: "10.244.5.0/25"}
	destination := []netip.Prefix{parsePrefix(cidr5)}
	for name, c := range map[string]struct {
		current, want []ports.AddressPair
		edit          portEdit
	}{
		"adding":                   {edit: portEdit{addPairs: destination}, current: list(virtualIP, otherRange), want: list(virtualIP, otherRange, ours)},
		"adding one that is there": {edit: portEdit{addPairs: destination}, current: list(ours, virtualIP), want: list(ours, virtualIP)},
		"removing":                 {edit: portEdit{removePairs: destination}, current: list(virtualIP, ours, otherRange), want: list(virtualIP, otherRange)},
		"removing the last":        {edit: portEdit{removePairs: destination}, current: list(ours), want: []ports.AddressPair{}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, editedPairs(c.current, c.edit))
		})
	}
}

func TestTheRoomUnderTheRoutersLimit(t *testing.T) {
	const message = "Unable to complete operation for r. The number of routes exceeds the maximum 30"
	for name, c := range map[string]struct {
		message          string
		routeCount, room int
	}{
		"below the limit":       {message: message, routeCount: 28, room: 2},
		"over a lowered limit":  {message: message, routeCount: 35, room: 0},
		"a fault with no limit": {message: "Too many routes", routeCount: 1, room: 0},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.room, roomUnderLimit(&openstack.Error{Message: c.message}, c.routeCount))
		})
	}
}
