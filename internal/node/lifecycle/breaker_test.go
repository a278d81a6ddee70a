package lifecycle

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestTheBreakerAllowsAFifthOfTheServersToBeMissing(t *testing.T) {
	for _, c := range []struct {
		missing, expected int
		want              breakerState
	}{
		{1, 1, halfOrMoreMissing},
		{1, 2, halfOrMoreMissing},
		{1, 3, fewMissing},
		{2, 4, halfOrMoreMissing},
		{2, 5, overAFifthMissing},
		{2, 9, overAFifthMissing},
		{2, 10, fewMissing},
		{3, 10, overAFifthMissing},
		{20, 100, fewMissing},
		{21, 100, overAFifthMissing},
		{50, 100, halfOrMoreMissing},
		{0, 0, halfOrMoreMissing},
	} {
		t.Run(fmt.Sprintf("%d of %d", c.missing, c.expected), func(t *testing.T) {
			assert.Equal(t, c.want, breakerStateOf(c.missing, c.expected))
		})
	}
}

func TestTheBreakerCountsOnlyServersThatShouldBeHere(t *testing.T) {
	for _, c := range []struct {
		name              string
		stage             func(*fixture)
		missing, expected int
	}{
		{"all are there", func(*fixture) {}, 0, 10},
		{"a stopped server is there", func(f *fixture) { f.cloud.Stop(f.server.ID) }, 0, 10},
		{"purged servers are missing", func(f *fixture) { f.purge(3) }, 3, 10},
		{"an unmanaged Node is left out", func(f *fixture) { unmanaged(f.node) }, 0, 9},
		{"a Node with no provider ID is left out", func(f *fixture) { cluster.ProviderID("")(f.node) }, 0, 9},
		{"another provider's Node is left out", func(f *fixture) { cluster.ProviderID("aws:///zone/i-1")(f.node) }, 0, 9},
		{"another region's Node is left out", func(f *fixture) { cluster.ProviderID("openstack://RegionTwo/x")(f.node) }, 0, 9},
		{"a recorded deletion is left out", func(f *fixture) {
			f.cloud.Delete(f.server.ID)
			f.expect(Delete, causeDeletionRecorded)
		}, 0, 9},
	} {
		run(t, c.name, func(f *fixture) {
			c.stage(f)
			f.readServers()
			missing, expected := NewBreaker(f.scope, f.nodes).count(simcloud.Region)
			assert.Equal(f, c.missing, missing, "missing")
			assert.Equal(f, c.expected, expected, "expected")
		})
	}
}
