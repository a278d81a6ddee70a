package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func TestOVNHasOneListenerOnIPv6(t *testing.T) {
	ipv6 := func(g *given) { g.site.Families = []model.Family{model.IPv6} }
	twoPorts := func(g *given) {
		g.service.Spec.Ports = append(g.service.Spec.Ports, v1.ServicePort{Port: 443, NodePort: 30443})
	}
	published := func(g *given) { g.service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: "2001:db8::1"}} }
	limit := []report.Reason{model.ReasonProviderLimit}
	for name, c := range map[string]struct {
		given           []change
		faults, notices []report.Reason
	}{
		"one port":                     {given: []change{onOVN, ipv6}},
		"two on IPv4":                  {given: []change{onOVN, twoPorts}},
		"two on amphora":               {given: []change{ipv6, twoPorts}},
		"two are refused":              {given: []change{onOVN, ipv6, twoPorts}, faults: limit},
		"and so is a sharer":           {given: []change{onOVN, ipv6, sharedWithUDP}, faults: limit},
		"one that serves is only told": {given: []change{onOVN, ipv6, twoPorts, published}, notices: limit},
	} {
		spec := givenWith(c.given...).spec()
		assert.Equal(t, c.faults, reasonsOf(spec.Faults), name)
		assert.Equal(t, c.notices, reasonsOf(spec.Notices), name)
	}
}
