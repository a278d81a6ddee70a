package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	inGRA5    = minimal + "region=GRA5\n"
	edgeLogin = "[Global \"edge\"]\nauth-url=https://edge.example.com/v3\nuser-id=u2\npassword=edge-pw\ntenant-id=p2\n"

	twoEntries = `clouds:
  main: {region_name: GRA5, regions: [GRA5, GRA3], auth: {auth_url: "https://main.example.com/v3", user_id: u1, password: pw, project_id: p1}}
  edge: {region_name: E1, auth: {auth_url: "https://edge.example.com/v3", user_id: u2, password: edge-pw, project_id: p2}}
`
)

// summary has the name, the region and the project of each cloud.
func summary(cfg *Config) (clouds []string) {
	for _, own := range cfg.All() {
		clouds = append(clouds, own.Cloud.Name+" "+own.Cloud.Region+" "+own.Cloud.Credentials.Scope.Project.ID)
	}
	return clouds
}

func TestWhichCloudsAFileHas(t *testing.T) {
	const alone = "default GRA5 p1"
	for name, c := range map[string]struct {
		content, names, osCloud string
		want                    []string
	}{
		"regions can be repeated, and take commas": {
			content: inGRA5 + "regions = GRA3, GRA7\nregions = BHS1", want: []string{alone, "GRA3 GRA3 p1", "GRA7 GRA7 p1", "BHS1 BHS1 p1"}},
		"a region counts once": {
			content: inGRA5 + "regions = GRA5, GRA3,, GRA3,", want: []string{alone, "GRA3 GRA3 p1"}},
		"a named login needs its flag": {
			content: inGRA5 + edgeLogin, want: []string{alone}},
		"a named login inherits nothing from the plain one": {
			content: inGRA5 + "regions=GRA3\n" + edgeLogin, names: "edge", want: []string{alone, "GRA3 GRA3 p1", "edge  p2"}},
		"a named login has regions of its own": {
			content: inGRA5 + edgeLogin + "region=E1\nregions=GRA5", names: "edge", want: []string{alone, "edge E1 p2", "edge/GRA5 GRA5 p2"}},
		"a flag that is repeated counts once": {
			content: inGRA5 + edgeLogin, names: "edge edge", want: []string{alone, "edge  p2"}},
		"with no plain login, the first name is the default": {
			content: edgeLogin + strings.Replace(inGRA5, "[Global]", `[Global "main"]`, 1), names: "main edge", want: []string{"main GRA5 p1", "edge  p2"}},
		"the regions of a clouds.yaml add none": {
			content: twoEntries, osCloud: "main", want: []string{alone}},
		"the flag names entries of a clouds.yaml": {
			content: twoEntries, names: "edge main", want: []string{"edge E1 p2", "main GRA5 p1"}},
		"OS_CLOUD stays the default": {
			content: twoEntries, osCloud: "main", names: "edge", want: []string{alone, "edge E1 p2"}},
		"the flag names entries of a clouds.yaml beside a cloud.conf": {
			content: "[Global]\nuse-clouds=true\nclouds-file=entries.yaml\ncloud=main\n", names: "edge", want: []string{alone, "edge E1 p2"}},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			t.Setenv("OS_CLOUD", c.osCloud)
			write(t, "entries.yaml", twoEntries)
			cfg, err := Load(write(t, "cloud.conf", c.content), strings.Fields(c.names)...)
			require.NoError(t, err)
			assert.Equal(t, c.want, summary(cfg))
			for _, own := range cfg.All() {
				assert.Equal(t, len(c.want) > 1, own.Cloud.IsOneOfSeveral)
			}
		})
	}
}

func TestMistakesAboutCloudsAreNamed(t *testing.T) {
	var many []string
	for i := range maxClouds {
		many = append(many, fmt.Sprint("r", i))
	}
	for _, c := range []struct{ content, names, want string }{
		{inGRA5 + edgeLogin, "egde", `--cloud-name is "egde", and there is no [Global "egde"] and no such entry of a clouds.yaml; the file has ["edge"]`},
		{inGRA5 + "regions=GRA3", "GRA3", "a region in regions needs no flag"},
		{twoEntries, "main absent", `--cloud-name is "absent"`},
		{minimal + "regions=GRA3", "", "regions adds to region, which is not set"},
		{inGRA5 + "regions=edge\n" + edgeLogin, "edge", `two clouds have the name "edge"`},
		{inGRA5 + "regions=" + strings.Join(many, ","), "", "there are 33 clouds and regions, and the limit is 32"},
		{inGRA5 + "[Global \"edge\"]\npassword=edge-pw", "edge", "auth-url"},
		{inGRA5 + "regions=GRA3\n[LoadBalancer \"GRA3\"]\nmax-shared-lb=some", "", "cloud.conf:9"},
	} {
		isolate(t)
		_, err := Load(write(t, "cloud.conf", c.content), strings.Fields(c.names)...)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "edge-pw")
	}
}

func TestALoginThatNoFlagNamesCannotBreakTheFile(t *testing.T) {
	isolate(t)
	cfg := mustLoad(t, inGRA5+"[Global \"edge\"]\nauth-url=nonsense\nca-file=/absent\nno-such-key=1")
	assert.Contains(t, joined(cfg.Warnings), `[Global "edge"] is not used, since no --cloud-name names it`)
	assert.Empty(t, cfg.UnknownKeys)
}

func TestARunningControllerCanLoseAnyCloudButTheDefault(t *testing.T) {
	isolate(t)
	main := strings.Replace(inGRA5, "[Global]", `[Global "main"]`, 1)
	source := NewSource(write(t, "cloud.conf", main+edgeLogin), "main", "edge")
	_, err := source.Load()
	require.NoError(t, err)

	write(t, "cloud.conf", main)
	cfg, err := source.Load()
	require.NoError(t, err)
	assert.Equal(t, []string{"main GRA5 p1"}, summary(cfg))
	assert.Contains(t, joined(cfg.Warnings), "remove its --cloud-name too")

	write(t, "cloud.conf", edgeLogin)
	_, err = source.Load()
	require.ErrorContains(t, err, `the default cloud "main" is gone`)
}
