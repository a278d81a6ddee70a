package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSubnetMatcher(t *testing.T) {
	names := []string{"ext-1", "ext-22", "next-1", "dmz"}
	for pattern, want := range map[string][]string{
		"":            names,
		"!":           names,
		"dmz":         {"dmz"},
		"ext-*":       {"ext-1", "ext-22"},
		"!ext-*":      {"next-1", "dmz"},
		"{dmz,ext-?}": {"ext-1", "dmz"},
		`~ext-\d`:     {"ext-1"},
		`!~ext-\d+`:   {"next-1", "dmz"},
		"~ext":        {},
	} {
		t.Run(pattern, func(t *testing.T) {
			matches, err := SubnetMatcher(pattern)
			require.NoError(t, err)
			assert.Equal(t, want, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) }))
		})
	}
}

func TestSubnetMatcherRefusesBadPatterns(t *testing.T) {
	for _, tc := range []struct{ name, pattern, want string }{
		{"broken expression", "~ext-(", "regular expression"},
		{"broken glob", "ext-[", "glob"},
		{"five pairs of braces", strings.Repeat("{a,b}", 5), "at most 4"},
		{"longer than any name", strings.Repeat("x", 256), "the limit is 255"},
		{"many alternatives", "{" + strings.Repeat("a,", 33) + "}", "32 commas"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := SubnetMatcher(tc.pattern)
			assert.ErrorContains(t, err, tc.want)
		})
	}
	_, err := SubnetMatcher(strings.Repeat("{a,b}", 4))
	assert.NoError(t, err)
}

func TestHasSubnetTags(t *testing.T) {
	for filter, want := range map[string]bool{
		"":      true,
		"!&":    true,
		"a":     true,
		"x":     false,
		"x, a":  true,
		"&a, b": true,
		"&a,x":  false,
		"!a,x":  false,
		"!x,y":  true,
		"!&a,b": false,
		"!&a,x": true,
	} {
		assert.Equal(t, want, HasSubnetTags(filter, []string{"a", "b"}), filter)
	}
}
