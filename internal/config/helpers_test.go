package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	urlLine = "[Global]\nauth-url=https://keystone.example.com/v3\n"
	// minimal is five lines long.
	minimal = urlLine + "user-id=u1\npassword=pw\ntenant-id=p1\n"
)

// isolate moves to an empty directory, away from the machine's clouds.yaml.
func isolate(tb testing.TB) {
	tb.Helper()
	dir := tb.TempDir()
	tb.Chdir(dir)
	tb.Setenv("HOME", filepath.Join(dir, "home"))
	tb.Setenv("OS_CLOUD", "")
	tb.Setenv("OS_CLIENT_CONFIG_FILE", "")
	before := systemDir
	systemDir = filepath.Join(dir, "etc")
	tb.Cleanup(func() { systemDir = before })
}

func write(tb testing.TB, path, content string) string {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	require.NoError(tb, err)
	return string(content)
}

func mustLoad(t *testing.T, content string) *Config {
	t.Helper()
	cfg, err := Load(write(t, "cloud.conf", content))
	require.NoError(t, err)
	return cfg
}

func mustFail(t *testing.T, content string) *Error {
	t.Helper()
	_, err := Load(write(t, "cloud.conf", content))
	var failure *Error
	require.ErrorAs(t, err, &failure)
	return failure
}

func joined(problems []Problem) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n")
}
