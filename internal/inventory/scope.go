package inventory

import (
	"fmt"
	"slices"
	"strings"
)

// A key is a name folded so that a Node and its server agree on it: lower case,
// with the separators that a hostname turns into dashes as dashes.
func fold(name string) string {
	key := []byte(name)
	for i, c := range key {
		switch {
		case 'A' <= c && c <= 'Z':
			key[i] = c - 'A' + 'a'
		case c == '_' || c == '.' || c == ' ':
			key[i] = '-'
		}
	}
	return string(key)
}

func nodeKey(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return fold(label)
}

// serverKeys has one key for each dot, as any of them could start a domain.
func serverKeys(name string) []string {
	whole := fold(name)
	keys := []string{whole}
	for i := range len(name) {
		if name[i] == '.' {
			keys = append(keys, whole[:i])
		}
	}
	return keys
}

// class is the characters allowed at one position of a key. Empty allows any.
type class string

// classOf turns to "any" for a character that a Node's name cannot hold, so no
// text ever reaches a pattern as syntax, and for a class too wide to narrow much.
func classOf(chars []byte) class {
	slices.Sort(chars)
	chars = slices.Compact(chars)
	if len(chars) > 12 || strings.Trim(string(chars), "-"+digits+letters) != "" {
		return ""
	}
	return class(chars)
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
)

func (c class) allows(char byte) bool { return c == "" || strings.IndexByte(string(c), char) >= 0 }

// pattern spells out both cases, since not every database ignores case.
func (c class) pattern() string {
	if c == "" {
		return "."
	}
	// A dash sorts first, which is where brackets take it literally.
	rest, hasDash := strings.CutPrefix(string(c), "-")
	if hasDash {
		return "[-_. " + rest + strings.ToUpper(strings.TrimLeft(rest, digits)) + "]"
	}
	return "[" + rest + strings.ToUpper(strings.TrimLeft(rest, digits)) + "]"
}

// scope is a set of keys that Nova can list in one request. Nova takes no set of
// IDs and escapes "|", but it does take character classes. The zero value is
// every server.
type scope struct {
	start []class
	// If isBounded, a key has at most extra more characters, of the class rest.
	isBounded bool
	extra     int
	rest      class
}

// tightScope holds the keys and as little else as classes allow.
func tightScope(keys []string) scope {
	s := scope{start: columns(keys), isBounded: true}
	var rest []byte
	for _, key := range keys {
		s.extra = max(s.extra, len(key)-len(s.start))
		rest = append(rest, key[len(s.start):]...)
	}
	s.rest = classOf(rest)
	return s
}

// familyScope also holds the keys' likely siblings, which are about to join
// too: any digit for a digit, and anything once the keys turn random.
func familyScope(keys []string) scope {
	var s scope
	for _, c := range columns(keys) {
		if c == "" || len(c) >= min(len(keys), 4) {
			break
		}
		if strings.ContainsAny(string(c), digits) {
			c = classOf([]byte(string(c) + digits))
		}
		s.start = append(s.start, c)
	}
	return s
}

// columns returns the classes of the positions that all the keys have.
func columns(keys []string) []class {
	shortest := slices.MinFunc(keys, func(a, b string) int { return len(a) - len(b) })
	classes := make([]class, len(shortest))
	for i := range classes {
		chars := make([]byte, len(keys))
		for j, key := range keys {
			chars[j] = key[i]
		}
		classes[i] = classOf(chars)
	}
	return classes
}

func (s scope) isEverything() bool { return len(s.start) == 0 && !s.isBounded }

func (s scope) covers(key string) bool {
	if len(key) < len(s.start) || s.isBounded && len(key) > len(s.start)+s.extra {
		return false
	}
	for i := range len(key) {
		switch {
		case i < len(s.start) && !s.start[i].allows(key[i]):
			return false
		case i >= len(s.start) && !s.rest.allows(key[i]):
			return false
		}
	}
	return true
}

// pattern matches the name of every server that has a key in the scope.
func (s scope) pattern() string {
	if s.isEverything() {
		return ""
	}
	var b strings.Builder
	b.WriteString("^")
	for _, c := range s.start {
		b.WriteString(c.pattern())
	}
	if s.extra > 0 {
		fmt.Fprintf(&b, "%s{0,%d}", s.rest.pattern(), s.extra)
	}
	if s.isBounded {
		b.WriteString("([.].*)?$")
	}
	return b.String()
}
