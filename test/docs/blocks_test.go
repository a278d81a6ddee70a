package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/test/docs/manual"
)

// The tests choose blocks by their language, so one marked "bash" or "yml" would escape them.
func TestEveryBlockHasAKnownLanguage(t *testing.T) {
	known := []string{"sh", "yaml", "ini", "text", "console", "json", "promql", "mermaid", "go"}
	blocks := manual.Blocks(t, root)
	require.Greater(t, len(blocks), 100)
	for _, block := range blocks {
		assert.Contains(t, known, block.Language, block.String())
	}
}

func TestShellBlocksParse(t *testing.T) {
	count := 0
	for _, block := range manual.Blocks(t, root) {
		for _, script := range append([]string{block.Text}, block.Files()...) {
			isScript := block.Language == "sh" && script == block.Text || strings.HasPrefix(script, "#!/bin/bash")
			if !isScript {
				continue
			}
			count++
			bash := exec.CommandContext(t.Context(), "bash", "-n")
			bash.Stdin = strings.NewReader(script)
			output, err := bash.CombinedOutput()
			assert.NoError(t, err, block.String())
			// A here-document that is not closed is only a warning.
			assert.Empty(t, string(output), block.String())
		}
	}
	assert.Greater(t, count, 60)
}

func TestMakeTargetsExist(t *testing.T) {
	makefile := files(t, `^Makefile$`)["Makefile"]
	count := 0
	for _, block := range manual.Blocks(t, root) {
		for _, args := range block.Calls("make") {
			for _, arg := range args {
				if strings.Contains(arg, "=") || strings.HasPrefix(arg, "-") {
					continue
				}
				count++
				assert.Contains(t, makefile, "\n"+arg+":", "%s: the Makefile has no target %q", block, arg)
			}
		}
	}
	assert.Greater(t, count, 10)
}

var (
	sectionHeader = regexp.MustCompile(`(?m)^\[(Global|Networking|Labels|Nodes|Metadata|LoadBalancer\w*|Route)\b`)
	namedLogin    = regexp.MustCompile(`(?m)^\[Global "([^"]+)"\]`)
	// fileKey is one whose value is a file on the reader's machine.
	fileKey = regexp.MustCompile(`(?m)^((?:ca|cert|key)-file *=).*$`)
)

func TestCloudConfsLoadWithNoWarning(t *testing.T) {
	const login = "[Global]\nauth-url = https://keystone.example.com/v3\nregion = RegionOne\napplication-credential-id = id\napplication-credential-secret = secret\n"
	variables := strings.NewReplacer("$auth_url", "https://keystone.example.com/v3", "$credential_", "", "$region", "RegionOne")
	path := filepath.Join(t.TempDir(), "cloud.conf")
	count := 0
	for _, block := range manual.Blocks(t, root) {
		for _, text := range block.Files() {
			isCloudConf := block.Language == "ini" || block.Language == "sh" && sectionHeader.MatchString(text)
			if !isCloudConf {
				continue
			}
			count++
			text = fileKey.ReplaceAllString(variables.Replace(text), "$1")
			if !strings.Contains(text, "[Global]\nauth-url") {
				text = login + "regions = GRA3, GRA7\n" + text
			}
			var names []string
			for _, match := range namedLogin.FindAllStringSubmatch(text, -1) {
				names = append(names, match[1])
			}
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			cfg, err := config.Load(path, names...)
			if assert.NoError(t, err, block.String()) {
				assert.Empty(t, cfg.Warnings, block.String())
			}
		}
	}
	assert.Greater(t, count, 8)
}
