package preview

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// previewOf previews a cluster of one Node, and checks that nothing was written or changed.
func previewOf(t *testing.T, sim *simcloud.Cloud, node *v1.Node) *Node {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer func() {
		stop()
		time.Sleep(time.Minute) // For batches to end.
	}()
	cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
	clouds := cloud.NewSet(ctx, cfg, openstack.NewClient(cfg.Cloud, openstack.Options{Transport: sim}))
	original := node.DeepCopy()
	previews, err := Nodes(ctx, clouds.Default(), []*v1.Node{node}, time.Now(), func(string, int, int) {})
	require.NoError(t, err)
	require.Len(t, previews, 1)
	assert.Empty(t, sim.Writes())
	assert.Equal(t, original, node)
	return previews[0]
}

func TestANewNodeWouldBeInitializedAndThenNeedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simcloud.New()
		server := sim.Boot(simcloud.Server{Name: "a"})
		first := previewOf(t, sim, cluster.NewNode("a", cluster.Ready))
		assert.Subset(t, first.Changes(), []report.Change{
			{What: "set the provider ID to openstack:///" + server.ID},
			{What: "add the label " + cluster.HostIDLabel + "=" + server.HostID()},
			{What: "remove the taint node.cloudprovider.kubernetes.io/uninitialized"},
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
