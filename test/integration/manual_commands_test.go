package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/docs/manual"
)

const programName = "openstack-cloud-controller-manager"

// With --help, the binary parses its flags and does nothing else.
func TestTheManualsCommandsParse(t *testing.T) {
	t.Parallel()
	count := 0
	for _, block := range manual.Blocks(t, cluster.Root()) {
		for _, args := range block.Calls(programName) {
			count++
			help, stderr, code, err := cluster.Operate("", append(slices.Clone(args), "--help")...)
			require.NoError(t, err)
			// The controller prints its usage before the error.
			if !assert.Zero(t, code, "%s: %q: %s", block, args, stderr[max(0, strings.LastIndex(stderr, "Error:")):]) {
				continue
			}
			// A command that does not exist gets its parent's help, which has no example of it.
			if command := commandIn(args); command != "" {
				assert.True(t, strings.Contains(help, programName+" "+command+" ") || strings.Contains(help, programName+" "+command+"\n"), "%s: there is no command %q", block, command)
			}
		}
	}
	assert.Greater(t, count, 15)
}

// commandIn returns the command and any subcommand that some arguments start with.
func commandIn(args []string) string {
	var words []string
	for _, arg := range args[:min(len(args), 2)] {
		if strings.HasPrefix(arg, "-") {
			break
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
