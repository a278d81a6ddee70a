package match_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type fixture struct {
	*testing.T
	*match.Matcher

	scope *cloud.Scope
	cloud *simcloud.Cloud
	nodes cache.Indexer
}

// run gives test a Matcher, and a Scope for a cloud.conf with some more lines.
func run(t *testing.T, name, lines string, test func(f *fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{T: t, cloud: simcloud.New(), nodes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})}
			cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL)+lines)
			matcher, err := match.NewMatcher(f.nodes)
			require.NoError(t, err)
			client := openstack.NewClient(cfg.Cloud, openstack.Options{Transport: f.cloud})
			f.Matcher = matcher
			f.scope = &cloud.Scope{Config: cfg, Inventory: inventory.New(t.Context(), client)}
			test(f)
		})
	})
}

func (f *fixture) boot(name string) simcloud.Server { return f.cloud.Boot(simcloud.Server{Name: name}) }

func (f *fixture) try(node *v1.Node) (*match.Description, error) {
	time.Sleep(time.Millisecond)
	return f.Describe(f.Context(), []*cloud.Scope{f.scope}, node, inventory.Freshness{Since: time.Now()})
}

func (f *fixture) describe(node *v1.Node) *match.Description {
	f.Helper()
	d, err := f.try(node)
	require.NoError(f, err)
	return d
}

func (f *fixture) matches(node *v1.Node, server simcloud.Server) {
	f.Helper()
	assert.Equal(f, "openstack:///"+server.ID, f.describe(node).ProviderID)
}

func (f *fixture) refuses(node *v1.Node, reason report.Reason, mentions ...string) {
	f.Helper()
	_, err := f.try(node)
	require.Error(f, err)
	problem := match.Explain(err)
	assert.Equal(f, reason, problem.Reason, problem.Error())
	assert.NotEmpty(f, problem.Remedy)
	for _, text := range mentions {
		assert.Contains(f, problem.Cause, text)
	}
}

const noServersUUID = "00000000-1111-2222-3333-444444444444"

func TestProviderIDs(t *testing.T) {
	for _, form := range []string{"openstack:///ID", "/ID", "openstack://RegionOne/ID", "RegionOne/ID"} {
		for _, lines := range []string{"", "region="} {
			run(t, form+" "+lines, lines, func(f *fixture) {
				id := strings.Replace(form, "ID", f.boot("other-name").ID, 1)
				assert.Equal(f, id, f.describe(cluster.NewNode("a", cluster.ProviderID(id))).ProviderID)
			})
		}
	}
	for _, form := range []string{"ID", "openstack://ID", "openstack:////ID", "openstack:///", "openstack:///..", "aws:///ID", "aws://ID", "openstack://regionone/ID"} {
		run(t, form, "", func(f *fixture) {
			f.refuses(cluster.NewNode("a", cluster.ProviderID(strings.Replace(form, "ID", f.boot("a").ID, 1))), match.ReasonInvalidProviderID)
			assert.Empty(f, f.cloud.Requests())
		})
	}
	run(t, "no fallback to the name", "", func(f *fixture) {
		s := f.boot("a")
		f.refuses(cluster.NewNode("a", cluster.ProviderID("openstack:///"+noServersUUID), cluster.SystemUUID(s.ID)), match.ReasonServerNotFound, noServersUUID)
	})
	run(t, "stay text in a URL", "", func(f *fixture) {
		f.refuses(cluster.NewNode("a", cluster.ProviderID("openstack:///"+f.boot("a").ID+"?x=#")), match.ReasonServerNotFound)
	})
	for lines, prefix := range map[string]string{"": "openstack://RegionOne/", "region=": "openstack:///"} {
		run(t, "regional "+lines, lines, func(f *fixture) {
			f.IsRegional = true
			s := f.boot("a")
			assert.Equal(f, prefix+s.ID, f.describe(cluster.NewNode("a")).ProviderID)
		})
	}
}

func TestWhatAKubeletReportsHasLimits(t *testing.T) {
	run(t, "the provider ID", "", func(f *fixture) {
		f.refuses(cluster.NewNode("a", cluster.ProviderID("/"+strings.Repeat("a", 100_000))), match.ReasonInvalidProviderID, "100001 bytes", "the limit is 512")
		assert.Empty(f, f.cloud.Requests())
	})
	run(t, "the node IP", "", func(f *fixture) {
		s := f.boot("a")
		nodeIP := cluster.NodeIP(strings.Repeat(s.IP()+",", 20_000))
		f.refuses(cluster.NewNode("a", nodeIP), match.ReasonNodeIPMismatch, "provided-node-ip", "the limit is 256")
		assert.Empty(f, f.cloud.Requests())
		f.refuses(cluster.NewNode("a", nodeIP, cluster.SystemUUID(s.ID)), match.ReasonNodeIPMismatch, "the limit is 256")
	})
	run(t, "the longest name fits in a request", "", func(f *fixture) {
		s := f.boot(strings.Repeat("a-", 126) + "a")
		f.matches(cluster.NewNode(s.Name), s)
		for _, request := range f.cloud.Requests() {
			assert.Less(f, len(request.Query.Encode()), 2000)
		}
	})
}

func TestMatchingByFirmwareUUID(t *testing.T) {
	run(t, "comes before the name", "", func(f *fixture) {
		f.boot("worker-a")
		s := f.boot("tf-pool-7f3")
		f.matches(cluster.NewNode("worker-a", cluster.SystemUUID(strings.ToUpper(s.ID))), s)
	})
	run(t, "falls back to the name if it is no server of this project", "", func(f *fixture) {
		s := f.boot("a")
		foreign := f.cloud.Boot(simcloud.Server{Name: "a", ProjectID: simcloud.OtherProjectID})
		for _, id := range []string{noServersUUID, foreign.ID, "9d3f0a5c1b7e4f0c8a2d6e4b1c3a5f70", ""} {
			f.matches(cluster.NewNode("a", cluster.SystemUUID(id)), s)
		}
	})
	run(t, "does not fall back if that server is known to be deleted", "", func(f *fixture) {
		own := f.boot("a")
		node := cluster.NewNode("a", cluster.SystemUUID(own.ID))
		f.matches(node, own)
		f.cloud.Delete(own.ID)
		f.boot("a")
		require.NoError(f, f.scope.Inventory.SearchHistory(f.Context(), own.Updated))
		f.refuses(node, match.ReasonServerNotFound, own.ID, "deleted")
	})
	run(t, "does not fall back while it cannot be checked", "", func(f *fixture) {
		f.boot("a")
		own := f.cloud.Boot(simcloud.Server{Name: "a", Cell: "cell2"})
		f.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "cell2" })
		f.refuses(cluster.NewNode("a", cluster.SystemUUID(own.ID)), report.ReasonCloudUnreachable, "500")
	})
}

func TestMatchingByName(t *testing.T) {
	for _, names := range [][2]string{
		{"cp-1", "cp-1"}, {"cp-1", "CP-1"}, {"cp-1.novalocal", "cp-1"}, {"cp-1", "cp-1.example.com"}, {"cp-1.a.b", "cp-1.a"},
		{"my-cp-1-x", "My_cp 1.x"}, {"my-vm.novalocal", "my.vm"},
	} {
		run(t, names[0]+" is "+names[1], "", func(f *fixture) {
			s := f.boot(names[1])
			f.matches(cluster.NewNode(names[0]), s)
		})
	}
	for _, names := range [][2]string{
		{"node-1", "node-10"}, {"node-10", "node-1"}, {"node-1", "my-node-1"}, {"node.a", "nodeXa"}, {"node.a", "node-a"}, {"cp.a.com", "cp.b.com"},
	} {
		run(t, names[0]+" is not "+names[1], "", func(f *fixture) {
			f.boot(names[1])
			f.refuses(cluster.NewNode(names[0]), match.ReasonServerNotFound, names[0])
		})
	}
	run(t, "an exact name comes first", "", func(f *fixture) {
		f.boot("cp-1")
		s := f.boot("cp-1.novalocal")
		f.matches(cluster.NewNode("cp-1.novalocal"), s)
	})
	run(t, "twins are listed, or told apart by address", "", func(f *fixture) {
		a := f.boot("master1")
		b := f.boot("MASTER1")
		f.refuses(cluster.NewNode("master1"), match.ReasonServerAmbiguous, a.ID, b.ID)
		f.matches(cluster.NewNode("master1", cluster.NodeIP(a.IP())), a)
		f.matches(cluster.NewNode("master1", cluster.InternalIPs(b.IP())), b)
	})
	run(t, "twins with the same address on different networks", "", func(f *fixture) {
		for _, network := range []string{"a", "b"} {
			f.cloud.Boot(simcloud.Server{Name: "master1", Ports: []simcloud.Port{{Network: network, IPs: []string{"10.0.0.5"}}}})
		}
		f.refuses(cluster.NewNode("master1", cluster.NodeIP("10.0.0.5")), match.ReasonServerAmbiguous)
	})
	run(t, "an address that contradicts the name", "", func(f *fixture) {
		s := f.boot("cp-1")
		f.refuses(cluster.NewNode("cp-1.novalocal", cluster.InternalIPs("192.0.2.1")), match.ReasonServerNotFound, s.ID, s.IP(), "192.0.2.1")
		f.refuses(cluster.NewNode("cp-1", cluster.NodeIP("192.0.2.1")), match.ReasonNodeIPMismatch, s.IP(), "192.0.2.1")
	})
	run(t, "a server that another Node holds", "", func(f *fixture) {
		s := f.boot("cp-1")
		require.NoError(f, f.nodes.Add(cluster.NewNode("old", cluster.ProviderID("openstack://RegionOne/"+s.ID))))
		f.refuses(cluster.NewNode("cp-1"), match.ReasonServerNotFound, `belongs to Node "old"`)
	})
	run(t, "a server that another Node is about to get", "", func(f *fixture) {
		s := f.boot("cp-1")
		f.matches(cluster.NewNode("cp-1.a", func(n *v1.Node) { n.UID = "first" }), s)
		f.refuses(cluster.NewNode("cp-1.b"), match.ReasonServerNotFound, `belongs to Node "cp-1.a"`)
		f.Holders.Release("first")
		f.matches(cluster.NewNode("cp-1.b"), s)
	})
	run(t, "a Node with no taint needs its address too", "", func(f *fixture) {
		s := f.boot("a")
		f.refuses(cluster.NewNode("a", cluster.Untainted), match.ReasonServerNotFound)
		f.matches(cluster.NewNode("a", cluster.Untainted, cluster.InternalIPs(s.IP())), s)
		f.matches(cluster.NewNode("b", cluster.Untainted, cluster.SystemUUID(s.ID)), s)
	})
}

func TestServersWithNoHost(t *testing.T) {
	for _, status := range []string{"BUILD", "ERROR", "SHELVED_OFFLOADED"} {
		run(t, status, "", func(f *fixture) {
			f.cloud.Boot(simcloud.Server{Name: "a", Status: status})
			f.refuses(cluster.NewNode("a"), match.ReasonServerNotReady, status)
		})
	}
	run(t, "a cloud that hides hostId", "", func(f *fixture) {
		f.cloud.Configure(func(s *simcloud.Settings) { s.HidesHostID = true })
		f.boot("a")
		topology := f.describe(cluster.NewNode("a")).Topology
		assert.Empty(f, topology.HostID)
		assert.Equal(f, "az1", topology.Zone)
	})
}

func TestInstanceType(t *testing.T) {
	for name, c := range map[string]struct {
		flavor       simcloud.Flavor
		isReadable   bool
		microversion int
		want         string
		reads        int
	}{
		"by name":                {simcloud.Flavor{ID: "7", Name: "c4.large"}, true, 93, "c4.large", 1},
		"by name, on a Nova 2.1": {simcloud.Flavor{ID: "7", Name: "c4.large"}, true, 1, "c4.large", 3},
		"invalid name":           {simcloud.Flavor{ID: "7", Name: "Small HD 4GB"}, true, 93, "7", 1},
		"invalid name and ID":    {simcloud.Flavor{ID: "a b", Name: "Small HD"}, true, 93, "a-b", 1},
		"deleted or private":     {simcloud.Flavor{ID: "7", Name: "c4.large"}, false, 93, "c4.large", 1},
		"deleted, invalid name":  {simcloud.Flavor{ID: "7", Name: "Small HD"}, false, 93, "7", 1},
		"deleted, on a Nova 2.1": {simcloud.Flavor{ID: "7", Name: "c4.large"}, false, 1, "7", 2},
	} {
		run(t, name, "", func(f *fixture) {
			f.cloud.Configure(func(s *simcloud.Settings) { s.MaxMicroversion = c.microversion })
			if c.isReadable {
				f.cloud.AddFlavor(c.flavor)
			}
			for _, name := range []string{"a", "b"} {
				f.cloud.Boot(simcloud.Server{Name: name, Flavor: c.flavor})
				assert.Equal(f, c.want, f.describe(cluster.NewNode(name)).Topology.InstanceType)
			}
			assert.Equal(f, c.reads, f.cloud.Count("/flavors"), "an old Nova refuses the microversion once")
		})
	}
}
