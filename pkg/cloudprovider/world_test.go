package cloudprovider

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/transport"
	framework "k8s.io/cloud-provider"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/component-base/metrics/legacyregistry"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
	"github.com/openstack-ccm/openstack-ccm/test/trace"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	utilruntime.ErrorHandlers = nil // One of them sleeps by the real clock.
	watch.DefaultChanSize = 100_000 // The fake API server panics when a watch is full.
	os.Exit(m.Run())
}

const refreshPeriod = 5 * time.Minute

// world runs the framework's real controllers with ours on a fake clock, so
// that deadlines are checked exactly and an hour's wait costs nothing. The API
// server is a fake; test/integration has the real one.
type world struct {
	*testing.T

	ctx   context.Context //nolint:containedctx // It ends every controller of a test.
	cloud *simcloud.Cloud
	trace *trace.Recorder
	// api is the controller's client. Tests go through its tracker instead, so
	// that its log of actions is the controller's alone.
	api        *apiServer
	configPath string
	stop       context.CancelFunc
	// guardWrites is nil, except in startLeader.
	guardWrites transport.WrapperFunc
	// These are flags.
	clusterName, clusterCIDR string
	cloudNames               []string
	concurrentServiceSyncs   int32
}

// simulate runs a scenario, and holds what the controller did to the test's golden trace.
func simulate(t *testing.T, test func(w *world)) {
	t.Helper()
	cloud := simcloud.New()
	recorder := trace.New(cloud)
	runScenario(t, cloud, recorder, func(w *world) {
		test(w)
		w.endTrace()
		trace.Check(t, recorder.Blocks())
	})
}

// endTrace leaves the rest of a scenario out of its trace, for a race in which either outcome is right.
func (w *world) endTrace() {
	synctest.Wait()
	w.trace.Stop()
}

// simulateUntraced is for scenarios that are random, that run by the hundred, or
// that hold a race in which either outcome is right.
func simulateUntraced(t *testing.T, test func(w *world)) {
	t.Helper()
	runScenario(t, simcloud.New(), nil, test)
}

// cases counts the seeds, or the moments of a fault, that a scenario is run with. Under -short it
// yields every fifth: that is for the race detector, which is five times as slow. make test runs them all.
func cases[N int | uint64](count N) iter.Seq[N] {
	return func(yield func(N) bool) {
		for n := N(0); n < count; n++ {
			if (n%5 == 0 || !testing.Short()) && !yield(n) {
				return
			}
		}
	}
}

func runScenario(t *testing.T, cloud *simcloud.Cloud, recorder *trace.Recorder, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud.Configure(func(s *simcloud.Settings) {
			s.Latency = 50 * time.Millisecond
			s.PerRecord = time.Millisecond
			s.CreateTime = 10 * time.Second
			s.ChangeTime = time.Second
		})
		ctx, endWorlds := context.WithCancel(t.Context())
		w := newWorld(ctx, t, cloud, recorder)
		defer func() {
			endWorlds()
			time.Sleep(5 * time.Minute) // For logins that hang to time out.
		}()
		test(w)
	})
}

// newWorld returns a cluster on a cloud, which others may be on too.
func newWorld(ctx context.Context, t *testing.T, cloud *simcloud.Cloud, recorder *trace.Recorder) *world {
	t.Helper()
	w := &world{
		T: t, ctx: ctx, cloud: cloud, trace: recorder, configPath: filepath.Join(t.TempDir(), "cloud.conf"), stop: func() {}, clusterName: "kubernetes",
		api: newAPIServer(), concurrentServiceSyncs: 16,
	}
	recorder.Watch(&w.api.Fake, w.api.Tracker())
	w.addService(&v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"}})
	w.configure("")
	// An Event is named after the nanosecond, which the fake clock can repeat.
	serial := 0
	w.api.PrependReactor("create", "events", func(action k8stesting.Action) (bool, runtime.Object, error) {
		serial++
		action.(k8stesting.CreateAction).GetObject().(*v1.Event).Name += fmt.Sprintf(".%06d", serial)
		return false, nil, nil
	})
	return w
}

// configure writes a cloud.conf with some more lines.
func (w *world) configure(lines string) {
	require.NoError(w, os.WriteFile(w.configPath, []byte(simcloud.CloudConf(simcloud.InProcessURL)+lines), 0o600))
}

type clients struct {
	framework.ControllerClientBuilder

	api kubernetes.Interface
}

func (c clients) Client(string) (kubernetes.Interface, error) { return c.api, nil }
func (c clients) ClientOrDie(string) kubernetes.Interface     { return c.api }

// halt stops the controller, and waits until it has. The fake API server's reactors can then be changed with no race.
func (w *world) halt() {
	w.stop()
	synctest.Wait()
}

// start starts the controller, or restarts it with no memory.
func (w *world) start() *Cloud {
	w.halt()
	legacyregistry.Reset()
	ctx, stop := context.WithCancel(w.ctx)
	w.stop = stop

	cloud, err := New(Options{ConfigPath: w.configPath, CloudNames: w.cloudNames})
	require.NoError(w, err)
	cloud.transport = w.trace.Wrap(w.cloud)
	cfg := &appconfig.Config{ClientBuilder: clients{api: w.api}, SharedInformers: informers.NewSharedInformerFactory(w.api, 0)}
	cfg.ComponentConfig.NodeStatusUpdateFrequency.Duration = refreshPeriod
	cfg.ComponentConfig.NodeController.ConcurrentNodeSyncs = 4
	cfg.ComponentConfig.NodeController.ConcurrentNodeStatusUpdates = 4
	cfg.ComponentConfig.NodeLifecycleController.NodeMonitorPeriod.Duration = 5 * time.Second
	cfg.ComponentConfig.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = 4
	cfg.ComponentConfig.ServiceController.ConcurrentServiceSyncs = w.concurrentServiceSyncs
	shared := &cfg.ComponentConfig.KubeCloudShared
	shared.ClusterName = w.clusterName
	shared.ClusterCIDR = w.clusterCIDR
	shared.ConfigureCloudRoutes = true
	shared.RouteReconciliationPeriod.Duration = 10 * time.Second
	require.NoError(w, cloud.Start(ctx, cfg.SharedInformers, w.guardWrites))

	controllerContext := managerapp.ControllerContext{ControllerManagerMetrics: controllermetrics.NewControllerManagerMetrics("test")}
	for name, c := range Controllers() {
		_, isStarted, err := c.Constructor(c.InitContext, cfg.Complete(), cloud)(ctx, controllerContext)
		require.NoError(w, err)
		require.True(w, isStarted || name == names.ServiceLBController || name == names.NodeRouteController, name)
	}
	// Every controller finds the caches empty at first, so that it starts work at the same moment in every run.
	synctest.Wait()
	cfg.SharedInformers.Start(ctx.Done())
	synctest.Wait()
	return cloud
}

func (w *world) boot(name string) simcloud.Server { return w.cloud.Boot(simcloud.Server{Name: name}) }

var nodeResource = v1.SchemeGroupVersion.WithResource("nodes")

func (w *world) register(name string, options ...cluster.NodeOption) {
	node := cluster.NewNode(name, options...)
	node.UID = uuid.NewUUID()
	node.CreationTimestamp = metav1.Now()
	require.NoError(w, w.api.Tracker().Add(node))
}

// node returns nil for a Node that does not exist.
func (w *world) node(name string) *v1.Node {
	obj, err := w.api.Tracker().Get(nodeResource, "", name)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(w, err)
	return obj.(*v1.Node)
}

func (w *world) edit(name string, changes ...cluster.NodeOption) {
	synctest.Wait()
	node := w.node(name)
	for _, change := range changes {
		change(node)
	}
	require.NoError(w, w.api.Tracker().Update(nodeResource, node, ""))
}

// within requires that a Node meets a condition before some time has passed.
func (w *world) within(limit time.Duration, name string, condition func(*v1.Node) bool) {
	w.Helper()
	for deadline := time.Now().Add(limit); !condition(w.node(name)); time.Sleep(50 * time.Millisecond) {
		require.True(w, time.Now().Before(deadline), "not within %s: %+v\n%v", limit, w.node(name), w.events(name, ""))
	}
}

func (w *world) events(name, reason string) []v1.Event {
	synctest.Wait()
	events, err := cluster.Events(w.Context(), w.api, name, reason)
	require.NoError(w, err)
	return events
}

// event requires exactly one Event with the reason.
func (w *world) event(name, reason string) v1.Event {
	w.Helper()
	events := w.events(name, reason)
	require.Len(w, events, 1, "%s: %v", reason, w.events(name, ""))
	return events[0]
}

// nodeWrites returns the controller's writes to Nodes so far.
func (w *world) nodeWrites() (writes []k8stesting.Action) {
	for _, action := range w.api.Actions() {
		if verb := action.GetVerb(); action.GetResource() == nodeResource && verb != "get" && verb != "list" && verb != "watch" {
			writes = append(writes, action)
		}
	}
	return writes
}

// metric returns the value of the series of a gauge or counter that has a label value.
func (w *world) metric(name, label string) float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	require.NoError(w, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name && (label == "" || series.GetLabel()[0].GetValue() == label) {
				return series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return 0
}

// adopt boots a server and registers its Node as another provider left it.
func (w *world) adopt(name string, options ...cluster.NodeOption) simcloud.Server {
	s := w.boot(name)
	w.register(name, append([]cluster.NodeOption{
		cluster.Untainted, cluster.Ready, cluster.ProviderID("openstack:///" + s.ID), cluster.SystemUUID(s.ID), cluster.InternalIPs(s.IP()),
	}, options...)...)
	return s
}

// join boots servers and lets the running controller initialize their Nodes.
func (w *world) join(count int) []simcloud.Server {
	servers := make([]simcloud.Server, count)
	for i := range servers {
		servers[i] = w.boot(fmt.Sprint("node-", i))
		w.register(servers[i].Name, cluster.Ready, cluster.SystemUUID(servers[i].ID))
	}
	for _, s := range servers {
		w.within(5*time.Second, s.Name, cluster.IsInitialized)
	}
	return servers
}

func onHostOf(s simcloud.Server) func(*v1.Node) bool {
	return cluster.HasLabel(cluster.HostIDLabel, s.HostID())
}

func withoutLabel(key string) cluster.NodeOption { return func(n *v1.Node) { delete(n.Labels, key) } }

func isDeleted(n *v1.Node) bool { return n == nil }
