package routes

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (s *simulation) routerTags() []string { return simcloud.Texts(s.cloud.List("routers")[0], "tags") }

// The tags are spelt out, since they are a stored format. 6754af96 starts the SHA-256 of "prod".
func TestTheRouterIsTaggedWithTheClusterAndItsRanges(t *testing.T) {
	simulate(t, func(s *simulation) {
		others := []string{"by-hand", "openstack-ccm_cluster_theirs", "openstack-ccm_pods_theirs_6754af96_10.245.0.0_16"}
		s.cloud.Set("routers", simcloud.RouterID, simcloud.Object{"tags": append(others, "openstack-ccm_pods_ours_0badf00d_10.99.0.0_16")})
		s.reconcile()
		assert.ElementsMatch(s, append(others, "openstack-ccm_cluster_ours", "openstack-ccm_pods_ours_6754af96_10.244.0.0_16"), s.routerTags())

		writes := len(s.cloud.Writes())
		s.reconcile()
		assert.Len(s, s.cloud.Writes(), writes)
	})
}

func TestRoutesDoWithoutTheRoutersTags(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.cloud.Inject(simcloud.Fault{Path: "routers/" + simcloud.RouterID + "/tags", Status: http.StatusForbidden, Body: `{"NeutronError": {"type": "PolicyNotAuthorized", "message": "no"}}`})
		require.Equal(s, list(route5), s.reconcile())
		s.reconcile()
		assert.Equal(s, 1, s.cloud.Count("routers/"+simcloud.RouterID+"/tags"), "a refusal is not sent again at once")
	})
}
