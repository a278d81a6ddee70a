// Package contract states what the controller relies on in OpenStack, in plain
// HTTP. The same tests run against the simulator and against the lab.
package contract

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cloud is what differs between the two: where it is, and how to set a scene.
type cloud interface {
	account() (authURL, password, appCredID string)
	networks() networks
	boot(name string) (id string)
	// bootWired boots a server on "private" and then "a-net", with a trunk to "vlan".
	bootWired(name string) (id string)
	// bootWithDeletedFlavor gives the flavor the extra spec team=db.
	bootWithDeletedFlavor(name, flavorName string) (id string)
	addBareMetalFlavor(name string) (id string)
	addFloatingIP(id string)
	// migrate moves a server to compute3 or compute4, whose zones are az2 and az3.
	migrate(id, host string)
	// rebuild ends as an evacuation does, which needs a dead host.
	rebuild(id string)
	stop(id string)
	shelve(id string)
	remove(id string)
	cellDown() (restore func())
}

type reply struct {
	status int
	header http.Header
	body   string
}

// client sends even the longest URL in one write. Neutron answers 414 and hangs
// up once it has read 8 KiB, so a further write could fail before the answer is read.
var client = &http.Client{Transport: &http.Transport{WriteBufferSize: 16 << 10}}

func send(t *testing.T, method, target, body string, header http.Header) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = header
	response, err := client.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(content)}
}

func decode[T any](t *testing.T, r reply, status int) (value T) {
	t.Helper()
	require.Equal(t, status, r.status, r.body)
	require.NoError(t, json.Unmarshal([]byte(r.body), &value), r.body)
	return value
}

// fault requires an error in the services' format, and returns its name.
func fault(t *testing.T, r reply, status int) string {
	t.Helper()
	faults := decode[map[string]struct{ Message string }](t, r, status)
	require.Len(t, faults, 1)
	for name, f := range faults {
		require.NotEmpty(t, f.Message)
		return name
	}
	return ""
}

type session struct {
	token, projectID, nova, neutron, octavia, barbican string
}

func login(t *testing.T, authURL, auth string) reply {
	t.Helper()
	return send(t, http.MethodPost, authURL+"/auth/tokens", `{"auth": {`+auth+`}}`, http.Header{"Content-Type": {"application/json"}})
}

func passwordOf(user, password string) string {
	return fmt.Sprintf(`"identity": {"methods": ["password"], "password": {"user": {"name": %q, "domain": {"id": "default"}, "password": %q}}}`, user, password)
}

func scopeOf(project string) string {
	return fmt.Sprintf(`, "scope": {"project": {"name": %q, "domain": {"name": "Default"}}}`, project)
}

func sessionOf(t *testing.T, r reply) session {
	t.Helper()
	token := decode[struct {
		Token struct {
			Project struct{ ID string }
			Catalog []struct {
				Type      string
				Endpoints []struct{ Interface, Region, URL string }
			}
		}
	}](t, r, http.StatusCreated).Token
	urls := map[string]string{}
	for _, service := range token.Catalog {
		for _, e := range service.Endpoints {
			if e.Interface == "public" && e.Region == "RegionOne" {
				urls[service.Type] = e.URL
			}
		}
	}
	return session{r.header.Get("X-Subject-Token"), token.Project.ID, urls["compute"], urls["network"], urls["load-balancer"], urls["key-manager"]}
}

func (s session) get(t *testing.T, target, microversion string) reply {
	t.Helper()
	header := http.Header{"X-Auth-Token": {s.token}}
	if microversion != "" {
		header.Set("X-OpenStack-Nova-API-Version", microversion)
	}
	return send(t, http.MethodGet, target, "", header)
}

type server struct {
	ID, Name, Status, HostID string
	Updated                  time.Time
	TenantID                 string  `json:"tenant_id"`
	Zone                     string  `json:"OS-EXT-AZ:availability_zone"`
	TaskState                *string `json:"OS-EXT-STS:task_state"`
	PowerState               int     `json:"OS-EXT-STS:power_state"`
	LaunchedAt               string  `json:"OS-SRV-USG:launched_at"`
	Flavor                   flavor
	Addresses                json.RawMessage
}

type flavor struct {
	ID           string
	OriginalName string            `json:"original_name"`
	ExtraSpecs   map[string]string `json:"extra_specs"`
}

type link struct{ Rel, Href string }

type serverList struct {
	Servers []server
	Links   []link `json:"servers_links"`
}

func (l serverList) ids() (ids []string) {
	for _, s := range l.Servers {
		ids = append(ids, s.ID)
	}
	return ids
}

func (s session) show(t *testing.T, id, microversion string) server {
	t.Helper()
	return decode[struct{ Server server }](t, s.get(t, s.nova+"/servers/"+id, microversion), http.StatusOK).Server
}

func (s session) list(t *testing.T, query url.Values) serverList {
	t.Helper()
	return decode[serverList](t, s.get(t, s.nova+"/servers/detail?"+query.Encode(), ""), http.StatusOK)
}

// changes returns a function that lists the changes from now on.
func (s session) changes(t *testing.T) func() serverList {
	t.Helper()
	time.Sleep(1100 * time.Millisecond) // Timestamps are in whole seconds.
	date, err := http.ParseTime(s.get(t, s.nova+"/flavors/1", "").header.Get("Date"))
	require.NoError(t, err)
	return func() serverList { return s.list(t, url.Values{"changes-since": {date.Format(time.RFC3339)}}) }
}

func logInAsDemo(t *testing.T, c cloud) session {
	t.Helper()
	authURL, password, _ := c.account()
	return sessionOf(t, login(t, authURL, passwordOf("demo", password)+scopeOf("demo")))
}

func verify(t *testing.T, c cloud, prefix string) {
	t.Helper()
	authURL, password, _ := c.account()
	demo := logInAsDemo(t, c)
	other := sessionOf(t, login(t, authURL, passwordOf("other", password)+scopeOf("other")))
	one := c.boot(prefix + "-1")
	ten := c.boot(prefix + "-10")
	dotted := c.boot(strings.ToUpper(prefix) + "_1.example")

	t.Run("Keystone", func(t *testing.T) { verifyKeystone(t, c, demo) })
	t.Run("name filter", func(t *testing.T) {
		named := func(pattern string) []string { return demo.list(t, url.Values{"name": {pattern}}).ids() }
		assert.Equal(t, []string{ten, one}, named(prefix+"-1"), "unanchored, newest first")
		assert.Equal(t, []string{one}, named("^"+strings.ToUpper(prefix)+"-1$"))
		assert.Equal(t, []string{dotted, one}, named("^"+prefix+"[-_. ][1]([.].*)?$"))
		assert.Equal(t, []string{dotted, ten, one}, named("^"+prefix+"[-_. ][1][0]{0,1}([.].*)?$"))
		assert.Empty(t, named("^"+prefix+"-1$|^"+prefix+"-10$"), "no alternation")
		assert.Equal(t, "badRequest", fault(t, demo.get(t, demo.nova+"/servers/detail?name=(", ""), http.StatusBadRequest))
		assert.Len(t, demo.list(t, url.Values{"name": {prefix}, "uuid": {one}}).Servers, 3, "a tenant cannot filter by ID")
	})
	t.Run("paging", func(t *testing.T) {
		first := demo.list(t, url.Values{"name": {prefix}, "limit": {"2"}})
		assert.Equal(t, []string{dotted, ten}, first.ids())
		require.Len(t, first.Links, 1)
		assert.Equal(t, "next", first.Links[0].Rel)
		rest := demo.list(t, url.Values{"name": {prefix}, "limit": {"2"}, "marker": {ten}})
		assert.Equal(t, []string{one}, rest.ids())
		assert.Empty(t, rest.Links)
		assert.NotEmpty(t, demo.list(t, url.Values{"name": {prefix}, "limit": {"3"}}).Links, "a full page has a link")
		assert.Equal(t, "badRequest", fault(t, demo.get(t, demo.nova+"/servers/detail?marker=unknown", ""), http.StatusBadRequest))
	})
	t.Run("not there", func(t *testing.T) {
		assert.Equal(t, "itemNotFound", fault(t, demo.get(t, demo.nova+"/servers/no-uuid", ""), http.StatusNotFound))
		assert.Equal(t, "itemNotFound", fault(t, other.get(t, other.nova+"/servers/"+one, ""), http.StatusNotFound))
		assert.Empty(t, other.list(t, url.Values{"name": {prefix}}).Servers)
		wrongPath := demo.get(t, demo.nova+"/nowhere/x", "")
		assert.Equal(t, http.StatusNotFound, wrongPath.status)
		assert.False(t, json.Valid([]byte(wrongPath.body)), "HTML or plain text, by the Accept header")
		assert.Equal(t, "NeutronError", fault(t, demo.get(t, demo.neutron+"/v2.0/servers/"+one, ""), http.StatusNotFound))
	})
	t.Run("flavors", func(t *testing.T) {
		id := c.bootWithDeletedFlavor("flavored", prefix+" flavor")
		old := demo.show(t, id, "").Flavor
		recent := demo.show(t, id, "2.47").Flavor
		assert.Empty(t, old.OriginalName)
		assert.Equal(t, "itemNotFound", fault(t, demo.get(t, demo.nova+"/flavors/"+old.ID, ""), http.StatusNotFound))
		assert.Equal(t, prefix+" flavor", recent.OriginalName)
		assert.Empty(t, recent.ID)
		assert.Equal(t, map[string]string{"team": "db"}, recent.ExtraSpecs)
		assert.Equal(t, "m1.small", decode[struct{ Flavor struct{ Name string } }](t, demo.get(t, demo.nova+"/flavors/1", ""), http.StatusOK).Flavor.Name)
		fault(t, demo.get(t, demo.nova+"/servers/"+id, "2.999"), http.StatusNotAcceptable)
	})
	t.Run("extra specs", func(t *testing.T) {
		specsOf := func(id, microversion string) map[string]string {
			return decode[struct{ Flavor flavor }](t, demo.get(t, demo.nova+"/flavors/"+id, microversion), http.StatusOK).Flavor.ExtraSpecs
		}
		metal := c.addBareMetalFlavor(prefix + "-metal")
		want := map[string]string{"resources:CUSTOM_GOLD": "1", "resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}
		assert.Equal(t, want, specsOf(metal, "2.61"))
		assert.Nil(t, specsOf(metal, "2.60"))
		assert.Equal(t, map[string]string{}, specsOf("1", "2.61"), "empty, and not left out")
		assert.Equal(t, want, decode[flavor](t, demo.get(t, demo.nova+"/flavors/"+metal+"/os-extra_specs", ""), http.StatusOK).ExtraSpecs)
	})
	t.Run("launch time", func(t *testing.T) {
		launchedAt := func() time.Time {
			at, err := time.Parse("2006-01-02T15:04:05", demo.show(t, ten, "").LaunchedAt)
			require.NoError(t, err)
			return at
		}
		before := launchedAt()
		time.Sleep(1100 * time.Millisecond)
		c.rebuild(ten)
		assert.Greater(t, launchedAt(), before)
		assert.WithinDuration(t, time.Now(), launchedAt(), 10*time.Minute, "it is in UTC")
	})
	t.Run("addresses", func(t *testing.T) { verifyAddresses(t, c, demo) })
	t.Run("ports", func(t *testing.T) { verifyPorts(t, demo, ten, prefix) })
	t.Run("routes", func(t *testing.T) { verifyRoutes(t, demo, c.networks()) })
	t.Run("Octavia", func(t *testing.T) { verifyOctavia(t, demo, other, c.networks(), prefix) })
	t.Run("backup members", func(t *testing.T) { verifyBackupMembers(t, demo, c.networks()) })
	t.Run("change feed", func(t *testing.T) {
		c.migrate(one, "compute3")
		changes := demo.changes(t)
		assert.Empty(t, changes().Servers)
		c.migrate(one, "compute4")
		c.stop(ten)
		c.shelve(dotted)
		changed := changes().Servers
		require.Len(t, changed, 3)
		assert.Equal(t, []string{"SHELVED_OFFLOADED", "", ""}, []string{changed[0].Status, changed[0].HostID, changed[0].Zone})
		assert.Equal(t, "SHUTOFF", changed[1].Status)
		assert.Equal(t, []int{4, 1}, []int{changed[1].PowerState, changed[2].PowerState})
		assert.Equal(t, []*string{nil, nil, nil}, []*string{changed[0].TaskState, changed[1].TaskState, changed[2].TaskState})
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum224([]byte(demo.projectID+"compute4"))), changed[2].HostID)
		assert.Equal(t, []string{"az3", demo.projectID}, []string{changed[2].Zone, changed[2].TenantID})

		changes = demo.changes(t)
		c.remove(ten)
		changed = changes().Servers
		require.Len(t, changed, 1)
		assert.Equal(t, []string{ten, "DELETED", "{}"}, []string{changed[0].ID, changed[0].Status, string(changed[0].Addresses)})
		assert.Equal(t, "itemNotFound", fault(t, demo.get(t, demo.nova+"/servers/"+ten, ""), http.StatusNotFound))
		assert.Equal(t, []string{dotted, one}, demo.list(t, url.Values{"name": {prefix}}).ids())
		assert.Equal(t, []string{one}, demo.list(t, url.Values{"name": {prefix}, "marker": {ten}}).ids(), "a deleted marker works")
	})
	t.Run("cell down", func(t *testing.T) {
		defer c.cellDown()()
		assert.Equal(t, "computeFault", fault(t, demo.get(t, demo.nova+"/servers/"+one, ""), http.StatusInternalServerError))
		stub := demo.show(t, one, "2.69")
		assert.Equal(t, []string{"UNKNOWN", "", ""}, []string{stub.Status, stub.Name, stub.HostID})
		assert.Empty(t, demo.list(t, url.Values{"name": {prefix}}).Servers, "silently missing")
		assert.NotContains(t, demo.list(t, url.Values{"changes-since": {"2000-01-01T00:00:00Z"}}).ids(), one)
	})
}

func verifyKeystone(t *testing.T, c cloud, demo session) {
	t.Helper()
	authURL, password, appCredID := c.account()
	assert.True(t, strings.HasSuffix(demo.nova, "/v2.1") && !strings.Contains(demo.neutron, "/v2.0"))
	assert.Equal(t, "error", fault(t, login(t, authURL, passwordOf("demo", "wrong")+scopeOf("demo")), http.StatusUnauthorized))
	fault(t, login(t, authURL, passwordOf("demo", password)+scopeOf("other")), http.StatusUnauthorized)
	assert.Empty(t, sessionOf(t, login(t, authURL, passwordOf("demo", password))).projectID, "no scope, no project")

	appCred := func(id string) string {
		return fmt.Sprintf(`"identity": {"methods": ["application_credential"], "application_credential": {"id": %q, "secret": %q}}`, id, password)
	}
	assert.Equal(t, demo.projectID, sessionOf(t, login(t, authURL, appCred(appCredID))).projectID)
	fault(t, login(t, authURL, appCred(appCredID)+scopeOf("demo")), http.StatusUnauthorized)
	assert.Equal(t, "error", fault(t, login(t, authURL, appCred("unknown")), http.StatusNotFound))

	token := func(id string) string {
		return fmt.Sprintf(`"identity": {"methods": ["token"], "token": {"id": %q}}`, id) + scopeOf("demo")
	}
	assert.Equal(t, demo.projectID, sessionOf(t, login(t, authURL, token(demo.token))).projectID)
	fault(t, login(t, authURL, token("junk")), http.StatusNotFound)
	assert.Equal(t, "error", fault(t, session{token: "junk"}.get(t, demo.nova+"/servers/detail", ""), http.StatusUnauthorized))
	assert.Equal(t, http.StatusMultipleChoices, send(t, http.MethodGet, strings.TrimSuffix(authURL, "v3"), "", http.Header{}).status)
}

type portList struct {
	Ports []struct {
		ID, Status string
		DeviceID   string `json:"device_id"`
		NetworkID  string `json:"network_id"`
		FixedIPs   []struct {
			IP string `json:"ip_address"`
		} `json:"fixed_ips"`
		Trunk struct {
			Subports []struct {
				PortID string `json:"port_id"`
			} `json:"sub_ports"`
		} `json:"trunk_details"`
	}
	Links []link `json:"ports_links"`
}

func verifyAddresses(t *testing.T, c cloud, demo session) {
	t.Helper()
	ports := func(query url.Values) portList {
		return decode[portList](t, demo.get(t, demo.neutron+"/v2.0/ports?"+query.Encode(), ""), http.StatusOK)
	}
	id := c.bootWired("wired")
	changes := demo.changes(t)
	c.addFloatingIP(id)
	assert.Empty(t, changes().Servers, "the feed omits floating IPs")
	addresses := string(demo.show(t, id, "").Addresses)
	assert.Regexp(t, `^\{"private": ?\[.*"OS-EXT-IPS:type": ?"floating".*\], ?"a-net"`, addresses, "interface order")
	assert.NotContains(t, addresses, "vlan")

	ids := []string{id}
	for len(ids) < 100 {
		ids = append(ids, fmt.Sprintf("00000000-0000-0000-0000-%012d", len(ids)))
	}
	attached := ports(url.Values{"device_id": ids, "fields": {"id", "status", "fixed_ips", "trunk_details"}})
	require.Len(t, attached.Ports, 2)
	assert.Empty(t, attached.Links)
	var subportIDs []string
	for _, port := range attached.Ports {
		assert.Equal(t, "ACTIVE", port.Status)
		assert.Empty(t, port.DeviceID, "only the fields asked for")
		assert.Contains(t, addresses, port.FixedIPs[0].IP)
		for _, subport := range port.Trunk.Subports {
			subportIDs = append(subportIDs, subport.PortID)
		}
	}
	require.Len(t, subportIDs, 1)
	subport := ports(url.Values{"id": subportIDs}).Ports[0]
	assert.Empty(t, subport.DeviceID)
	networks := decode[struct{ Networks []struct{ Name string } }](t, demo.get(t, demo.neutron+"/v2.0/networks?id="+subport.NetworkID, ""), http.StatusOK)
	assert.Equal(t, []struct{ Name string }{{"vlan"}}, networks.Networks)

	first := ports(url.Values{"device_id": {id}, "limit": {"1"}})
	assert.Equal(t, "next", first.Links[0].Rel)
	second := ports(url.Values{"device_id": {id}, "limit": {"1"}, "marker": {first.Ports[0].ID}})
	assert.ElementsMatch(t, []string{attached.Ports[0].ID, attached.Ports[1].ID}, []string{first.Ports[0].ID, second.Ports[0].ID})

	tooMany := url.Values{"device_id": append(ids, ids...)}
	assert.Equal(t, http.StatusRequestURITooLong, demo.get(t, demo.neutron+"/v2.0/ports?"+tooMany.Encode(), "").status)
	assert.Equal(t, "NeutronError", fault(t, demo.get(t, demo.neutron+"/v2.0/ports?bogus=1", ""), http.StatusBadRequest))
}
