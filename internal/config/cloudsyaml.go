package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A line that starts with "clouds:" is never valid in a cloud.conf. The second
// form is JSON, which is YAML too.
var cloudsYAMLPattern = regexp.MustCompile(`(?m)^[ \t]*["']?clouds["']?[ \t]*:|\A\s*\{`)

func isCloudsYAML(text []byte) bool {
	if !cloudsYAMLPattern.Match(text) {
		return false
	}
	// A continued value in a cloud.conf can hold anything.
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' && line[0] != ';' {
			return line[0] != '['
		}
	}
	return false
}

// dirsBeside returns where to look for the files that go with a clouds.yaml which is the whole configuration.
func (s *settings) dirsBeside() []string {
	return append([]string{filepath.Dir(s.file)}, searchDirs()...)
}

// readCloudsYAML takes an entry of a clouds.yaml as the whole configuration.
func (s *settings) readCloudsYAML(name string, r *report) {
	e, ok := resolveEntry(s.file, s.cloudsYAML, name, s.dirsBeside(), r)
	if !ok {
		return
	}
	if item, hasValues := e.overridesIn(e.region.value); hasValues {
		item.values.fillFrom(e)
		e = item.values
	}
	e.keepChosenSecret()
	e.checkIdentityVersion(e.authURL, r)
	s.authType = e.authType
	g := &s.global
	g.connection = e.connection
	g.login = e.withDefaultDomain()
	g.trustID = e.trustID
	if e.verify.value == "false" {
		g.tlsInsecure = setting{value: "true", at: e.verify.at}
	}
}

// fillFromCloudsYAML combines a cloud.conf with a clouds.yaml as OCCM does,
// which is not quite as it documents: naming an entry takes the whole login
// from it, even without use-clouds.
func (s *settings) fillFromCloudsYAML(r *report) {
	g := &s.global
	if g.cloudsFile.isSet() && !g.useClouds {
		r.warnOfLogin(g.cloudsFile.at, "clouds-file is ignored without use-clouds=true")
	}
	if !g.useClouds && !g.cloud.isSet() {
		return
	}
	e, ok := s.findEntry(r)
	if !ok {
		return
	}
	g.warnOfUnreadKeys(e, r)
	s.authType = e.authType

	g.authURL = g.authURL.or(e.authURL)
	if g.useClouds {
		fill(g.connection.settings(), e.connection.settings())
	}
	switch {
	case !g.cloud.isSet() || !e.hasSecret():
		fill(g.login.settings(), e.login.settings())
		if e.defaultDomain.isSet() && ref(g.domainID, g.domainName).IsZero() {
			e.login = g.login
			g.login = e.withDefaultDomain()
		}
	default:
		if g.contradicts(&e.login) {
			r.warnOfLogin(g.cloud.at, "with cloud set, the login and project come from that clouds.yaml entry alone, and the ones in this file are ignored")
		}
		g.login = e.withDefaultDomain()
	}
}

func (s *settings) findEntry(r *report) (*entry, bool) {
	path, text, isRead := s.readCloudsFile(r)
	if !isRead {
		return nil, false
	}
	return resolveEntry(path, text, cmp.Or(s.global.cloud.value, os.Getenv("OS_CLOUD")), searchDirs(), r)
}

// readCloudsFile reads the clouds.yaml that a cloud.conf refers to.
func (s *settings) readCloudsFile(r *report) (path string, text []byte, isRead bool) {
	g := &s.global
	at := cmp.Or(g.cloud.at, s.whole())
	path = os.Getenv("OS_CLIENT_CONFIG_FILE")
	if g.useClouds && g.cloudsFile.isSet() {
		// A mistyped path must not fall through to someone else's credentials.
		path = g.cloudsFile.value
	} else if !exists(path) {
		path = search(searchDirs(), "clouds")
	}
	if path == "" {
		r.fail(at, "no clouds.yaml in %s; set use-clouds=true and clouds-file", strings.Join(searchDirs(), ", "))
		return "", nil, false
	}
	text, err := r.files.read(path)
	if err != nil {
		r.fail(cmp.Or(g.cloudsFile.at, at), "clouds file %q: %v", path, err)
		return "", nil, false
	}
	return path, text, true
}

// hasEntry reports whether the clouds.yaml in text, or the secure.yaml that goes with it, has an entry.
func hasEntry(path string, text []byte, name string, dirs []string, r *report) bool {
	names := slices.Concat(parseCloudsFile(path, text, r, "clouds").names(), readOverlay(search(dirs, "secure"), r, "clouds").names())
	return slices.Contains(names, name)
}

// resolveEntry returns an entry of the clouds.yaml in text, with secure.yaml
// laid over it and its profile in clouds-public.yaml under it.
func resolveEntry(path string, text []byte, name string, dirs []string, r *report) (*entry, bool) {
	errorsBefore := len(r.errors)
	file := parseCloudsFile(path, text, r, "clouds")
	if len(r.errors) > errorsBefore {
		return nil, false
	}
	names := file.names()
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	secure := readOverlay(search(dirs, "secure"), r, "clouds")
	if !slices.Contains(names, name) && !slices.Contains(secure.names(), name) {
		at := Position{File: path}
		switch {
		case len(names) == 0:
			r.fail(at, `there is no entry under "clouds:"`)
		case name == "":
			r.fail(at, "choose one of the entries %q with OS_CLOUD, or with cloud in a cloud.conf", firstFew(names))
		default:
			r.fail(at, "there is no entry %q, only %q", name, firstFew(names))
		}
		return nil, false
	}

	e := secure.entry(name, r)
	e.fillFrom(file.entry(name, r))
	// The entry's own list comes before its profile's region_name.
	e.chooseRegion()
	if e.profile.isSet() {
		public := readOverlay(search(dirs, "clouds-public"), r, "public-clouds", "clouds")
		if !slices.Contains(public.names(), e.profile.value) {
			r.warn(e.profile.at, "no clouds-public.yaml has this profile, so it supplies nothing")
		}
		e.fillFrom(public.entry(e.profile.value, r))
		e.chooseRegion()
	}
	return e, len(r.errors) == errorsBefore
}

// readOverlay reads the entries under the first of the keys that has any.
func readOverlay(path string, r *report, keys ...string) cloudsFile {
	if path == "" {
		return cloudsFile{}
	}
	text, err := r.files.read(path)
	if err != nil {
		r.fail(Position{File: path}, "%v", err)
		return cloudsFile{}
	}
	return parseCloudsFile(path, text, r, keys...)
}

// systemDir is a variable so that tests do not read the machine's files.
var systemDir = "/etc/openstack"

func searchDirs() []string {
	if home, err := os.UserHomeDir(); err == nil {
		return []string{".", filepath.Join(home, ".config", "openstack"), systemDir}
	}
	return []string{".", systemDir}
}

func search(dirs []string, base string) string {
	for _, extension := range []string{".yaml", ".yml"} {
		for _, dir := range dirs {
			if path := filepath.Join(dir, base+extension); exists(path) {
				return path
			}
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path) //nolint:gosec // The operator chooses the path.
	return err == nil
}

// fill sets each empty setting of dst to its counterpart in src.
func fill(dst, src []*setting) {
	for i, s := range dst {
		*s = s.or(*src[i])
	}
}

func (c *connection) settings() []*setting {
	return []*setting{&c.authURL, &c.region, &c.endpointType, &c.caFile, &c.certFile, &c.keyFile}
}

func (l *login) settings() []*setting {
	return []*setting{
		&l.username, &l.userID, &l.password, &l.token,
		&l.tenant.id, &l.tenant.name, &l.tenant.domainID, &l.tenant.domainName,
		&l.domainID, &l.domainName, &l.userDomainID, &l.userDomainName,
		&l.appCredID, &l.appCredName, &l.appCredSecret,
	}
}

// contradicts reports whether l sets something that other does not agree with.
func (l *login) contradicts(other *login) bool {
	return !slices.EqualFunc(l.settings(), other.settings(), func(ours, theirs *setting) bool {
		return !ours.isSet() || ours.value == theirs.value
	})
}
