package simcloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

type reference struct {
	ID     string     `json:"id"`
	Name   string     `json:"name"`
	Domain *reference `json:"domain"`
}

// is reports whether the reference names an object of the default domain.
func (r reference) is(id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	return r.Name == name && r.Domain != nil && (r.Domain.ID == "default" || r.Domain.Name == "Default")
}

type loginRequest struct {
	Auth struct {
		Identity struct {
			Password *struct {
				User struct {
					reference

					Password string `json:"password"`
				} `json:"user"`
			} `json:"password"`
			Token   *reference `json:"token"`
			AppCred *struct {
				reference

				User   reference `json:"user"`
				Secret string    `json:"secret"`
			} `json:"application_credential"`
		} `json:"identity"`
		Scope *struct {
			Project *reference `json:"project"`
			Trust   *reference `json:"OS-TRUST:trust"`
		} `json:"scope"`

		// Keystone v2.
		PasswordCredentials struct{ Username, Password string } `json:"passwordCredentials"`
		TenantName          string                              `json:"tenantName"`
	} `json:"auth"`
}

var projectNames = map[string]string{ProjectID: User, OtherProjectID: OtherUser}

func (c *Cloud) keystone(r *request) answer {
	if r.path == "" {
		version := object{"id": "v3.14", "status": "stable", "links": []object{{"rel": "self", "href": r.base + "/identity/v3/"}}}
		return answer{status: http.StatusMultipleChoices, body: object{"versions": object{"values": []object{version}}}}
	}
	var login loginRequest
	switch {
	case r.Method != http.MethodPost || r.path != "v3/auth/tokens" && r.path != "v2.0/tokens":
		return noSuchPage
	case json.Unmarshal(r.body, &login) != nil:
		return failure(http.StatusBadRequest, "error", "Invalid input")
	case r.path == "v2.0/tokens":
		return c.loginV2(r, login)
	}

	projectID, refusal := c.authenticate(login)
	if refusal.status != 0 {
		return refusal
	}
	id := "token-" + c.newID()
	token := object{"expires_at": c.now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z")}
	if projectID != "" {
		c.tokens[id] = projectID
		token["project"] = object{"id": projectID, "name": projectNames[projectID]}
		token["roles"] = []object{{"name": "member"}, {"name": "load-balancer_member"}}
		token["catalog"] = c.catalog(r, func(url string) []object {
			region := c.settings.Region
			return append([]object{
				{"interface": "public", "region": region, "region_id": region, "url": url},
				{"interface": "internal", "region": region, "region_id": region, "url": url},
				{"interface": "public", "region": EmptyRegion, "region_id": EmptyRegion, "url": strings.Replace(url, r.base, r.base+emptyRegionPrefix, 1)},
			}, c.regionEndpoints(r.base, url)...)
		})
	}
	return answer{status: http.StatusCreated, header: http.Header{"X-Subject-Token": {id}}, body: object{"token": token}}
}

// authenticate returns the project of the token, which is empty if it has none.
func (c *Cloud) authenticate(login loginRequest) (projectID string, refusal answer) {
	identity := login.Auth.Identity
	scope := login.Auth.Scope
	if cred := identity.AppCred; cred != nil {
		switch {
		case cred.ID != "" && cred.ID != AppCredID:
			return "", failure(http.StatusNotFound, "error", "Could not find Application Credential: "+cred.ID+".")
		case cred.ID == "" && (cred.Name != AppCredName || !cred.User.is(UserID, User)), cred.Secret != c.settings.Password, scope != nil:
			return "", unauthorized
		}
		return ProjectID, answer{}
	}

	var own string
	password := identity.Password
	switch {
	case identity.Token != nil:
		own = c.tokens[identity.Token.ID]
		if own == "" {
			return "", failure(http.StatusNotFound, "error", "Could not recognize Fernet token")
		}
	case password == nil || password.User.Password != c.settings.Password:
		return "", unauthorized
	case password.User.ID == TrusteeID && scope != nil && scope.Trust != nil && scope.Trust.ID == TrustID:
		return ProjectID, answer{}
	case password.User.is(UserID, User):
		own = ProjectID
	case password.User.is("", OtherUser):
		own = OtherProjectID
	default:
		return "", unauthorized
	}
	switch {
	case scope == nil && own == ProjectID:
		return c.settings.DefaultProjectID, answer{}
	case scope == nil:
		return "", answer{}
	case scope.Project == nil || !scope.Project.is(own, projectNames[own]):
		return "", unauthorized
	}
	return own, answer{}
}

func (c *Cloud) loginV2(r *request, login loginRequest) answer {
	creds := login.Auth.PasswordCredentials
	if creds.Username != User || creds.Password != c.settings.Password || login.Auth.TenantName != User {
		return unauthorized
	}
	id := "token-" + c.newID()
	c.tokens[id] = ProjectID
	return ok(object{"access": object{
		"token": object{"id": id, "expires": c.now().Add(time.Hour).UTC().Format(time.RFC3339), "tenant": object{"id": ProjectID, "name": User}},
		"serviceCatalog": c.catalog(r, func(url string) []object {
			return []object{{"region": Region, "publicURL": url, "internalURL": url}}
		}),
	}}, 0)
}

func (c *Cloud) catalog(r *request, endpoints func(url string) []object) []object {
	var catalog []object
	for _, service := range c.settings.Services {
		url := r.base + "/" + service
		if service == "compute" {
			url += "/v2.1"
		}
		listed := endpoints(url)
		if c.settings.ReversesCatalog {
			slices.Reverse(listed)
		}
		catalog = append(catalog, object{"type": service, "name": service, "endpoints": listed})
	}
	return catalog
}

// versions serves the discovery documents, which need no token.
func (c *Cloud) versions(service string, r *request) (object, bool) {
	path := strings.TrimSuffix(r.path, "/")
	switch {
	case service == "network" && path == "":
		links := []object{{"rel": "self", "href": r.base + "/network/v2.0/"}}
		return object{"versions": []object{{"id": "v2.0", "status": "CURRENT", "links": links}}}, true
	case service == "load-balancer" && path == "":
		var versions []object
		for minor := range c.settings.OctaviaVersion + 1 {
			versions = append(versions, object{"id": fmt.Sprint("v2.", minor), "status": "SUPPORTED"})
		}
		return object{"versions": versions}, true
	case service == "compute" && path == "v2.1":
		return object{"version": object{"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": c.maxMicroversion()}}, true
	}
	return nil, false
}
