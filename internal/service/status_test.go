package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestStatus(t *testing.T) {
	proxy := annotated("proxy-protocol", "true")
	suffix := func(g *given) {
		g.config.LoadBalancer.EnableIngressHostname = true
		g.config.LoadBalancer.IngressHostnameSuffix = "nip.io"
	}
	for name, c := range map[string]struct {
		changes []change
		address string
		want    v1.LoadBalancerIngress
	}{
		"an address":                  {[]change{suffix}, "192.0.2.1", v1.LoadBalancerIngress{IP: "192.0.2.1", IPMode: new(v1.LoadBalancerIPModeVIP)}},
		"PROXY":                       {[]change{proxy}, "192.0.2.1", v1.LoadBalancerIngress{IP: "192.0.2.1", IPMode: new(v1.LoadBalancerIPModeProxy)}},
		"PROXY with a suffix":         {[]change{proxy, suffix}, "192.0.2.1", v1.LoadBalancerIngress{Hostname: "192.0.2.1.nip.io"}},
		"IPv6 is no part of a name":   {[]change{proxy, suffix}, "2001:db8::1", v1.LoadBalancerIngress{IP: "2001:db8::1", IPMode: new(v1.LoadBalancerIPModeProxy)}},
		"the annotation wins over it": {[]change{proxy, suffix, annotated("hostname", "example.com")}, "192.0.2.1", v1.LoadBalancerIngress{Hostname: "example.com"}},
	} {
		t.Run(name, func(t *testing.T) {
			status := statusOf(ips(c.address), givenWith(c.changes...).settings())
			assert.Equal(t, []v1.LoadBalancerIngress{c.want}, status.Ingress)
		})
	}
}

func TestUnpublishTakesOnlyWhatIsOurs(t *testing.T) {
	published := func() *v1.Service {
		g := givenWith(annotated("keep-floatingip", "true"))
		g.service.Finalizers = []string{"example.com/backup"}
		outcomeOf(loadbalancer.Result{LoadBalancerID: "lb", Addresses: ips("192.0.2.1")}, g.settings()).writeTo(g.service)
		assert.True(t, servicehelper.HasLBFinalizer(g.service))
		return g.service
	}

	service := published()
	classes{}.unpublish(service, loadbalancer.Result{})
	assert.Equal(t, []string{"example.com/backup"}, service.Finalizers)
	assert.Equal(t, map[string]string{ownPrefix + "keep-floatingip": "true"}, service.Annotations)
	assert.False(t, isPublished(service))

	service = published()
	classes{}.unpublish(service, loadbalancer.Result{HasKeptAnnotated: true})
	assert.Equal(t, "lb", service.Annotations[model.IDAnnotation], "the ID of a load balancer that stays")

	service = published()
	service.Spec.LoadBalancerClass = new("example.com/other")
	classes{}.unpublish(service, loadbalancer.Result{})
	assert.True(t, isPublished(service), "the status of another class")
}
