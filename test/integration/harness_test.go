// Package integration runs the real binary against a real API server and the
// simulated cloud. Deadlines are checked on a fake clock, in pkg/cloudprovider.
package integration

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

type world struct {
	cluster.T

	cloud    *simcloud.Cloud
	cloudURL string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: cluster.ForTest(t), cloud: simcloud.New()}
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	w.cloudURL = server.URL
	return w
}

// configure writes a cloud.conf with some more lines, and returns its path.
func (w *world) configure(lines string) string {
	return w.Write("cloud.conf", simcloud.CloudConf(w.cloudURL)+lines)
}

func (w *world) start(lines string, args ...string) *cluster.Controller {
	return w.RunController(cluster.ControllerOptions{CloudConfig: w.configure(lines), Args: args})
}

func (w *world) boot(name string) simcloud.Server { return w.cloud.Boot(simcloud.Server{Name: name}) }

func (w *world) awaitLog(controller *cluster.Controller, text string) {
	w.Helper()
	require.NoError(w, cluster.Await(w.Context(), func(context.Context) (bool, error) {
		return strings.Contains(controller.Log(), text), nil
	}), "the log never said %q", text)
}
