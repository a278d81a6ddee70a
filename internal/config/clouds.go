package config

import (
	"fmt"
	"maps"
	"slices"
)

// DefaultName is the name of the cloud in the plain [Global].
const DefaultName = "default"

// maxClouds counts each region as a cloud. docs/configuration.md states it.
const maxClouds = 32

// selection is what chooses the clouds of a file, beside the file itself.
type selection struct {
	// names are the values of --cloud-name.
	names []string
	// earlier are the names of all the clouds of earlier loads, the default first. A running
	// controller can lose one of those, whereas a name that is missing at the start is a mistake.
	earlier []string
	// defaultRegion is that of the default cloud at the first load.
	defaultRegion string
}

// namedLogin is the settings of one [Global] or clouds.yaml entry, with the problems that came of reading them.
type namedLogin struct {
	name     string
	settings *settings
	report   *report
}

// resolveClouds returns the default cloud, with all the others in it.
func resolveClouds(file *settings, chosen selection, r *report) *Config {
	var all []*Config
	for _, l := range file.logins(chosen, r) {
		all = append(all, l.resolveRegions()...)
		if l.report != r {
			r.include(l.name, l.report)
		}
	}
	if len(all) == 0 {
		return nil
	}
	var names []string
	for _, cfg := range all {
		if slices.Contains(names, cfg.Cloud.Name) {
			r.fail(file.whole(), "two clouds have the name %.64q; a region in regions is a cloud by its own name, and the plain [Global] is %q", cfg.Cloud.Name, DefaultName)
		}
		names = append(names, cfg.Cloud.Name)
		cfg.Cloud.IsOneOfSeveral = len(all) > 1
		if !cfg.LoadBalancer.servesSameClasses(&all[0].LoadBalancer) {
			r.fail(file.whole(), "service-class and serve-unclassed are for all the clouds, and differ for %.64q; set them in the plain [LoadBalancer]", cfg.Cloud.Name)
		}
	}
	if lb := all[0].LoadBalancer; lb.ServiceClass == "" && lb.LeavesUnclassed {
		r.warn(file.whole(), "serve-unclassed is false and there is no service-class, so no Service is served")
	}
	if len(all) > maxClouds {
		r.fail(file.whole(), "there are %d clouds and regions, and the limit is %d", len(all), maxClouds)
	}
	if len(chosen.earlier) > 0 && names[0] != chosen.earlier[0] {
		r.fail(file.whole(), "the default cloud %.64q is gone, and another can take its place only at a restart", chosen.earlier[0])
	}
	if region := all[0].Cloud.Region; region != chosen.defaultRegion && slices.Contains(chosen.earlier, region) {
		r.fail(file.whole(), "the region %.64q has been a cloud of its own, and can become the default one only at a restart", region)
	}
	file.reportUnusedSections(slices.Concat(chosen.names, chosen.earlier), r)
	if len(all) > 1 {
		all[0].Others = all[1:]
	}
	return all[0]
}

// logins returns the default cloud's login, and then those that --cloud-name names.
// In a file with no default of its own, the first name takes its place.
func (s *settings) logins(chosen selection, r *report) []namedLogin {
	names := slices.Clone(chosen.names)
	defaultName := DefaultName
	if i := slices.Index(names, s.defaultEntry); i >= 0 {
		defaultName = s.defaultEntry
		names = slices.Delete(names, i, i+1)
	}
	var logins []namedLogin
	if s.hasDefault() || len(names) == 0 {
		own := *s
		own.readLogin(s.defaultEntry, r)
		if defaultName != DefaultName {
			own.override(defaultName, r)
		}
		logins = append(logins, namedLogin{name: defaultName, settings: &own, report: r})
	}
	for _, name := range names {
		own := *s
		if len(logins) > 0 {
			own = s.inherited()
		}
		l := namedLogin{name: name, settings: &own, report: &report{files: r.files}}
		switch {
		case own.readNamedLogin(name, l.report):
			own.override(name, l.report)
			logins = append(logins, l)
		case slices.Contains(chosen.earlier, name) && len(l.report.errors) == 0:
			r.warn(s.whole(), "the cloud %.64q is no longer in the file; remove its --cloud-name too, or the controller will not start again", name)
		default:
			r.include(name, l.report)
			r.fail(s.whole(), "--cloud-name is %.64q, and there is no [Global %.64[1]q] and no such entry of a clouds.yaml%s", name, s.namesOnOffer())
		}
	}
	return logins
}

func (s *settings) hasDefault() bool { return s.hasPlainGlobal || s.defaultEntry != "" }

// namesOnOffer completes the error about a name that is not in the file.
func (s *settings) namesOnOffer() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.named)), func(name string) bool { return !s.named[name].hasLogin() })
	if len(names) == 0 {
		return "; a region in regions needs no flag"
	}
	return fmt.Sprintf("; the file has %.64q", firstFew(names))
}

// readLogin completes [Global] from a clouds.yaml. entry is the one to take if that is the whole configuration.
func (s *settings) readLogin(entry string, r *report) {
	if s.cloudsYAML != nil {
		s.readCloudsYAML(entry, r)
	} else {
		s.fillFromCloudsYAML(r)
	}
}

// readNamedLogin replaces [Global] with the section or the entry that has a name, and reports whether there is one.
func (s *settings) readNamedLogin(name string, r *report) bool {
	plain := s.global
	s.global = global{}
	switch {
	case s.cloudsYAML != nil:
		if !hasEntry(s.file, s.cloudsYAML, name, s.dirsBeside(), r) {
			return false
		}
	case s.named[name].hasLogin():
		s.apply(s.named[name].login, name, r)
	case plain.useClouds || plain.cloud.isSet():
		s.global = global{useClouds: true, cloud: setting{value: name, at: s.whole()}}
		if plain.useClouds {
			s.global.cloudsFile = plain.cloudsFile
		}
		path, text, isRead := s.readCloudsFile(r)
		if !isRead || !hasEntry(path, text, name, searchDirs(), r) {
			return false
		}
	default:
		return false
	}
	s.readLogin(name, r)
	return true
}

// resolveRegions returns the cloud of a login's own region, and then one for each of its further regions.
func (l namedLogin) resolveRegions() []*Config {
	s, r := l.settings, l.report
	cloud := s.resolveCloud(r)
	cloud.Name = l.name
	regions := s.global.furtherRegions(r)

	first := *s
	if l.name == DefaultName {
		first.override(DefaultName, r)
	}
	if len(regions) > 0 {
		first.override(l.nameOfRegion(cloud.Region), r)
	}
	all := []*Config{first.resolve(cloud, r)}
	for _, region := range regions {
		cloud.Name = l.nameOfRegion(region)
		cloud.Region = region
		own := s.inherited()
		own.override(cloud.Name, r)
		all = append(all, own.resolve(cloud, r))
	}
	return all
}

// nameOfRegion returns the name of the cloud that a further region is. Two logins can have the same regions.
func (l namedLogin) nameOfRegion(region string) string {
	if l.name == DefaultName {
		return region
	}
	return l.name + "/" + region
}

// furtherRegions returns each item of regions once, and not the one in region.
func (g *global) furtherRegions(r *report) (regions []string) {
	for _, item := range g.regions {
		switch {
		case !g.region.isSet():
			r.fail(item.at, "regions adds to region, which is not set; name the first region there")
			return nil
		case len(regions) == maxClouds:
			r.fail(item.at, "regions passes the limit of %d clouds and regions", maxClouds)
			return nil
		case item.value != g.region.value && !slices.Contains(regions, item.value):
			regions = append(regions, item.value)
		}
	}
	return regions
}
