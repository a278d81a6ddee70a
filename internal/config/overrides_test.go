package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const plainSections = `
[Networking]
public-network-name = a
internal-network-name = b
[LoadBalancer]
lb-provider = ovn
max-shared-lb = 5
network-id = n
subnet-id = s
member-subnet-id = m
floating-network-id = fn
floating-subnet-id = fs
floating-subnet = by-name
[Route]
router-id = r
`

func TestAnotherCloudInheritsAllButIDs(t *testing.T) {
	isolate(t)
	cfg, err := Load(write(t, "cloud.conf", inGRA5+"regions=GRA3\n"+edgeLogin+plainSections), "edge")
	require.NoError(t, err)
	assert.Equal(t, "s", cfg.LoadBalancer.SubnetID)
	assert.Equal(t, "r", cfg.Route.RouterID)
	require.Len(t, cfg.Others, 2)
	for _, other := range cfg.Others {
		assert.Equal(t, cfg.Networking, other.Networking)
		assert.Equal(t, "ovn", other.LoadBalancer.Provider)
		assert.Equal(t, LoadBalancerNetworks{FloatingSubnet: "by-name"}, other.LoadBalancer.LoadBalancerNetworks)
		assert.Empty(t, other.Route)
	}
}

func TestANamedSectionChangesOnlyItsOwnCloud(t *testing.T) {
	isolate(t)
	// They come before the plain sections, and still win.
	cfg := mustLoad(t, inGRA5+`regions = GRA3, GRA7
[Networking "GRA3"]
public_network_name = c
[LoadBalancer "GRA3"]
max-shared-lb = 9
subnet-id = s3
[Route "GRA3"]
router-id = r3
[LoadBalancer "GRA5"]
lb-provider = amphora
`+plainSections)
	assert.Empty(t, cfg.Warnings)

	gra3 := cfg.Named("GRA3")
	assert.Equal(t, Networking{PublicNetworks: []string{"c"}, InternalNetworks: []string{"b"}}, gra3.Networking, "a list replaces the inherited one")
	assert.Equal(t, 9, gra3.LoadBalancer.MaxShared)
	assert.Equal(t, "s3", gra3.LoadBalancer.SubnetID)
	assert.Equal(t, "r3", gra3.Route.RouterID)
	assert.Equal(t, "amphora", cfg.LoadBalancer.Provider)
	assert.Equal(t, "ovn", gra3.LoadBalancer.Provider)
	for _, other := range []*Config{cfg, cfg.Named("GRA7")} {
		assert.Equal(t, []string{"a"}, other.Networking.PublicNetworks)
		assert.Equal(t, 5, other.LoadBalancer.MaxShared)
	}
}

func TestASectionNamedDefaultIsForTheDefaultCloudAlone(t *testing.T) {
	isolate(t)
	for _, regions := range []string{"", "regions=GRA3\n"} {
		cfg := mustLoad(t, inGRA5+regions+"[LoadBalancer \"default\"]\ninternal-lb=true")
		assert.Empty(t, cfg.Warnings)
		assert.True(t, cfg.LoadBalancer.Internal)
		for _, other := range cfg.Others {
			assert.False(t, other.LoadBalancer.Internal)
		}
	}
}

func TestTheDefaultEntryOfACloudsYAMLHasSectionsByItsName(t *testing.T) {
	isolate(t)
	write(t, "entries.yaml", twoEntries)
	cfg, err := Load(write(t, "cloud.conf", "[Global]\nuse-clouds=true\nclouds-file=entries.yaml\ncloud=main\n[Route \"main\"]\nrouter-id=r"), "main", "edge")
	require.NoError(t, err)
	assert.Equal(t, "r", cfg.Named("main").Route.RouterID)
	assert.Empty(t, cfg.Named("edge").Route)
}

func TestASectionWithAMistypedNameHoldsAReloadBack(t *testing.T) {
	isolate(t)
	before := mustLoad(t, inGRA5+"regions=GRA3\n")
	mistyped := mustLoad(t, inGRA5+"regions=GRA3\n[LoadBalancer \"GRA33\"]\ninternal-lb=true")
	assert.Contains(t, joined(mistyped.Warnings), `[LoadBalancer "GRA33"] is ignored`)
	assert.NotEmpty(t, mistyped.NewUnknownKeys(before))

	forAnotherReader := mustLoad(t, inGRA5+edgeLogin+"[LoadBalancer \"edge\"]\ninternal-lb=true")
	assert.Empty(t, forAnotherReader.NewUnknownKeys(before))
}

func TestTheClassesThatAreServedAreTheSameInAllCloudsUntilARestart(t *testing.T) {
	isolate(t)
	const class = "[LoadBalancer]\nservice-class=example.com/octavia\n"
	assert.NotEmpty(t, mustLoad(t, minimal+class).NeedsRestartAfter(mustLoad(t, minimal)))
	assert.Contains(t, joined(mustLoad(t, minimal+"[LoadBalancer]\nserve-unclassed=false").Warnings), "no Service is served")
	for lines, want := range map[string]string{
		"regions=GRA3\n" + class + "[LoadBalancer \"GRA3\"]\nserve-unclassed=false": `differ for "GRA3"`,
		"[LoadBalancer]\nservice-class=my class":                                    "must be a name such as",
	} {
		_, err := Load(write(t, "cloud.conf", inGRA5+lines))
		require.ErrorContains(t, err, want)
	}
}
