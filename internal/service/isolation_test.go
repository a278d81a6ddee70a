package service

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

func isolated(g *given) { g.config.LoadBalancer.IsolateNamespaces = true }

func allowing(namespace string, allowed config.Namespace) change {
	return func(g *given) { g.config.LoadBalancerNamespaces = map[string]*config.Namespace{namespace: &allowed} }
}

// refusals joins all of a Service's restrictions.
func (g *given) refusals() (text string) {
	r := g.request().Restrictions
	for _, problem := range []*report.Problem{r.LoadBalancerID, r.TakeOverFrom, r.LoadBalancerIP, r.VIP, r.FloatingIPSource, r.MemberSubnet, r.TLSRef} {
		if problem != nil {
			text += problem.Error()
		}
	}
	return text
}

func TestAnIsolatedServiceNamesOnlyWhatIsListed(t *testing.T) {
	listed := config.Namespace{IDs: []string{"x"}, TLSRefs: []string{"x"}, IPs: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/30")}}
	names := map[string]change{"spec.loadBalancerIP": func(g *given) { g.service.Spec.LoadBalancerIP = "192.0.2.1" }}
	for _, name := range []string{
		"load-balancer-id", "take-over-from", "port-id", "network-id", "subnet-id", "member-subnet-id", "floating-network-id", "floating-subnet-id", "default-tls-container-ref",
	} {
		names[ownPrefix+name] = annotated(name, "x")
	}
	for name, naming := range names {
		assert.Empty(t, givenWith(naming).refusals(), "%s, with isolation off", name)
		assert.Regexp(t, name+` is .*add it to allow-.* under \[LoadBalancerNamespace "shop"\]`, givenWith(naming, isolated, allowing("other", listed)).refusals())
		for _, allowed := range []change{allowing("shop", listed), allowing(config.EveryNamespace, listed), allowing("shop", config.Namespace{IsTrusted: true})} {
			assert.Empty(t, givenWith(naming, isolated, allowed).refusals(), name)
		}
	}
}

func TestWhatTheConfigurationNamesIsOpenToAll(t *testing.T) {
	networks := config.LoadBalancerNetworks{NetworkID: "n", SubnetID: "s", MemberSubnetID: "m", FloatingNetworkID: "f", FloatingSubnet: "p*"}
	assert.Equal(t, model.Restrictions{IsIsolated: true}, givenWith(isolated).request().Restrictions)
	assert.Empty(t, givenWith(isolated, configured(networks), annotated("subnet-id", "m")).refusals())
	assert.Empty(t, givenWith(isolated, inClass(networks)).refusals())

	for name, value := range map[string]string{"floating-subnet": "*", "floating-subnet-tags": "premium", "floating-network-id": ""} {
		assert.Regexp(t, name+` is .*LoadBalancerClass`, givenWith(isolated, configured(networks), annotated(name, value)).refusals())
	}
}
