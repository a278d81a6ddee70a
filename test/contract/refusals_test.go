package contract

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// operator is a cloud whose operator sets scenes for the project demo.
type operator interface {
	cloud
	// exhaust sets a quota to 0. It is named as the simulator's table is.
	exhaust(t *testing.T, table string) (restore func())
	// portOnSharedNetwork returns the ID of a port with port security, on a network of the operator's.
	portOnSharedNetwork(t *testing.T) string
}

// verifyRefusals holds the words by which the controller tells refusals apart.
func verifyRefusals(t *testing.T, c operator) {
	t.Helper()
	demo := logInAsDemo(t, c)
	nets := c.networks()
	lbaas := func(t *testing.T) api { return api{t, demo.token, demo.octavia + "/v2.0/lbaas/"} }
	neutron := func(t *testing.T) api { return api{t, demo.token, demo.neutron + "/v2.0/"} }
	relayed := func(t *testing.T, address string) string {
		answer := lbaas(t).try(http.MethodPost, "loadbalancers", `{"loadbalancer": {"vip_subnet_id": %q%s}}`, nets.subnetID, address)
		return decode[struct{ Faultstring string }](t, answer, http.StatusInternalServerError).Faultstring
	}
	const requestIDs = `\nNeutron server returns request_ids: \[.*\]$`

	t.Run("Octavia's quota is a 403", func(t *testing.T) {
		defer c.exhaust(t, "loadbalancers")()
		assert.Equal(t, "Quota has been met for resources: Load Balancer",
			lbaas(t).octaviaFault(403, http.MethodPost, "loadbalancers", `{"loadbalancer": {"vip_subnet_id": %q}}`, nets.subnetID))
	})
	t.Run("Neutron's quota is a 409", func(t *testing.T) {
		defer c.exhaust(t, "floatingips")()
		assert.Subset(t, neutron(t).do(409, http.MethodPost, "floatingips", `{"floatingip": {"floating_network_id": %q}}`, nets.publicID),
			object{"type": "OverQuota", "message": "Quota exceeded for resources: ['floatingip']."})
	})
	t.Run("Octavia passes on Neutron's refusal of a VIP as a 500, and makes nothing", func(t *testing.T) {
		before := lbaas(t).ids("loadbalancers", "loadbalancers")
		assert.Regexp(t, `^Provider 'amphora' reports error: IP address 10.0.0.1 already allocated in subnet \S+`+requestIDs, relayed(t, `, "vip_address": "10.0.0.1"`))
		defer c.exhaust(t, "ports")()
		assert.Regexp(t, `^Provider 'amphora' reports error: Quota exceeded for resources: \['port'\].`+requestIDs, relayed(t, ""))
		assert.Subset(t, before, lbaas(t).ids("loadbalancers", "loadbalancers"))
	})
	t.Run("a policy names the attribute that it forbids", func(t *testing.T) {
		assert.Equal(t, "(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy",
			neutron(t).do(403, http.MethodPost, "floatingips", `{"floatingip": {"floating_network_id": %q, "floating_ip_address": "203.0.113.250"}}`, nets.publicID)["message"])
		assert.Equal(t, "(rule:update_port and (rule:update_port:allowed_address_pairs and (rule:update_port:allowed_address_pairs:ip_address))) is disallowed by policy",
			neutron(t).do(403, http.MethodPut, "ports/"+c.portOnSharedNetwork(t), `{"port": {"allowed_address_pairs": [{"ip_address": "10.8.0.0/24"}]}}`)["message"])
	})
	t.Run("a write of routes answers with those that were kept", func(t *testing.T) {
		const route = `{"destination": "10.96.0.0/24", "nexthop": "10.0.15.1"}`
		router := "routers/" + nets.routerID
		defer neutron(t).do(200, http.MethodPut, router, `{"router": {"routes": []}}`)
		for _, path := range []string{router + "/add_extraroutes", router} {
			assert.Equal(t, []string{"10.96.0.0/24 via 10.0.15.1"}, simcloud.Routes(neutron(t).do(200, http.MethodPut, path, `{"router": {"routes": [%s]}}`, route)))
		}
	})
}

func TestSimulatorsRefusals(t *testing.T) {
	sim := simcloud.New()
	server := httptest.NewServer(sim)
	defer server.Close()
	verifyRefusals(t, simulator{sim, server.URL})
}

func (s simulator) exhaust(_ *testing.T, table string) func() {
	s.Configure(func(s *simcloud.Settings) { s.Quotas = map[string]int{table: 0} })
	return func() { s.Configure(func(s *simcloud.Settings) { s.Quotas = nil }) }
}

func (s simulator) portOnSharedNetwork(*testing.T) string {
	s.Put("networks", object{"id": simcloud.NetworkID("shared"), "project_id": simcloud.OtherProjectID, "shared": true})
	return s.Boot(simcloud.Server{Ports: []simcloud.Port{{Network: "shared"}}}).Ports[0].ID
}
