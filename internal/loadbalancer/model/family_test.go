package model

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func addresses(texts ...string) (ips []netip.Addr) {
	for _, text := range texts {
		ips = append(ips, netip.MustParseAddr(text))
	}
	return ips
}

func TestFamilies(t *testing.T) {
	mixed := addresses("fd00::1", "10.0.0.1", "10.0.0.2", "fd00::2")
	for _, tc := range []struct {
		family          Family
		everyone, first string
	}{
		{IPv4, "0.0.0.0/0", "10.0.0.1"},
		{IPv6, "::/0", "fd00::1"},
	} {
		t.Run(string(tc.family), func(t *testing.T) {
			assert.Equal(t, tc.everyone, tc.family.Everyone().String())
			assert.Equal(t, tc.first, tc.family.FirstOf(mixed).String())
			assert.Equal(t, tc.family, FamilyOf(ParseIP(tc.first)))
			assert.False(t, tc.family.Has(ParseIP("not an address")))
			assert.Zero(t, tc.family.FirstOf(nil))
		})
	}
}
