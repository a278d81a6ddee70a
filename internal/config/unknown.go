package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
)

// UnknownKey is a key that is ignored because it, or its section, is misspelt or out of place.
type UnknownKey struct {
	Position
	// Name is as in "[LoadBalancer] manage-securty-groups". It has the line in place
	// of a key that could be part of a secret.
	Name string
	// identity stays the same when the key moves to another line or gets another value.
	identity [sha256.Size]byte
}

// NewUnknownKeys returns the unknown keys that an earlier configuration does not have.
func (c *Config) NewUnknownKeys(earlier *Config) []UnknownKey {
	seen := map[[sha256.Size]byte]bool{}
	for _, k := range earlier.UnknownKeys {
		seen[k.identity] = true
	}
	var added []UnknownKey
	for _, k := range c.UnknownKeys {
		if !seen[k.identity] {
			seen[k.identity] = true
			added = append(added, k)
		}
	}
	return added
}

// addUnknownKey records a key that is ignored. place is its section, or the YAML mapping that it is in.
func (r *report) addUnknownKey(at Position, place, key string, mayShow bool) {
	name := place + " " + key
	k := UnknownKey{Position: at, Name: name, identity: sha256.Sum256([]byte(strings.ToLower(strings.ReplaceAll(name, "_", "-"))))}
	if !mayShow {
		k.Name = fmt.Sprintf("%s (line %d)", place, at.Line)
	}
	r.unknownKeys = append(r.unknownKeys, k)
}

// warnOfUnknown records a warning about an unknown key or section.
func (r *report) warnOfUnknown(at Position, format string, args ...any) {
	r.warnings = append(r.warnings, Problem{Position: at, Message: fmt.Sprintf(format, args...), IsUnknownName: true})
}

var keyShape = regexp.MustCompile(`^[a-z][a-z_-]{0,39}$`)

// looksLikeKey tells a key from a secret that was wrapped onto the next line.
func (s statement) looksLikeKey() bool {
	return keyShape.MatchString(s.key) && strings.Trim(s.value, "=") != ""
}

// place returns the statement's section header.
func (s statement) place() string {
	if s.subsection == "" {
		return fmt.Sprintf("[%.40s]", s.section)
	}
	return fmt.Sprintf("[%.40s %.64q]", s.section, s.subsection)
}

// homeOf returns the first section that has a key, and the key.
func homeOf(sections []section, name string) (home string, _ key, isKnown bool) {
	for _, sec := range sections {
		if k, ok := sec.find(name); ok {
			return sec.name, k, true
		}
	}
	return "", key{}, false
}

// reportKeyOfIgnoredSection records a key whose header has had the warning.
func reportKeyOfIgnoredSection(sections []section, st statement, r *report) {
	_, _, isKnown := homeOf(sections, st.key)
	r.addUnknownKey(st.at, st.place(), st.key, isKnown || st.looksLikeKey())
}

func reportUnknownKey(sections []section, in *section, st statement, followsSecret bool, r *report) {
	if home, k, isKnown := homeOf(sections, st.key); isKnown {
		r.warnOfUnknown(st.at, "%s is ignored in [%s]; it belongs in [%s]", k.name, in.name, home)
		r.addUnknownKey(st.at, st.place(), st.key, true)
		return
	}
	if in.name == volumeSection {
		return
	}
	var names []string
	for _, k := range in.keys {
		if k.field != nil {
			names = append(names, k.name)
		}
	}
	name, isClose := nearest(st.key, names)
	looksLikeTail := followsSecret && st.isBare
	mayShow := st.looksLikeKey() || isClose && !looksLikeTail
	r.addUnknownKey(st.at, st.place(), st.key, mayShow)
	if mayShow {
		r.warnOfUnknown(st.at, "unknown key %q in [%s] is ignored; the nearest known key is %q", st.key, in.name, name)
		return
	}
	r.warnOfUnknown(st.at, "unknown key in [%s] is ignored (not shown, as it may be part of a secret); the nearest known key is %q", in.name, name)
}

func sectionNames(sections []section) []string {
	names := make([]string, len(sections))
	for i, sec := range sections {
		names[i] = sec.name
	}
	return names
}

// nearest returns the known name most like name, and whether it is a typo away.
func nearest(name string, known []string) (best string, isClose bool) {
	name = strings.ToLower(name[:min(len(name), 64)])
	least := -1
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		// "region-name" means "region", though "domain-name" is fewer edits away.
		if len(name) > 3 && (strings.Contains(name, lower) || strings.Contains(lower, name)) {
			distance = min(distance, 3)
		}
		if least < 0 || distance < least {
			best = candidate
			least = distance
		}
	}
	return best, least <= 2
}
