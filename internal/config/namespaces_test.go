package config

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamespacesAreGivenWhatTheirSectionsList(t *testing.T) {
	var r report
	s := newSettings("cloud.conf")
	s.readCloudConf([]byte(`[LoadBalancer]
isolate-namespaces = true
[LoadBalancerNamespace "shop"]
allow-id = a, b
allow-ip = 203.0.113.7 203.0.113.16/28
[LoadBalancerNamespace "*"]
allow-tls-ref = https://barbican.example.com/v1/secrets/c
[LoadBalancerNamespace "shop"]
allow-id = c
[LoadBalancerNamespace "kube-system"]
trusted = true
`), &r)

	assert.True(t, s.loadBalancer.IsolateNamespaces)
	assert.Equal(t, map[string]*Namespace{
		"shop":         {IDs: []string{"a", "b", "c"}, IPs: []netip.Prefix{netip.MustParsePrefix("203.0.113.7/32"), netip.MustParsePrefix("203.0.113.16/28")}},
		EveryNamespace: {TLSRefs: []string{"https://barbican.example.com/v1/secrets/c"}},
		"kube-system":  {IsTrusted: true},
	}, s.namespaces)
	assert.ErrorContains(t, new(Namespace).allowIP("203.0.113"), "must be addresses or CIDRs")
	assert.ErrorContains(t, new(Namespace).allowIP("203.0.113.100/2"), "not the start of its range, 192.0.0.0/2")
}
