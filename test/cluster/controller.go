package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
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
	// Args come last, so they override the few that the harness passes.
	Args, Env []string
}

// Controller is a running controller process.
type Controller struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

// StartController runs a controller with default flags, except that it opens no port.
func (c *Cluster) StartController(opts ControllerOptions) (*Controller, error) {
	if opts.Binary == "" {
		var err error
		if opts.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	args := append([]string{
		"--cloud-provider=openstack", "--cloud-config=" + opts.CloudConfig, "--kubeconfig=" + c.Kubeconfig, "--secure-port=0",
	}, opts.Args...)
	p := &Controller{cmd: exec.CommandContext(context.Background(), opts.Binary, args...), exited: make(chan struct{})} //nolint:gosec // The caller's choice.
	// The developer's own OpenStack settings must not reach it.
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OS_") }), opts.Env...)
	p.cmd.Dir = c.Dir
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	return p, nil
}

// Write appends to the log.
func (p *Controller) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

// Log returns what the process has printed.
func (p *Controller) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// PID returns the process ID.
func (p *Controller) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Controller) Exited() <-chan struct{} { return p.exited }

// Stop sends a signal, waits for the process to end, and returns its exit code.
func (p *Controller) Stop(signal syscall.Signal) int {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(startTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}
