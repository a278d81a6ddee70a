package service

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
)

func TestTheAnnotationIP(t *testing.T) {
	const malformed = "must be an IP address, or one of each family"
	for _, c := range []struct{ annotation, inSpec, want, fault string }{
		{annotation: "203.0.113.7", want: "203.0.113.7 invalid IP"},
		{annotation: "2001:db8::7", want: "2001:db8::7 invalid IP"},
		{annotation: " 2001:db8::7, 203.0.113.7", want: "203.0.113.7 2001:db8::7"},
		{annotation: "203.0.113.7,2001:db8::7", inSpec: "2001:db8:0::7", want: "203.0.113.7 2001:db8::7"},
		{annotation: "", inSpec: "203.0.113.8", want: "203.0.113.8 invalid IP"},
		{annotation: "203.0.113.7", inSpec: "203.0.113.8", fault: "must agree with spec.loadBalancerIP, which is 203.0.113.8"},
		{annotation: "203.0.113.7,203.0.113.8", fault: malformed},
		{annotation: "203.0.113.0/24", fault: malformed},
		{annotation: "::ffff:203.0.113.7", fault: malformed},
		{annotation: "fe80::1%eth0", fault: malformed},
	} {
		g := givenWith(annotated("ip", c.annotation))
		g.service.Spec.LoadBalancerIP = c.inSpec
		r := g.request()
		if c.fault != "" {
			assert.ErrorContains(t, model.JoinFaults(r.Faults), c.fault, c.annotation)
			continue
		}
		assert.Empty(t, r.Faults, c.annotation)
		assert.Equal(t, c.want, fmt.Sprint(r.LoadBalancerIP, " ", r.SecondIP))
		if r.LoadBalancerIP.Is4() {
			assert.Equal(t, r.LoadBalancerIP, askedIPOf(g.service), "other Services must see the claim")
		}
	}
}
