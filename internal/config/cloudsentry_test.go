package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// plainEntry is six lines long, and can be continued under auth or beside it.
const plainEntry = "clouds:\n a:\n  auth:\n   auth_url: https://k/v3\n   user_id: u\n   password: pw\n"

const besideCloudConf = "[Global]\nuse-clouds\nclouds-file=entry.yaml\n"

func TestTheRegionIsTheFirstOfTheList(t *testing.T) {
	isolate(t)
	write(t, "etc/clouds-public.yaml", "public-clouds: {named: {region_name: theirs}, listed: {regions: [x, y]}}")
	for lines, want := range map[string]string{
		"regions: [one, two]":                     "one",
		"regions:\n  - name: one\n  - two":        "one",
		"regions: ['', two]":                      "two",
		"regions: one":                            "one",
		"regions: []":                             "",
		"regions:":                                "",
		"regions: [one, two]\n  region_name: two": "two",
		"regions: [one]\n  profile: named":        "one",
		"profile: listed":                         "x",
	} {
		content := plainEntry + "  " + lines
		write(t, "entry.yaml", content)
		for _, cfg := range []*Config{mustLoad(t, content), mustLoad(t, besideCloudConf)} {
			assert.Equal(t, want, cfg.Cloud.Region, lines)
			assert.Empty(t, cfg.Warnings, lines)
		}
		assert.Equal(t, "mine", mustLoad(t, besideCloudConf+"region=mine").Cloud.Region)
	}
}

func TestTheValuesOfTheRegionOverrideTheEntry(t *testing.T) {
	isolate(t)
	const content = plainEntry + "  regions:\n  - name: one\n    values: {interface: internal, auth: {auth_url: 'https://one/v3'}}\n  - two\n"
	cfg := mustLoad(t, content)
	assert.Equal(t, "https://one/v3", cfg.Cloud.AuthURL)
	assert.Equal(t, "internal", cfg.Cloud.EndpointType)
	assert.Equal(t, "one", cfg.Cloud.Region)
	assert.Equal(t, "u", cfg.Cloud.Credentials.User.ID)
	assert.Equal(t, "https://k/v3", mustLoad(t, content+"  region_name: two").Cloud.AuthURL)

	write(t, "entry.yaml", content)
	cfg = mustLoad(t, besideCloudConf)
	assert.Equal(t, "https://k/v3", cfg.Cloud.AuthURL)
	assert.Contains(t, joined(cfg.Warnings), "entry.yaml:8: the values of this region are not read")
	assert.Empty(t, mustLoad(t, besideCloudConf+"region=two").Warnings)
}

func TestAuthTypeChoosesAmongSecrets(t *testing.T) {
	isolate(t)
	const all = plainEntry + "   token: t\n   project_id: p\n   application_credential_id: i\n   application_credential_secret: s\n  auth_type: "
	for authType, want := range map[string]Method{"v3applicationcredential": ApplicationCredential, "password": Password, "v3token": Token, "": Token} {
		assert.Equal(t, want, mustLoad(t, all+authType).Cloud.Credentials.Method, authType)
	}
	write(t, "entry.yaml", all+"password")
	cfg := mustLoad(t, besideCloudConf)
	assert.Equal(t, Token, cfg.Cloud.Credentials.Method)
	assert.Contains(t, joined(cfg.Warnings), "entry.yaml:11: auth_type asks for the password, but the other keys lead to the token")
}

func TestNoKeyThatMattersIsIgnoredInSilence(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"  insecure: true":                              "certificates are still verified",
		"  auth_type: v3oidcpassword":                   "this auth_type is not supported",
		"  auth_type: v3applicationcredential":          "auth_type asks for the application credential",
		"  identity_api_version: 2.0":                   "identity_api_version is not read",
		"  compute_endpoint_override: https://n":        "compute_endpoint_override is not read",
		"  load-balancer-endpoint-type: internal":       "load-balancer-endpoint-type is not read",
		"  network_region_name: two":                    "network_region_name is not read",
		"  api_timeout: 5":                              "api_timeout is not read",
		"  networks: [{name: a}]":                       "networks is not read",
		"  project_id: p":                               `project_id is ignored here; indent it under "auth:"`,
		"   region_name: one":                           `region_name is ignored under "auth:"`,
		"   system_scope: all":                          `unknown key "system_scope"`,
		"  regions: [{nome: one}]":                      "an item of regions is ignored",
		"  interface: internal\n  endpoint_type: admin": "interface is ignored, since line 8 says otherwise",
		"---\nclouds: {b: {}}":                          `what follows this "---" is ignored`,
	} {
		cfg := mustLoad(t, plainEntry+line)
		assert.Len(t, cfg.Warnings, 1, line)
		assert.Contains(t, joined(cfg.Warnings), "cloud.conf:7: "+want)
		assert.False(t, cfg.Cloud.TLS.InsecureSkipVerify)
	}
	const harmless = "  insecure: false\n  auth_type: password\n  identity_api_version: 3\n  image_endpoint_override: x\n  interface: public\n  endpoint_type: publicURL\n---\n"
	assert.Empty(t, mustLoad(t, plainEntry+harmless).Warnings)
}

func TestWhatNeedsUseCloudsIsNamed(t *testing.T) {
	isolate(t)
	write(t, "clouds.yaml", plainEntry+"  region_name: one\n  interface: internal\n  cacert: ca.pem\n  cert: cert.pem\n")
	assert.Regexp(t, `^clouds.yaml:7: the region is not read without use-clouds=true\n.*8: the interface.*\n.*9: cacert.*\n.*10: cert .*$`,
		joined(mustLoad(t, "[Global]\ncloud=a").Warnings))
}

func TestMergedKeysGiveWayToOwnAndEarlierOnes(t *testing.T) {
	isolate(t)
	const anchors = "x: &x {region_name: x, interface: admin}\ny: &y {region_name: y}\n"
	cloud := mustLoad(t, anchors+plainEntry+"  interface: internal\n  <<: [*y, *x]").Cloud
	assert.Equal(t, "y", cloud.Region)
	assert.Equal(t, "internal", cloud.EndpointType)
}
