package match_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// publish gives a Node its addresses as the framework would, and returns them.
func (f *fixture) publish(node *v1.Node) string {
	f.Helper()
	var err error
	node.Status.Addresses, err = match.StatusAddresses(node, match.Addresses{Kept: f.describe(node).Addresses})
	require.NoError(f, err)
	return strings.NewReplacer("InternalIP ", "int:", "ExternalIP ", "ext:", "Hostname ", "host:").Replace(strings.Join(cluster.Addresses(node), " "))
}

func TestAddresses(t *testing.T) {
	// The IDs put the second port first in Neutron's order.
	first := simcloud.Port{ID: "2", Network: "b-net", IPs: []string{"10.0.0.5"}, FloatingIP: "203.0.113.9"}
	second := simcloud.Port{ID: "1", Network: "a-net", IPs: []string{"10.1.0.7"}}
	down := first
	down.IsDown = true
	twoNICs := simcloud.Server{Ports: []simcloud.Port{first, second}}
	dualStack := simcloud.Server{AccessIPv6: "2001:db8:9::1", Ports: []simcloud.Port{{Network: "n", IPs: []string{"2001:db8::5", "10.0.0.5"}}}}
	trunk := simcloud.Server{Ports: []simcloud.Port{{Network: "n", IPs: []string{"10.0.0.5"}, Subports: []simcloud.Port{
		{Network: "vlan", IPs: []string{"10.5.0.5"}}, {Network: "public", IPs: []string{"198.51.100.5"}},
	}}}}

	for name, c := range map[string]struct {
		server         simcloud.Server
		config, nodeIP string
		want           string
	}{
		"no options":       {twoNICs, "", "", "int:10.0.0.5 int:10.1.0.7 ext:203.0.113.9 host:a"},
		"internal network": {twoNICs, "internal-network-name=a-net", "", "int:10.1.0.7 ext:203.0.113.9 host:a"},
		"public network":   {twoNICs, "public-network-name=a-net", "", "int:10.0.0.5 ext:10.1.0.7 ext:203.0.113.9 host:a"},
		"in both lists":    {twoNICs, "public-network-name=a-net\ninternal-network-name=a-net", "", "ext:10.1.0.7 ext:203.0.113.9 host:a"},
		"names keep case":  {twoNICs, "public-network-name=A-NET", "", "int:10.0.0.5 int:10.1.0.7 ext:203.0.113.9 host:a"},
		"empty list item":  {twoNICs, `internal-network-name=""`, "", "int:10.0.0.5 int:10.1.0.7 ext:203.0.113.9 host:a"},
		"sort order":       {twoNICs, "address-sort-order=10.1.0.0/16", "", "int:10.1.0.7 int:10.0.0.5 ext:203.0.113.9 host:a"},
		"sort within a group": {simcloud.Server{Ports: []simcloud.Port{second, first}},
			"address-sort-order=203.0.113.0/24,10.0.0.0/8", "", "ext:203.0.113.9 int:10.0.0.5 int:10.1.0.7 host:a"},
		"port that is down": {simcloud.Server{Ports: []simcloud.Port{down, second}}, "", "", "int:10.1.0.7 int:10.0.0.5 ext:203.0.113.9 host:a"},
		"access IP and hostname": {simcloud.Server{AccessIPv4: "10.1.0.7", Metadata: map[string]string{"hostname": "meta"}, Ports: []simcloud.Port{second}},
			"", "", "int:10.1.0.7 ext:10.1.0.7 host:meta"},
		"dual stack":          {dualStack, "", "", "int:10.0.0.5 int:2001:db8::5 ext:2001:db8:9::1 host:a"},
		"IPv6 first":          {dualStack, "address-sort-order=2001:db8::/64", "", "int:2001:db8::5 int:10.0.0.5 ext:2001:db8:9::1 host:a"},
		"IPv6 disabled":       {dualStack, "ipv6-support-disabled", "", "int:10.0.0.5 host:a"},
		"dual-stack node IP":  {dualStack, "", "2001:db8:0::5,10.0.0.5", "int:2001:db8::5 int:10.0.0.5 ext:2001:db8:9::1 host:a"},
		"trunk":               {trunk, "public-network-name=public", "", "int:10.0.0.5 ext:198.51.100.5 int:10.5.0.5 host:a"},
		"node IP on a trunk":  {trunk, "", "10.5.0.5", "int:10.5.0.5 host:a"},
		"node IP keeps a FIP": {twoNICs, "", "10.1.0.7", "int:10.1.0.7 ext:203.0.113.9 host:a"},
	} {
		run(t, name, "[Networking]\n"+c.config, func(f *fixture) {
			c.server.Name = "a"
			f.cloud.Boot(c.server)
			node := cluster.NewNode("a")
			if c.nodeIP != "" {
				cluster.NodeIP(c.nodeIP)(node)
			}
			assert.Equal(f, c.want, f.publish(node))
			cluster.Untainted(node)
			assert.Equal(f, c.want, f.publish(node), "a refresh changes nothing")
		})
	}
}

func TestNodeIPThatTheConfigurationFiltersOut(t *testing.T) {
	run(t, "lists what is left", "[Networking]\ninternal-network-name=a", func(f *fixture) {
		s := f.cloud.Boot(simcloud.Server{Name: "a", Ports: []simcloud.Port{{Network: "a", IPs: []string{"10.0.0.5"}}, {Network: "b", IPs: []string{"10.1.0.7"}}}})
		f.refuses(cluster.NewNode("a", cluster.SystemUUID(s.ID), cluster.NodeIP("10.1.0.7")), match.ReasonNodeIPMismatch, `"10.1.0.7"`, ": 10.0.0.5")
		f.refuses(cluster.NewNode("a", cluster.SystemUUID(s.ID), cluster.NodeIP("junk")), match.ReasonNodeIPMismatch)
	})
}

func TestPrimaryAddressStays(t *testing.T) {
	ports := []simcloud.Port{{Network: "b", IPs: []string{"10.0.0.5"}}, {Network: "public", IPs: []string{"198.51.100.5"}}, {Network: "c", IPs: []string{"10.2.0.5"}}}
	run(t, "whatever order the cloud gives", "", func(f *fixture) {
		s := f.cloud.Boot(simcloud.Server{Name: "a", Ports: ports})
		node := cluster.NewNode("a", cluster.SystemUUID(s.ID))
		before := f.publish(node)
		cluster.Untainted(node)

		f.cloud.Rewire(s.ID, func(ports []simcloud.Port) []simcloud.Port {
			ports[0].IsDown = true
			slices.Reverse(ports)
			return slices.Insert(ports, 0, simcloud.Port{Network: "a", IPs: []string{"10.9.0.5"}})
		})
		assert.Equal(f, strings.Replace(before, "host:", "int:10.9.0.5 host:", 1), f.publish(node))
	})
	run(t, "as the in-tree kubelet wrote it", "[Networking]\npublic-network-name=public", func(f *fixture) {
		s := f.cloud.Boot(simcloud.Server{Name: "a", Ports: ports})
		node := cluster.NewNode("a", cluster.ProviderID("openstack:///"+s.ID), cluster.Untainted, cluster.InternalIPs("10.2.0.5", "198.51.100.5", "10.0.0.5"))
		node.Status.Addresses[1].Type = v1.NodeExternalIP
		assert.Equal(f, "int:10.2.0.5 ext:198.51.100.5 int:10.0.0.5 host:a", f.publish(node))
	})
	run(t, "unless address-sort-order says otherwise", "[Networking]\naddress-sort-order=10.0.0.0/16", func(f *fixture) {
		s := f.cloud.Boot(simcloud.Server{Name: "a", Ports: ports})
		node := cluster.NewNode("a", cluster.ProviderID("openstack:///"+s.ID), cluster.Untainted, cluster.InternalIPs("10.2.0.5", "10.0.0.5"))
		assert.Equal(f, "int:10.0.0.5 int:10.2.0.5 int:198.51.100.5 host:a", f.publish(node))
	})
}
