package model

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFeaturesFollowTheVersionAndTheProvider(t *testing.T) {
	assert.False(t, APIVersion(4).HasTags())
	assert.True(t, APIVersion(5).HasTags())

	assert.False(t, Site{Version: 13}.Supports(SinceZones))
	assert.True(t, Site{Version: 14}.Supports(SinceZones))
	assert.False(t, Site{Version: 28, IsOVN: true}.Supports(SinceZones))
}

func TestPlacementFamilies(t *testing.T) {
	assert.Equal(t, []Family{IPv4}, Placement{NetworkID: "network"}.Families())

	subnets := []Subnet{{CIDR: netip.MustParsePrefix("fd00::/64")}, {CIDR: netip.MustParsePrefix("10.0.0.0/24")}}
	assert.Equal(t, []Family{IPv6, IPv4}, Placement{Subnets: subnets}.Families())
}
