package match_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestFiltersThatLeaveNoInternalIPAreNamed(t *testing.T) {
	v4 := simcloud.Port{Network: "four", IPs: []string{"10.0.0.5"}, FloatingIP: "203.0.113.9"}
	v6 := simcloud.Port{Network: "six", IPs: []string{"2001:db8::5"}}
	const (
		v4ByNetwork = `10.0.0.5 is dropped because internal-network-name lacks its network "four"`
		v6ByNetwork = `2001:db8::5 is dropped because internal-network-name lacks its network "six"`
		v6ByFamily  = "2001:db8::5 is dropped by ipv6-support-disabled"
	)
	for name, c := range map[string]struct {
		config string
		ports  []simcloud.Port
		// want is empty if there is nothing to say.
		want string
	}{
		"a name that matches nothing":      {"internal-network-name=typo", []simcloud.Port{v4, v6}, v4ByNetwork + ", " + v6ByNetwork},
		"IPv6 alone, and disabled":         {"ipv6-support-disabled", []simcloud.Port{v6}, v6ByFamily},
		"each key drops one":               {"internal-network-name=six\nipv6-support-disabled", []simcloud.Port{v4, v6}, v4ByNetwork + ", " + v6ByFamily},
		"one is left":                      {"internal-network-name=six", []simcloud.Port{v4, v6}, ""},
		"the only network is public":       {"public-network-name=four", []simcloud.Port{v4}, ""},
		"what is dropped was not internal": {"public-network-name=four\npublic-network-name=six\nipv6-support-disabled", []simcloud.Port{v4, v6}, ""},
	} {
		run(t, name, "[Networking]\n"+c.config, func(f *fixture) {
			s := f.cloud.Boot(simcloud.Server{Name: "a", Ports: c.ports})
			node := cluster.NewNode("a", cluster.Untainted, cluster.ProviderID("openstack:///"+s.ID))
			addresses, err := f.CurrentAddresses(f.Context(), []*cloud.Scope{f.scope}, node, inventory.Current())
			require.NoError(f, err)
			problem := addresses.NoInternalIP()
			if c.want == "" {
				assert.Nil(f, problem)
				return
			}
			require.NotNil(f, problem)
			assert.Equal(f, "the cloud config leaves the Node's server no InternalIP: "+c.want, problem.Cause)
		})
	}
}

func TestADroppedNodeIPIsNamedWithItsKey(t *testing.T) {
	run(t, "by family", "[Networking]\nipv6-support-disabled", func(f *fixture) {
		f.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{{Network: "n", IPs: []string{"10.0.0.5", "2001:db8::5"}}}})
		f.refuses(cluster.NewNode("a", cluster.NodeIP("10.0.0.5,2001:db8::5")), match.ReasonNodeIPMismatch, "2001:db8::5 is dropped by ipv6-support-disabled")
	})
	run(t, "however many others are dropped", "[Networking]\ninternal-network-name=parent", func(f *fixture) {
		trunk := simcloud.Port{Network: "parent", IPs: []string{"10.0.0.5"}}
		for i := 10; i < 30; i++ {
			trunk.Subports = append(trunk.Subports, simcloud.Port{Network: fmt.Sprint("vlan", i), IPs: []string{fmt.Sprintf("10.%d.0.5", i)}})
		}
		f.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{trunk}})
		f.refuses(cluster.NewNode("a", cluster.NodeIP("10.29.0.5")), match.ReasonNodeIPMismatch,
			`10.29.0.5 is dropped because internal-network-name lacks its network "vlan29"`, "and 12 more")
	})
}
