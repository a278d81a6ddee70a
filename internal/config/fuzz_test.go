package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"gopkg.in/gcfg.v1"
)

func addSamples(f *testing.F) {
	f.Helper()
	paths, err := filepath.Glob("testdata/*.*")
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	for _, path := range paths {
		f.Add(read(f, path))
	}
	f.Add("[Global]\r\npassword = a\\\r\n b \"c;\\\"\\n\" \\\" ;d\r\nuse-clouds#x\n[LoadBalancerClass]\nsubnet-id=\n[networking]\npublic-network-name\npublic-network-name=")
	f.Add("[Global]\npassword=a\\\nclouds: b\n[LoadBalancerClass\"a\\\\\"]#c\n[LoadBalancer]\nmax-shared-lb= -0x1f")
}

// Whatever gcfg accepts is a file that OCCM runs with, and must mean the same here.
func FuzzAgreesWithGcfg(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, content string) {
		type class struct {
			SubnetID string `gcfg:"subnet-id"`
		}
		var want struct {
			Global struct {
				Password  string
				UseClouds bool `gcfg:"use-clouds"`
			}
			Networking struct {
				Public []string `gcfg:"public-network-name"`
			}
			LoadBalancer struct {
				MaxShared int `gcfg:"max-shared-lb"`
			}
			LoadBalancerClass map[string]*class
		}
		want.LoadBalancer.MaxShared = 2
		if gcfg.FatalOnly(gcfg.ReadStringInto(&want, content)) != nil || len(content) > min(maxKeys, maxValueSize) {
			return
		}

		text, err := decodeText([]byte(content))
		require.NoError(t, err)
		require.False(t, isCloudsYAML(text))
		var syntax report
		parseStatements("f", text, &syntax)
		require.Empty(t, syntax.errors)

		got := newSettings("f")
		got.readCloudConf(text, &report{})
		require.Equal(t, want.Global.Password, got.global.password.value)
		require.Equal(t, want.Global.UseClouds, got.global.useClouds)
		isEmpty := func(name string) bool { return strings.TrimSpace(name) == "" }
		require.True(t, slices.Equal(slices.DeleteFunc(want.Networking.Public, isEmpty), got.networking.PublicNetworks))
		require.Equal(t, want.LoadBalancer.MaxShared, got.loadBalancer.MaxShared)
		require.Len(t, got.classes, len(want.LoadBalancerClass))
		for name, c := range want.LoadBalancerClass {
			require.Contains(t, got.classes, name)
			require.Equal(t, c.SubnetID, got.classes[name].SubnetID)
		}
	})
}

// Any bytes give problems that are fit to print, and no panic. Files that the
// input names are not opened.
func FuzzProblemsArePrintable(f *testing.F) {
	addSamples(f)
	f.Add("\xff\xfe[\x00G\x00]\x00")
	f.Add("clouds: &a {b: {auth: *a, \"\\e[2J\": c}}")
	f.Fuzz(func(t *testing.T, content string) {
		text, err := decodeText([]byte(content))
		if err != nil {
			return
		}
		s := newSettings("f")
		r := &report{}
		if isCloudsYAML(text) {
			file := parseCloudsFile("f", text, r, "clouds")
			for _, name := range file.names() {
				s.global.login = file.entry(name, r).withDefaultDomain()
			}
		} else {
			s.readCloudConf(text, r)
		}
		s.authURL(r)
		s.resolveNetworking(r)
		s.resolveCredentials(r)
		for _, p := range append(r.errors, r.warnings...) {
			require.False(t, strings.ContainsFunc(p.Message, unicode.IsControl), "%q", p.Message)
		}
	})
}
