package cluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// T is a cluster that belongs to one test, and fails it on any error.
type T struct {
	*testing.T
	*Cluster
}

// ForTest starts a cluster that lasts as long as the test.
func ForTest(t *testing.T, options ...func(*envtest.APIServer)) T {
	t.Helper()
	c, err := Start(options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Stop()) })
	return T{t, c}
}

// Write replaces a file in the cluster's directory, and returns its path.
func (t T) Write(name, content string) string {
	t.Helper()
	path, err := t.WriteFile(name, content)
	require.NoError(t, err)
	return path
}

// RunController starts a controller, and shows its log if the test fails. Unless
// the options name a kubeconfig, it has the rights of the shipped manifest.
func (t T) RunController(opts ControllerOptions) *Process {
	t.Helper()
	if opts.Kubeconfig == "" {
		opts.Kubeconfig = filepath.Join(t.Dir, "shipped.kubeconfig")
		if _, err := os.Stat(opts.Kubeconfig); err != nil {
			t.Kubectl("", "apply", "--filename", filepath.Join(Root(), "manifests", "openstack-ccm.yaml"))
			t.Write("shipped.kubeconfig", t.AccountKubeconfig("kube-system"))
		}
	}
	controller, err := t.StartController(opts)
	require.NoError(t, err)
	t.supervise(controller)
	return controller
}

// Daemon starts a tool that keeps running, and shows its log if the test fails.
func (t T) Daemon(tool string, args ...string) *Process {
	t.Helper()
	process, err := StartProcess(t.command(tool, args...))
	require.NoError(t, err)
	t.supervise(process)
	return process
}

func (t T) supervise(p *Process) {
	t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if log := p.Log(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", filepath.Base(p.cmd.Path), log[max(0, len(log)-12_000):])
		}
	})
}

// Register creates a Node.
func (t T) Register(name string, options ...NodeOption) {
	t.Helper()
	_, err := t.Client.CoreV1().Nodes().Create(t.Context(), NewNode(name, options...), metav1.CreateOptions{})
	require.NoError(t, err)
}

// Node returns a Node once it meets all the conditions.
func (t T) Node(name string, conditions ...func(*v1.Node) bool) *v1.Node {
	t.Helper()
	node, err := t.AwaitNode(t.Context(), name, func(node *v1.Node) bool {
		for _, condition := range conditions {
			if !condition(node) {
				return false
			}
		}
		return true
	})
	require.NoError(t, err, "Node %s is %v", name, node)
	return node
}

// Event returns a Node's first Event with the reason, once there is one.
func (t T) Event(nodeName, reason string) v1.Event {
	t.Helper()
	event, err := t.AwaitEvent(t.Context(), nodeName, reason)
	require.NoError(t, err, "Node %s has no %s Event", nodeName, reason)
	return event
}

// LoseKubelet marks a Node not ready.
func (t T) LoseKubelet(name string) {
	t.Helper()
	require.NoError(t, t.MarkNotReady(t.Context(), name))
}

// AwaitDeletion returns once a Node is gone.
func (t T) AwaitDeletion(name string) {
	t.Helper()
	_, err := t.AwaitNode(t.Context(), name, func(*v1.Node) bool { return false })
	require.True(t, apierrors.IsNotFound(err), "Node %s stays: %v", name, err)
}

// AwaitLog returns once a controller has printed some text.
func (t T) AwaitLog(controller *Process, text string) {
	t.Helper()
	require.NoError(t, Await(t.Context(), func(context.Context) (bool, error) {
		return strings.Contains(controller.Log(), text), nil
	}), "the log never said %q", text)
}
