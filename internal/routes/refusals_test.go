package routes

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (s *simulation) createRoute(node types.NodeName, cidr string) error {
	return s.routers.CreateRoute(s.Context(), "", "", &cloudprovider.Route{TargetNode: node, DestinationCIDR: cidr})
}

// problem returns why node-5 gets no route.
func (s *simulation) problem() *report.Problem {
	var problem *report.Problem
	require.ErrorAs(s, s.createRoute("node-5", cidr5), &problem)
	return problem
}

func TestCreateRouteSucceedsOnlyForARouteThatIsThere(t *testing.T) {
	simulate(t, func(s *simulation) {
		require.NoError(s, s.createRoute("node-5", cidr5))
		assert.Equal(s, list(route5), s.routes())
		assert.ErrorContains(s, s.createRoute("node-5", cidr6), "no route to "+cidr6)
		assert.ErrorContains(s, s.createRoute("gone", cidr5), "for Node gone")
	})
}

func TestARouteThatIsAcceptedAndNotKeptIsAFailure(t *testing.T) {
	simulate(t, func(s *simulation) {
		cure := s.cloud.Inject(simcloud.Fault{Path: "/routers", OnlyWrites: true, Status: http.StatusOK, Body: `{"router": {"id": "router", "routes": []}}`})
		assert.Contains(s, s.problem().Cause, "accepted the route to "+route5)
		cure()
		assert.Empty(s, s.reconcile(), "it backs off")
		time.Sleep(writeBackoff)
		assert.NoError(s, s.createRoute("node-5", cidr5))
	})
}

func TestASharedNetworkWithPortSecurityHasItsOwnReason(t *testing.T) {
	simulate(t, func(s *simulation) {
		doubts := func() map[string]*report.Problem {
			preview, err := s.controller.Preview(s.Context())
			require.NoError(s, err)
			return preview.Doubts
		}
		assert.Empty(s, doubts())

		s.cloud.Set("networks", simcloud.PrivateNetworkID, simcloud.Object{"project_id": simcloud.OtherProjectID, "shared": true})
		problem := s.problem()
		assert.EqualValues(s, "AddressPairsForbidden", problem.Reason)
		assert.Regexp(s, `only the owner of its network.*403.*network of their own project`, problem.Error())
		assert.Empty(s, s.routes(), "a route without its pair would carry nothing")
		require.Contains(s, doubts(), "node-5")
		assert.Equal(s, problem.Reason, doubts()["node-5"].Reason)

		s.cloud.Configure(func(settings *simcloud.Settings) { settings.AllowsPairsOnOthersNetworks = true })
		time.Sleep(writeBackoff)
		assert.NoError(s, s.createRoute("node-5", cidr5))
		assert.Empty(s, doubts())
	})
}

func TestOnlyARefusalOfTheRouterNamesItsKey(t *testing.T) {
	const forbidden = `{"NeutronError": {"type": "PolicyNotAuthorized", "message": "rule:update_router is disallowed by policy"}}`
	const key = `router-id "router" under [Route]`
	simulate(t, func(s *simulation) {
		s.cloud.Remove("routers", simcloud.RouterID)
		assert.Equal(s, reasonRefused, s.problem().Reason)
		assert.Contains(s, s.problem().Cause, key)
	})
	simulate(t, func(s *simulation) {
		s.cloud.Inject(simcloud.Fault{Path: "/routers", OnlyWrites: true, Status: http.StatusForbidden, Body: forbidden})
		assert.Equal(s, report.ReasonCredentialsRefused, s.problem().Reason)
		assert.Contains(s, s.problem().Cause, key)
	})
	simulate(t, func(s *simulation) {
		s.cloud.Inject(simcloud.Fault{Path: "/ports", OnlyWrites: true, Status: http.StatusBadRequest, Body: `{"NeutronError": {"type": "BadRequest", "message": "no"}}`})
		assert.NotContains(s, s.problem().Error(), "router-id")
	})
}

func TestAQuotaOfRoutesFailsOnlyWhatExceedsIt(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.cloud.Configure(func(settings *simcloud.Settings) {
			settings.HasRouteQuota = true
			settings.MaxRoutes = 13
		})
		for n := 6; n < 50; n++ {
			server := s.cloud.Boot(simcloud.Server{Ports: []simcloud.Port{{Network: "private", IPs: list(fmt.Sprint("10.0.0.", n))}}})
			require.NoError(s, s.nodes.Add(newNode(n, func(node *v1.Node) { node.Spec.ProviderID = "openstack:///" + server.ID })))
		}
		assert.Len(s, s.reconcile(), 13)
		require.NoError(s, s.createRoute("node-17", "10.244.17.0/24"), "the oldest come first")
		problem := Explain(s.createRoute("node-18", "10.244.18.0/24"))
		assert.EqualValues(s, "RouteLimitReached", problem.Reason)
		assert.Regexp(s, `Quota exceeded.*raise that quota`, problem.Error())

		before := len(s.cloud.Writes())
		time.Sleep(writeBackoff)
		s.reconcile()
		assert.Len(s, s.cloud.Writes()[before:], 6, "halving 32 routes down to one")
	})
}
