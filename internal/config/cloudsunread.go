package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"gopkg.in/gcfg.v1/types"
)

// usedService starts the keys that the OpenStack SDK has for the services that we call.
const usedService = `(identity|compute|network|load_balancer|key_manager)_`

// unreadKeys change what other OpenStack clients do, and are not read here.
var unreadKeys = []struct {
	pattern *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`^(` + usedService + `)?(endpoint|endpoint_override|service_name|service_type)$`), "the endpoints come from the catalog"},
	{regexp.MustCompile(`^` + usedService + `(interface|endpoint_type)$|^valid_interfaces$`), "interface applies to every service"},
	{regexp.MustCompile(`^` + usedService + `region_name$`), "region_name applies to every service"},
	{regexp.MustCompile(`^(api_)?timeout$`), "set [Metadata] request-timeout in a cloud.conf"},
	{regexp.MustCompile(`^(networks|external_network|internal_network|force_ipv4)$`), "use [Networking] in a cloud.conf"},
}

// checkTopKeys warns of the keys beside auth that matter and are not read. An entry
// holds many keys for other clients, so of the unknown ones only near misses count.
func (f cloudsFile) checkTopKeys(top mapping, r *report) {
	known := append(namesOf(new(entry).topKeys()), "auth", "regions", "insecure")
	belowAuth := namesOf(new(entry).authKeys())
	for _, name := range slices.Sorted(maps.Keys(top)) {
		if slices.Contains(known, name) {
			continue
		}
		at := Position{f.path, top[name].Line}
		// The SDK takes - for _.
		spelling := strings.ReplaceAll(name, "-", "_")
		if slices.Contains(belowAuth, withProjectForTenant(spelling)) {
			r.warnOfUnknown(at, `%s is ignored here; indent it under "auth:"`, name)
			r.addUnknownKey(at, "entry:", name, true)
		} else if instead := insteadOf(spelling); instead != "" {
			r.warn(at, "%s is not read; %s", name, instead)
		} else if best, isClose := nearest(name, known); isClose {
			r.warnOfUnknown(at, "unknown key %q is ignored; the nearest known key is %q", name, best)
			r.addUnknownKey(at, "entry:", name, true)
		}
	}
	// It has always left verification on, and must not turn it off on an upgrade.
	if n := top["insecure"]; isTrue(n) {
		r.warnOfTLS(Position{f.path, n.Line}, `certificates are still verified: insecure is not read; set cacert, or "verify: false"`)
	}
}

func insteadOf(name string) string {
	for _, unread := range unreadKeys {
		if unread.pattern.MatchString(name) {
			return unread.instead
		}
	}
	return ""
}

func isTrue(n *yaml.Node) bool {
	if n == nil {
		return false
	}
	isOn, err := types.ParseBool(n.Value)
	return err == nil && isOn
}

// checkAuthKeys warns of every key under auth that is not read.
func (f cloudsFile) checkAuthKeys(auth mapping, r *report) {
	known := append(namesOf(new(entry).authKeys()), "allow_reauth")
	besideAuth := append(namesOf(new(entry).topKeys()), "regions")
	for _, name := range slices.Sorted(maps.Keys(auth)) {
		if slices.Contains(known, name) {
			continue
		}
		at := Position{f.path, auth[name].Line}
		best, isClose := nearest(withProjectForTenant(name), known)
		mayShow := true
		switch {
		case slices.Contains(besideAuth, name):
			r.warnOfUnknown(at, `%s is ignored under "auth:"; put it beside that`, name)
		case isClose, keyShape.MatchString(name) && auth[name].Value != "":
			r.warnOfUnknown(at, "unknown key %q is ignored; the nearest known key is %q", name, best)
		default:
			mayShow = false
			r.warnOfUnknown(at, "unknown key is ignored (not shown, as it may be part of a secret); the nearest known key is %q", best)
		}
		r.addUnknownKey(at, "auth:", name, mayShow)
	}
}

// OpenStack renamed tenants to projects, and clouds.yaml followed.
func withProjectForTenant(name string) string { return strings.Replace(name, "tenant_", "project_", 1) }

func namesOf(keys []yamlKey) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// warnOfUnreadKeys warns of the keys of an entry that count only where the clouds.yaml is the whole configuration.
func (g *global) warnOfUnreadKeys(e *entry, r *report) {
	if e.trustID.isSet() && !g.trustID.isSet() {
		r.warnOfLogin(e.trustID.at, "trust_id is not read beside a cloud.conf; set trust-id there")
	}
	if e.verify.value == "false" && g.tlsInsecure.value != "true" {
		r.warnOfTLS(e.verify.at, `certificates are still verified: "verify: false" is not read beside a cloud.conf; set ca-file or tls-insecure there`)
	}
	if item, hasValues := e.overridesIn(g.region.or(e.region).value); hasValues {
		r.warnOfLogin(item.name.at, "the values of this region are not read beside a cloud.conf; move them up into the entry")
	}
	e.checkIdentityVersion(g.authURL.or(e.authURL), r)
	if g.useClouds {
		return
	}
	const unread = "%s is not read without use-clouds=true"
	if e.region.isSet() && !g.region.isSet() {
		r.warn(e.region.at, unread, "the region")
	}
	if e.endpointType.isSet() && !g.endpointType.isSet() && !strings.HasPrefix(e.endpointType.value, "public") {
		r.warn(e.endpointType.at, unread, "the interface")
	}
	if e.caFile.isSet() && !g.caFile.or(g.caContents).isSet() {
		r.warnOfTLS(e.caFile.at, unread, "cacert")
	}
	if e.certFile.isSet() && !g.certFile.isSet() {
		r.warnOfLogin(e.certFile.at, unread, "cert")
	}
}

// checkIdentityVersion warns if identity_api_version is not the one that the URL leads to.
// With no version in the URL, the login takes the newest.
func (e *entry) checkIdentityVersion(authURL setting, r *report) {
	asksForV2 := strings.HasPrefix(strings.TrimPrefix(e.identityVersion.value, "v"), "2")
	isV2 := strings.HasSuffix(strings.TrimSuffix(authURL.value, "/"), "/v2.0")
	if e.identityVersion.isSet() && asksForV2 != isV2 {
		r.warnOfLogin(e.identityVersion.at, "identity_api_version is not read; the end of auth_url, /v3 or /v2.0, decides")
	}
}

// checkAuthType warns if the login is not of the kind that an entry's auth_type asks for.
func checkAuthType(authType setting, used Method, r *report) {
	asked := methodOf(authType)
	switch {
	case !authType.isSet() || used == "" || asked == used:
	case asked == "":
		r.warnOfLogin(authType.at, "this auth_type is not supported, so the %s is sent to Keystone itself; use password, token or v3applicationcredential", used)
	default:
		r.warnOfLogin(authType.at, "auth_type asks for the %s, but the other keys lead to the %s, which is used", asked, used)
	}
}

// methodOf returns "" for an auth_type that is not supported.
func methodOf(authType setting) Method {
	switch strings.ToLower(authType.value) {
	case "password", "v2password", "v3password":
		return Password
	case "token", "v2token", "v3token":
		return Token
	case "v3applicationcredential":
		return ApplicationCredential
	default:
		return ""
	}
}
