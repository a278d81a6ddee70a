package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"gopkg.in/gcfg.v1/types"
)

// entry is one cloud of a clouds.yaml. It is read from the YAML tree rather
// than into the SDK's types, which lose the lines and quote values in errors.
type entry struct {
	connection
	login
	trustID, defaultDomain, verify, profile setting
}

func (e *entry) settings() []*setting {
	return slices.Concat(e.connection.settings(), e.login.settings(),
		[]*setting{&e.trustID, &e.defaultDomain, &e.verify, &e.profile})
}

// withDefaultDomain returns the login, with default_domain for missing domains.
func (e *entry) withDefaultDomain() login {
	l := e.login
	if !ref(l.domainID, l.domainName).IsZero() {
		return l
	}
	if !l.userDomainName.isSet() {
		l.userDomainID = l.userDomainID.or(e.defaultDomain)
	}
	if !l.tenant.domainName.isSet() {
		l.tenant.domainID = l.tenant.domainID.or(e.defaultDomain)
	}
	return l
}

// yamlKey binds a name to a setting. Of two names for one, the first wins.
type yamlKey struct {
	name string
	dst  *setting
}

func (e *entry) topKeys() []yamlKey {
	return []yamlKey{
		{"region_name", &e.region},
		{"endpoint_type", &e.endpointType},
		{"interface", &e.endpointType},
		{"cacert", &e.caFile},
		{"cert", &e.certFile},
		{"key", &e.keyFile},
		{"verify", &e.verify},
		{"profile", &e.profile},
		{"cloud", &e.profile},
	}
}

func (e *entry) authKeys() []yamlKey {
	return []yamlKey{
		{"auth_url", &e.authURL},
		{"username", &e.username},
		{"user_id", &e.userID},
		{"password", &e.password},
		{"token", &e.token},
		{"project_id", &e.tenant.id},
		{"project_name", &e.tenant.name},
		{"project_domain_id", &e.tenant.domainID},
		{"project_domain_name", &e.tenant.domainName},
		{"domain_id", &e.domainID},
		{"domain_name", &e.domainName},
		{"user_domain_id", &e.userDomainID},
		{"user_domain_name", &e.userDomainName},
		{"default_domain", &e.defaultDomain},
		{"application_credential_id", &e.appCredID},
		{"application_credential_name", &e.appCredName},
		{"application_credential_secret", &e.appCredSecret},
		{"trust_id", &e.trustID},
	}
}

// cloudsFile is the entries of one YAML file. The zero value has none.
type cloudsFile struct {
	path    string
	entries mapping
}

type mapping map[string]yaml.Node

var yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+):`)

func parseCloudsFile(path string, text []byte, key string, r *report) cloudsFile {
	f := cloudsFile{path: path}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		// The parser's own message can quote the text, so only its line is kept.
		at := Position{File: path}
		if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
			at.Line, _ = strconv.Atoi(match[1])
		}
		r.fail(at, "invalid YAML; indent with spaces, and quote values that hold special characters")
		return f
	}
	keepLastOfDuplicates(&root)
	f.entries = f.mapping(f.mapping(root, "the file", r)[key], key, r)
	return f
}

// keepLastOfDuplicates reads repeated keys as other OpenStack clients do.
func keepLastOfDuplicates(n *yaml.Node) {
	if n.Kind == yaml.MappingNode {
		last := map[string]int{}
		for i := 0; i < len(n.Content); i += 2 {
			last[n.Content[i].Value] = i
		}
		var kept []*yaml.Node
		for i := 0; i < len(n.Content); i += 2 {
			if last[n.Content[i].Value] == i {
				kept = append(kept, n.Content[i], n.Content[i+1])
			}
		}
		n.Content = kept
	}
	for _, child := range n.Content {
		keepLastOfDuplicates(child)
	}
}

func (f cloudsFile) names() []string { return slices.Sorted(maps.Keys(f.entries)) }

func (f cloudsFile) mapping(n yaml.Node, what string, r *report) mapping {
	var m mapping
	if !n.IsZero() && n.Decode(&m) != nil {
		r.fail(Position{f.path, n.Line}, "%s must be a mapping of keys to values", what)
	}
	return m
}

// entry returns the named entry, or an empty one.
func (f cloudsFile) entry(name string, r *report) *entry {
	e := &entry{}
	top := f.mapping(f.entries[name], "the entry", r)
	f.read(top, e.topKeys(), r)
	auth := f.mapping(top["auth"], "auth", r)
	f.read(auth, e.authKeys(), r)

	// An entry holds many keys for other clients, so only near misses count.
	f.warnOfUnknownKeys(top, append(e.topKeys(), yamlKey{name: "auth"}, yamlKey{name: "regions"}), true, r)
	f.warnOfUnknownKeys(auth, append(e.authKeys(), yamlKey{name: "allow_reauth"}), false, r)

	if e.verify.isSet() {
		on, err := types.ParseBool(e.verify.value)
		if err != nil {
			r.fail(e.verify.at, "verify must be true or false")
		}
		e.verify.value = strconv.FormatBool(on)
	}
	return e
}

func (f cloudsFile) read(m mapping, keys []yamlKey, r *report) {
	for _, k := range keys {
		n, ok := m[k.name]
		if !ok {
			continue
		}
		s := setting{at: Position{f.path, n.Line}}
		if n.Decode(&s.value) != nil {
			r.fail(s.at, "%s must be text; put the value in quotes", k.name)
		}
		*k.dst = k.dst.or(s)
	}
}

func (f cloudsFile) warnOfUnknownKeys(m mapping, keys []yamlKey, nearMissesOnly bool, r *report) {
	var known []string
	for _, k := range keys {
		known = append(known, k.name)
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if slices.Contains(known, name) {
			continue
		}
		value := m[name]
		at := Position{f.path, value.Line}
		// OpenStack renamed tenants to projects, and clouds.yaml followed.
		best, isClose := nearest(strings.Replace(name, "tenant_", "project_", 1), known)
		switch {
		case isClose, !nearMissesOnly && keyShape.MatchString(name) && value.Value != "":
			r.warn(at, "unknown key %q is ignored; the nearest known key is %q", name, best)
		case !nearMissesOnly:
			r.warn(at, "unknown key is ignored (not shown, as it may be part of a secret); the nearest known key is %q", best)
		}
	}
}
