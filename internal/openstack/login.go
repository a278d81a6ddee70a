package openstack

import (
	"context"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
)

// loginPause is how long a failed login stands for everyone who needs one.
// Keystone can lock an account after too many.
const loginPause = 2 * time.Second

type loginResult struct {
	session *session
	err     error
	at      time.Time
}

// session returns the current login, and makes one if there is none. stale is nil, or
// a session that has just failed the caller; if it is still current, it is replaced.
func (c *Client) session(ctx context.Context, stale *session) (*session, error) {
	if last := c.usableLogin(stale); last != nil {
		return last.session, last.err
	}
	return c.logins.Do(ctx, "", func() (*session, error) {
		if last := c.usableLogin(stale); last != nil {
			return last.session, last.err
		}
		before := c.latestLogin.Load()
		s, err := c.login(context.WithoutCancel(ctx))
		result := &loginResult{session: s, err: err, at: time.Now()}
		switch {
		case err == nil:
			c.latestLogin.Store(result)
			c.location.Store(&s.Location)
			c.firstRegion.CompareAndSwap(nil, &s.Region)
		case before != nil && before.session != nil && !before.session.isRevoked.Load():
			// The login was only for a newer catalog, and the token still works.
			before.session.renewalFailedAt.Store(&result.at)
		default:
			// A login that hung must not undo a later one that worked.
			c.latestLogin.CompareAndSwap(before, result)
		}
		return s, err
	})
}

func (c *Client) usableLogin(stale *session) *loginResult {
	last := c.latestLogin.Load()
	switch {
	case last == nil:
		return nil
	case last.err != nil && time.Since(last.at) >= loginPause:
		return nil
	case last.err == nil && last.session == stale:
		return nil
	}
	return last
}

func (c *Client) login(ctx context.Context) (*session, error) {
	creds := c.cfg.Credentials
	if !creds.ScopeIsFallback {
		return c.loginTo(ctx, creds.Scope)
	}
	s, err := c.loginTo(ctx, config.Scope{})
	if Is(err, Refused) {
		return c.loginTo(ctx, creds.Scope)
	}
	if want := creds.Scope.Project; err == nil && want.ID != s.ProjectID && (want.Name == "" || want.Name != s.projectName) {
		klog.InfoS("Warning: using the user's default project, as OCCM does with this file, and not the project in the file; name it with tenant-id or tenant-name to use it",
			"defaultProject", s.ProjectID)
	}
	return s, err
}

func (c *Client) loginTo(ctx context.Context, scope config.Scope) (_ *session, err error) {
	defer c.observe("token_create", time.Now(), &err)

	provider, err := sdk.NewClient(c.cfg.AuthURL)
	if err == nil {
		provider.HTTPClient = c.http
		provider.UserAgent.Prepend(c.userAgent...)
		provider.RetryFunc = retry
		err = sdk.Authenticate(ctx, provider, authOptions(c.cfg.Credentials, scope))
	}
	var s *session
	if err == nil {
		// A new order in the catalog must not move the client to another region.
		s, err = newSession(provider, c.cfg, c.firstRegion.Load())
	}
	if err != nil {
		return nil, c.classify(ctx, keystone, c.cfg.AuthURL, err, "")
	}
	if s.ProjectID == "" {
		return nil, &Error{Kind: Refused, Hints: c.cfg.Credentials.Hints,
			Message: "Keystone accepted the login, but for no project; set tenant-id, or tenant-name and its domain"}
	}
	klog.V(2).InfoS("Logged in to OpenStack", "method", c.cfg.Credentials.Method, "project", s.ProjectID, "region", s.Region)
	return s, nil
}

func authOptions(creds config.Credentials, scope config.Scope) gophercloud.AuthOptions {
	opts := gophercloud.AuthOptions{
		UserID:     creds.User.ID,
		Username:   creds.User.Name,
		DomainID:   creds.UserDomain.ID,
		DomainName: creds.UserDomain.Name,
		// Keystone v2 reads these two, and v3 reads Scope.
		TenantID:   scope.Project.ID,
		TenantName: scope.Project.Name,
		Scope: &gophercloud.AuthScope{
			TrustID:     scope.TrustID,
			ProjectID:   scope.Project.ID,
			ProjectName: scope.Project.Name,
			DomainID:    scope.Domain.ID,
			DomainName:  scope.Domain.Name,
		},
	}
	secret := string(creds.Secret)
	switch creds.Method {
	case config.Password:
		opts.Password = secret
	case config.Token:
		opts.TokenID = secret
	case config.ApplicationCredential:
		opts.ApplicationCredentialID = creds.ApplicationCredential.ID
		opts.ApplicationCredentialName = creds.ApplicationCredential.Name
		opts.ApplicationCredentialSecret = secret
	}
	return opts
}
