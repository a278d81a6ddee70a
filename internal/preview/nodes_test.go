package preview

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// previewAll previews a cluster under a cloud.conf with some more lines, and checks that nothing was written.
func previewAll(t *testing.T, sim *simcloud.Cloud, lines string, nodes []*v1.Node) []*Node {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer func() {
		stop()
		time.Sleep(time.Minute) // For batches to end.
	}()
	cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL)+lines)
	clouds := cloud.NewSet(ctx, cfg, openstack.NewClient(cfg.Cloud, openstack.Options{Transport: sim}))
	previews, err := Nodes(ctx, clouds, fake.NewClientset(), nodes, time.Now(), AllControllers, func(string, int, int) {})
	require.NoError(t, err)
	require.Len(t, previews, len(nodes))
	assert.Empty(t, sim.Writes())
	return previews
}

// previewOf previews a cluster of one Node, and checks that the Node was not changed.
func previewOf(t *testing.T, sim *simcloud.Cloud, node *v1.Node) *Node {
	t.Helper()
	original := node.DeepCopy()
	previews := previewAll(t, sim, "", []*v1.Node{node})
	assert.Equal(t, original, node)
	return previews[0]
}

func TestANewNodeWouldBeInitializedAndThenNeedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simcloud.New()
		server := sim.Boot(simcloud.Server{Name: "a"})
		first := previewOf(t, sim, cluster.NewNode("a", cluster.Ready))
		assert.Subset(t, first.Changes(), []report.Change{
			{What: "set the provider ID to openstack:///" + server.ID, Values: []report.Value{{Name: "spec.providerID", New: "openstack:///" + server.ID}}},
			{What: "add the label " + cluster.HostIDLabel + "=" + server.HostID(), Values: []report.Value{{Name: cluster.HostIDLabel, New: server.HostID()}}},
			{What: "remove the taint node.cloudprovider.kubernetes.io/uninitialized", Values: []report.Value{{Name: "spec.taints", Old: "node.cloudprovider.kubernetes.io/uninitialized"}}},
		})
		assert.Empty(t, first.Findings())

		second := previewOf(t, sim, first.After)
		assert.Empty(t, second.Changes())
		_, isOverdue := second.Overdue()
		assert.False(t, isOverdue)
	})
}

func TestWhatWouldBecomeOfAnInitializedNode(t *testing.T) {
	for _, c := range []struct {
		name  string
		stage func(sim *simcloud.Cloud, id string, node *v1.Node)
		// change starts the one change, if there is one.
		change       string
		isDisruptive bool
		reasons      []report.Reason
	}{
		{"its server has moved", func(sim *simcloud.Cloud, id string, _ *v1.Node) {
			sim.Migrate(id, "compute2", "az1")
		}, "change the label " + cluster.HostIDLabel, true, nil},
		{"its server is off", func(sim *simcloud.Cloud, id string, node *v1.Node) {
			sim.Stop(id)
			cluster.NotReady(node)
		}, "add the taint node.cloudprovider.kubernetes.io/shutdown", false, nil},
		{"its server is deleted", func(sim *simcloud.Cloud, id string, node *v1.Node) {
			sim.Delete(id)
			cluster.NotReady(node)
		}, "delete the Node", true, nil},
		{"its server is missing", func(sim *simcloud.Cloud, id string, node *v1.Node) {
			sim.Purge(id)
			cluster.NotReady(node)
		}, "", false, []report.Reason{"NodeDeletionWithheld"}},
		{"it is Ready without its server", func(sim *simcloud.Cloud, id string, _ *v1.Node) {
			sim.Delete(id)
		}, "", false, []report.Reason{"ServerNotFound"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := simcloud.New()
				server := sim.Boot(simcloud.Server{Name: "a"})
				node := previewOf(t, sim, cluster.NewNode("a", cluster.Ready)).After
				c.stage(sim, server.ID, node)
				got := previewOf(t, sim, node)

				var reasons []report.Reason
				for _, finding := range got.Findings() {
					reasons = append(reasons, finding.Problem.Reason)
				}
				assert.Equal(t, c.reasons, reasons)
				changes := got.Changes()
				if c.change == "" {
					assert.Empty(t, changes)
					return
				}
				require.Len(t, changes, 1)
				assert.Regexp(t, "^"+c.change, changes[0].What)
				assert.Equal(t, c.isDisruptive, changes[0].IsDisruptive)
			})
		})
	}
}

func TestFindingsThatConcernDuplicatesAndAddresses(t *testing.T) {
	type finding struct {
		reason    report.Reason
		isFailure bool
	}
	const typo = "[Networking]\ninternal-network-name=typo"
	for name, c := range map[string]struct {
		config string
		// nodes is given the server "a", and the options of a Node that holds it.
		nodes func(sim *simcloud.Cloud, s simcloud.Server, holder []cluster.NodeOption) []*v1.Node
		want  []finding
	}{
		"a new Node reports the UUID of another": {"", func(_ *simcloud.Cloud, s simcloud.Server, holder []cluster.NodeOption) []*v1.Node {
			return []*v1.Node{cluster.NewNode("a", holder...), cluster.NewNode("b", cluster.SystemUUID(s.ID))}
		}, []finding{{"DuplicateNode", false}, {"DuplicateNode", true}}},
		"a new Node would get no address": {typo, func(*simcloud.Cloud, simcloud.Server, []cluster.NodeOption) []*v1.Node {
			return []*v1.Node{cluster.NewNode("a", cluster.Ready)}
		}, []finding{{"NoInternalIP", true}}},
		"a Node would keep its old address": {typo, func(_ *simcloud.Cloud, s simcloud.Server, holder []cluster.NodeOption) []*v1.Node {
			return []*v1.Node{cluster.NewNode("a", append(holder, cluster.InternalIPs(s.IP()))...)}
		}, []finding{{"NoInternalIP", false}}},
		"another zone hides no dropped node IP": {typo, func(_ *simcloud.Cloud, s simcloud.Server, holder []cluster.NodeOption) []*v1.Node {
			return []*v1.Node{cluster.NewNode("a", append(holder, cluster.NodeIP(s.IP()), cluster.Label(v1.LabelTopologyZone, "other"))...)}
		}, []finding{{"NodeIPMismatch", true}}},
		"missing addresses hide no stale provider ID": {"", func(sim *simcloud.Cloud, s simcloud.Server, holder []cluster.NodeOption) []*v1.Node {
			sim.Delete(s.ID)
			return []*v1.Node{cluster.NewNode("a", append(holder, cluster.SystemUUID(sim.Boot(simcloud.Server{Name: "a"}).ID))...)}
		}, []finding{{"ProviderIDStale", true}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := simcloud.New()
				s := sim.Boot(simcloud.Server{Name: "a"})
				nodes := c.nodes(sim, s, []cluster.NodeOption{cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///" + s.ID)})
				var got []finding
				for _, preview := range previewAll(t, sim, c.config, nodes) {
					for _, f := range preview.Findings() {
						got = append(got, finding{f.Problem.Reason, f.IsFailure})
					}
				}
				assert.Equal(t, c.want, got)
			})
		})
	}
}
