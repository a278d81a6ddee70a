//go:build lab

package e2e

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

// joined is a cluster of Nodes on the lab, and their controller.
type joined struct {
	cluster.T

	cloud      *lab.Lab
	servers    []servers.Server
	controller *cluster.Process
}

func join(t *testing.T, count int, options ...func(*envtest.APIServer)) *joined {
	t.Helper()
	j := &joined{T: cluster.ForTest(t, options...), cloud: lab.Connect(t)}
	j.servers = j.cloud.Boot(servers.CreateOpts{Name: lab.Name("node"), Max: count})
	j.restart("")
	for _, s := range j.servers {
		j.Register(s.Name, cluster.Ready, cluster.SystemUUID(s.ID))
		j.Node(s.Name, cluster.IsInitialized)
	}
	return j
}

func (j *joined) configure(lines string) string {
	return j.Write("cloud.conf", j.cloud.CloudConf()+"\n[Global]\n"+lines)
}

func (j *joined) restart(lines string) {
	if j.controller != nil {
		j.controller.Stop(syscall.SIGTERM)
	}
	j.controller = j.RunController(cluster.ControllerOptions{CloudConfig: j.configure(lines)})
}

// plan returns the output of the plan command, which must find no failure.
func (j *joined) plan(flags ...string) string {
	j.Helper()
	stdout, stderr, code, err := cluster.Operate(j.Kubeconfig, append([]string{"plan", "--cloud-config", j.configure("")}, flags...)...)
	require.NoError(j, err)
	require.Zero(j, code, stdout+stderr)
	return stdout
}

// follows waits until a Node's labels are those of its server as it is now.
func (j *joined) follows(s servers.Server, status, instanceType string) {
	j.Helper()
	now := j.cloud.Await(s.ID, status)
	node := j.Node(s.Name, cluster.HasLabel(cluster.HostIDLabel, now.HostID), cluster.HasLabel(v1.LabelInstanceTypeStable, instanceType))
	assertDescribes(j.T.T, node, now, instanceType)
}

func TestLabLabelsFollowAndNodesGo(t *testing.T) {
	j := join(t, 4)
	moving := j.servers[0]
	shelved := j.servers[1]
	deleted := j.servers[2]
	deletedMeanwhile := j.servers[3]

	// Within az1, and then across zones.
	for _, host := range []string{"compute1", "compute2", "compute3"} {
		j.cloud.Run("migrate", moving.ID, host)
		j.follows(moving, "ACTIVE", "m1.small")
	}
	assert.Equal(t, "az2", j.Node(moving.Name).Labels[v1.LabelTopologyZone])
	j.Event(moving.Name, "LabelChanged")
	require.NoError(t, servers.Resize(t.Context(), j.cloud.Nova, moving.ID, servers.ResizeOpts{FlavorRef: "2"}).ExtractErr())

	j.cloud.Shelve(shelved.ID)
	j.cloud.Delete(deleted.ID)
	j.LoseKubelet(shelved.Name)
	j.LoseKubelet(deleted.Name)
	j.follows(moving, "VERIFY_RESIZE", "m1.large")
	assertDescribes(t, j.Node(shelved.Name, cluster.IsShutDown), shelved, "m1.small")
	j.AwaitDeletion(deleted.Name)

	j.controller.Stop(syscall.SIGTERM)
	j.cloud.Delete(deletedMeanwhile.ID)
	j.LoseKubelet(deletedMeanwhile.Name)
	require.NoError(t, servers.Unshelve(t.Context(), j.cloud.Nova, shelved.ID, servers.UnshelveOpts{}).ExtractErr())
	j.cloud.Await(shelved.ID, "ACTIVE")
	time.Sleep(6 * time.Second) // Beyond what the change feed's overlap would bring in.
	j.restart("")
	j.AwaitDeletion(deletedMeanwhile.Name)
	j.follows(shelved, "ACTIVE", "m1.small")
}

// spares waits until every Node has been spared for a reason, and the framework
// has had two turns to do harm.
func (j *joined) spares(because string) {
	j.Helper()
	for _, s := range j.servers {
		require.NoError(j, cluster.Await(j.Context(), func(ctx context.Context) (bool, error) {
			events, err := cluster.Events(ctx, j.Client, s.Name, "NodeDeletionWithheld")
			return slices.ContainsFunc(events, func(e v1.Event) bool { return strings.Contains(e.Message, because) }), err
		}), "no Event of %s says %q", s.Name, because)
	}
	time.Sleep(11 * time.Second)
	for _, s := range j.servers {
		node := j.Node(s.Name)
		assert.False(j, cluster.IsShutDown(node))
		assertDescribes(j.T.T, node, s, "m1.small")
	}
}

func TestLabFaultsDeleteNothing(t *testing.T) {
	j := join(t, 5)
	for _, s := range j.servers {
		j.LoseKubelet(s.Name)
	}

	otherProject := "username=other\ntenant-id=" + lab.Setting(t, "OTHER_PROJECT_ID")
	j.configure(otherProject)
	j.spares("never seen in project " + lab.Setting(t, "OTHER_PROJECT_ID"))
	j.restart(otherProject)
	j.AwaitLog(j.controller, "never seen in project")
	j.spares("never seen in project")

	restore := j.cloud.CellDown()
	j.restart("")
	j.spares("answered 500")
	restore()

	t.Cleanup(func() { j.cloud.Run("start-service", "nova-api") })
	j.cloud.Run("stop-service", "nova-api")
	j.spares("connection refused")
	j.cloud.Run("start-service", "nova-api")

	// The same process carries on.
	j.cloud.Delete(j.servers[0].ID)
	j.AwaitDeletion(j.servers[0].Name)
}
