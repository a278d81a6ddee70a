package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

// Problem is an error or a warning. Its message never quotes a value that
// failed to parse, since a slip of the hand can put a secret anywhere.
type Problem struct {
	Position
	Message string
	// IsUnknownName is set in the warning about an unknown key or section.
	IsUnknownName bool
}

func (p Problem) String() string {
	if p.Line == 0 {
		return fmt.Sprintf("%s: %s", p.File, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Error lists everything that stops a configuration from loading.
type Error struct {
	Problems []Problem
	// Warnings often explain the problems: a misspelt key is also a missing one.
	Warnings []Problem
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString("invalid cloud configuration:")
	list := func(prefix string, problems []Problem) {
		const most = 20
		for _, p := range problems[:min(len(problems), most)] {
			fmt.Fprintf(&b, "\n  %s%s", prefix, p)
		}
		if len(problems) > most {
			fmt.Fprintf(&b, "\n  %sand %d more", prefix, len(problems)-most)
		}
	}
	list("", e.Problems)
	list("warning: ", e.Warnings)
	return b.String()
}

// report collects the problems of one load, and the files that it read.
type report struct {
	errors, warnings     []Problem
	loginHints, tlsHints []string
	unknownKeys          []UnknownKey
	files                digests
}

func (r *report) fail(at Position, format string, args ...any) {
	r.errors = append(r.errors, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// warn records a warning and returns it as text, for use as a hint.
func (r *report) warn(at Position, format string, args ...any) string {
	p := Problem{Position: at, Message: fmt.Sprintf(format, args...)}
	r.warnings = append(r.warnings, p)
	return p.String()
}

func (r *report) warnOfLogin(at Position, format string, args ...any) {
	r.loginHints = append(r.loginHints, r.warn(at, format, args...))
}

func (r *report) warnOfTLS(at Position, format string, args ...any) {
	r.tlsHints = append(r.tlsHints, r.warn(at, format, args...))
}

// include adds the problems of one named cloud. Those that have no line say which cloud they are about.
func (r *report) include(cloudName string, other *report) {
	named := func(problems []Problem) []Problem {
		for i, p := range problems {
			if p.Line == 0 {
				problems[i].Message = fmt.Sprintf("cloud %.64q: %s", cloudName, p.Message)
			}
		}
		return problems
	}
	r.errors = append(r.errors, named(other.errors)...)
	r.warnings = append(r.warnings, named(other.warnings)...)
	r.unknownKeys = append(r.unknownKeys, other.unknownKeys...)
}

// firstFew shortens a list that goes into a message.
func firstFew(items []string) []string {
	const most = 10
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// inFileOrder also drops the repeats that come of reading one line for several clouds.
func inFileOrder(problems []Problem) []Problem {
	seen := map[Problem]bool{}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
		isRepeat := seen[p]
		seen[p] = true
		return isRepeat
	})
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return problems
}
