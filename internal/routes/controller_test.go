package routes

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// simulation is a started Controller on a simulated cloud and a fake clock. Its cluster has node-5.
type simulation struct {
	*testing.T

	cloud      *simcloud.Cloud
	routers    *Routers
	controller *Controller
	nodes      cache.Indexer
	node       *v1.Node
	// areCachesEmpty makes the informers say that they have not synced.
	areCachesEmpty atomic.Bool
	// atFence is called with each request that reaches the place of the handover's fence.
	atFence func(*http.Request)
}

// RoundTrip stands in for the fence.
func (s *simulation) RoundTrip(req *http.Request) (*http.Response, error) {
	s.atFence(req)
	return s.cloud.RoundTrip(req)
}

// simulate runs a test on a Neutron with extraroute-atomic, and on one without.
func simulate(t *testing.T, test func(s *simulation)) {
	t.Helper()
	for name, lacking := range map[string][]string{"with extraroute-atomic": nil, "without it": {"extraroute-atomic"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSimulation(t)
				s.cloud.Configure(func(settings *simcloud.Settings) { settings.LacksExtensions = lacking })
				test(s)
			})
		})
	}
}

func newSimulation(t *testing.T) *simulation {
	t.Helper()
	s := &simulation{T: t, cloud: simcloud.New(), nodes: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), atFence: func(*http.Request) {}}
	server := s.cloud.Boot(simcloud.Server{Name: "node-5", Ports: []simcloud.Port{{Network: "private", IPs: list("10.0.0.5")}}})
	s.node = newNode(5, func(node *v1.Node) { node.Spec.ProviderID = "openstack:///" + server.ID })
	require.NoError(t, s.nodes.Add(s.node))
	services := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	require.NoError(t, services.Add(&v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes", UID: "ours"}}))

	cfg := simcloud.LoadConfig(t, simcloud.CloudConf(simcloud.InProcessURL))
	client := openstack.NewClient(cfg.Cloud, openstack.Options{
		Transport:   s.cloud,
		GuardWrites: func(http.RoundTripper) http.RoundTripper { return s },
	})
	s.routers = NewRouters(t.Context(), cloud.NewSet(t.Context(), cfg, client), list(Router{CloudName: cfg.Cloud.Name, ID: simcloud.RouterID}), Cluster{
		Name:     "prod",
		CIDRs:    list(netip.MustParsePrefix("10.244.0.0/16")),
		Nodes:    corelisters.NewNodeLister(s.nodes),
		Services: corelisters.NewServiceLister(services),
	})
	s.controller = s.routers.routers[0].Controller
	s.routers.Start(t.Context(), fake.NewSimpleClientset(), func() bool { return !s.areCachesEmpty.Load() })
	return s
}

// reconcile returns the router's routes after one Reconcile.
func (s *simulation) reconcile() []string {
	_, err := s.controller.Reconcile(s.Context())
	require.NoError(s, err)
	return s.routes()
}

func (s *simulation) routes() []string { return simcloud.Routes(s.cloud.List("routers")[0]) }

// A write that went round the fence could land after the next leader has started.
func TestEveryWriteOfARoutePairOrTagPassesTheFence(t *testing.T) {
	simulate(t, func(s *simulation) {
		var fenced atomic.Int64
		s.atFence = func(*http.Request) { fenced.Add(1) }
		require.Equal(s, list(route5), s.reconcile())
		require.NoError(s, s.nodes.Delete(s.node))
		require.Empty(s, s.reconcile())

		assert.Len(s, s.cloud.Writes(), 10, "the router's two tags; and two tags, a pair and a route, each added and removed")
		assert.EqualValues(s, 10, fenced.Load())
	})
}

func TestNoRouteIsRemovedBeforeTheCachesAreFull(t *testing.T) {
	simulate(t, func(s *simulation) {
		require.Equal(s, list(route5), s.reconcile())
		s.areCachesEmpty.Store(true)
		require.NoError(s, s.nodes.Delete(s.node))

		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		defer cancel()
		_, err := s.controller.Reconcile(ctx)
		assert.ErrorIs(s, err, context.DeadlineExceeded)
		assert.Equal(s, list(route5), s.routes())
	})
}

func TestAForeignRouteThatIsAddedDuringOurWriteStays(t *testing.T) {
	simulate(t, func(s *simulation) {
		var isAdded atomic.Bool
		s.atFence = func(req *http.Request) {
			if strings.Contains(req.URL.Path, "/routers/") && !isAdded.Swap(true) {
				foreign := simcloud.Object{"destination": "192.168.0.0/24", "nexthop": "10.0.0.99"}
				s.cloud.Set("routers", simcloud.RouterID, simcloud.Object{"routes": list(foreign)})
			}
		}
		assert.ElementsMatch(s, list(route5, "192.168.0.0/24 via 10.0.0.99"), s.reconcile())
	})
}
