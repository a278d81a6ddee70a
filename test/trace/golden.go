package trace

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden traces")

var (
	// traces counts the blocks of each test that is running. Those must not be parallel.
	traces     = map[*testing.T]map[string]int{}
	notInAName = regexp.MustCompile(`[^\w.]+`)
)

// Check adds the blocks of a scenario's trace to those of a test. When the test
// ends, they must be the ones in its file under testdata/traces.
func Check(t *testing.T, blocks []string) {
	t.Helper()
	if traces[t] == nil {
		traces[t] = map[string]int{}
		t.Cleanup(func() {
			compare(t, traces[t])
			delete(traces, t)
		})
	}
	for _, block := range blocks {
		traces[t][block]++
	}
}

func compare(t *testing.T, counts map[string]int) {
	t.Helper()
	if t.Failed() {
		return // Some scenarios may not have run.
	}
	var blocks []string
	for block, count := range counts {
		if count > 1 {
			block = strings.Replace(block, "\n", fmt.Sprintf(" (in %d scenarios)\n", count), 1)
		}
		blocks = append(blocks, block)
	}
	slices.Sort(blocks)
	got := strings.Join(blocks, "\n")
	path := filepath.Join("testdata", "traces", notInAName.ReplaceAllString(t.Name(), "_")+".txt")
	if *update {
		if got == "" {
			return
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
		return
	}
	want, err := os.ReadFile(filepath.Clean(path))
	if got == "" && errors.Is(err, fs.ErrNotExist) {
		return // An empty trace has no file.
	}
	require.NoError(t, err, "a new scenario needs a trace: run make traces")
	if got != string(want) {
		assert.Equal(t, strings.Split(string(want), "\n"), strings.Split(got, "\n"),
			"the controller acts differently from %s. If it should, run make traces, and say why in the commit", path)
	}
}
