package lifecycle

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// fixture is a cluster of ten Nodes on a simulated cloud, under a fake clock.
type fixture struct {
	*testing.T

	ctx     context.Context //nolint:containedctx // It ends everything that a test starts.
	cloud   *simcloud.Cloud
	clouds  *cloud.Set
	scope   *cloud.Scope
	servers []simcloud.Server
	nodes   []*v1.Node
	// node is the first Node, which is not ready, and server is its server.
	node     *v1.Node
	server   simcloud.Server
	evidence *Evidence
}

var unmanaged = cluster.Label("metal", "")

func run(t *testing.T, name string, test func(f *fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer func() {
				stop()
				time.Sleep(time.Minute) // For batches and retries to end.
			}()
			test(newFixture(ctx, t))
		})
	})
}

func newFixture(ctx context.Context, t *testing.T) *fixture {
	f := &fixture{T: t, ctx: ctx, cloud: simcloud.New()}
	cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL)+"[Nodes]\nunmanaged-selector=metal")
	f.clouds = cloud.NewSet(ctx, cfg, openstack.NewClient(cfg.Cloud, openstack.Options{Transport: f.cloud}))
	f.scope = f.clouds.Default()
	for i := range 10 {
		server := f.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", i)})
		node := cluster.NewNode(server.Name, cluster.Untainted, cluster.Ready,
			cluster.ProviderID("openstack:///"+server.ID), cluster.SystemUUID(server.ID),
			cluster.Label(nodeinfo.ProjectLabel, simcloud.ProjectID), cluster.Label(nodeinfo.RegionLabel, simcloud.Region))
		node.UID = types.UID(node.Name)
		f.servers = append(f.servers, server)
		f.nodes = append(f.nodes, node)
	}
	f.node = f.nodes[0]
	f.server = f.servers[0]
	cluster.NotReady(f.node)
	f.evidence = NewEvidence(f.scope, time.Now())
	return f
}

// readServers brings every server into the inventory, as the label controller does.
func (f *fixture) readServers() {
	time.Sleep(time.Second)
	freshness := inventory.Freshness{Since: time.Now(), MustReread: true}
	for _, server := range f.servers {
		_, err := f.scope.Inventory.Server(f.ctx, server.ID, server.Name, freshness)
		if !openstack.Is(err, openstack.NotFound) {
			require.NoError(f, err)
		}
	}
}

// show reads the first Node's server by its ID.
func (f *fixture) show() error {
	_, err := f.scope.Inventory.Show(f.ctx, f.server.ID)
	return err
}

// purge removes every trace of the first few servers.
func (f *fixture) purge(count int) {
	for _, server := range f.servers[:count] {
		f.cloud.Purge(server.ID)
	}
}

func (f *fixture) decide() Decision {
	return f.evidence.Decide(f.ctx, f.node, NewBreaker(f.scope, f.nodes))
}

// expect requires the next decision on the first Node.
func (f *fixture) expect(action Action, cause Cause) {
	f.Helper()
	decision := f.decide()
	require.Equal(f, cause, decision.Cause, decision.Message)
	require.Equal(f, action, decision.Action)
	require.Equal(f, action == Withhold, decision.Message != "", "a message goes with Withhold, and with nothing else")
}
