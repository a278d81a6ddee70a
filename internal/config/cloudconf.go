package config

import (
	"slices"
	"strings"
)

// readCloudConf reads the plain sections of a cloud.conf, and keeps those of named clouds for later.
func (s *settings) readCloudConf(text []byte, r *report) {
	var plain []statement
	for _, st := range parseStatements(s.file, text, r) {
		if s.setAside(st) {
			continue
		}
		plain = append(plain, st)
		if st.key != "" && isSection(st.section, globalSection) {
			s.hasPlainGlobal = true
		}
	}
	s.apply(plain, "", r)
}

// apply stores each statement in its field. cloudName is the subsection that they are under, if they are a named cloud's.
func (s *settings) apply(statements []statement, cloudName string, r *report) {
	sections := s.sections()
	var (
		current       *section
		followsSecret bool
	)
	for _, st := range statements {
		if st.key == "" {
			current = s.open(sections, st, cloudName, r)
			followsSecret = false
			continue
		}
		if current == nil {
			reportKeyOfIgnoredSection(sections, st, r)
			continue
		}
		k, isKnown := current.find(st.key)
		if !isKnown {
			reportUnknownKey(sections, current, st, followsSecret, r)
			continue
		}
		followsSecret = k.isSecret
		k.assign(current, st, r)
	}
}

// open returns the section that a header starts, or nil if its keys are ignored.
func (s *settings) open(sections []section, header statement, cloudName string, r *report) *section {
	i := slices.IndexFunc(sections, func(sec section) bool { return isSection(header.section, sec.name) })
	if i < 0 {
		name, _ := nearest(header.section, sectionNames(sections))
		r.warnOfUnknown(header.at, "unknown section [%.40s] is ignored; the nearest known one is [%s]", header.section, name)
		return nil
	}
	sec := &sections[i]
	switch {
	case sec.name == volumeSection:
		return sec
	case sec.name == classSection:
		if s.classes[header.subsection] == nil {
			s.classes[header.subsection] = &LoadBalancerNetworks{}
		}
		return &section{name: classSection, keys: s.classes[header.subsection].keys()}
	case sec.name == namespaceSection && !isNamespaceName(header.subsection):
		r.warnOfUnknown(header.at, `[%s] needs a namespace's name, or "*", in double quotes, so this section is ignored`, sec.name)
		return nil
	case sec.name == namespaceSection:
		if s.namespaces[header.subsection] == nil {
			s.namespaces[header.subsection] = &Namespace{}
		}
		return &section{name: namespaceSection, keys: s.namespaces[header.subsection].keys()}
	case header.subsection != cloudName:
		r.warnOfUnknown(header.at, "[%s] takes no subsection, so this section is ignored", sec.name)
		return nil
	default:
		return sec
	}
}

func isSection(written, name string) bool {
	return strings.EqualFold(name, strings.ReplaceAll(written, "_", ""))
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

func (k key) assign(in *section, st statement, r *report) {
	if k.field == nil {
		return
	}
	if len(st.value) > maxValueSize && !k.isBundle {
		r.failOnValueSize(st.at, k.name)
		return
	}
	for _, d := range st.doubts(k) {
		if in.name == globalSection {
			r.warnOfLogin(st.at, string(d), k.name)
		} else {
			r.warn(st.at, string(d), k.name)
		}
	}
	if err := k.field.set(st); err != nil {
		r.fail(st.at, "%s %v", k.name, err)
	}
}
