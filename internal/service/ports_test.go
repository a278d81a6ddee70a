package service

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// threePorts are https on 443, and dns and dns-tcp on 53.
func threePorts(g *given) {
	g.service.Spec.Ports = []v1.ServicePort{
		{Name: "https", Port: 443, NodePort: 30443},
		{Name: "dns", Port: 53, Protocol: v1.ProtocolUDP, NodePort: 30053},
		{Name: "dns-tcp", Port: 53, NodePort: 30054},
	}
}

func TestASuffixWinsOverThePlainAnnotation(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		want    []int
	}{
		"by name":                          {[]change{annotated("connection-limit", "1"), annotated("connection-limit.dns", "2")}, []int{1, 2, 1}},
		"a number is that of both ports":   {[]change{annotated("connection-limit.53", "2")}, []int{-1, 2, 2}},
		"the name wins over the number":    {[]change{annotated("connection-limit.53", "2"), annotated("connection-limit.dns", "3")}, []int{-1, 3, 2}},
		"the number's other settings hold": {[]change{annotated("connection-limit.53", "2"), annotated("lb-method.dns", "SOURCE_IP")}, []int{-1, 2, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := givenWith(append(c.changes, threePorts)...).spec()
			var limits []int
			for _, l := range spec.Listeners {
				limits = append(limits, l.ConnectionLimit)
			}
			assert.Equal(t, c.want, limits)
			assert.Empty(t, spec.Faults)
			assert.Empty(t, spec.Notices)
		})
	}
}

func TestASuffixCanTurnASettingOff(t *testing.T) {
	protocols := func(changes ...change) (lines []string) {
		spec := givenWith(append(changes, threePorts)...).spec()
		require.Empty(t, spec.Faults)
		for _, l := range spec.Listeners {
			lines = append(lines, fmt.Sprint(l.Protocol, ">", l.Pool.Protocol))
		}
		return lines
	}
	assert.Equal(t, []string{"TCP>PROXYV2", "UDP>UDP", "TCP>TCP"}, protocols(annotated("proxy-protocol", "v2"), annotated("proxy-protocol.dns-tcp", "false")))
	assert.Equal(t, []string{"TERMINATED_HTTPS>HTTP", "UDP>UDP", "TCP>TCP"}, protocols(annotated("default-tls-container-ref", "ref"), annotated("default-tls-container-ref.53", "")))
	assert.Equal(t, []string{"HTTP>HTTP", "UDP>UDP", "TCP>PROXY"}, protocols(annotated("x-forwarded-port.443", "true"), annotated("proxy-protocol.53", "v1")))
}

func TestTheProxyProtocolOnAUDPPortChangesNothing(t *testing.T) {
	assert.False(t, givenWith(threePorts, annotated("proxy-protocol.dns", "v2")).settings().hasProxyPort())
	assert.True(t, givenWith(threePorts, annotated("proxy-protocol.53", "v2")).settings().hasProxyPort())
}

func TestASuffixThatHasNoEffectIsAWarning(t *testing.T) {
	for key, want := range map[string]string{
		"connection-limit.http":  "no port's name or number",
		"connection-limit.0443":  "no port's name or number",
		"connection-limit.30443": "no port's name or number",
		"flavor-id.443":          "Check their spelling",
	} {
		spec := givenWith(threePorts, annotated(key, "5")).spec()
		require.Equal(t, []report.Reason{model.ReasonUnknownAnnotation}, reasonsOf(spec.Notices), key)
		assert.Contains(t, spec.Notices[0].Error(), want)
		assert.Contains(t, spec.Notices[0].Cause, key)
		assert.Empty(t, spec.Faults)
	}
}

func TestBadValuesOfTheControlsAreNamed(t *testing.T) {
	for _, c := range []struct {
		changes []change
		want    string
	}{
		{[]change{annotated("timeout-client-data.53", "5s")}, `timeout-client-data.53 is "5s"`},
		{[]change{annotated("pool-tags.dns", strings.Repeat("a", 1025))}, "where the limit is 1024"},
		{[]change{annotated("proxy-protocol.https", "v2"), annotated("x-forwarded-proto", "true")}, "proxy-protocol.https and " + ownPrefix + "x-forwarded-proto cannot both be on, as they are for port 443"},
		{[]change{onOVN, annotated("x-forwarded-port.443", "true")}, "ovn does not speak HTTP"},
		{[]change{onOVN, annotated("health-monitor-url-path", "/")}, "ovn does not speak HTTP"},
		{[]change{onOVN, annotated("default-tls-container-ref.443", "ref")}, "ovn can do none of"},
		{[]change{annotated("lb-provider", "a b")}, "must be the name of an Octavia provider"},
		{[]change{annotated("max-members", "-1")}, "must be a whole number from 0"},
		{[]change{annotated("allow-replace", "yes")}, `must be "true" or "false"`},
	} {
		faults := givenWith(append(c.changes, threePorts)...).spec().Faults
		require.Len(t, faults, 1, c.want)
		assert.Contains(t, faults[0].Cause, c.want)
	}
}

func TestTheCertificatesOfOneServiceAreLimited(t *testing.T) {
	g := givenWith()
	g.service.Spec.Ports = nil
	for port := range int32(maxCertificates + 1) {
		require.Empty(t, g.settings().faults)
		g.service.Spec.Ports = append(g.service.Spec.Ports, v1.ServicePort{Port: port + 1})
		annotated(fmt.Sprint("default-tls-container-ref.", port+1), fmt.Sprint("ref-", port))(g)
	}
	require.ErrorContains(t, model.JoinFaults(g.settings().faults), "has 33 certificates, where the limit is 32")
}

func TestIsolationCoversTheControls(t *testing.T) {
	isolated := func(g *given) { g.config.LoadBalancer.IsolateNamespaces = true }
	assert.Contains(t, givenWith(isolated, threePorts, annotated("default-tls-container-ref.dns-tcp", "theirs")).request().Restrictions.TLSRef.Cause, `default-tls-container-ref.dns-tcp is "theirs"`)
	both := givenWith(isolated, annotated("ip", "203.0.113.7,2001:db8::7")).request().Restrictions
	assert.Contains(t, both.LoadBalancerIP.Cause, `openstack.org/ip is "203.0.113.7"`)
	assert.Contains(t, both.VIP.Cause, `openstack.org/ip is "2001:db8::7"`)
}

func TestARefusedValueOfOnePortIsNamed(t *testing.T) {
	g := givenWith(threePorts, annotated("lb-method.dns", "LEAST_CONNECTIONS"))
	remedy := originsOf(g.service, g.settings(), g.request()).Remedy(model.PartPool, "LEAST_CONNECTIONS is not supported")
	assert.Equal(t, `Change the annotation `+ownPrefix+`lb-method.dns (now "LEAST_CONNECTIONS")`, remedy)
}

// Kubernetes allows 63 characters after the slash.
func TestEveryAnnotationForAPortHasRoomForItsNumberOrAUsualName(t *testing.T) {
	for name := range portAnnotations() {
		assert.LessOrEqual(t, len(strings.TrimPrefix(name, ownPrefix))+len(".")+31, 63, name)
	}
}
