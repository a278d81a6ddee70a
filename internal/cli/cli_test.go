package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExitCodesAndWhereTheOutputGoes(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBERNETES_MASTER", "")

	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"plan", "--help"}, exitFine, "\n  ccm plan --cloud-config cloud.conf", "^$"},
		{[]string{"doctor", "-h"}, exitFine, "--lease namespace/name", "^$"},
		{[]string{"plan", "--leader-elect"}, exitCannotRun, "^$", "^Error: unknown flag: --leader-elect; see plan --help\n$"},
		{[]string{"plan", "extra"}, exitCannotRun, "^$", "^Error: plan takes no arguments"},
		{[]string{"plan", "-o", "yaml"}, exitCannotRun, "^$", "^Error: --output must be text or json"},
		{[]string{"plan"}, exitCannotRun, "^$", "^Error: --cloud-config is required"},
		{[]string{"doctor", "--cloud-config", empty + ".absent"}, exitFailed, "^failed +file", "^$"},
	} {
		t.Run(strings.Join(c.args[:min(2, len(c.args))], " "), func(t *testing.T) {
			var stdout, stderr strings.Builder
			assert.Equal(t, c.code, run(t.Context(), "ccm", c.args, Controller{}, &stdout, &stderr))
			assert.Regexp(t, c.stdout, stdout.String())
			assert.Regexp(t, c.stderr, stderr.String())
		})
	}
}

func TestCommandsDoNotInheritGlobalFlags(t *testing.T) {
	pflag.Bool("of-the-framework", false, "")
	var output strings.Builder
	assert.Equal(t, exitCannotRun, run(t.Context(), "ccm", []string{"plan", "--of-the-framework"}, Controller{}, &output, &output))
	assert.Contains(t, output.String(), "unknown flag: --of-the-framework")
}
