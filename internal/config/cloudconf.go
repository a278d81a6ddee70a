package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// readCloudConf stores each statement of a cloud.conf in its field.
func (s *settings) readCloudConf(text []byte, r *report) {
	sections := s.sections()
	var (
		current       *section
		followsSecret bool
	)
	for _, st := range parseStatements(s.file, text, r) {
		if st.key == "" {
			current = s.open(sections, st, r)
			followsSecret = false
			continue
		}
		if current == nil {
			continue
		}
		k, isKnown := current.find(st.key)
		if !isKnown {
			warnOfUnknownKey(sections, current, st, followsSecret, r)
			continue
		}
		followsSecret = k.isSecret
		k.assign(st, r)
	}
}

// open returns the section that a header starts, or nil if its keys are ignored.
func (s *settings) open(sections []section, header statement, r *report) *section {
	i := slices.IndexFunc(sections, func(sec section) bool {
		return strings.EqualFold(sec.name, strings.ReplaceAll(header.section, "_", ""))
	})
	if i < 0 {
		var names []string
		for _, sec := range sections {
			names = append(names, sec.name)
		}
		name, _ := nearest(header.section, names)
		r.warn(header.at, "unknown section [%.40s] is ignored; the nearest known one is [%s]", header.section, name)
		return nil
	}
	sec := &sections[i]
	switch {
	case sec.name == volumeSection:
		return nil
	case sec.name == classSection:
		if s.classes[header.subsection] == nil {
			s.classes[header.subsection] = &LoadBalancerNetworks{}
		}
		return &section{name: classSection, keys: s.classes[header.subsection].keys()}
	case sec.name == namespaceSection && header.subsection == "":
		r.warn(header.at, `[%s] needs a namespace's name, or "*", in double quotes, so this section is ignored`, sec.name)
		return nil
	case sec.name == namespaceSection:
		if s.namespaces[header.subsection] == nil {
			s.namespaces[header.subsection] = &Namespace{}
		}
		return &section{name: namespaceSection, keys: s.namespaces[header.subsection].keys()}
	case header.subsection != "":
		r.warn(header.at, "[%s] takes no subsection, so this section is ignored", sec.name)
		return nil
	default:
		return sec
	}
}

func (sec *section) find(name string) (key, bool) {
	name = strings.ReplaceAll(name, "_", "-")
	for _, k := range sec.keys {
		if strings.EqualFold(k.name, name) {
			return k, true
		}
	}
	return key{}, false
}

func (k key) assign(st statement, r *report) {
	if k.field == nil {
		return
	}
	if err := k.field.set(st); err != nil {
		r.fail(st.at, "%s %v", k.name, err)
		return
	}
	if !k.isSecret {
		return
	}
	if st.isCutShort {
		r.warnOfLogin(st.at, "%s is cut short by a # or ;, which starts a comment; if that is part of it, put the value in double quotes", k.name)
	}
	if len(st.value) > 1 && st.value[0] == '\'' && strings.HasSuffix(st.value, "'") {
		r.warnOfLogin(st.at, "the single quotes around %s count as part of it; only double quotes are removed", k.name)
	}
}

var keyShape = regexp.MustCompile(`^[a-z][a-z_-]{0,39}$`)

func warnOfUnknownKey(sections []section, in *section, st statement, followsSecret bool, r *report) {
	for _, other := range sections {
		if k, ok := other.find(st.key); ok {
			r.warn(st.at, "%s is ignored in [%s]; it belongs in [%s]", k.name, in.name, other.name)
			return
		}
	}
	var names []string
	for _, k := range in.keys {
		if k.field != nil {
			names = append(names, k.name)
		}
	}
	// A secret that was wrapped onto the next line reads as an unknown key.
	name, isClose := nearest(st.key, names)
	looksLikeKey := keyShape.MatchString(st.key) && strings.Trim(st.value, "=") != ""
	looksLikeTail := followsSecret && st.isBare
	if looksLikeKey || isClose && !looksLikeTail {
		r.warn(st.at, "unknown key %q in [%s] is ignored; the nearest known key is %q", st.key, in.name, name)
		return
	}
	r.warn(st.at, "unknown key in [%s] is ignored (not shown, as it may be part of a secret); the nearest known key is %q", in.name, name)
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
