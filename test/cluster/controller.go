package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const startTimeout = 2 * time.Minute

// Binary builds the controller, once, and returns its path.
var Binary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "bin", "openstack-cloud-controller-manager")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", path, "./cmd/openstack-cloud-controller-manager") //nolint:gosec // Our own tree.
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the controller: %w\n%s", err, output)
	}
	return path, nil
})

// ControllerOptions say how to run a controller.
type ControllerOptions struct {
	// Binary is ours unless it is set.
	Binary      string
	CloudConfig string
	// Kubeconfig is the administrator's unless it is set.
	Kubeconfig string
	// Args come last, so they override the few that the harness passes.
	Args, Env []string
}

// StartController runs a controller with default flags, except that it opens no port.
func (c *Cluster) StartController(opts ControllerOptions) (*Process, error) {
	if opts.Binary == "" {
		var err error
		opts.Binary, err = Binary()
		if err != nil {
			return nil, err
		}
	}
	args := append([]string{
		"--cloud-provider=openstack", "--cloud-config=" + opts.CloudConfig, "--kubeconfig=" + cmp.Or(opts.Kubeconfig, c.Kubeconfig), "--secure-port=0",
	}, opts.Args...)
	cmd := exec.CommandContext(context.Background(), opts.Binary, args...) //nolint:gosec // The caller's choice.
	// The developer's own OpenStack settings must not reach it.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OS_") }), opts.Env...)
	cmd.Dir = c.Dir
	return StartProcess(cmd)
}
