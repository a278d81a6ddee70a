// Package cluster runs a real etcd and kube-apiserver, and the real controller
// binary against them, for tests, the benchmark and the demo.
package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Cluster is a control plane with no controllers, on loopback.
type Cluster struct {
	// Client is an administrator with no rate limit.
	Client kubernetes.Interface
	Config *rest.Config
	// Dir is a scratch directory that Stop removes.
	Dir        string
	Kubeconfig string

	env *envtest.Environment
}

func init() { ctrllog.SetLogger(logr.Discard()) }

// Root returns the top of the source tree, which the working directory is in.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Start starts a cluster from the binaries in $KUBEBUILDER_ASSETS.
func Start(options ...func(*envtest.APIServer)) (*Cluster, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New(`etcd and kube-apiserver are needed: use make, or export KUBEBUILDER_ASSETS="$(hack/tools kube)"`)
	}
	useExisting := false // Whatever USE_EXISTING_CLUSTER says: tests delete Nodes.
	c := &Cluster{env: &envtest.Environment{UseExistingCluster: &useExisting}}
	c.env.ControlPlaneStartTimeout = startTimeout
	c.env.ControlPlaneStopTimeout = startTimeout
	c.env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	gates, err := earlyFeatureGates()
	if err != nil {
		return nil, err
	}
	if len(gates) > 0 {
		c.env.ControlPlane.GetAPIServer().Configure().Set("feature-gates", strings.Join(gates, ","))
	}
	for _, option := range options {
		option(c.env.ControlPlane.GetAPIServer())
	}

	c.Dir, err = os.MkdirTemp("", "openstack-ccm-")
	if err != nil {
		return nil, err
	}
	if err := c.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the API server: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start() (err error) {
	c.Config, err = c.env.Start()
	if err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Config.ContentType = "application/vnd.kubernetes.protobuf"
	c.Client, err = kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteFile("kubeconfig", string(c.env.KubeConfig))
	return err
}

// Stop ends the cluster and removes its files.
func (c *Cluster) Stop() error { return errors.Join(c.env.Stop(), os.RemoveAll(c.Dir)) }

// WriteFile replaces a file in Dir in one step, and returns its path.
func (c *Cluster) WriteFile(name, content string) (string, error) {
	path := filepath.Join(c.Dir, name)
	if err := os.WriteFile(path+".new", []byte(content), 0o600); err != nil {
		return "", err
	}
	return path, os.Rename(path+".new", path)
}
