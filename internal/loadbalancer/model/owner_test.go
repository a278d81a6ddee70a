package model

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

const testUID = "0a1b2c3d-0000-4000-8000-123456789abc"

func testOwner() Owner {
	return Owner{Namespace: "shop", Name: "web", UID: testUID, ClusterName: "prod", ClusterID: "cluster-1"}
}

func TestNamesAndDescriptionsAreOCCMs(t *testing.T) {
	o := testOwner()
	assert.Equal(t, "kube_service_prod_shop_web", o.LoadBalancerName())
	assert.Equal(t, "a0a1b2c3d000040008000123456789ab", o.InTreeName())
	assert.Equal(t, "pool_2_kube_service_prod_shop_web", o.PartName("pool", 2))
	assert.Equal(t, "lb-sg-"+testUID+"-shop-web", o.GroupName())
	assert.Equal(t, "Kubernetes external service shop/web from cluster prod", o.LoadBalancerDescription())
	assert.Equal(t, "Floating IP for Kubernetes external service shop/web from cluster prod", o.FloatingIPDescription())
	assert.Equal(t, "Security Group for shop/web Service LoadBalancer in cluster prod", o.GroupDescription())
}

func TestLongNamesAreCutToWhatOpenStackTakes(t *testing.T) {
	o := testOwner()
	o.ClusterName = strings.Repeat("c", 300)
	o.Name = strings.Repeat("n", 300)
	for _, text := range []string{
		o.LoadBalancerName(), o.PartName("listener", 0), o.GroupName(),
		o.LoadBalancerDescription(), o.FloatingIPDescription(), o.GroupDescription(),
	} {
		assert.Len(t, text, 255)
	}
	assert.True(t, o.IsNamedBy(o.LoadBalancerName()), "a name that has lost its end is still the Service's")
}

func TestTruncateSplitsNoCharacter(t *testing.T) {
	cut := Truncate(strings.Repeat("é", 200))
	assert.Len(t, cut, 254)
	assert.True(t, utf8.ValidString(cut))
}

func TestIsNamedBy(t *testing.T) {
	for name, want := range map[string]bool{
		"kube_service_prod_shop_web":    true,
		"kube_service_staging_shop_web": true,
		"kube_service_prod_shop_web2":   false,
		"kube_service_prod_myshop_web":  false,
		"handmade_shop_web":             false,
		"":                              false,
	} {
		assert.Equal(t, want, testOwner().IsNamedBy(name), name)
	}
}

func TestIsDescribedBy(t *testing.T) {
	for description, want := range map[string]bool{
		"Floating IP for Kubernetes external service shop/web from cluster prod":    true,
		"Floating IP for Kubernetes external service shop/web from cluster staging": true,
		"Floating IP for Kubernetes external service shop/web2 from cluster prod":   false,
		"Kubernetes external service shop/web from cluster prod":                    false,
		"": false,
	} {
		assert.Equal(t, want, testOwner().IsDescribedBy(description), description)
	}
}

func TestGroupNamesIncludeTheFormerServices(t *testing.T) {
	o := testOwner()
	assert.Equal(t, []string{o.GroupName()}, o.GroupNames())
	o.FormerUID = "former"
	assert.Equal(t, []string{o.GroupName(), "lb-sg-former-shop-web"}, o.GroupNames())
}

func TestIsIn(t *testing.T) {
	for _, tc := range []struct {
		name, formerUID, tag string
		want                 bool
	}{
		{name: "own UID", tag: ownership.Service.Tag(testUID), want: true},
		{name: "another UID", tag: ownership.Service.Tag("other")},
		{name: "another kind of tag", tag: ownership.Owner.Tag(testUID)},
		{name: "former UID", formerUID: "former", tag: ownership.Service.Tag("former"), want: true},
		{name: "an empty UID is not the former one", tag: ownership.Service.Tag("")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := testOwner()
			o.FormerUID = tc.formerUID
			assert.Equal(t, tc.want, o.IsIn(ownership.Service, []string{"billing", tc.tag}))
		})
	}
}

func TestTaggedNamesOneServiceAndOneCluster(t *testing.T) {
	tags := []string{"openstack-ccm_service_other", "billing", "openstack-ccm_cluster_old"}
	o := testOwner()
	assert.ElementsMatch(t, []string{"billing", "openstack-ccm_service_" + testUID, "openstack-ccm_cluster_cluster-1"}, o.Tagged(tags))

	o.ClusterID = ""
	assert.ElementsMatch(t, []string{"billing", "openstack-ccm_service_" + testUID, "openstack-ccm_cluster_old"}, o.Tagged(tags),
		"the cluster's tag stays while its ID is unknown")
	assert.Equal(t, []string{"openstack-ccm_service_other", "billing", "openstack-ccm_cluster_old"}, tags)
}
