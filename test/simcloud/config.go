package simcloud

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
)

// InProcessURL is the base URL to use with Cloud.RoundTrip, which ignores it.
const InProcessURL = "http://127.0.0.1"

// CloudConf returns a cloud.conf for the cloud served at a base URL. It ends
// inside [Global], so lines that are appended override its keys.
func CloudConf(base string) string {
	return fmt.Sprintf("[Global]\nauth-url=%s/identity/v3\nregion=%s\nusername=%s\npassword=%s\ntenant-name=%[3]s\ndomain-name=Default\n",
		base, Region, User, Password)
}

// LoadConfig loads the text of a configuration file.
func LoadConfig(tb testing.TB, content string, cloudNames ...string) *config.Config {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "cloud.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	cfg, err := config.Load(path, cloudNames...)
	if err != nil {
		tb.Fatal(err)
	}
	return cfg
}
