package loadbalancer

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestOrphansAreThisClustersAndNoServices(t *testing.T) {
	living := model.Owner{Namespace: "shop", Name: "web", UID: "11111111-1111-1111-1111-111111111111", ClusterName: "prod", ClusterID: "ours"}
	gone := model.Owner{Namespace: "shop", Name: "old", UID: "22222222-2222-2222-2222-222222222222", ClusterName: "prod", ClusterID: "ours"}
	ofTwin := gone
	ofTwin.ClusterID = "twin"
	ofOtherName := gone
	ofOtherName.ClusterName = "prod_eu"
	rule := newOrphanRule(Users{ClusterName: "prod", ClusterID: "ours", Requests: []model.Request{
		{Owner: living, LoadBalancerID: "annotated", LoadBalancerIP: model.ParseIP("192.0.2.1")},
	}})

	for name, c := range map[string]struct {
		owner              model.Owner
		isTagged, isOrphan bool
	}{
		"tagged for a Service that is gone":     {gone, true, true},
		"named for a Service that is gone":      {gone, false, true},
		"tagged for a living Service":           {living, true, false},
		"named for a living Service":            {living, false, false},
		"tagged by a cluster of the same name":  {ofTwin, true, false},
		"named by a cluster with a longer name": {ofOtherName, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			var tags []string
			if c.isTagged {
				tags = c.owner.Tagged(nil)
			}
			assert.Equal(t, c.isOrphan, rule.matchesLoadBalancer(model.LoadBalancer{Name: c.owner.LoadBalancerName(), Tags: tags}), "load balancer")
			assert.Equal(t, c.isOrphan, rule.matchesFloatingIP(model.FloatingIP{Description: c.owner.FloatingIPDescription(), Tags: tags}), "floating IP")
			assert.Equal(t, c.isOrphan, rule.matchesGroup(groups.SecGroup{Name: c.owner.GroupName(), Description: c.owner.GroupDescription(), Tags: tags}), "group")
		})
	}

	assert.False(t, rule.matchesLoadBalancer(model.LoadBalancer{ID: "annotated", Tags: gone.Tagged(nil)}), "a Service is annotated with it")
	assert.False(t, rule.matchesFloatingIP(model.FloatingIP{FloatingIP: "192.0.2.1", Tags: gone.Tagged(nil)}), "a Service asks for it")
}
