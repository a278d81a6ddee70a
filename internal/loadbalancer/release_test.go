package loadbalancer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// loneService is a Cluster with no other Service.
type loneService struct{ Cluster }

func (loneService) OtherServices(*cloud.Scope, func(model.OtherService) bool) []model.OtherService {
	return nil
}

func TestAReleaseWaitsForAnUnansweredCreateEvenIfItFindsALoadBalancer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simcloud.New()
		cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
		scope := &cloud.Scope{Generation: 1, Client: openstack.NewClient(cfg.Cloud, openstack.Options{Transport: sim})}
		owner := model.Owner{Namespace: "shop", Name: "web", UID: "uid-web", ClusterName: "prod", ClusterID: "ours"}
		request := model.Request{Owner: owner, CascadeDelete: true}
		put := func() {
			sim.Put("loadbalancers", simcloud.Object{
				"name": owner.LoadBalancerName(), "provisioning_status": "ACTIVE",
				"tags": ownership.Owner.Set(owner.Tagged(nil), owner.UID),
			})
		}
		put()
		engine := New(t.Context(), loneService{})
		engine.histories[owner.UID] = &history{unsettledUntil: time.Now().Add(settleTime)}

		_, err := engine.Release(t.Context(), scope, request)
		require.ErrorContains(t, err, "may still be carrying it out")

		put()
		time.Sleep(settleTime)
		_, err = engine.Release(t.Context(), scope, request)
		require.NoError(t, err)
		assert.Empty(t, sim.List("loadbalancers"))
	})
}
