package cleanup

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestWhichClusterBearsAName(t *testing.T) {
	lb := func(name, tag string) *Survey {
		return &Survey{loadBalancers: list(model.LoadBalancer{Name: "kube_service_" + name + "_shop_web", Tags: list(tag)})}
	}
	ip := &Survey{floatingIPs: list(model.FloatingIP{Description: "Floating IP for Kubernetes external service a/b from cluster prod", Tags: list(ourID)})}
	group := &Survey{groups: list(groups.SecGroup{Description: "Security Group for a/b Service LoadBalancer in cluster prod", Tags: list(ourID)})}
	// 6754af96 stands for "prod".
	router := &Survey{routers: list(routers.Router{Tags: list(ourID, theirID, "openstack-ccm_pods_ours_6754af96_10.244.0.0_16", "openstack-ccm_pods_theirs_00000000_10.245.0.0_16")})}

	for _, tc := range []struct {
		name           string
		surveys        []*Survey
		given, id, err string
	}{
		{name: "by a load balancer", surveys: list(lb("prod", ourID), lb("prod_2", theirID)), id: "ours"},
		{name: "by a floating IP", surveys: list(ip), id: "ours"},
		{name: "by a security group", surveys: list(group), id: "ours"},
		{name: "by a router that two share", surveys: list(router), id: "ours"},
		{name: "none", surveys: list(lb("test", theirID))},
		{name: "a renamed cluster's descriptions do not count", surveys: list(lb("renamed", ourID), ip, group)},
		{name: "two, in different clouds", surveys: list(ip, lb("prod", theirID)), err: "(?s)2 clusters are named.*ours is on 1.*theirs is on 1"},
		{name: "two, and the ID is given", surveys: list(ip, lb("prod", theirID)), given: "theirs", id: "theirs"},
		{name: "the ID is of another name", surveys: list(ip, lb("test", theirID)), given: "theirs", err: `is not named "prod"`},
		{name: "the ID is on ports alone", given: "ours", id: "ours"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cluster, err := Identify(tc.surveys, "prod", tc.given)
			if tc.err != "" {
				assert.Regexp(t, tc.err, err)
				return
			}
			assert.NoError(t, err)
			assert.Equal(t, Cluster{Name: "prod", ID: tc.id, IsTraced: tc.id != "" && tc.surveys != nil}, cluster)
		})
	}
}
