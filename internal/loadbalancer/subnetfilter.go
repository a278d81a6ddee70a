package loadbalancer

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

func checkSubnetPattern(pattern string) error {
	_, err := subnetMatcher(pattern)
	return err
}

// subnetMatcher reads a floating-subnet: a glob or "~" and a regular expression,
// either after a "!". An empty one matches every name.
func subnetMatcher(pattern string) (func(name string) bool, error) {
	pattern, isNegated := strings.CutPrefix(pattern, "!")
	if expression, ok := strings.CutPrefix(pattern, "~"); ok {
		compiled, err := regexp.Compile(expression)
		if err != nil {
			return nil, errors.New("must hold a valid regular expression after the ~")
		}
		return func(name string) bool {
			return slices.Equal(compiled.FindStringIndex(name), []int{0, len(name)}) != isNegated
		}, nil
	}
	// Each pair of braces multiplies the work.
	if !doublestar.ValidatePattern(pattern) || strings.Count(pattern, "{") > 4 || len(pattern) > 255 {
		return nil, errors.New("must be a glob such as ext-*, with at most four {a,b}")
	}
	return func(name string) bool {
		return pattern == "" || doublestar.MatchUnvalidated(pattern, name) != isNegated
	}, nil
}

// hasSubnetTags applies a floating-subnet-tags. An empty one matches everything.
func hasSubnetTags(filter string, tags []string) bool {
	filter, isNegated := strings.CutPrefix(filter, "!")
	filter, needsAll := strings.CutPrefix(filter, "&")
	if filter == "" {
		return true
	}
	wanted, found := strings.Split(filter, ","), 0
	for _, tag := range wanted {
		if slices.Contains(tags, strings.TrimSpace(tag)) {
			found++
		}
	}
	return (found == len(wanted) || found > 0 && !needsAll) != isNegated
}
