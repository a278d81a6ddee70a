package inventory

import (
	"fmt"
	"slices"
	"strings"
)

// fold turns a name into a key, on which a Node and its server agree. A key is in
// lower case, and has a dash for each separator that a hostname turns into one:
// "Worker_1" becomes "worker-1".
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

// nodeKey returns the key of a Node's name, without its domain.
func nodeKey(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return fold(label)
}

// serverKeys returns the key of a server's whole name, and of the part before each
// dot, since any dot could start a domain.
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

// charClass is the characters allowed at one position of a key. Empty allows any.
type charClass string

// charClassOf returns the class of some characters. It allows any character if one
// of them cannot be in a Node's name, so that no text reaches a pattern as syntax.
// It also does if they are too many to narrow a list much.
func charClassOf(chars []byte) charClass {
	slices.Sort(chars)
	chars = slices.Compact(chars)
	if len(chars) > 12 || strings.Trim(string(chars), "-"+digits+letters) != "" {
		return ""
	}
	return charClass(chars)
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
)

func (c charClass) allows(char byte) bool { return c == "" || strings.IndexByte(string(c), char) >= 0 }

// pattern returns the class as a regular expression. It spells out both cases,
// since not every database ignores case.
func (c charClass) pattern() string {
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

// nameFilter is a set of keys that Nova can list in one request. Nova takes no set of
// IDs and escapes "|", but it does take character classes. The zero value is
// every server.
type nameFilter struct {
	start []charClass
	// If isBounded, a key has at most extra more characters, of the class rest.
	isBounded bool
	extra     int
	rest      charClass
}

// tightFilter holds the keys and as little else as classes allow.
func tightFilter(keys []string) nameFilter {
	f := nameFilter{start: columns(keys), isBounded: true}
	var rest []byte
	for _, key := range keys {
		f.extra = max(f.extra, len(key)-len(f.start))
		rest = append(rest, key[len(f.start):]...)
	}
	f.rest = charClassOf(rest)
	return f
}

// familyFilter also holds the keys' likely siblings, which are about to join
// too: any digit for a digit, and anything once the keys turn random.
func familyFilter(keys []string) nameFilter {
	var f nameFilter
	for _, c := range columns(keys) {
		if c == "" || len(c) >= min(len(keys), 4) {
			break
		}
		if strings.ContainsAny(string(c), digits) {
			c = charClassOf([]byte(string(c) + digits))
		}
		f.start = append(f.start, c)
	}
	return f
}

// maxColumns keeps a pattern well inside a request line of 8 KiB, however long the names are.
const maxColumns = 63

// columns returns the classes of the positions that all the keys have, up to maxColumns.
func columns(keys []string) []charClass {
	shortest := slices.MinFunc(keys, func(a, b string) int { return len(a) - len(b) })
	classes := make([]charClass, min(len(shortest), maxColumns))
	for i := range classes {
		chars := make([]byte, len(keys))
		for j, key := range keys {
			chars[j] = key[i]
		}
		classes[i] = charClassOf(chars)
	}
	return classes
}

func (f nameFilter) isEverything() bool { return len(f.start) == 0 && !f.isBounded }

func (f nameFilter) covers(key string) bool {
	if len(key) < len(f.start) || f.isBounded && len(key) > len(f.start)+f.extra {
		return false
	}
	for i := range len(key) {
		switch {
		case i < len(f.start) && !f.start[i].allows(key[i]):
			return false
		case i >= len(f.start) && !f.rest.allows(key[i]):
			return false
		}
	}
	return true
}

// pattern matches the name of every server that has a key in the filter.
func (f nameFilter) pattern() string {
	if f.isEverything() {
		return ""
	}
	var b strings.Builder
	b.WriteString("^")
	for _, c := range f.start {
		b.WriteString(c.pattern())
	}
	if f.extra > 0 {
		fmt.Fprintf(&b, "%s{0,%d}", f.rest.pattern(), f.extra)
	}
	if f.isBounded {
		b.WriteString("([.].*)?$")
	}
	return b.String()
}

// likePattern is pattern for SQL's LIKE, which has no classes, and which Nova anchors at neither
// end. It relies on the database to ignore case, as MariaDB's default collations do.
func (f nameFilter) likePattern() string {
	if f.isEverything() {
		return ""
	}
	var b strings.Builder
	b.WriteString("%") // So that it matches nothing as a regular expression.
	for _, c := range f.start {
		if len(c) == 1 && c != "-" {
			b.WriteString(string(c))
		} else {
			b.WriteString("_")
		}
	}
	return b.String()
}
