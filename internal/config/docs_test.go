package config

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

var update = flag.Bool("update", false, "rewrite the tables of keys in docs/configuration.md")

const (
	tableHeading = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"

	typeBoolean = "Boolean"
	typeIgnored = "Ignored"
)

// documentedSections leaves out the one that belongs to the Cinder CSI driver.
func documentedSections() []section {
	return slices.DeleteFunc(newSettings("").sections(), func(sec section) bool { return sec.name == volumeSection })
}

func headerOf(sec section) string {
	if sec.name == classSection || sec.name == namespaceSection {
		return "[" + sec.name + ` "name"]`
	}
	return "[" + sec.name + "]"
}

// typeOf finds out what a key takes, by giving it values.
func typeOf(sec section, k key) string {
	if k.field == nil {
		return typeIgnored
	}
	refusal := fmt.Sprint(k.field.set(statement{value: "?"}))
	switch {
	case strings.Contains(refusal, "true or false"):
		return typeBoolean
	case strings.Contains(refusal, "whole number"):
		return "Integer"
	case strings.Contains(refusal, "duration"):
		return "Duration"
	}
	settingsOf := func(lines string) *settings {
		s := newSettings("")
		s.readCloudConf([]byte(headerOf(sec)+"\n"+lines), &report{})
		return s
	}
	// Every list takes this item. A setting records its line, so the last one is the same in both.
	line := k.name + " = 192.0.2.1\n"
	if reflect.DeepEqual(settingsOf("\n"+line), settingsOf(line+line)) {
		return "Text"
	}
	return "List"
}

func tableOf(t *testing.T, sec section) string {
	t.Helper()
	table := tableHeading
	for _, d := range descriptions[sec.name] {
		k, isKnown := sec.find(d.key)
		require.True(t, isKnown, "%s has no key %s", headerOf(sec), d.key)
		byDefault := ""
		if d.byDefault != "" {
			byDefault = "`" + d.byDefault + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", d.key, typeOf(sec, k), byDefault, d.meaning)
	}
	return table
}

func TestTheReferenceHasTheTablesOfKeys(t *testing.T) {
	const path = "../../docs/configuration.md"
	want := read(t, path)
	for _, sec := range documentedSections() {
		// The table is the first one under the section's heading.
		place := regexp.MustCompile("\n### `" + regexp.QuoteMeta(headerOf(sec)) + "`\n(?:(?:[^#|\n].*)?\n)*((?:\\|.*\n)+)").FindStringSubmatchIndex(want)
		require.NotNil(t, place, "the page needs a heading for %s, with a table under it", headerOf(sec))
		want = want[:place[2]] + tableOf(t, sec) + want[place[3]:]
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	assert.Equal(t, want, read(t, path), "run: go test ./internal/config -run=Reference -update")
}

func TestTheReferenceDescribesEveryKey(t *testing.T) {
	for _, sec := range documentedSections() {
		var known, described []string
		for _, k := range sec.keys {
			known = append(known, k.name)
		}
		for _, d := range descriptions[sec.name] {
			described = append(described, d.key)
			assert.True(t, strings.HasSuffix(d.meaning, "."), "%s needs a sentence", d.key)
		}
		assert.ElementsMatch(t, known, described, "the keys of %s, and those in descriptions_test.go", headerOf(sec))
	}
}

func TestTheReferenceGivesTheTrueDefaults(t *testing.T) {
	isolate(t)
	defaults := mustLoad(t, minimal)
	for _, sec := range documentedSections() {
		for _, d := range descriptions[sec.name] {
			loadWith := func(value string) *Config {
				// The line comes first, so that the login in minimal overrules an empty value.
				cfg := mustLoad(t, headerOf(sec)+"\n"+d.key+"="+value+"\n"+minimal)
				// These record that something was written, and not what.
				cfg.LoadBalancer.IsProviderSet = false
				maps.DeleteFunc(cfg.LoadBalancerClasses, func(_ string, n *LoadBalancerNetworks) bool { return reflect.ValueOf(*n).IsZero() })
				maps.DeleteFunc(cfg.LoadBalancerNamespaces, func(_ string, n *Namespace) bool { return reflect.ValueOf(*n).IsZero() })
				return cfg
			}
			if k, _ := sec.find(d.key); d.byDefault == "" && typeOf(sec, k) == typeBoolean {
				assert.NotEqual(t, defaults, loadWith("true"), "the default of %s is true", d.key)
				assert.NotEqual(t, defaults, loadWith("false"), "the default of %s is false", d.key)
				continue
			}
			assert.Equal(t, defaults, loadWith(d.byDefault), "the default of %s", d.key)
		}
	}
}

var (
	fencedBlock      = regexp.MustCompile("(?ms)^( *)```(\\w+)\n(.*?)^ *```$")
	namedLoginHeader = regexp.MustCompile(`(?m)^\[Global "(.+)"\]`)
)

// example is a cloud.conf, a part of one, or a clouds.yaml in the manual.
type example struct {
	page, text string
	line       int
	isYAML     bool
}

// wholeFile gives a part of a cloud.conf a login, and the regions that the manual has sections for.
func (e example) wholeFile() (name, text string) {
	switch {
	case e.isYAML:
		return "clouds.yaml", e.text
	case strings.Contains(e.text, "auth-url"), strings.Contains(e.text, "use-clouds"):
		return "cloud.conf", e.text
	default:
		return "cloud.conf", minimal + "region=GRA5\nregions=GRA3,GRA7\n" + e.text
	}
}

func examplesInTheManual(t *testing.T) (examples []example) {
	t.Helper()
	const root = "../.."
	pages := []string{"README.md"}
	require.NoError(t, fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	}))
	for _, page := range pages {
		content := read(t, filepath.Join(root, page))
		for _, at := range fencedBlock.FindAllStringSubmatchIndex(content, -1) {
			indent := content[at[2]:at[3]]
			language := content[at[4]:at[5]]
			e := example{
				page:   page,
				text:   strings.ReplaceAll("\n"+content[at[6]:at[7]], "\n"+indent, "\n"),
				line:   1 + strings.Count(content[:at[0]], "\n"),
				isYAML: language == "yaml",
			}
			isCloudConf := language == "ini" || strings.HasPrefix(e.text, "\n[Global]\n")
			if isCloudConf || e.isYAML && strings.Contains(e.text, "\nclouds:\n") {
				examples = append(examples, e)
			}
		}
	}
	return examples
}

func TestEveryExampleInTheManualLoadsWithNoWarning(t *testing.T) {
	examples := examplesInTheManual(t)
	require.Greater(t, len(examples), 15)
	isolate(t)
	// The working directory stands for the one that the Secret is mounted at.
	inSecret := strings.NewReplacer("/etc/config/", "")
	certificate, _, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
	require.NoError(t, err)
	write(t, "ca.pem", string(certificate))

	for _, e := range examples {
		file, text := e.wholeFile()
		// The file stays, since a cloud.conf can refer to the clouds.yaml above it.
		write(t, file, inSecret.Replace(text))
		var cloudNames []string
		for _, match := range namedLoginHeader.FindAllStringSubmatch(text, -1) {
			cloudNames = append(cloudNames, match[1])
		}

		t.Run(fmt.Sprintf("%s:%d", e.page, e.line), func(t *testing.T) {
			cfg, err := Load(file, cloudNames...)
			require.NoError(t, err)
			assert.Empty(t, cfg.UnknownKeys)
			assert.Empty(t, joined(cfg.Warnings))
		})
	}
}
