//go:build chart

package manifests

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func configOf(t *testing.T, values string) *config.Config {
	t.Helper()
	return simcloud.LoadConfig(t, string(only[*v1.Secret](t, render(t, values)).Data["cloud.conf"]))
}

func TestAnyPasswordSurvivesTheQuoting(t *testing.T) {
	t.Parallel()
	pieces := []string{`"`, `\`, `\n`, `\"`, "\n", "\t", " ", "#", ";", "'", "$(HOME)", "{{ .Values }}", "[Global]", "=", "%s", "é", "密", "\u00a0", "\u200b", "\x1b", "007", "true"}
	passwords := []string{strings.Join(pieces, ""), " edges ", `ends in \`, "007", "1e6"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		var password strings.Builder
		for range 8 {
			password.WriteString(pieces[random.IntN(len(pieces))])
		}
		passwords = append(passwords, password.String())
	}
	for _, password := range passwords {
		quoted, err := json.Marshal(password)
		require.NoError(t, err)
		cfg := configOf(t, strings.Replace(login, "password: p", "password: "+string(quoted), 1))
		assert.Equal(t, password, string(cfg.Cloud.Credentials.Secret))
	}
}

func TestTheValuesOfOCCMsChart(t *testing.T) {
	t.Parallel()
	cfg := configOf(t, `
cluster: {name: prod}
secret: {enabled: true, create: true, name: cloud-config}
cloudConfig:
  global: {auth-url: "https://keystone.example.com/v3", user-id: u, password: p, tenant-id: 12345678901, tls-insecure: false, region: null}
  networking: {public-network-name: [a, "b; c"], ipv6-support-disabled: true}
  loadBalancer: {max-shared-lb: 10000000, monitor-delay: 7s}
  loadBalancerClasses: {'a "b"': {subnet-id: s}}
  labels: {zone: always}
  blockStorage: {ignore-volume-az: true}
  metadata:
  route: {router-id: r}
`)
	assert.Empty(t, cfg.Warnings)
	assert.Equal(t, "12345678901", cfg.Cloud.Credentials.Scope.Project.ID)
	assert.Equal(t, config.Networking{IPv6Disabled: true, PublicNetworks: []string{"a", "b; c"}}, cfg.Networking)
	assert.Equal(t, 10000000, cfg.LoadBalancer.MaxShared)
	assert.Equal(t, 7*time.Second, cfg.LoadBalancer.MonitorDelay)
	assert.Equal(t, "s", cfg.LoadBalancerClasses[`a "b"`].SubnetID)
	assert.Equal(t, config.ZoneAlways, cfg.Labels.Zone)
	assert.Equal(t, "r", cfg.Route.RouterID)
}

func TestSeveralCloudsAsValues(t *testing.T) {
	t.Parallel()
	manifest := render(t, `
cloudConfig:
  global: {auth-url: "https://a.example.com/v3", user-id: u, password: p, tenant-id: t, region: GRA5, regions: [GRA3, GRA7]}
  route: {router-id: r5}
  clouds:
    GRA3:
      route: {router-id: r3}
    edge:
      global: {auth-url: "https://b.example.com/v3", user-id: u, password: "a#b", tenant-id: t}
      loadBalancer: {lb-provider: ovn}
`)
	assert.Equal(t, []string{"edge"}, cloudNamesIn(podOf(t, manifest)), "a region needs no flag")
	cfg := simcloud.LoadConfig(t, string(only[*v1.Secret](t, manifest).Data["cloud.conf"]), "edge")
	assert.Empty(t, cfg.Warnings)
	require.Len(t, cfg.All(), 4)
	assert.Equal(t, "r3", cfg.Named("GRA3").Route.RouterID)
	assert.Equal(t, "ovn", cfg.Named("edge").LoadBalancer.Provider)
	assert.Equal(t, "a#b", string(cfg.Named("edge").Cloud.Credentials.Secret))

	assert.Equal(t, []string{"a", "b"}, cloudNamesIn(podOf(t, render(t, "secret: {create: false}\ncloudNames: [a, b]"))))
	assert.Empty(t, cloudNamesIn(podOf(t, render(t, login))))

	onlyNamed := render(t, `cloudConfig: {clouds: {edge: {global: {auth-url: "https://b.example.com/v3", user-id: u, password: p, tenant-id: t}}}}`)
	assert.Equal(t, "edge", simcloud.LoadConfig(t, string(only[*v1.Secret](t, onlyNamed).Data["cloud.conf"]), "edge").Cloud.Name)
}

func cloudNamesIn(pod v1.PodSpec) (names []string) {
	for _, arg := range pod.Containers[0].Args {
		if name, isName := strings.CutPrefix(arg, "--cloud-name="); isName {
			names = append(names, name)
		}
	}
	return names
}

func TestWholeFilesAreStoredAsTheyAre(t *testing.T) {
	t.Parallel()
	const content = "[Global]\r\npassword=\"{{ x }}\\\\\"\n  "
	secret := only[*v1.Secret](t, render(t, fmt.Sprintf("%scloudConfigContents: %q\nsecret: {name: own, extraFiles: {ca.pem: CA}}", login, content)))
	assert.Equal(t, "own", secret.Name)
	assert.Equal(t, map[string][]byte{"cloud.conf": []byte(content), "ca.pem": []byte("CA")}, secret.Data)
	assert.Empty(t, all[*v1.Secret](render(t, "secret: {create: false}")))
}

func TestBadValuesAreNamed(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"":                  "No cloud configuration",
		login + "imgae: {}": "imgae",
		login + "kubeconfigSecret: {name: k}\nserviceMonitor: {enabled: true}": "tokenSecret",
		login + "kind: StatefulSet":                      "kind",
		login + "cloudNames: ['a,b']":                    "cloudNames",
		"cloudConfig: {clouds: {a: {globl: {}}}}":        "globl",
		"cloudConfig: {globl: {}}":                       "globl",
		"cloudConfig: {global: {'a = b': c}}":            "a = b",
		"cloudConfig: {global: {password: 0712345}}":     "password",
		`cloudConfig: {global: {password: "hunter2\r"}}`: "carriage return",
	} {
		_, err := cluster.Render(values)
		require.ErrorContains(t, err, want, values)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
