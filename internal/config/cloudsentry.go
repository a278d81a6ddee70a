package config

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"gopkg.in/gcfg.v1/types"
)

// entry is one cloud of a clouds.yaml.
type entry struct {
	connection
	login
	trustID, defaultDomain, verify, profile setting
	authType, identityVersion               setting
	regions                                 []region
}

// region is an item of an entry's regions.
type region struct {
	name setting
	// values override the entry in this region. They are nil if the item has none.
	values *entry
}

func (e *entry) settings() []*setting {
	return slices.Concat(e.connection.settings(), e.login.settings(),
		[]*setting{&e.trustID, &e.defaultDomain, &e.verify, &e.profile, &e.authType, &e.identityVersion})
}

// fillFrom takes what e lacks from an entry that it overrides.
func (e *entry) fillFrom(below *entry) {
	fill(e.settings(), below.settings())
	e.regions = append(e.regions, below.regions...)
}

// chooseRegion takes the first of regions, if there is no region_name.
func (e *entry) chooseRegion() {
	if len(e.regions) > 0 {
		e.region = e.region.or(e.regions[0].name)
	}
}

// overridesIn returns the item of regions that has values for a region.
func (e *entry) overridesIn(name string) (region, bool) {
	for _, item := range e.regions {
		if item.name.value == name && item.values != nil {
			return item, true
		}
	}
	return region{}, false
}

// keepChosenSecret drops the secrets that would outrank the one that auth_type asks for.
func (e *entry) keepChosenSecret() {
	method := methodOf(e.authType)
	if method == ApplicationCredential && e.appCredSecret.isSet() && e.namesAppCred() {
		e.token = setting{}
		e.password = setting{}
	}
	if method == Password && e.password.isSet() {
		e.token = setting{}
	}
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
		{"auth_type", &e.authType},
		{"identity_api_version", &e.identityVersion},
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

// entry returns the named entry, or an empty one.
func (f cloudsFile) entry(name string, r *report) *entry {
	return f.readEntry(f.mapping(f.entries[name], "the entry", r), r)
}

func (f cloudsFile) readEntry(top mapping, r *report) *entry {
	e := &entry{regions: f.readRegions(top["regions"], r)}
	f.read(top, e.topKeys(), r)
	f.checkTopKeys(top, r)
	auth := f.mapping(top["auth"], "auth", r)
	f.read(auth, e.authKeys(), r)
	f.checkAuthKeys(auth, r)

	if e.verify.isSet() {
		on, err := types.ParseBool(e.verify.value)
		if err != nil {
			r.fail(e.verify.at, "verify must be true or false")
		}
		e.verify.value = strconv.FormatBool(on)
	}
	return e
}

// readRegions reads a list whose items are names, or mappings with a name and values.
func (f cloudsFile) readRegions(list *yaml.Node, r *report) []region {
	if isNull(list) {
		return nil
	}
	var regions []region
	for _, n := range itemsOf(list) {
		if item := f.readRegion(withoutAlias(n), r); item.name.isSet() {
			regions = append(regions, item)
		}
	}
	return regions
}

func (f cloudsFile) readRegion(n *yaml.Node, r *report) region {
	const what = "an item of regions"
	if n.Kind != yaml.MappingNode {
		return region{name: f.text(n, what, r)}
	}
	fields := f.mapping(n, what, r)
	if isNull(fields["name"]) {
		r.warnOfLogin(Position{f.path, n.Line}, `%s is ignored, since it has no "name:"`, what)
		return region{}
	}
	item := region{name: f.text(fields["name"], "the name of "+what, r)}
	if values := f.mapping(fields["values"], "values", r); len(values) > 0 {
		item.values = f.readEntry(values, r)
	}
	return item
}

func (f cloudsFile) read(m mapping, keys []yamlKey, r *report) {
	for _, k := range keys {
		if m[k.name] == nil {
			continue
		}
		s := f.text(m[k.name], k.name, r)
		if k.dst.isSet() && s.isSet() && strings.TrimSuffix(k.dst.value, "URL") != strings.TrimSuffix(s.value, "URL") {
			r.warn(s.at, "%s is ignored, since line %d says otherwise", k.name, k.dst.at.Line)
		}
		*k.dst = k.dst.or(s)
	}
}
