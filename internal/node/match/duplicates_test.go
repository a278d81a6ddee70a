package match_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// register puts a Node in the cache.
func (f *fixture) register(name string, options ...cluster.NodeOption) *v1.Node {
	node := cluster.NewNode(name, options...)
	node.UID = types.UID(name)
	require.NoError(f, f.nodes.Add(node))
	return node
}

func TestWhichOfTwoNodesGetsTheServerThatBothName(t *testing.T) {
	const id = "0a1b2c3d-0000-4000-8000-00000000abcd"
	type options []cluster.NodeOption
	byUUID := cluster.SystemUUID(id)
	byID := cluster.ProviderID("openstack:///" + id)
	for name, c := range map[string]struct {
		other, node options
		// serverName may be that of either Node.
		serverName string
		isRefused  bool
	}{
		"the holder is Ready":                  {options{byID, cluster.Untainted, cluster.Ready}, options{byUUID}, "vm", true},
		"the holder says that it is not ready": {options{byID, cluster.Untainted}, options{byUUID}, "vm", true},
		"the holder is silent":                 {options{byID, cluster.Untainted, cluster.NotReady}, options{byUUID}, "vm", false},
		"the holder is unmanaged":              {options{byID, cluster.Untainted, cluster.Ready, cluster.Label("metal", "")}, options{byUUID}, "vm", false},
		"a provider ID takes no held server":   {options{byID, cluster.Untainted, cluster.Ready}, options{byID}, "vm", true},
		"nor does the server's name":           {options{byID, cluster.Untainted, cluster.Ready}, options{byUUID}, "node", true},
		"a provider ID comes before a UUID":    {options{byID}, options{byUUID}, "node", true},
		"a UUID comes after a provider ID":     {options{byUUID}, options{byID}, "other", false},
		"a Node without the taint comes first": {options{byUUID, cluster.Untainted}, options{byUUID}, "node", true},
		"the other has the server's name":      {options{byUUID}, options{byUUID}, "other", true},
		"the Node has the server's name":       {options{byUUID}, options{byUUID}, "node", false},
	} {
		run(t, name, "[Nodes]\nunmanaged-selector=metal", func(f *fixture) {
			server := f.cloud.Boot(simcloud.Server{ID: id, Name: c.serverName})
			f.register("other", c.other...)
			node := f.register("node", c.node...)
			if c.isRefused {
				f.refuses(node, match.ReasonDuplicateNode, id, `Node "other"`)
			} else {
				f.matches(node, server)
			}
		})
	}
	run(t, "of equals, the first that is looked up, while it is heard from", "", func(f *fixture) {
		server := f.cloud.Boot(simcloud.Server{ID: id, Name: "vm"})
		a := f.register("a", byUUID)
		b := f.register("b", byUUID)
		f.matches(b, server)
		f.refuses(a, match.ReasonDuplicateNode, `Node "b"`)

		f.register("b", byUUID, cluster.NotReady)
		f.matches(a, server)
		f.Holders.Release(b.UID)
		f.refuses(f.register("c", byUUID), match.ReasonDuplicateNode, `Node "a"`)
	})
}

func TestMachinesThatShareAUUIDOfNoServerAreNoDuplicates(t *testing.T) {
	run(t, "they match by name", "", func(f *fixture) {
		for _, name := range []string{"a", "b"} {
			server := f.boot(name)
			f.matches(f.register(name, cluster.SystemUUID(noServersUUID)), server)
			node := f.register(name, cluster.SystemUUID(noServersUUID), cluster.ProviderID("openstack:///"+server.ID), cluster.Untainted)
			assert.Nil(f, f.Holders.Duplicates(f.scope, node))
		}
	})
}
