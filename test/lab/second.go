package lab

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartSecond makes a second lab beside the one that is up, and removes it when the test ends.
// It shares nothing with the first, and has the same names and addresses.
func StartSecond(t *testing.T) *Lab {
	t.Helper()
	dir, err := os.MkdirTemp("", "lab.") //nolint:usetesting // The path of t.TempDir is too long for the sockets in it.
	require.NoError(t, err)
	l := &Lab{t: t, variables: map[string]string{"OPENSTACK_LAB_DIR": dir, "OPENSTACK_LAB_PORT_OFFSET": "200", "OPENSTACK_LAB_DATA_PLANE": "0"}}
	t.Cleanup(func() { l.Run("wipe") })
	l.Run("up")
	for line := range strings.Lines(l.Run("env")) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		l.variables[name] = value
	}
	l.connect()
	return l
}
