package contract

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type object = simcloud.Object

// networks are those that both clouds start with.
type networks struct{ subnetID, publicID, routerID string }

// api sends JSON to one service, for one test.
type api struct {
	*testing.T

	token, base string
}

func (a api) try(method, path, body string, args ...any) reply {
	a.Helper()
	return send(a.T, method, a.base+path, fmt.Sprintf(body, args...), http.Header{"X-Auth-Token": {a.token}, "Content-Type": {"application/json"}, "Accept": {"application/json"}})
}

// do requires a status, and returns the one object in the answer, if there is one.
func (a api) do(status int, method, path, body string, args ...any) object {
	a.Helper()
	r := a.try(method, path, body, args...)
	require.Equal(a, status, r.status, r.body)
	if strings.HasPrefix(r.body, "{") {
		for _, value := range decode[map[string]any](a.T, r, status) {
			if o, ok := value.(object); ok {
				return o
			}
		}
	}
	return nil
}

func (a api) ids(path, key string) []string {
	a.Helper()
	return simcloud.Texts(decode[object](a.T, a.try(http.MethodGet, path, ""), http.StatusOK), key, "id")
}

func (a api) octaviaFault(status int, method, path, body string, args ...any) string {
	a.Helper()
	fault := decode[struct{ Faultcode, Faultstring string }](a.T, a.try(method, path, body, args...), status)
	assert.Equal(a, "Client", fault.Faultcode)
	return fault.Faultstring
}

func idOf(o object) string { return simcloud.Text(o, "id") }

const nobody = "00000000-0000-0000-0000-000000000000"

func verifyOctavia(t *testing.T, demo, other session, nets networks, tag string) {
	t.Helper()
	lbaas := api{t, demo.token, demo.octavia + "/v2.0/lbaas/"}
	neutron := api{t, demo.token, demo.neutron + "/v2.0/"}
	assert.Contains(t, api{t, demo.token, demo.octavia}.ids("/", "versions"), "v2.26")
	assert.Equal(t, "Load Balancer "+nobody+" not found.", lbaas.octaviaFault(404, http.MethodGet, "loadbalancers/"+nobody, ""))
	assert.NotContains(t, lbaas.try(http.MethodGet, "nothing/"+nobody, "").body, nobody+" not found")
	assert.Contains(t, api{t, demo.token, demo.barbican}.try(http.MethodGet, "/v1/secrets/"+nobody, "").body, `"title"`)

	lb := lbaas.do(201, http.MethodPost, "loadbalancers", `{"loadbalancer": {"vip_subnet_id": %q, "name": %[2]q, "tags": [%[2]q]}}`, nets.subnetID, tag)
	self := "loadbalancers/" + idOf(lb)
	made := loadBalancer{lbaas, idOf(lb)}
	settle, change := made.await, made.change
	const listener = `{"listener": {"loadbalancer_id": %q, "protocol": %q, "protocol_port": 80, "allowed_cidrs": [%s]}}`
	assert.Contains(t, lbaas.octaviaFault(409, http.MethodPost, "listeners", listener, idOf(lb), "TCP", ""), "is immutable")
	assert.Regexp(t, "^Invalid state PENDING_CREATE", lbaas.octaviaFault(409, http.MethodDelete, self+"?cascade=true", ""))
	settle(200, `"ACTIVE"`)
	api{t, other.token, lbaas.base}.do(403, http.MethodGet, self, "")
	assert.Equal(t, []string{idOf(lb)}, lbaas.ids("loadbalancers?project_id="+demo.projectID+"&tags-any=absent,"+tag, "loadbalancers"))
	assert.Equal(t, []string{idOf(lb)}, lbaas.ids("loadbalancers?project_id="+demo.projectID+"&name="+tag, "loadbalancers"))
	assert.Empty(t, change(200, http.MethodPut, self, `{"loadbalancer": {"tags": []}}`)["tags"])

	lbaas.octaviaFault(400, http.MethodPost, "listeners", listener, idOf(lb), "TCP", `"2001:db8::/32"`)
	tcp := change(201, http.MethodPost, "listeners", listener, idOf(lb), "TCP", `"192.0.2.0/24"`)
	assert.Subset(t, tcp, object{"connection_limit": -1.0, "timeout_client_data": 50000.0, "loadbalancers": []any{object{"id": lb["id"]}}})
	assert.Regexp(t, "^Another Listener", lbaas.octaviaFault(409, http.MethodPost, "listeners", listener, idOf(lb), "HTTP", ""))
	assert.Equal(t, []string{idOf(tcp)}, lbaas.ids("listeners?loadbalancer_id="+idOf(lb), "listeners"))

	pool := "pools/" + idOf(change(201, http.MethodPost, "pools", `{"pool": {"listener_id": %q, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, idOf(tcp)))
	const member = `{"address": "10.0.0.%d", "protocol_port": 1}`
	change(202, http.MethodPut, pool+"/members", `{"members": [`+member+`]}`, 5)
	kept := lbaas.ids(pool+"/members", "members")
	change(202, http.MethodPut, pool+"/members", `{"members": [`+member+`,`+member+`]}`, 5, 6)
	assert.Subset(t, lbaas.ids(pool+"/members", "members"), kept)
	assert.ElementsMatch(t, lbaas.ids(pool+"/members", "members"), simcloud.Texts(lbaas.do(200, http.MethodGet, pool, ""), "members", "id"))
	updatedAt := lbaas.do(200, http.MethodGet, self, "")["updated_at"]
	time.Sleep(time.Second) // Octavia's times are in whole seconds.
	change(200, http.MethodPut, pool+"/members/"+kept[0], `{"member": {"weight": 2}}`)
	assert.NotEqual(t, updatedAt, lbaas.do(200, http.MethodGet, self, "")["updated_at"], "a write to a member shows in its load balancer")
	monitor := change(201, http.MethodPost, "healthmonitors", `{"healthmonitor": {"pool_id": %q, "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1}}`, pool[6:])
	change(204, http.MethodDelete, pool, "")
	lbaas.octaviaFault(404, http.MethodGet, "healthmonitors/"+idOf(monitor), "")
	assert.Nil(t, lbaas.do(200, http.MethodGet, "listeners/"+idOf(tcp), "")["default_pool_id"])

	const floating = `{"floatingip": {"floating_network_id": %q, %s}}`
	onVIP := fmt.Sprintf(`"port_id": %q, "fixed_ip_address": %q`, lb["vip_port_id"], lb["vip_address"])
	neutron.do(403, http.MethodPost, "floatingips", floating, nets.publicID, `"floating_ip_address": "203.0.113.250"`)
	ip := "floatingips/" + idOf(neutron.do(201, http.MethodPost, "floatingips", floating, nets.publicID, onVIP))
	neutron.do(409, http.MethodPost, "floatingips", floating, nets.publicID, onVIP)
	attached := neutron.do(200, http.MethodGet, ip, "")
	for filter, absent := range map[string]string{"port_id": nobody, "floating_ip_address": "192.0.2.1"} {
		query := url.Values{filter: {absent, simcloud.Text(attached, filter)}}
		assert.Equal(t, []string{idOf(attached)}, neutron.ids("floatingips?"+query.Encode(), "floatingips"), filter)
		assert.Empty(t, neutron.ids("floatingips?"+filter+"="+absent, "floatingips"), filter)
	}
	assert.Contains(t, lbaas.octaviaFault(400, http.MethodDelete, self, ""), "has children")
	lbaas.do(204, http.MethodDelete, self+"?cascade=true", "")
	settle(404, "not found")
	assert.Nil(t, neutron.do(200, http.MethodGet, ip, "")["port_id"], "it is detached, and not released")
	neutron.do(204, http.MethodDelete, ip, "")
	assert.Equal(t, "FloatingIPNotFound", neutron.do(404, http.MethodDelete, ip, "")["type"])
}

func verifyPorts(t *testing.T, demo session, serverID, tag string) {
	t.Helper()
	neutron := api{t, demo.token, demo.neutron + "/v2.0/"}
	only := neutron.ids("ports?device_id="+serverID, "ports")
	self := "ports/" + only[0]
	port := neutron.do(200, http.MethodGet, self, "")
	byAddress := url.Values{"fixed_ips": {"ip_address=192.0.2.1", "ip_address=" + simcloud.Texts(port, "fixed_ips", "ip_address")[0]}}
	assert.Equal(t, only, neutron.ids("ports?"+byAddress.Encode(), "ports"))
	byOwner := url.Values{"device_owner": {"network:absent", simcloud.Text(port, "device_owner")}}
	assert.Contains(t, neutron.ids("ports?"+byOwner.Encode(), "ports"), only[0])
	assert.Empty(t, neutron.ids("ports?device_owner=network:absent", "ports"))

	neutron.do(201, http.MethodPut, self+"/tags/"+tag, "")
	assert.Equal(t, only, neutron.ids("ports?tags-any=absent,"+tag, "ports"))
	neutron.do(204, http.MethodDelete, self+"/tags/"+tag, "")
	assert.Equal(t, "TagNotFound", neutron.do(404, http.MethodDelete, self+"/tags/"+tag, "")["type"])
	stale := send(t, http.MethodPut, neutron.base+self, `{"port": {"allowed_address_pairs": [{"ip_address": "10.8.0.0/24"}]}}`,
		http.Header{"X-Auth-Token": {demo.token}, "Content-Type": {"application/json"}, "If-Match": {fmt.Sprint("revision_number=", port["revision_number"])}})
	assert.Equal(t, http.StatusPreconditionFailed, stale.status, "a tag makes a new revision")
	assert.Subset(t, neutron.do(400, http.MethodPut, self, `{"port": {"allowed_address_pairs": [%s]}}`, repeated(11, `{"ip_address": "10.9.%d.0/24"}`)),
		object{"type": "AllowedAddressPairExhausted", "message": "The number of allowed address pair exceeds the maximum 10."})

	group := neutron.do(201, http.MethodPost, "security-groups", `{"security_group": {"name": %q}}`, tag)
	assert.Equal(t, []string{"egress", "egress"}, simcloud.Texts(group, "security_group_rules", "direction"))
	neutron.do(200, http.MethodPut, self, `{"port": {"security_groups": [%q]}}`, idOf(group))
	assert.Equal(t, only, neutron.ids("ports?security_groups="+nobody+"&security_groups="+idOf(group), "ports"))
	assert.Equal(t, "SecurityGroupInUse", neutron.do(409, http.MethodDelete, "security-groups/"+idOf(group), "")["type"])
	neutron.do(200, http.MethodPut, self, `{"port": {"security_groups": []}}`)
	neutron.do(204, http.MethodDelete, "security-groups/"+idOf(group), "")
}

func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func verifyRoutes(t *testing.T, demo session, nets networks) {
	t.Helper()
	router := api{t, demo.token, demo.neutron + "/v2.0/routers/" + nets.routerID}
	edit := func(status int, verb, routes string) object {
		return router.do(status, http.MethodPut, "/"+verb+"_extraroutes", `{"router": {"routes": [%s]}}`, routes)
	}
	two := repeated(2, `{"destination": "10.99.0.0/24", "nexthop": "10.0.15.1%d"}`)
	edit(200, "add", two)
	assert.Len(t, edit(200, "add", two)["routes"], 2, "a second next hop is added beside the first, once")
	assert.Equal(t, "InvalidRoutes", edit(400, "add", `{"destination": "10.98.0.0/24", "nexthop": "192.0.2.1"}`)["type"])
	full := edit(400, "add", repeated(29, `{"destination": "10.97.%d.0/24", "nexthop": "10.0.15.1"}`))
	assert.Equal(t, "RoutesExhausted", full["type"])
	assert.Contains(t, full["message"], "exceeds the maximum 30")
	edit(200, "remove", two)
	assert.Empty(t, edit(200, "remove", two)["routes"])
}
