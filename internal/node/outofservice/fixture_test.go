package outofservice

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// fixture is a cluster of ten Nodes on a simulated cloud, under a fake clock, with the setting on.
type fixture struct {
	*testing.T

	ctx     context.Context //nolint:containedctx // It ends everything that a test starts.
	cloud   *simcloud.Cloud
	scope   *cloud.Scope
	api     *fake.Clientset
	decider *Decider
	clouds  *cloud.Set
	servers []simcloud.Server
	nodes   []*v1.Node
	// node is the first Node, which is silent, and server is its server.
	node   *v1.Node
	server simcloud.Server
}

var (
	unmanaged = cluster.Label("metal", "")
	spare     = cluster.Annotation("node.openstack.org/prevent-out-of-service", "true")
)

func run(t *testing.T, name string, test func(f *fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer func() {
				stop()
				time.Sleep(5 * time.Minute) // For batches, and requests that hang, to end.
			}()
			test(newFixture(ctx, t))
		})
	})
}

func newFixture(ctx context.Context, t *testing.T) *fixture {
	f := &fixture{T: t, ctx: ctx, cloud: simcloud.New(), api: fake.NewSimpleClientset()}
	f.configure("")
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for i := range 10 {
		server := f.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", i)})
		node := cluster.NewNode(server.Name, cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///"+server.ID), cluster.SystemUUID(server.ID))
		require.NoError(t, indexer.Add(node))
		f.servers = append(f.servers, server)
		f.nodes = append(f.nodes, node)
	}
	f.decider = NewDecider(f.clouds, corelisters.NewNodeLister(indexer), f.api)
	f.node = f.nodes[0]
	f.server = f.servers[0]
	cluster.NotReady(f.node)
	return f
}

// configure starts a new Scope, with some more lines in its cloud.conf.
func (f *fixture) configure(lines string) {
	cfg := simcloud.LoadConfig(f.T, simcloud.CloudConf(simcloud.InProcessURL)+"[Nodes]\nout-of-service=true\nunmanaged-selector=metal\n"+lines)
	f.clouds = cloud.NewSet(f.ctx, cfg, openstack.NewClient(cfg.Cloud, openstack.Options{Transport: f.cloud}))
	f.scope = f.clouds.Default()
}

// readServers brings every server into the inventory, as the label controller does.
func (f *fixture) readServers() {
	time.Sleep(2 * time.Second)
	freshness := inventory.Freshness{Since: time.Now(), MustReread: true}
	for _, server := range f.servers {
		_, _ = f.scope.Inventory.Server(f.ctx, server.ID, server.Name, freshness)
	}
}

func (f *fixture) decide() Decision {
	return f.decider.Decide(f.ctx, f.scope, f.node, HistoryOf(f.node))
}

// expect requires the next decision on the first Node, and returns it.
func (f *fixture) expect(action Action, cause Cause) Decision {
	f.Helper()
	decision := f.decide()
	require.Equal(f, cause, decision.Cause, decision.Problem)
	require.Equal(f, action, decision.Action)
	require.Equal(f, action == Add || action == Lift, decision.Evidence != "", "evidence goes with a write")
	require.True(f, action != Hold || decision.Problem != nil, "a Problem goes with Hold")
	return decision
}
