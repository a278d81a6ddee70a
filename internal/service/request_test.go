package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func inClass(networks config.LoadBalancerNetworks) change {
	return func(g *given) {
		g.config.LoadBalancerClasses = map[string]*config.LoadBalancerNetworks{"gold": &networks}
		g.service.Annotations[ownPrefix+"class"] = "gold"
	}
}

func configured(networks config.LoadBalancerNetworks) change {
	return func(g *given) { g.config.LoadBalancer.LoadBalancerNetworks = networks }
}

func TestWhichSubnetWins(t *testing.T) {
	inConfig := configured(config.LoadBalancerNetworks{SubnetID: "config"})
	class := inClass(config.LoadBalancerNetworks{SubnetID: "class"})
	annotation := annotated("subnet-id", "annotation")
	for name, c := range map[string]struct {
		changes     []change
		vip, member string
	}{
		"the configuration":                  {[]change{inConfig}, "config", "config"},
		"the annotation moves only the VIP":  {[]change{inConfig, annotation}, "annotation", "config"},
		"the class wins over the annotation": {[]change{class, annotation}, "class", "annotation"},
		"but not on an internal Service":     {[]change{class, annotation, internal}, "annotation", "annotation"},
		"member-subnet-id":                   {[]change{inConfig, annotated("member-subnet-id", "members")}, "config", "members"},
	} {
		t.Run(name, func(t *testing.T) {
			request := givenWith(c.changes...).request()
			assert.Equal(t, c.vip, request.VIP.SubnetID)
			assert.Equal(t, c.member, request.MemberSubnetID)
		})
	}
}

func TestTheFloatingSubnetIsChosenFromOnePlace(t *testing.T) {
	inConfig := configured(config.LoadBalancerNetworks{FloatingNetworkID: "public", FloatingSubnetID: "config"})
	tags := annotated("floating-subnet-tags", "fast")
	assert.Equal(t, model.FloatingIPRequest{NetworkID: "public", SubnetID: "config"}, givenWith(inConfig).request().FloatingIP)
	assert.Equal(t, model.FloatingIPRequest{NetworkID: "public", SubnetTags: "fast"}, givenWith(inConfig, tags).request().FloatingIP)

	class := inClass(config.LoadBalancerNetworks{FloatingNetworkID: "premium", FloatingSubnet: "gold-*"})
	assert.Equal(t, model.FloatingIPRequest{NetworkID: "premium", SubnetPattern: "gold-*"}, givenWith(inConfig, tags, class).request().FloatingIP)
}

func TestTheFloatingIPIsKeptUnlessTheAnnotationIsFalse(t *testing.T) {
	assert.False(t, givenWith().request().FloatingIP.Keep)
	for value, isKept := range map[string]bool{"false": false, "true": true, "True": true, "no": true, "": true} {
		assert.Equal(t, isKept, givenWith(annotated("keep-floatingip", value)).request().FloatingIP.Keep, "%q", value)
	}
}

func TestABadValuePutsTheMembersInDoubtOnlyIfItChoosesThem(t *testing.T) {
	for name, isInDoubt := range map[string]bool{"node-selector": true, "member-subnet-id": true, "subnet-id": true, "class": true, "flavor-id": false} {
		request := givenWith(annotated(name, "not / valid")).request()
		assert.Len(t, request.Faults, 1, name)
		assert.Equal(t, isInDoubt && name == "node-selector", request.AreMembersInDoubt, name)
		assert.Equal(t, isInDoubt && name != "node-selector", request.IsMemberSubnetInDoubt, name)
	}
}

func TestAStatusIsEvidenceOnlyIfItCouldBeOurs(t *testing.T) {
	published := func(g *given) {
		g.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "192.0.2.1"}, {Hostname: "192.0.2.2.nip.io"}, {Hostname: "www.shop.eu.example.com"}}
	}
	request := givenWith(published).request()
	assert.True(t, request.IsPublished)
	assert.Equal(t, ips("192.0.2.1", "192.0.2.2"), request.PublishedIPs)

	request = givenWith(published, func(g *given) { g.service.Spec.LoadBalancerClass = new("example.com/other") }).request()
	assert.False(t, request.IsPublished)
	assert.Empty(t, request.PublishedIPs)
}
