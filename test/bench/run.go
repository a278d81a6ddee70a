package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	latency   = 50 * time.Millisecond
	perRecord = time.Millisecond
	// clients is how many registrations, and how many of the floor's writes, are in flight.
	clients = 32
)

// run is one scenario on a cluster and a cloud of its own.
type run struct {
	ctx        context.Context //nolint:containedctx // The run's lifetime.
	cluster    *cluster.Cluster
	cloud      *simcloud.Cloud
	cloudURL   string
	options    cluster.ControllerOptions
	controller *cluster.Process
	random     *rand.Rand
	// hasSmallNodes registers Nodes with nothing but what the controller reads.
	hasSmallNodes bool
}

func measure(ctx context.Context, s scenario, binary string) (_ []figure, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	r := &run{ctx: ctx, cloud: simcloud.New(), random: rand.New(rand.NewPCG(1, 1))} //nolint:gosec // The same names in every run.
	r.cloud.Configure(func(s *simcloud.Settings) {
		s.Latency = latency
		s.PerRecord = perRecord
	})
	server := httptest.NewServer(r.cloud)
	defer server.Close()

	r.cluster, err = cluster.Start(func(s *envtest.APIServer) { s.Configure().Set("service-cluster-ip-range", "10.96.0.0/16") })
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.cluster.Stop()) }()
	defer r.stopController()

	r.options.Binary = binary
	r.cloudURL = server.URL
	if err := r.reconfigure("[LoadBalancer]\nenabled=false\n"); err != nil {
		return nil, err
	}
	figures, err := s.run(r)
	if err != nil && r.controller != nil {
		log := r.controller.Log()
		err = fmt.Errorf("%w\n%s", err, log[max(0, len(log)-4000):])
	}
	return figures, err
}

// boot adds servers named as Cluster API names them. They last changed a minute
// ago, since a kubelet takes about that long to come up.
func (r *run) boot(prefix string, count int) []simcloud.Server {
	return r.bootIn(r.cloud, prefix, count)
}

func (r *run) bootIn(cloud *simcloud.Cloud, prefix string, count int) []simcloud.Server {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	servers := make([]simcloud.Server, 0, count)
	taken := sets.New[string]()
	for len(servers) < count {
		suffix := make([]byte, 5)
		for i := range suffix {
			suffix[i] = alphabet[r.random.IntN(len(alphabet))]
		}
		name := prefix + string(suffix)
		if !taken.Has(name) {
			taken.Insert(name)
			i := len(servers)
			servers = append(servers, cloud.Boot(simcloud.Server{
				Name: name, Host: fmt.Sprint("compute", i%50), Zone: fmt.Sprint("az", i%50%3), Updated: time.Now().Add(-time.Minute),
			}))
		}
	}
	return servers
}

func (r *run) startController() (err error) {
	r.controller, err = r.cluster.StartController(r.options)
	return err
}

func (r *run) stopController() {
	if r.controller != nil {
		r.controller.Stop(syscall.SIGKILL)
	}
}

// startIdleController returns once the controller has initialized one Node of
// another pool, and has had time to fall quiet.
func (r *run) startIdleController() error {
	first := r.boot("prod-control-plane-", 1)[0]
	if err := r.startController(); err != nil {
		return err
	}
	if _, err := r.timeJoin([]*v1.Node{cluster.NewNode(first.Name, cluster.Ready)}, nil); err != nil {
		return err
	}
	return r.sleep(2 * time.Second)
}

func (r *run) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// register creates Nodes at the size of real ones, and hands each to then, which may be nil.
func (r *run) register(nodes []*v1.Node, then func(*v1.Node) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for _, node := range nodes {
		group.Go(func() error {
			if !r.hasSmallNodes {
				node = withRealSize(node)
			}
			created, err := r.cluster.Client.CoreV1().Nodes().Create(r.ctx, node, metav1.CreateOptions{})
			if err != nil || then == nil {
				return err
			}
			return then(created)
		})
	}
	return group.Wait()
}

// timeJoin registers Nodes, and returns how long it took until all had lost the
// taint and gained an address.
func (r *run) timeJoin(nodes []*v1.Node, then func(*v1.Node) error) (time.Duration, error) {
	return r.timeUntilAll(len(nodes), cluster.IsInitialized, func() error { return r.register(nodes, then) })
}

// timeUntilAll times from the start of act until count Nodes have changed into a state.
func (r *run) timeUntilAll(count int, isDone func(*v1.Node) bool, act func() error) (time.Duration, error) {
	times, err := r.timeEach(count, isDone, act)
	if err != nil {
		return 0, err
	}
	return slices.Max(slices.Collect(maps.Values(times))), nil
}

// timeEach is timeUntilAll for each Node, by name.
func (r *run) timeEach(count int, isDone func(*v1.Node) bool, act func() error) (map[string]time.Duration, error) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	list, err := r.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	events, err := r.cluster.WatchNodes(ctx, list.ResourceVersion)
	if err != nil {
		return nil, err
	}
	defer events.Stop()

	start := time.Now()
	acted := make(chan error, 1)
	go func() { acted <- act() }()
	done := map[string]time.Duration{}
	for len(done) < count {
		var exited <-chan struct{}
		if acted == nil && r.controller != nil {
			exited = r.controller.Exited()
		}
		select {
		case event := <-events.ResultChan():
			node, isNode := event.Object.(*v1.Node)
			if !isNode {
				return nil, fmt.Errorf("the watch ended with %d of %d Nodes done", len(done), count)
			}
			if done[node.Name] == 0 && isDone(node) {
				done[node.Name] = time.Since(start)
			}
		case err := <-acted:
			acted = nil
			if err != nil {
				return nil, err
			}
		case <-exited:
			return nil, errors.New("the controller exited")
		}
	}
	if acted != nil {
		err = <-acted
	}
	return done, err
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func (r *run) peakMiB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.controller.PID()))
	match := peakMemory.FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(errors.New("peak memory can be read on Linux only"), err)
	}
	kib, err := strconv.Atoi(string(match[1]))
	return float64(kib / 1024), err
}

func (r *run) calls() float64 { return float64(len(r.cloud.Requests())) }

var requestCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(?:nodes|events)".*verb="(?:GET|POST|PUT|PATCH)".*\} (\d+)$`)

// requests returns how many requests the API server has had about single Nodes and Events.
func (r *run) requests() (total float64, _ error) {
	metrics, err := r.cluster.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(r.ctx)
	for _, match := range requestCount.FindAllSubmatch(metrics, -1) {
		count, parseErr := strconv.ParseFloat(string(match[1]), 64)
		err = errors.Join(err, parseErr)
		total += count
	}
	return total, err
}

func (r *run) removeNodes() error {
	return errors.Join(r.cluster.Client.CoreV1().Nodes().DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), r.sleep(time.Second))
}

// removeLease spares the next controller the wait for that of one which was killed.
func (r *run) removeLease() error {
	return r.cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(r.ctx, "cloud-controller-manager", metav1.DeleteOptions{})
}
