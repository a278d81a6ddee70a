package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLoginMethods(t *testing.T) {
	isolate(t)
	id := func(s string) Ref { return Ref{ID: s} }
	name := func(s string) Ref { return Ref{Name: s} }
	password := func(user, domain Ref, scope Scope) Credentials {
		return Credentials{Method: Password, Secret: "pw", User: user, UserDomain: domain, Scope: scope}
	}
	asFallback := func(c Credentials) Credentials { c.ScopeIsFallback = true; return c }
	p1 := Scope{Project: id("p1")}

	for keys, want := range map[string]Credentials{
		"user-id=u password=pw tenant-id=p1 tenant-name=team":                        password(id("u"), Ref{}, p1),
		"user-id=u username=demo domain-id=d domain-name=D password=pw tenant-id=p1": password(id("u"), Ref{}, p1),
		"username=demo password=pw tenant-name=team domain-id=d":                     password(name("demo"), id("d"), Scope{Project: name("team"), Domain: id("d")}),
		"username=demo password=pw tenant-name=team user-domain-id=a user-domain-name=A tenant-domain-id=b tenant-domain-name=B": password(
			name("demo"), id("a"), Scope{Project: name("team"), Domain: id("b")}),
		"username=demo password=pw user-domain-name=A domain-name=B": password(name("demo"), name("A"), Scope{Domain: name("B")}),
		"user-id=u password=pw": password(id("u"), Ref{}, Scope{}),

		"trust-id=t trustee-id=te trustee-password=pw user-id=u password=other tenant-id=p1 token=x": password(id("te"), Ref{}, Scope{TrustID: "t"}),
		"token=tok password=pw user-id=u tenant-id=p1":                                               {Method: Token, Secret: "tok", Scope: p1},
		"application-credential-id=a application-credential-name=n application-credential-secret=s username=demo tenant-id=p1": {
			Method: ApplicationCredential, Secret: "s", ApplicationCredential: id("a")},
		"application-credential-name=n application-credential-secret=s username=demo user-domain-name=D": {
			Method: ApplicationCredential, Secret: "s", ApplicationCredential: name("n"), User: name("demo"), UserDomain: name("D")},

		// Files that OCCM runs with today keep the meaning that they have there.
		"user-id=u password=pw tenant-name=team tenant-domain-id=d project-id=p2": password(id("u"), Ref{}, Scope{Project: name("team"), Domain: id("d")}),
		"username=demo password=pw tenant-name=team domain-name=A project-domain-name=B": password(
			name("demo"), name("A"), Scope{Project: name("team"), Domain: name("A")}),
		"username=demo password=pw tenant-name=team domain-id=a tenant-domain-name=B": password(
			name("demo"), id("a"), Scope{Project: name("team"), Domain: id("a")}),
		"user-id=u password=pw project-id=p1":                             asFallback(password(id("u"), Ref{}, p1)),
		"user-id=u password=pw tenant-id=p1 application-credential-id=ac": asFallback(password(id("u"), Ref{}, p1)),

		"username=demo password=pw project-name=team domain-name=A project-domain-name=B": password(
			name("demo"), name("A"), Scope{Project: name("team"), Domain: name("B")}),
	} {
		got := mustLoad(t, urlLine+strings.ReplaceAll(keys, " ", "\n")).Cloud.Credentials
		got.Hints = nil
		assert.Equal(t, want, got, keys)
	}
}

func TestIncompleteLogins(t *testing.T) {
	isolate(t)
	t.Setenv("OS_PASSWORD", "from the environment")
	for keys, want := range map[string]string{
		"username=demo":                          "no credentials",
		"password=pw":                            "cloud.conf:3: this login needs username or user-id",
		"username=demo password=pw tenant-id=p":  "cloud.conf:3: username needs user-domain-name",
		"user-id=u password=pw tenant-name=team": "cloud.conf:5: a project name needs tenant-domain-name",
		"token=t":                                "a token needs a project",
		"trust-id=t user-id=u":                   "trust-id needs trustee-password or password",
		"application-credential-id=a":            "needs application-credential-secret",
		"application-credential-secret=s":        "needs application-credential-id",
		"application-credential-name=n application-credential-secret=s": "needs username or user-id",
		"secret-name=creds secret-namespace=kube-system":                "the Secret in secret-name is not read",
	} {
		assert.Contains(t, joined(mustFail(t, urlLine+strings.ReplaceAll(keys, " ", "\n")).Problems), want)
	}
}

func TestKeystoneV2NeedsNoDomain(t *testing.T) {
	isolate(t)
	const keys = "\nusername=demo\npassword=pw\ntenant-name=team"
	assert.Empty(t, mustLoad(t, "[Global]\nauth-url=https://keystone.example.com/v2.0/"+keys).Warnings)
	assert.Len(t, mustLoad(t, "[Global]\nauth-url=https://keystone.example.com"+keys).Cloud.Credentials.Hints, 2)
}
