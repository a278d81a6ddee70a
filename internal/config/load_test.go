package config

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestInstallersFilesLoadWithoutWarnings(t *testing.T) {
	byName := Credentials{Method: Password, Secret: "p#ss;word", User: Ref{Name: "demo"}, UserDomain: Ref{Name: "Default"}, Scope: Scope{Project: Ref{ID: "p1"}}}
	appCred := Credentials{Method: ApplicationCredential, Secret: "p#ss;word", ApplicationCredential: Ref{ID: "ac1"}}
	with := func(change func(*Credentials)) Credentials { c := byName; change(&c); return c }
	team := Scope{Project: Ref{Name: "team"}, Domain: Ref{Name: "Default"}}

	for file, want := range map[string]struct {
		credentials Credentials
		check       func(*Config)
	}{
		"capo.conf": {with(func(c *Credentials) { c.UserDomain = Ref{ID: "default"} }), func(c *Config) {
			assert.Equal(t, "RegionOne", c.Cloud.Region)
		}},
		"kops.conf": {appCred, func(c *Config) {
			assert.Empty(t, c.LoadBalancer.Provider, "an empty value replaces the default")
			assert.True(t, *c.LoadBalancer.CreateMonitor)
			assert.True(t, c.Networking.IPv6Disabled)
		}},
		"kubespray.conf": {byName, func(c *Config) {
			assert.Equal(t, Networking{InternalNetworks: []string{"k8s", "storage"}, PublicNetworks: []string{"public"}}, c.Networking)
			assert.True(t, c.LoadBalancer.Internal)
		}},
		"magnum.conf": {Credentials{Method: Password, Secret: "password1", User: Ref{ID: "u1"}, Scope: Scope{TrustID: "t1"}}, func(c *Config) {
			assert.Equal(t, time.Minute, c.LoadBalancer.MonitorDelay)
		}},
		"rke1.conf": {with(func(c *Credentials) {
			c.Secret = "password1"
			c.Scope = Scope{TrustID: "t1"}
		}), func(c *Config) {
			assert.Equal(t, time.Minute, c.Cloud.RequestTimeout, "0 means the default")
		}},
		"rke2.conf": {appCred, func(c *Config) { assert.Equal(t, "amphora", c.LoadBalancer.Provider) }},
		"gardener.conf": {with(func(c *Credentials) { c.Scope = team }), func(c *Config) {
			assert.Equal(t, map[string]*LoadBalancerNetworks{"internet": {FloatingSubnetID: "fs1"}, "Private": {}}, c.LoadBalancerClasses)
			assert.Equal(t, "r1", c.Route.RouterID)
		}},
		"cinder-csi.conf": {with(func(c *Credentials) {
			c.Secret = "password1"
			c.UserDomain = Ref{Name: "ldap"}
			c.Scope = team
		}), func(c *Config) {
			assert.Equal(t, "public", c.Cloud.EndpointType)
		}},
		"clouds.yaml": {byName, func(c *Config) { assert.Equal(t, "RegionOne", c.Cloud.Region) }},
	} {
		content := read(t, filepath.Join("testdata", file))
		t.Run(file, func(t *testing.T) {
			isolate(t)
			cfg := mustLoad(t, content)
			assert.Empty(t, cfg.Warnings)
			assert.Equal(t, want.credentials, cfg.Cloud.Credentials)
			want.check(cfg)

			for name, variant := range savedDifferently(t, content) {
				assert.Equal(t, cfg, mustLoad(t, variant), name)
			}
		})
	}
}

func savedDifferently(t *testing.T, content string) map[string]string {
	t.Helper()
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(content, "\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	return map[string]string{
		"byte-order mark":    "\ufeff" + content,
		"CRLF":               strings.ReplaceAll(content, "\n", "\r\n"),
		"no final newline":   strings.TrimSpace(content),
		"trailing spaces":    strings.ReplaceAll(content, "\n", "  \n"),
		"UTF-16LE":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":           utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 with no BOM": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16 and newline": utf16(unicode.LittleEndian, unicode.UseBOM) + "\n",
	}
}

func TestOtherSpellingsGiveTheSameResult(t *testing.T) {
	isolate(t)
	const canonical = urlLine + "username=demo\npassword=pw\ntenant-name=team\ndomain-name=Default\nos-endpoint-type=internal\n" +
		"[Networking]\nipv6-support-disabled=true\n[Metadata]\nrequest-timeout=5s\n"
	want := mustLoad(t, canonical)
	for _, change := range [][2]string{
		{"auth-url", "auth_url"}, {"auth-url", "AUTH-URL"}, {"[Global]", " [ global ] ; main"},
		{"tenant-name", "project-name"}, {"tenant-name", "project_name"},
		{"=true", "=True"}, {"=true", "=yes"}, {"=true", ` = "ON"`}, {"=true", ""},
		{"=internal", "=internalURL"}, {"=internal", "=Internal"},
		{"=5s", "=5"}, {"=5s", "=5.0"},
		{"password=pw", "password = pw # rotated yearly"}, {"password=pw", "password=old\npassword=\"pw\""},
		{"tenant-name=team", "tenant-name=team\nproject-name=team\nproject-domain-name=Default\nuser-domain-name=Default"},
		{"username=demo", "username=demo\nca-file=\"\""},
	} {
		assert.Equal(t, want, mustLoad(t, strings.Replace(canonical, change[0], change[1], 1)), change[1])
	}
}

func TestEveryOtherKeyReachesItsField(t *testing.T) {
	isolate(t)
	const networks = "floating-network-id=a\nfloating-subnet-id=b\nfloating-subnet=c\nfloating-subnet-tags=d\nnetwork-id=e\nsubnet-id=f\nmember-subnet-id=g\n"
	cfg := mustLoad(t, minimal+`
[Networking]
public-network-name=dropped
public-network-name
public-network-name=a,b
address-sort-order=10.1.2.3/16, 2001:db8::/32 192.0.2.0/24
[LoadBalancer]
`+networks+`enabled=off
lb-provider=ovn
lb-method=SOURCE_IP_PORT
internal-lb=1
create-monitor
monitor-delay=1m30s
monitor-timeout=7s
monitor-max-retries=010
monitor-max-retries-down=0x10
manage-security-groups=true
node-selector=env=prod
dynamic-members=false
cascade-delete=no
flavor-id=h
availability-zone=i
enable-ingress-hostname=true
ingress-hostname-suffix=j
default-tls-container-ref=k
container-store=external
max-shared-lb=5
provider-requires-serial-api-calls=true
[LoadBalancerClass "a \"b\""]
`+networks+`[Metadata]
request-timeout=2m
`)
	wantNetworks := LoadBalancerNetworks{"a", "b", "c", "d", "e", "f", "g"}
	assert.Empty(t, cfg.Warnings)
	assert.Equal(t, LoadBalancer{
		LoadBalancerNetworks: wantNetworks, Provider: "ovn", IsProviderSet: true, Method: "SOURCE_IP_PORT", Internal: true, CreateMonitor: new(true),
		MonitorDelay: 90 * time.Second, MonitorTimeout: 7 * time.Second, MonitorMaxRetries: 10, MonitorMaxRetriesDown: 16,
		ManageSecurityGroups: true, NodeSelector: "env=prod", FlavorID: "h", AvailabilityZone: "i", EnableIngressHostname: true,
		IngressHostnameSuffix: "j", DefaultTLSContainerRef: "k", ContainerStore: "external", MaxShared: 5, SerialAPICalls: true,
		DynamicMembers: new(false),
	}, cfg.LoadBalancer)
	assert.Equal(t, map[string]*LoadBalancerNetworks{`a "b"`: &wantNetworks}, cfg.LoadBalancerClasses)
	assert.Equal(t, Networking{PublicNetworks: []string{"a,b"}, SortOrder: []netip.Prefix{
		netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("192.0.2.0/24"),
	}}, cfg.Networking)
	assert.Equal(t, 2*time.Minute, cfg.Cloud.RequestTimeout)
}

func TestLoadBalancerDefaults(t *testing.T) {
	isolate(t)
	assert.Equal(t, LoadBalancer{
		Enabled: true, Provider: "amphora", Method: "ROUND_ROBIN", MonitorDelay: 5 * time.Second, MonitorTimeout: 3 * time.Second,
		MonitorMaxRetries: 1, MonitorMaxRetriesDown: 3, CascadeDelete: true, IngressHostnameSuffix: "nip.io", ContainerStore: "barbican", MaxShared: 2,
	}, mustLoad(t, minimal).LoadBalancer)
	assert.False(t, mustLoad(t, minimal+"[LoadBalancer]\nlb-version=v1").LoadBalancer.Enabled)
}

func TestWarnings(t *testing.T) {
	isolate(t)
	for lines, want := range map[string]string{
		"regoin=x":                                      `cloud.conf:6: unknown key "regoin" in [Global] is ignored; the nearest known key is "region"`,
		"region-name=x":                                 `the nearest known key is "region"`,
		"endpoint-type=internal":                        `the nearest known key is "os-endpoint-type"`,
		"router-id=r":                                   "cloud.conf:6: router-id is ignored in [Global]; it belongs in [Route]",
		"[Routes]\nrouter-id=r":                         "cloud.conf:6: unknown section [Routes] is ignored; the nearest known one is [Route]",
		"[Global \"west\"]\nregion=x":                   `cloud.conf:6: [Global "west"] is not used, since no --cloud-name names it`,
		"[Nodes \"west\"]\nout-of-service=true":         "cloud.conf:6: [Nodes] takes no subsection",
		"[LoadBalancer]\nlb-version=v1":                 "cloud.conf:7: lb-version can only be v2",
		"[BlockStorage]\nbs-version=v3\nenabled=false":  "cloud.conf:8: enabled is ignored in [BlockStorage]; it belongs in [LoadBalancer]",
		"[Networking]\naddress-sort-order=10.0.0.0/8,x": "cloud.conf:7: item 2 of address-sort-order is not a CIDR",
		"project-id=p2":                                 "cloud.conf:6: project-id is ignored",
		"clouds-file=clouds.yaml":                       "clouds-file is ignored without use-clouds",
	} {
		cfg := mustLoad(t, minimal+lines)
		assert.Len(t, cfg.Warnings, 1, lines)
		assert.Contains(t, joined(cfg.Warnings), want)
		assert.Empty(t, cfg.Cloud.Region, lines)
	}
}

func TestEmptyListItemsAreIgnored(t *testing.T) {
	isolate(t)
	const empty = "[Networking]\ninternal-network-name=\"\"\ninternal-network-name=\npublic-network-name=\" \"\naddress-sort-order=,\n[Labels]\nhost-id-key=\" \"\n"
	assert.Equal(t, mustLoad(t, minimal), mustLoad(t, minimal+empty))
	cfg := mustLoad(t, minimal+"[Networking]\ninternal-network-name=k8s\n"+empty)
	assert.Equal(t, Networking{InternalNetworks: []string{"k8s"}}, cfg.Networking)
}

func TestSecretCutShortByAComment(t *testing.T) {
	isolate(t)
	for value, want := range map[string]struct {
		secret Secret
		isCut  bool
	}{
		"abc$n#1":       {"abc$n", true},
		"[1}q;x":        {"[1}q", true},
		`"abc$n#1"`:     {"abc$n#1", false},
		"abc # comment": {"abc", false},
		`"abc";comment`: {"abc", false},
	} {
		creds := mustLoad(t, minimal+"password="+value).Cloud.Credentials
		assert.Equal(t, string(want.secret), string(creds.Secret))
		if !want.isCut {
			assert.Empty(t, creds.Hints, value)
			continue
		}
		require.Len(t, creds.Hints, 1)
		assert.Contains(t, creds.Hints[0], "cloud.conf:6: password is cut short")
		assert.NotContains(t, creds.Hints[0], string(want.secret))
	}
	assert.Contains(t, mustFail(t, minimal+"password=#abc").Error(), "cloud.conf:6: password is cut short")
}

func TestEveryErrorIsListedWithItsLine(t *testing.T) {
	isolate(t)
	failure := mustFail(t, `region=early
[Global]
auth-url=keystone.example.com
password="unclosed
username: demo
os-endpoint-type=private
region
[Networking.x]
[LoadBalancer]
subnet-id=a\
b
enabled=maybe
monitor-delay=soon
monitor-max-retries=-1
create-monitor=
flavor-id=C:\temp
`)
	var lines []int
	for _, p := range failure.Problems {
		lines = append(lines, p.Line)
	}
	assert.Equal(t, []int{1, 3, 4, 5, 6, 7, 8, 12, 13, 14, 15, 16}, lines, failure.Error())
	assert.Contains(t, failure.Error(), "\n  cloud.conf:12: enabled must be true or false")
}

func TestUnusableFiles(t *testing.T) {
	isolate(t)
	assert.Contains(t, mustFail(t, "[Global]").Error(), "auth-url is missing")
	assert.Contains(t, mustFail(t, "\n").Error(), "the file is empty")
	for _, content := range []string{minimal, cloudsYAML("a")} {
		assert.Contains(t, mustFail(t, "```text\n"+content+"```\n").Error(), "remove the ``` of Markdown")
	}
	assert.Regexp(t, "cloud.conf:6: .*no-break space", mustFail(t, minimal+"region\u00a0= a").Error())
	assert.Regexp(t, "cloud.conf:7: .*no-break space", mustFail(t, strings.Replace(cloudsYAML("a"), "username: ", "username:\u00a0", 1)).Error())
	assert.Contains(t, mustFail(t, minimal+"region=K\xf6ln").Error(), "cloud.conf:6: the line is not UTF-8")
	assert.Contains(t, mustFail(t, "\xff\xfe[\x00\x00\xd8").Error(), "damaged UTF-16")
	assert.Contains(t, mustFail(t, strings.ReplaceAll("# ours\n"+minimal, "\n", "\r")).Error(), "the lines end in a bare CR")

	full := minimal + "#" + strings.Repeat("x", maxFileSize-len(minimal)-1)
	mustLoad(t, full)
	assert.Contains(t, mustFail(t, full+"x").Error(), "larger than 1 MiB")

	for path, want := range map[string]string{"missing.conf": "no such file", ".": "is a directory", "/dev/zero": "larger than 1 MiB"} {
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}

func TestNoSecretIsShown(t *testing.T) {
	isolate(t)
	const secret = "Hunter2x"
	const yamlStart = "clouds:\n  a:\n    auth:\n      auth_url: https://keystone.example.com/v3\n      user_id: u\n"
	for _, content := range []string{
		minimal + "password=" + secret,
		minimal + "password=\"" + secret,
		minimal + "password=" + secret + `\x`,
		minimal + "password: " + secret,
		minimal + "password " + secret,
		minimal + "pasword=" + secret,
		minimal + "password=wrapped\n" + secret,
		minimal + "password=wrapped\n" + secret + "==",
		minimal + "use-clouds=true password=" + secret,
		minimal + "cert-file=x\nkey-file=" + secret,
		minimal + "auth-url=ftp://user:" + secret + "@host",
		secret,
		yamlStart + "      password: " + secret,
		yamlStart + "      password: *" + secret,
		yamlStart + "      password: [" + secret + "]",
		yamlStart + "      password: {" + secret + "}",
		yamlStart + "      password: !!int " + secret,
		yamlStart + "      password: a\n      " + secret + ":",
		"clouds:\n  a:\n    auth: " + secret,
	} {
		cfg, err := Load(write(t, "cloud.conf", content))
		asJSON, jsonErr := json.Marshal(cfg)
		require.NoError(t, jsonErr)
		shown := fmt.Sprintf("%v %+v %#v %s", err, cfg, cfg, asJSON)
		assert.NotContains(t, strings.ToLower(shown), strings.ToLower(secret), content)
	}
}

func TestLabelsAndNodes(t *testing.T) {
	isolate(t)
	defaults := mustLoad(t, minimal+"[Labels]\nhost-id-key=\n[Nodes]\nunmanaged-selector=\" \"")
	assert.Equal(t, Labels{Zone: ZoneFollow}, defaults.Labels)
	assert.Nil(t, defaults.Nodes.Unmanaged, "an empty selector selects no Node")
	assert.False(t, defaults.Nodes.OutOfService)

	cfg := mustLoad(t, minimal+"[Labels]\nhost-id-key=topology.scs.community/host-id\nhost_id_key=host\nzone=Always\n"+
		"bare-metal-flavor=bm.gold\nbare-metal-flavor=Big Iron\n[Nodes]\nout-of-service=true\nunmanaged-selector=pool in (edge, gpu)")
	assert.Equal(t, Labels{HostIDKeys: []string{"topology.scs.community/host-id", "host"}, Zone: ZoneAlways, BareMetalFlavors: []string{"bm.gold", "Big Iron"}}, cfg.Labels)
	assert.True(t, cfg.Nodes.OutOfService)
	assert.Equal(t, "pool in (edge,gpu)", cfg.Nodes.Unmanaged.String())

	for line, want := range map[string]string{
		"[Labels]\nhost-id-key=a b":                               "must be one valid label key",
		"[Labels]\nhost-id-key=a,b":                               "must be one valid label key",
		"[Labels]\nhost-id-key=topology.kubernetes.io/host":       "the node controller drops such labels",
		"[Labels]\nhost-id-key=k8s.io/host":                       "the node controller drops such labels",
		"[Labels]\nhost-id-key=topology.openstack.org/project-id": "the controller's own labels",
		"[Labels]\nzone=never":                                    "must be follow, always or keep",
		"[Labels]\nbare-metal-flavor=a, b":                        "must be one flavor",
		"[Nodes]\nout-of-service=taint":                           "must be true or false",
		"[Nodes]\nunmanaged-selector=a in b":                      "must be a label selector",
	} {
		assert.Regexp(t, "cloud.conf:7: .*"+want, mustFail(t, minimal+line).Error())
	}
}

func TestSourceNoticesEveryFileThatItRead(t *testing.T) {
	isolate(t)
	source := NewSource(write(t, "cloud.conf", "[Global]\nuse-clouds\nclouds-file=clouds.yaml\nca-file=ca.pem"))
	for _, change := range [][2]string{{"clouds.yaml", cloudsYAML("a")}, {"ca.pem", ""}, {"clouds.yaml", cloudsYAML("b")}, {"cloud.conf", minimal}} {
		_, _ = source.Load() // The first ones fail, for want of the file that is written next.
		assert.False(t, source.HasChanged())
		write(t, change[0], change[1])
		assert.True(t, source.HasChanged(), change[0])
	}
}
