package integration

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (w *world) leaseHolder() string {
	lease, err := w.Client.CoordinationV1().Leases("kube-system").Get(w.Context(), "cloud-controller-manager", metav1.GetOptions{})
	require.NoError(w, err)
	return *lease.Spec.HolderIdentity
}

func TestSIGTERMHandsTheLeaseOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The Lease would outlast the test, so only a release lets a standby in.
	start := func(name string) *cluster.Process {
		return w.start("", "--leader-elect-lease-duration=1h", "--user-agent="+name, "--v=2")
	}
	join := func(name string) {
		w.Register(w.boot(name).Name)
		w.Node(name, cluster.IsInitialized)
	}
	leader := start("leader")
	join("a")
	holder := w.leaseHolder()

	quitter := start("quitter")
	standby := start("standby")
	w.AwaitLog(quitter, "ttempting to acquire leader lease")
	w.AwaitLog(standby, "ttempting to acquire leader lease")
	assert.Zero(t, quitter.Stop(syscall.SIGTERM))
	join("b")
	assert.Equal(t, holder, w.leaseHolder(), "a standby releases nothing")
	for _, request := range w.cloud.Requests() {
		assert.True(t, strings.HasPrefix(request.UserAgent, "leader "), "a standby does not call the cloud")
	}

	assert.Zero(t, leader.Stop(syscall.SIGTERM))
	join("c")
	assert.NotEqual(t, holder, w.leaseHolder())
	assert.Zero(t, standby.Stop(syscall.SIGTERM))
	assert.Empty(t, w.leaseHolder())
}

func TestSIGTERMWaitsForAWriteToTheCloud(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Register(w.boot("a").Name)
	controller := w.start("")
	w.Node("a", cluster.IsInitialized)
	w.cloud.Inject(simcloud.Fault{OnlyWrites: true, Hangs: true})
	w.Expose("web")
	require.NoError(t, cluster.Await(t.Context(), func(context.Context) (bool, error) { return len(w.cloud.Writes()) > 0, nil }))
	controller.Stop(syscall.SIGTERM)
	assert.NotEmpty(t, w.leaseHolder(), "a successor must not start while the write can still land")
	assert.Contains(t, controller.Log(), "Leaving the Lease to expire")
}

func TestASuccessorConvergesAfterSIGKILL(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cloud.Configure(func(s *simcloud.Settings) { s.Latency = 20 * time.Millisecond })
	// A low rate stretches the writes, so that each kill falls in the middle of them.
	args := []string{"--leader-elect-lease-duration=3s", "--leader-elect-renew-deadline=2500ms", "--kube-api-qps=40", "--kube-api-burst=5"}
	var servers []simcloud.Server
	for round := range 4 {
		for i, s := range servers {
			servers[i] = w.cloud.Migrate(s.ID, fmt.Sprint("compute-", round), fmt.Sprint("az", round))
		}
		for range 20 {
			servers = append(servers, w.boot(fmt.Sprint("node-", len(servers))))
			w.Register(servers[len(servers)-1].Name)
		}
		controller := w.start("", args...)
		w.AwaitLog(controller, "Successfully initialized node")
		time.Sleep(time.Duration(round) * 70 * time.Millisecond)
		controller.Stop(syscall.SIGKILL)
	}

	w.start("")
	for _, s := range servers {
		node := w.Node(s.Name, cluster.IsInitialized, cluster.HasLabel(cluster.HostIDLabel, s.HostID()), cluster.HasLabel("topology.kubernetes.io/zone", s.Zone))
		assert.Equal(t, "openstack:///"+s.ID, node.Spec.ProviderID)
	}
}
