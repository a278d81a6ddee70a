//go:build lab

package contract

import (
	"net/http"
	"testing"

	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

func TestLabsRefusals(t *testing.T) {
	verifyRefusals(t, &realCloud{Lab: lab.Connect(t), t: t})
}

func (c *realCloud) logInAsAdmin(t *testing.T) session {
	t.Helper()
	return sessionOf(t, login(t, c.AuthURL, passwordOf("admin", lab.Password)+scopeOf("admin")))
}

func (c *realCloud) exhaust(t *testing.T, table string) func() {
	t.Helper()
	admin := c.logInAsAdmin(t)
	quotas := api{t, admin.token, admin.neutron + "/v2.0/quotas/"}
	accepted := http.StatusOK
	if table == "loadbalancers" {
		quotas.base = admin.octavia + "/v2.0/lbaas/quotas/"
		accepted = http.StatusAccepted
	}
	projectID := logInAsDemo(t, c).projectID
	resource := map[string]string{"loadbalancers": "load_balancer", "floatingips": "floatingip", "ports": "port"}[table]
	set := func(quota int) {
		quotas.do(accepted, http.MethodPut, projectID, `{"quota": {%q: %d}}`, resource, quota)
	}
	set(0)
	return func() { set(-1) }
}

func (c *realCloud) portOnSharedNetwork(t *testing.T) string {
	t.Helper()
	admin := c.logInAsAdmin(t)
	neutron := api{t, admin.token, admin.neutron + "/v2.0/"}
	network := idOf(neutron.do(201, http.MethodPost, "networks", `{"network": {"shared": true}}`))
	t.Cleanup(func() { c.Run("api", "admin", http.MethodDelete, "network", "/v2.0/networks/"+network) })
	neutron.token = logInAsDemo(t, c).token
	port := idOf(neutron.do(201, http.MethodPost, "ports", `{"port": {"network_id": %q}}`, network))
	t.Cleanup(func() { c.Run("api", "admin", http.MethodDelete, "network", "/v2.0/ports/"+port) })
	return port
}
