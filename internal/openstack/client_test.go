package openstack_test

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	logins = "/tokens"
	reads  = "/servers"
)

// fixture is a cloud with one server, on a fake clock.
type fixture struct {
	*testing.T

	cloud  *simcloud.Cloud
	server simcloud.Server
	client *openstack.Client
}

func run(t *testing.T, name string, test func(f *fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{T: t, cloud: simcloud.New()}
			f.server = f.cloud.Boot(simcloud.Server{Name: "a"})
			f.configure("")
			test(f)
		})
	})
}

func (f *fixture) configure(lines string, userAgents ...string) {
	cfg := simcloud.LoadConfig(f, simcloud.CloudConf(simcloud.InProcessURL)+lines)
	f.client = openstack.NewClient(cfg.Cloud, openstack.Options{Transport: f.cloud, UserAgents: userAgents})
}

func (f *fixture) read() error {
	_, err := f.client.Server(f.Context(), f.server.ID)
	return err
}

func (f *fixture) list(filter openstack.ServerFilter) (names []string, err error) {
	err = f.client.ListServers(f.Context(), filter, func(page []openstack.Server) {
		for _, s := range page {
			names = append(names, s.Name)
		}
	})
	return names, err
}

func requireKind(t require.TestingT, kind openstack.Kind, err error) {
	require.True(t, openstack.Is(err, kind), "want kind %d, got %#v", kind, err)
}

func TestLoginMethods(t *testing.T) {
	const noUser = "username=\npassword=\ntenant-name=\ndomain-name=\n"
	const secret = "application-credential-secret=" + simcloud.Password + "\n"
	for name, lines := range map[string]string{
		"user name":              "",
		"user ID":                "user-id=" + simcloud.UserID + "\ntenant-id=" + simcloud.ProjectID,
		"credential by ID":       noUser + secret + "application-credential-id=" + simcloud.AppCredID + "\ntenant-id=" + simcloud.ProjectID,
		"credential by name":     "password=\n" + secret + "application-credential-name=" + simcloud.AppCredName,
		"trust":                  "trust-id=" + simcloud.TrustID + "\ntrustee-id=" + simcloud.TrusteeID,
		"discovered version":     "auth-url=" + simcloud.InProcessURL + "/identity",
		"Keystone v2":            "auth-url=" + simcloud.InProcessURL + "/identity/v2.0\ndomain-name=",
		"project-id":             "tenant-name=\ndomain-name=\nuser-id=" + simcloud.UserID + "\nproject-id=" + simcloud.ProjectID,
		"region of the endpoint": "region=\nos-endpoint-type=internal",
	} {
		run(t, name, func(f *fixture) {
			f.configure(lines)
			require.NoError(f, f.read())
			location, err := f.client.Location(f.Context())
			require.NoError(f, err)
			assert.Equal(f, openstack.Location{ProjectID: simcloud.ProjectID, Region: simcloud.Region}, location)

			f.cloud.RevokeTokens()
			require.NoError(f, f.read(), "the second login must have the same scope")
		})
	}

	run(t, "default project wins over a key that OCCM ignores", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.DefaultProjectID = simcloud.ProjectID })
		f.configure("tenant-name=\ndomain-name=\nuser-id=" + simcloud.UserID + "\nproject-id=" + simcloud.OtherProjectID)
		require.NoError(f, f.read())
	})
}

func TestRefusedLogins(t *testing.T) {
	for lines, want := range map[string]string{
		"password=abc#def": "cloud.conf:8: password is cut short",
		"password=\napplication-credential-id=gone\napplication-credential-secret=s3cret": "404 Not Found: Could not find Application Credential: gone",
		"tenant-name=\ndomain-name=\nuser-id=" + simcloud.UserID:                          "but for no project",
		"domain-name=\nauth-url=" + simcloud.InProcessURL + "/identity":                   "needs the domain",
	} {
		run(t, want, func(f *fixture) {
			f.configure(lines)
			err := f.read()
			requireKind(f, openstack.Refused, err)
			assert.ErrorContains(f, err, want)
		})
	}

	run(t, "are not hammered", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.Password = "changed" })
		for range 50 {
			requireKind(f, openstack.Refused, f.read())
		}
		assert.Equal(f, 1, f.cloud.Count(logins))

		f.cloud.Configure(func(s *simcloud.Settings) { s.Password = simcloud.Password })
		time.Sleep(2 * time.Second)
		require.NoError(f, f.read())
	})
}

func TestExpiredToken(t *testing.T) {
	run(t, "costs all callers one login", func(f *fixture) {
		require.NoError(f, f.read())
		f.cloud.Configure(func(s *simcloud.Settings) { s.Latency = time.Second })
		f.cloud.RevokeTokens()
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { assert.NoError(f, f.read()) })
		}
		wg.Wait()
		assert.Equal(f, 2, f.cloud.Count(logins))
	})
	run(t, "does not loop if Nova refuses every token", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: reads, Status: http.StatusUnauthorized})
		requireKind(f, openstack.Refused, f.read())
		assert.Equal(f, 2, f.cloud.Count(reads))
		assert.Equal(f, 2, f.cloud.Count(logins))
	})
}

func TestTimeouts(t *testing.T) {
	for _, path := range []string{logins, reads} {
		run(t, path, func(f *fixture) {
			f.configure("[Metadata]\nrequest-timeout=7s")
			f.cloud.Inject(simcloud.Fault{Path: path, Hangs: true})
			start := time.Now()
			err := f.read()
			requireKind(f, openstack.Unreachable, err)
			require.ErrorContains(f, err, "timed out after 7s")
			assert.Equal(f, 7*time.Second, time.Since(start))
		})
	}
	run(t, "a login that hangs does not outlast the outage", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: logins, Hangs: true, Times: 1})
		ctx, cancel := context.WithTimeout(f.Context(), 11*time.Second)
		defer cancel()
		_, err := f.client.Location(ctx)
		require.ErrorIs(f, err, context.DeadlineExceeded)
		require.NoError(f, f.read())

		time.Sleep(time.Minute)
		require.NoError(f, f.read())
		assert.Equal(f, 2, f.cloud.Count(logins), "the first login's timeout must not undo the second")
	})
}

func TestRetries(t *testing.T) {
	for name, fault := range map[string]simcloud.Fault{
		"5xx":       {Path: reads, Status: http.StatusBadGateway},
		"truncated": {Path: reads, Truncates: true},
	} {
		run(t, name+" twice", func(f *fixture) {
			fault.Times = 2
			f.cloud.Inject(fault)
			require.NoError(f, f.read())
		})
		run(t, name+" for good", func(f *fixture) {
			fault.Times = 0
			f.cloud.Inject(fault)
			requireKind(f, openstack.Unreachable, f.read())
			assert.Equal(f, 3, f.cloud.Count(reads))
		})
	}
	run(t, "are jittered", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: reads, Status: http.StatusInternalServerError})
		durations := map[time.Duration]bool{}
		for range 5 {
			start := time.Now()
			require.Error(f, f.read())
			durations[time.Since(start)] = true
		}
		assert.Greater(f, len(durations), 1)
	})
	run(t, "not for a POST", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: logins, Status: http.StatusServiceUnavailable})
		requireKind(f, openstack.Unreachable, f.read())
		assert.Equal(f, 1, f.cloud.Count(logins))
	})
}

func TestRetryAfter(t *testing.T) {
	throttle := func(f *fixture, header http.Header) {
		f.cloud.Inject(simcloud.Fault{Path: reads, Status: http.StatusTooManyRequests, Header: header, Times: 1})
	}
	for name, header := range map[string]http.Header{
		"in seconds": {"Retry-After": {"5"}},
		"as a date":  {"Retry-After": {"Fri, 01 Jan 2021 00:00:05 GMT"}, "Date": {"Fri, 01 Jan 2021 00:00:00 GMT"}},
	} {
		run(t, name, func(f *fixture) {
			throttle(f, header)
			start := time.Now()
			require.NoError(f, f.read())
			assert.Equal(f, 5*time.Second, time.Since(start))
		})
	}
	run(t, "a long one binds every caller", func(f *fixture) {
		throttle(f, http.Header{"Retry-After": {"120"}})
		require.ErrorContains(f, f.read(), "slow down")
		time.Sleep(time.Minute)
		require.ErrorContains(f, f.read(), "slow down")
		assert.Equal(f, 1, f.cloud.Count(reads))
		time.Sleep(time.Minute)
		require.NoError(f, f.read())
	})
}

func TestRateLimit(t *testing.T) {
	run(t, "20 a second after a burst of 50", func(f *fixture) {
		start := time.Now()
		for range 249 {
			require.NoError(f, f.read())
		}
		assert.InDelta(f, 10, time.Since(start).Seconds(), 0.1)
	})
}

func TestOnlyNovasOwnAnswerIsNotFound(t *testing.T) {
	run(t, "Nova", func(f *fixture) {
		f.cloud.Delete(f.server.ID)
		requireKind(f, openstack.NotFound, f.read())
	})
	for name, fault := range map[string]simcloud.Fault{
		"proxy":            {Path: reads, Status: http.StatusNotFound, Body: simcloud.ProxyPage},
		"Keystone's body":  {Path: reads, Status: http.StatusNotFound, Body: simcloud.KeystoneNotFound},
		"proxy at login":   {Path: logins, Status: http.StatusNotFound, Body: simcloud.ProxyPage},
		"200 with a page":  {Path: reads, Status: http.StatusOK, Body: simcloud.ProxyPage},
		"200 with choices": {Path: reads, Status: http.StatusOK, Body: `{"choices": []}`},
	} {
		run(t, name, func(f *fixture) {
			f.cloud.Inject(fault)
			requireKind(f, openstack.Unreachable, f.read())
			_, err := f.list(openstack.ServerFilter{})
			requireKind(f, openstack.Unreachable, err)
		})
	}
}

func TestErrorsHoldNoSecretsAndNoControlCharacters(t *testing.T) {
	echo := `{"error": {"message": "bad \u001b[2J\n` + simcloud.Password + `"}}`
	for _, fault := range []simcloud.Fault{
		{Path: logins, Status: http.StatusBadRequest, Body: echo},
		{Path: logins, Status: http.StatusUnauthorized, Body: echo},
		{Path: logins, Status: http.StatusBadGateway, Body: "<pre>" + simcloud.Password + "</pre>"},
		{Path: reads, Status: http.StatusInternalServerError, Body: echo},
	} {
		run(t, http.StatusText(fault.Status), func(f *fixture) {
			f.configure("auth-url=http://basic:" + simcloud.Password + "@127.0.0.1/identity/v3")
			f.cloud.Inject(fault)
			err := f.read()
			require.ErrorContains(f, err, http.StatusText(fault.Status))
			assert.NotContains(f, err.Error(), simcloud.Password)
			assert.False(f, strings.ContainsAny(err.Error(), "\x1b\n"), "%q", err)
		})
	}
	run(t, "a login does not follow a redirect to another host", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: logins, Times: 1, Status: http.StatusTemporaryRedirect,
			Header: http.Header{"Location": {"http://127.0.0.2/identity/v3/auth/tokens"}}})
		require.ErrorContains(f, f.read(), "redirected the credentials")
		assert.Equal(f, 1, f.cloud.Count(logins))
	})
}

func TestCatalog(t *testing.T) {
	run(t, "names what it offers", func(f *fixture) {
		f.configure("region=Elsewhere")
		err := f.read()
		requireKind(f, openstack.NoEndpoint, err)
		assert.ErrorContains(f, err, `no public compute endpoint in region "Elsewhere", only ["internal in RegionOne" "public in RegionOne" "public in RegionTwo"]`)
	})
	run(t, "that cannot be read again costs no working token", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.Services = []string{"compute"} })
		require.NoError(f, f.read())
		f.cloud.Inject(simcloud.Fault{Path: logins, Status: http.StatusServiceUnavailable})
		_, err := f.client.Extensions(f.Context())
		require.Error(f, err)
		time.Sleep(2 * time.Minute)
		_, err = f.client.Extensions(f.Context())
		require.Error(f, err)
		require.Greater(f, f.cloud.Count(logins), 1)
		require.NoError(f, f.read())
	})
	run(t, "in a new order moves the client to no other region", func(f *fixture) {
		f.configure("region=")
		require.NoError(f, f.read())
		f.cloud.Configure(func(s *simcloud.Settings) { s.ReversesCatalog = true })
		f.cloud.RevokeTokens()
		require.NoError(f, f.read())
	})
	run(t, "is read again when a service is missing", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.Services = []string{"network"} })
		requireKind(f, openstack.NoEndpoint, f.read())
		f.cloud.Configure(func(s *simcloud.Settings) { s.Services = []string{"compute"} })
		require.NoError(f, f.read())
	})
}

func TestUserAgent(t *testing.T) {
	run(t, "last flag first", func(f *fixture) {
		f.configure("", "one/1", "two/2,x")
		require.NoError(f, f.read())
		for _, request := range f.cloud.Requests() {
			assert.Regexp(f, `^two/2,x one/1 openstack-cloud-controller-manager/\S+ gophercloud/v2\S+$`, request.UserAgent)
		}
	})
}

func TestLists(t *testing.T) {
	run(t, "are read to the last page", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) {
			s.PageSize = 2
			s.NeutronPageSize = 1
		})
		ids := []string{f.server.ID}
		for _, name := range []string{"b", "c", "d"} {
			ids = append(ids, f.cloud.Boot(simcloud.Server{Name: name}).ID)
		}
		names, err := f.list(openstack.ServerFilter{})
		require.NoError(f, err)
		assert.Equal(f, []string{"d", "c", "b", "a"}, names)
		ports, err := f.client.PortsOfServers(f.Context(), ids[1:])
		require.NoError(f, err)
		assert.Len(f, ports, 3)
	})
	run(t, "end when paging goes round in a circle", func(f *fixture) {
		f.cloud.Inject(simcloud.Fault{Path: reads, Status: http.StatusOK, Body: `{"servers": [{"id": "x"}], "servers_links": [{"rel": "next"}]}`})
		_, err := f.list(openstack.ServerFilter{})
		requireKind(f, openstack.Unreachable, err)
	})
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		run(t, "of changes go by the cloud's clock, off by "+skew.String(), func(f *fixture) {
			f.cloud.Configure(func(s *simcloud.Settings) { s.ClockSkew = skew })
			f.cloud.Update(f.server.ID, func(*simcloud.Server) {})
			require.NoError(f, f.read())
			time.Sleep(time.Minute)
			since := time.Now()
			f.cloud.Boot(simcloud.Server{Name: "new"})
			names, err := f.list(openstack.ServerFilter{ChangedSince: since})
			require.NoError(f, err)
			assert.Equal(f, []string{"new"}, names)
		})
	}
}

func TestServerKeepsTheOrderOfItsInterfaces(t *testing.T) {
	run(t, "z before a", func(f *fixture) {
		booted := f.cloud.Boot(simcloud.Server{Name: "b", AccessIPv6: "2001:DB8::1", Metadata: map[string]string{"hostname": "h"}, Ports: []simcloud.Port{
			{Network: "z", IPs: []string{"10.0.0.5"}, FloatingIP: "203.0.113.9"}, {Network: "a", IPs: []string{"10.1.0.7"}},
		}})
		got, err := f.client.Server(f.Context(), booted.ID)
		require.NoError(f, err)
		ip := netip.MustParseAddr
		assert.Equal(f, openstack.Server{
			ID: booted.ID, Name: "b", ProjectID: simcloud.ProjectID, Status: "ACTIVE", PowerState: 1, LaunchedAt: booted.Launched.UTC(), UpdatedAt: booted.Updated.UTC(),
			HostID: booted.HostID(), Zone: "az1", FlavorID: "1",
			Hostname: "h", AccessIPs: []netip.Addr{ip("2001:db8::1")},
			Addresses: []openstack.Address{
				{Network: "z", IP: ip("10.0.0.5")}, {Network: "z", IP: ip("203.0.113.9"), IsFloating: true}, {Network: "a", IP: ip("10.1.0.7")},
			},
		}, got)
	})
}
