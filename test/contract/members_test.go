package contract

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loadBalancer sends requests about one load balancer.
type loadBalancer struct {
	api

	id string
}

func newLoadBalancer(t *testing.T, demo session, subnetID, provider string) (_ loadBalancer, remove func()) {
	t.Helper()
	lb := loadBalancer{api: api{t, demo.token, demo.octavia + "/v2.0/lbaas/"}}
	lb.id = idOf(lb.do(201, http.MethodPost, "loadbalancers", `{"loadbalancer": {"vip_subnet_id": %q, "provider": %q}}`, subnetID, provider))
	lb.await(200, `"ACTIVE"`)
	return lb, func() {
		lb.do(204, http.MethodDelete, "loadbalancers/"+lb.id+"?cascade=true", "")
		lb.await(404, "not found")
	}
}

func (lb loadBalancer) await(status int, text string) {
	lb.Helper()
	require.Eventually(lb, func() bool {
		r := lb.try(http.MethodGet, "loadbalancers/"+lb.id, "")
		return r.status == status && strings.Contains(r.body, text)
	}, 2*time.Minute, 200*time.Millisecond)
}

// change is do, and waits until Octavia has carried it out.
func (lb loadBalancer) change(status int, method, path, body string, args ...any) object {
	lb.Helper()
	defer lb.await(200, `"ACTIVE"`)
	return lb.do(status, method, path, body, args...)
}

// refuses requires that the provider does not support a write.
func (lb loadBalancer) refuses(method, path, body string, args ...any) {
	lb.Helper()
	r := lb.try(method, path, body, args...)
	assert.Equal(lb, http.StatusNotImplemented, r.status, "%s: %s", body, r.body)
	lb.await(200, `"ACTIVE"`)
}

// addPool returns the ID of a new listener's pool.
func (lb loadBalancer) addPool(protocol, more string) string {
	listener := lb.change(201, http.MethodPost, "listeners", `{"listener": {"loadbalancer_id": %q, "protocol": %q, "protocol_port": 80}}`, lb.id, protocol)
	return idOf(lb.change(201, http.MethodPost, "pools", `{"pool": {"listener_id": %q, "protocol": %q, %s}}`, idOf(listener), protocol, more))
}

// verifyBackupMembers holds what a rollback relies on, and what it takes to change one member's role.
func verifyBackupMembers(t *testing.T, demo session, nets networks) {
	t.Helper()
	lb, remove := newLoadBalancer(t, demo, nets.subnetID, "amphora")
	defer remove()
	members := "pools/" + lb.addPool("TCP", `"lb_algorithm": "ROUND_ROBIN"`) + "/members"
	const batch = `{"members": [{"address": "10.0.0.5", "protocol_port": 1%s}]}`
	active := object{"backup": false, "weight": 1.0}

	lb.change(202, http.MethodPut, members, batch, `, "backup": true, "monitor_port": 1`)
	member := members + "/" + lb.ids(members, "members")[0]
	assert.Subset(t, lb.do(200, http.MethodGet, member, ""), object{"backup": true, "monitor_port": 1.0})
	lb.change(202, http.MethodPut, members, batch, "")
	after := lb.do(200, http.MethodGet, member, "")
	assert.Subset(t, after, active, "a batch resets what it leaves out")
	assert.Nil(t, after["monitor_port"])

	lb.change(200, http.MethodPut, member, `{"member": {"backup": true, "monitor_port": 1}}`)
	lb.change(200, http.MethodPut, member, `{"member": {"backup": false, "monitor_port": null}}`)
	after = lb.do(200, http.MethodGet, member, "")
	assert.Subset(t, after, active)
	assert.Nil(t, after["monitor_port"])
}

// verifyOVN holds what the provider refuses, and what it accepts though it has no effect.
func verifyOVN(t *testing.T, demo session, nets networks) {
	t.Helper()
	lb, remove := newLoadBalancer(t, demo, nets.subnetID, "ovn")
	defer remove()
	const listener = `{"listener": {"loadbalancer_id": %q, "protocol_port": 81, %s}}`
	lb.refuses(http.MethodPost, "listeners", listener, lb.id, `"protocol": "HTTP"`)
	lb.refuses(http.MethodPost, "listeners", listener, lb.id, `"protocol": "TCP", "allowed_cidrs": ["192.0.2.0/24"]`)
	lb.refuses(http.MethodPost, "pools", `{"pool": {"loadbalancer_id": %q, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, lb.id)

	const method = `"lb_algorithm": "SOURCE_IP_PORT"`
	tcp := lb.addPool("TCP", method+`, "session_persistence": {"type": "SOURCE_IP"}`)
	sctp := lb.addPool("SCTP", method)
	assert.Equal(t, "ACTIVE", lb.do(200, http.MethodGet, "pools/"+tcp, "")["provisioning_status"])

	const batch = `{"members": [{"address": "10.0.0.5", "protocol_port": 1, "subnet_id": %q, %s}]}`
	lb.refuses(http.MethodPut, "pools/"+tcp+"/members", batch, nets.subnetID, `"monitor_port": 2`)
	assert.Empty(t, lb.ids("pools/"+tcp+"/members", "members"))
	lb.change(202, http.MethodPut, "pools/"+tcp+"/members", batch, nets.subnetID, `"backup": true`)

	const monitor = `{"healthmonitor": {"pool_id": %q, "type": %q, "delay": 5, "timeout": 3, "max_retries": 1}}`
	lb.refuses(http.MethodPost, "healthmonitors", monitor, tcp, "HTTP")
	lb.refuses(http.MethodPost, "healthmonitors", monitor, sctp, "SCTP")
}
