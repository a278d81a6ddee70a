package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func cloudsYAML(entries ...string) string {
	text := "clouds:\n"
	for _, name := range entries {
		text += strings.ReplaceAll(`  NAME:
    region_name: region-NAME
    interface: internal
    auth:
      auth_url: https://NAME.example.com/v3
      username: user-NAME
      password: pw-NAME
      project_name: project-NAME
      default_domain: default
`, "NAME", name)
	}
	return text
}

func TestCloudConfOverCloudsYAML(t *testing.T) {
	isolate(t)
	write(t, "secret/clouds.yaml", cloudsYAML("a"))
	const conf = "[Global]\nuse-clouds=true\nclouds-file=secret/clouds.yaml\nregion=mine\nusername=me\n"

	cfg := mustLoad(t, conf)
	assert.Equal(t, "me", cfg.Cloud.Credentials.User.Name, "key by key, cloud.conf wins")
	assert.Equal(t, "pw-a", string(cfg.Cloud.Credentials.Secret))
	assert.Equal(t, "internal", cfg.Cloud.EndpointType)

	// OpenShift's shape.
	cfg = mustLoad(t, conf+"cloud=a\n")
	assert.Equal(t, "user-a", cfg.Cloud.Credentials.User.Name, "a named entry supplies the whole login")
	assert.Equal(t, Scope{Project: Ref{Name: "project-a"}, Domain: Ref{ID: "default"}}, cfg.Cloud.Credentials.Scope)
	assert.Equal(t, "mine", cfg.Cloud.Region)
	assert.Equal(t, "https://a.example.com/v3", cfg.Cloud.AuthURL)
	assert.Contains(t, joined(cfg.Warnings), "the ones in this file are ignored")

	cfg = mustLoad(t, strings.Replace(conf, "username=me", "project-id=ignored-by-occm", 1))
	assert.Equal(t, "project-a", cfg.Cloud.Credentials.Scope.Project.Name)
}

func TestNamedEntryWithoutUseClouds(t *testing.T) {
	isolate(t)
	write(t, "clouds.yaml", cloudsYAML("a", "b"))
	cfg := mustLoad(t, urlLine+"cloud=b")
	assert.Equal(t, "user-b", cfg.Cloud.Credentials.User.Name)
	assert.Empty(t, cfg.Cloud.Region)
}

func TestSearchPath(t *testing.T) {
	isolate(t)
	const conf = "[Global]\nuse-clouds=true\n"
	assert.Contains(t, mustFail(t, conf).Error(), "no clouds.yaml in")

	t.Setenv("OS_CLIENT_CONFIG_FILE", "chosen.yaml")
	// Each file outranks those before it.
	for i, path := range []string{"clouds.yml", "etc/clouds.yaml", "home/.config/openstack/clouds.yaml", "clouds.yaml", "chosen.yaml"} {
		name := string(rune('a' + i))
		write(t, path, cloudsYAML(name))
		assert.Equal(t, "region-"+name, mustLoad(t, conf).Cloud.Region, path)
	}
	assert.Contains(t, mustFail(t, conf+"clouds-file=typo.yaml").Error(), `cloud.conf:3: clouds file "typo.yaml"`)
}

func TestChoosingAnEntry(t *testing.T) {
	isolate(t)
	two := cloudsYAML("a", "b")
	assert.Contains(t, mustFail(t, two).Error(), `choose one of the entries ["a" "b"]`)
	t.Setenv("OS_CLOUD", "c")
	assert.Contains(t, mustFail(t, two).Error(), `there is no entry "c"`)

	t.Setenv("OS_CLOUD", "b")
	t.Setenv("OS_REGION_NAME", "from the environment")
	assert.Equal(t, "region-b", mustLoad(t, two).Cloud.Region)
	write(t, "clouds.yaml", two)
	assert.Equal(t, "region-a", mustLoad(t, "[Global]\nuse-clouds\ncloud=a").Cloud.Region)
}

func TestOverlays(t *testing.T) {
	isolate(t)
	write(t, "secret/clouds.yaml", "clouds:\n  a:\n    profile: vendor\n    region_name: own\n    auth: {user_id: u, password: placeholder, project_id: p}\n")
	write(t, "secret/secure.yaml", "clouds:\n  a:\n    auth: {password: beside}\n")
	write(t, "etc/secure.yaml", "clouds:\n  a:\n    auth: {password: searched}\n")
	write(t, "etc/clouds-public.yaml", "public-clouds:\n  vendor:\n    region_name: theirs\n    auth: {auth_url: 'https://vendor.example.com/v3'}\n")

	cfg := mustLoad(t, "[Global]\nuse-clouds\nclouds-file=secret/clouds.yaml")
	assert.Equal(t, "searched", string(cfg.Cloud.Credentials.Secret))
	assert.Equal(t, "https://vendor.example.com/v3", cfg.Cloud.AuthURL)
	assert.Equal(t, "own", cfg.Cloud.Region)

	cfg, err := Load("secret/clouds.yaml")
	require.NoError(t, err)
	assert.Equal(t, "beside", string(cfg.Cloud.Credentials.Secret))
}

func TestYAMLForms(t *testing.T) {
	isolate(t)
	for name, content := range map[string]string{
		"JSON":      `{"clouds": {"a": {"auth": {"auth_url": "https://k/v3", "user_id": "u", "password": "0123", "trust_id": "t"}}}}`,
		"number":    "---\nclouds:\n a:\n  auth: {auth_url: 'https://k/v3', user_id: u, password: 0123, trust_id: t}",
		"merge":     "base: &b {auth_url: 'https://k/v3', user_id: u}\nclouds:\n a:\n  auth: {<<: *b, password: '0123', trust_id: t}",
		"duplicate": "clouds:\n a:\n  auth: {auth_url: 'https://k/v3', user_id: u, password: old, password: '0123', trust_id: t}",
	} {
		cfg := mustLoad(t, content)
		assert.Equal(t, Credentials{Method: Password, Secret: "0123", User: Ref{ID: "u"}, Scope: Scope{TrustID: "t"}}, cfg.Cloud.Credentials, name)
		assert.Empty(t, cfg.Warnings, name)
	}
}

func TestYAMLProblems(t *testing.T) {
	isolate(t)
	assert.Contains(t, mustFail(t, "clouds:\n  a:\n    region_name: x\n").Error(), "no credentials")
	assert.Contains(t, mustFail(t, "clouds:\n  a:\n\tauth: x\n").Error(), "cloud.conf:3: invalid YAML")
	assert.Contains(t, mustFail(t, "clouds:\n").Error(), `there is no entry under "clouds:"`)

	warnings := joined(mustLoad(t, cloudsYAML("a")+"      tenant_id: x\n    regionname: y\n    volume_api_version: 3\n").Warnings)
	assert.Equal(t, `cloud.conf:11: unknown key "tenant_id" is ignored; the nearest known key is "project_id"`+"\n"+
		`cloud.conf:12: unknown key "regionname" is ignored; the nearest known key is "region_name"`, warnings)
}
