package config

import (
	"maps"
	"slices"
	"strings"
)

// overridable are the sections that can be written again for one cloud, under its name.
var overridable = []string{"LoadBalancer", "Networking", "Route"}

// namedSections are the statements of a cloud.conf under one name, with their headers.
type namedSections struct {
	// login is [Global "name"].
	login     []statement
	overrides []statement
	isUsed    bool
}

func (n *namedSections) hasLogin() bool { return n != nil && len(n.login) > 0 }

// setAside keeps a statement that is for a named cloud until that cloud is read, and reports whether it is one.
func (s *settings) setAside(st statement) bool {
	isIn := func(name string) bool { return isSection(st.section, name) }
	if st.subsection == "" || !isIn(globalSection) && !slices.ContainsFunc(overridable, isIn) {
		return false
	}
	sections := s.named[st.subsection]
	if sections == nil {
		sections = &namedSections{}
		s.named[st.subsection] = sections
	}
	if isIn(globalSection) {
		sections.login = append(sections.login, st)
	} else {
		sections.overrides = append(sections.overrides, st)
	}
	return true
}

// inherited returns the settings that another cloud starts with. The ID of a network, a subnet or a router means nothing there.
func (s *settings) inherited() settings {
	other := *s
	other.loadBalancer.LoadBalancerNetworks = LoadBalancerNetworks{
		FloatingSubnet:     s.loadBalancer.FloatingSubnet,
		FloatingSubnetTags: s.loadBalancer.FloatingSubnetTags,
	}
	other.route = Route{}
	return other
}

// override applies the sections that have a cloud's name. A list there replaces the inherited one.
func (s *settings) override(name string, r *report) {
	sections := s.named[name]
	if sections == nil {
		return
	}
	sections.isUsed = true
	inherited := s.networking
	s.networking.PublicNetworks = nil
	s.networking.InternalNetworks = nil
	s.apply(sections.overrides, name, r)
	if !sections.sets(publicNetworkKey) {
		s.networking.PublicNetworks = inherited.PublicNetworks
	}
	if !sections.sets(internalNetworkKey) {
		s.networking.InternalNetworks = inherited.InternalNetworks
	}
}

func (n *namedSections) sets(key string) bool {
	return slices.ContainsFunc(n.overrides, func(st statement) bool { return strings.EqualFold(strings.ReplaceAll(st.key, "_", "-"), key) })
}

// reportUnusedSections warns of each name that no cloud has read. Unless it is that of a login,
// or one of formerClouds, it is most likely mistyped, and so its keys are unknown ones.
func (s *settings) reportUnusedSections(formerClouds []string, r *report) {
	known := s.sections()
	for _, name := range slices.Sorted(maps.Keys(s.named)) {
		sections := s.named[name]
		if sections.hasLogin() && !slices.Contains(formerClouds, name) {
			r.warn(sections.login[0].at, "%s is not used, since no --cloud-name names it", sections.login[0].place())
		}
		if sections.isUsed || sections.hasLogin() {
			continue
		}
		login, _, _ := strings.Cut(name, "/")
		isMistyped := !slices.Contains(formerClouds, name) && (!s.named[login].hasLogin() || s.named[login].isUsed)
		const unused = "%s is ignored, since it has the name of no cloud in --cloud-name and of no region in regions"
		for _, st := range sections.overrides {
			switch {
			case st.key == "" && isMistyped:
				r.warnOfUnknown(st.at, unused, st.place())
			case st.key == "":
				r.warn(st.at, unused, st.place())
			case isMistyped:
				reportKeyOfIgnoredSection(known, st, r)
			}
		}
	}
}
