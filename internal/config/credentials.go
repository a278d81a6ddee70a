package config

import "strings"

// ref returns a reference by ID or else by name, so that giving both is no error.
func ref(id, name setting) Ref {
	if id.isSet() {
		return Ref{ID: id.value}
	}
	return Ref{Name: name.value}
}

func (l *login) hasSecret() bool {
	return l.password.isSet() || l.token.isSet() || l.appCredSecret.isSet()
}

func (l *login) namesAppCred() bool { return l.appCredID.isSet() || l.appCredName.isSet() }

// resolveCredentials picks the login method, in OCCM's order of precedence.
func (s *settings) resolveCredentials(r *report) Credentials {
	g := &s.global
	switch {
	case g.trustID.isSet():
		return s.trustLogin(r)
	case g.token.isSet():
		scope, _ := g.scope(r)
		if scope == (Scope{}) {
			r.fail(g.token.at, "a token needs a project: set tenant-id, or tenant-name and its domain")
		}
		return Credentials{Method: Token, Secret: Secret(g.token.value), Scope: scope}
	case g.password.isSet():
		return s.passwordLogin(r)
	case g.namesAppCred():
		return s.appCredLogin(r)
	case g.appCredSecret.isSet():
		r.fail(g.appCredSecret.at, "application-credential-secret needs application-credential-id or application-credential-name")
	case g.secretName.isSet():
		r.fail(g.secretName.at, "the file has no credentials, and the Secret in secret-name is not read; mount that Secret and pass its file, or set use-clouds and clouds-file")
	default:
		r.fail(s.whole(), "no credentials: set password, application-credential-secret or token, or use-clouds")
	}
	return Credentials{}
}

func (s *settings) trustLogin(r *report) Credentials {
	g := &s.global
	password := g.trusteePassword.or(g.password)
	if !password.isSet() {
		r.fail(g.trustID.at, "trust-id needs trustee-password or password")
	}
	c := Credentials{Method: Password, Secret: Secret(password.value), Scope: Scope{TrustID: g.trustID.value}}
	c.User, c.UserDomain = s.user(g.trusteeID.or(g.userID), g.trustID.at, r)
	return c
}

func (s *settings) passwordLogin(r *report) Credentials {
	g := &s.global
	c := Credentials{Method: Password, Secret: Secret(g.password.value)}
	c.User, c.UserDomain = s.user(g.userID, g.password.at, r)
	c.Scope, c.ScopeIsFallback = g.scope(r)
	if g.namesAppCred() || g.appCredSecret.isSet() {
		r.warnOfLogin(g.password.at, "the password is used and the application credential is not; remove one of them")
		c.ScopeIsFallback = c.Scope != Scope{}
	}
	return c
}

func (s *settings) appCredLogin(r *report) Credentials {
	g := &s.global
	at := g.appCredID.or(g.appCredName).at
	if !g.appCredSecret.isSet() {
		r.fail(at, "the application credential needs application-credential-secret")
	}
	c := Credentials{
		Method:                ApplicationCredential,
		Secret:                Secret(g.appCredSecret.value),
		ApplicationCredential: ref(g.appCredID, g.appCredName),
	}
	if !g.appCredID.isSet() {
		c.User, c.UserDomain = s.user(g.userID, at, r)
	}
	return c
}

// user returns the user of a login. If there is none, it reports that at neededAt,
// the setting that chose this kind of login.
func (s *settings) user(id setting, neededAt Position, r *report) (user, domain Ref) {
	g := &s.global
	if id.isSet() {
		return Ref{ID: id.value}, Ref{}
	}
	if !g.username.isSet() {
		r.fail(neededAt, "this login needs username or user-id")
		return Ref{}, Ref{}
	}
	domain = ref(g.userDomainID, g.userDomainName)
	if domain.IsZero() {
		domain = ref(g.domainID, g.domainName)
	}
	if domain.IsZero() {
		g.needDomain(g.username.at, `username needs user-domain-name or domain-name (often "Default")`, r)
	}
	return Ref{Name: g.username.value}, domain
}

// needDomain reports a missing domain. Keystone v2 has none, and a URL with no
// version could lead to either.
func (g *global) needDomain(at Position, message string, r *report) {
	url := strings.TrimSuffix(g.authURL.value, "/")
	switch {
	case strings.HasSuffix(url, "/v2.0"):
	case strings.HasSuffix(url, "/v3"):
		r.fail(at, "%s", message)
	default:
		r.warnOfLogin(at, "with Keystone v3, %s", message)
	}
}

// scope returns the scope of a password or token, and whether OCCM sends none.
// OCCM ignores the project-* keys, so they never overrule a key that it reads.
func (g *global) scope(r *report) (scope Scope, isFallback bool) {
	p := g.tenant
	hasTenantKeys := !ref(p.id, p.name).IsZero()
	hasProjectKeys := !ref(g.project.id, g.project.name).IsZero()
	if hasProjectKeys && !hasTenantKeys {
		p = project{
			id:         g.project.id,
			name:       g.project.name,
			domainID:   p.domainID.or(g.project.domainID),
			domainName: p.domainName.or(g.project.domainName),
		}
		isFallback = ref(g.domainID, g.domainName).IsZero()
		if !ref(p.domainID, p.domainName).IsZero() {
			return g.projectScope(p, r), isFallback
		}
	}
	if ref(p.id, p.name).IsZero() {
		return Scope{Domain: ref(g.domainID, g.domainName)}, false
	}

	if !p.id.isSet() && p.domainName.isSet() && !p.domainID.isSet() && g.domainID.isSet() &&
		!strings.EqualFold(p.domainName.value, g.domainID.value) {
		r.warnOfLogin(p.domainName.at, "domain-id overrules the project's domain name; set tenant-domain-id if they are different domains")
	}
	p.domainID = p.domainID.or(g.domainID)
	p.domainName = p.domainName.or(g.domainName)
	if ref(p.domainID, p.domainName).IsZero() {
		p.domainID = g.project.domainID
		p.domainName = g.project.domainName
	}
	g.warnOfOverruledAliases(p, r)
	return g.projectScope(p, r), isFallback
}

func (g *global) projectScope(p project, r *report) Scope {
	if p.id.isSet() {
		return Scope{Project: Ref{ID: p.id.value}}
	}
	domain := ref(p.domainID, p.domainName)
	if domain.IsZero() {
		g.needDomain(p.name.at, `a project name needs tenant-domain-name or domain-name (often "Default")`, r)
	}
	return Scope{Project: Ref{Name: p.name.value}, Domain: domain}
}

func (g *global) warnOfOverruledAliases(used project, r *report) {
	check := func(suffix string, alias, used setting) {
		if alias.isSet() && alias.value != used.value {
			r.warnOfLogin(alias.at, "project-%s is ignored, as other keys already decide it; write tenant-%[1]s to use it", suffix)
		}
	}
	check("id", g.project.id, used.id)
	if used.id.isSet() && g.project.id.value == used.id.value {
		return
	}
	check("name", g.project.name, used.name)
	if !used.id.isSet() {
		check("domain-id", g.project.domainID, used.domainID)
		check("domain-name", g.project.domainName, used.domainName)
	}
}
