//go:build lab && linux

// Package dataplane runs a cluster that carries packets, on a lab with a data plane.
// The API server, the controller and kube-proxy are real. Pods are network namespaces,
// and this package does the work of the kubelet and of the EndpointSlice controller.
package dataplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

const (
	// apiAddress is the lab's own address, which its servers can reach.
	apiAddress  = "198.51.100.1"
	clusterCIDR = "10.244.0.0/16"
	// patience is how long anything may take on a slow machine.
	patience = 4 * time.Minute
)

// T is the cluster as one test or subtest uses it, and fails that test on any error.
type T struct {
	cluster.T
	*state

	Cloud *lab.Lab
}

// state is what subtests share.
type state struct {
	// Nodes are the cluster's three.
	Nodes []*Node

	securityGroupID string
	// controllerKubeconfig has the rights of the shipped manifest.
	controllerKubeconfig string
	controller           *cluster.Process
	podCount             atomic.Int32
}

// Run builds a cluster, calls test, and takes the cluster off the lab again. No controller runs at first.
func Run(t *testing.T, test func(T)) {
	require.Equal(t, "1", os.Getenv("LAB_DATA_PLANE"), "a lab with a data plane is needed: use make e2e-traffic")
	cloud := lab.Connect(t)
	c := T{T: cluster.ForTest(t, listenForNodes(t)), state: &state{}, Cloud: cloud}
	c.Kubectl("", "apply", "--filename", filepath.Join(cluster.Root(), "manifests", "openstack-ccm.yaml"))
	c.controllerKubeconfig = c.Write("shipped.kubeconfig", c.AccountKubeconfig("kube-system"))

	// The lab is called with the test's context, which has ended by the time of t.Cleanup.
	defer c.removeNodes()
	defer c.StopController()
	c.bootNodes()
	c.StartController(Controller{})
	c.joinNodes()
	c.StopController()
	test(c)
}

func listenForNodes(t *testing.T) func(*envtest.APIServer) {
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", apiAddress+":0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	return func(server *envtest.APIServer) {
		server.Address = apiAddress
		server.Port = fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
		// The default range lies inside the lab's private subnet.
		server.Configure().Set("service-cluster-ip-range", "10.96.0.0/16")
	}
}

// Run runs a subtest on the same cluster.
func (t T) Run(name string, test func(T)) bool {
	return t.T.Run(name, func(sub *testing.T) {
		test(T{T: cluster.T{T: sub, Cluster: t.Cluster}, state: t.state, Cloud: t.Cloud.In(sub)})
	})
}

// Await waits until look returns no error, and otherwise fails with its last.
func (t T) Await(what string, look func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 300*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = look()
		return last == nil, nil
	})
	require.NoError(t, err, "waiting for %s: %v", what, last)
}

// Provider is one of Octavia's.
type Provider string

// The providers of the lab.
const (
	Amphora Provider = "amphora"
	OVN     Provider = "ovn"
)

// Controller says how to run the controller.
type Controller struct {
	// Peer is another binary to run in place of ours. It gets an administrator's rights.
	Peer string
	// Provider is the default one unless it is set.
	Provider Provider
	// LeavesSecurityGroups turns manage-security-groups off.
	LeavesSecurityGroups bool
}

// StartController starts a controller in place of any that runs. It outlives a subtest.
func (t T) StartController(c Controller) {
	t.Helper()
	t.StopController()
	config := fmt.Sprintf("%s\n[LoadBalancer]\nmax-shared-lb=8\nmanage-security-groups=%t\n", t.Cloud.CloudConf(), !c.LeavesSecurityGroups)
	if c.Provider == OVN {
		config += "lb-provider=ovn\nlb-method=SOURCE_IP_PORT\n"
	}
	opts := cluster.ControllerOptions{
		Binary: c.Peer, CloudConfig: t.Write("cloud.conf", config), Args: []string{"--cluster-cidr=" + clusterCIDR, "--v=2"},
	}
	if c.Peer == "" {
		opts.Kubeconfig = t.controllerKubeconfig
	}
	var err error
	t.controller, err = t.Cluster.StartController(opts)
	require.NoError(t, err)
}

// StopController stops the controller, if one runs.
func (t T) StopController() {
	t.Helper()
	if t.controller != nil {
		t.stop("controller", t.controller)
		t.controller = nil
	}
}

// AwaitPass waits until the controller that now runs has brought an App's load balancer up to date.
func (t T) AwaitPass(app *App) {
	t.Helper()
	ensured := regexp.MustCompile(`object="default/` + app.Service.Name + `".* reason="EnsuredLoadBalancer"`)
	t.Await("the controller's pass for "+app.Service.Name, func() error {
		if !ensured.MatchString(t.controller.Log()) {
			return errors.New("it has not ended")
		}
		return nil
	})
}

// stop ends a process and adds what it printed to the lab's logs. It shows the end if the test has failed.
func (t T) stop(name string, process *cluster.Process) {
	t.Helper()
	process.Stop(syscall.SIGTERM)
	log := process.Log()
	if t.Failed() {
		t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-6000):])
	}
	path := filepath.Join(os.Getenv("OPENSTACK_LAB_DIR"), "log", name+".log")
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600) //nolint:gosec // The lab's own directory.
	require.NoError(t, err)
	_, err = file.WriteString(log)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}
