package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var twoRegions = placed("n1 r/a/p/abc1", "n2 r/a/p/abc12", "n3 r/nova/p/abd", "n4 s/nova/p/twin", "n5 r/nova/p/twin", "n6 r/rack/p/rack", "n7 r/a/p/", "n8 ///")

func TestTheNamesOfAHypervisorOrZone(t *testing.T) {
	for name, want := range map[string][]string{
		"abc12":    {"n2"},
		"abc1":     {"n1"}, // It is also the start of another.
		"ra":       {"n6"},
		"a":        {"n1", "n2", "n7"}, // It is also the start of host IDs.
		"r/nova":   {"n3", "n5"},
		"s/nova":   {"n4"},
		"s/p/twin": {"n4"},
	} {
		d, err := FindDomain(twoRegions, name)
		require.NoError(t, err, name)
		assert.Equal(t, want, names(NodesIn(twoRegions, d)), name)
	}
}

func TestANameThatFitsSeveralListsOnesThatFitOne(t *testing.T) {
	for name, want := range map[string][]string{
		"ab":   {"abc1", "abc12", "abd"},
		"nova": {"r/nova", "s/nova"},
		"twin": {"r/p/twin", "s/p/twin"},
		"rack": {"r/rack", "r/p/rack"},
	} {
		_, err := FindDomain(twoRegions, name)
		require.ErrorContains(t, err, "is ambiguous", name)
		var listed []string
		for _, line := range strings.Split(err.Error(), "\n")[1:] {
			candidate := strings.Fields(line)[1]
			listed = append(listed, candidate)
			_, err := FindDomain(twoRegions, candidate)
			assert.NoError(t, err)
		}
		assert.Equal(t, want, listed, name)
	}
}

func TestANameThatFitsNone(t *testing.T) {
	for _, name := range []string{"", "/", "s", "r/", "no", "s/a", "bc1", "n7"} {
		_, err := FindDomain(twoRegions, name)
		assert.Regexp(t, `(?s)^no hypervisor or zone is called .*zone +r/a\n.*hypervisor +abc1\n`, err, name)
	}
	_, err := FindDomain(placed("n ///"), "a")
	assert.ErrorContains(t, err, "no Node has a host label")

	var many []string
	for i := range 500 {
		many = append(many, fmt.Sprintf("n%d r/a/p/%d", i, i))
	}
	_, err = FindDomain(placed(many...), "x")
	assert.ErrorContains(t, err, "\n  and 480 more")
}
