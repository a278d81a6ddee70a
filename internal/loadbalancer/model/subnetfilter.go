package model

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The limits of a pattern. Each pair of braces in a glob multiplies the work by its alternatives.
const (
	maxPatternLength = 255
	maxGlobBraces    = 4
	maxGlobCommas    = 32
)

// SubnetMatcher reads a floating-subnet: a glob, or "~" and a regular expression.
// A "!" before either negates it. An empty pattern matches every name.
func SubnetMatcher(pattern string) (func(name string) bool, error) {
	pattern, isNegated := strings.CutPrefix(pattern, "!")
	if len(pattern) > maxPatternLength {
		return nil, fmt.Errorf("has %d characters, where the limit is %d", len(pattern), maxPatternLength)
	}
	if expression, isExpression := strings.CutPrefix(pattern, "~"); isExpression {
		compiled, err := regexp.Compile(expression)
		if err != nil {
			return nil, errors.New("must hold a valid regular expression after the ~")
		}
		return func(name string) bool {
			matchesWholeName := slices.Equal(compiled.FindStringIndex(name), []int{0, len(name)})
			return matchesWholeName != isNegated
		}, nil
	}
	if !doublestar.ValidatePattern(pattern) || strings.Count(pattern, "{") > maxGlobBraces || strings.Count(pattern, ",") > maxGlobCommas {
		return nil, fmt.Errorf("must be a glob such as ext-*, with at most %d {a,b} and %d commas", maxGlobBraces, maxGlobCommas)
	}
	return func(name string) bool {
		return pattern == "" || doublestar.MatchUnvalidated(pattern, name) != isNegated
	}, nil
}

// HasSubnetTags reports whether a subnet's tags pass a floating-subnet-tags: "a,b"
// asks for any, "&a,b" for all, and a "!" before either negates it. An empty filter passes everything.
func HasSubnetTags(filter string, tags []string) bool {
	filter, isNegated := strings.CutPrefix(filter, "!")
	filter, needsAll := strings.CutPrefix(filter, "&")
	if filter == "" {
		return true
	}
	var wanted []string
	for tag := range strings.SplitSeq(filter, ",") {
		wanted = append(wanted, strings.TrimSpace(tag))
	}
	if needsAll {
		return sets.New(tags...).HasAll(wanted...) != isNegated
	}
	return sets.New(tags...).HasAny(wanted...) != isNegated
}
