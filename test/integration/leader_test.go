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

func (w *world) awaitListeners(count int) {
	w.Helper()
	err := cluster.Await(w.Context(), func(context.Context) (bool, error) { return len(w.cloud.List("listeners")) == count, nil })
	require.NoError(w, err, "there are %d listeners", len(w.cloud.List("listeners")))
}

func (w *world) writesOfPaused() (writes []string) {
	for _, request := range w.cloud.Writes() {
		if strings.HasPrefix(request.UserAgent, "paused ") {
			writes = append(writes, request.Method+" "+request.Path)
		}
	}
	return writes
}

// startAndPauseMidPlan returns a controller that is stopped with SIGSTOP in the middle of a plan for the Service web.
func (w *world) startAndPauseMidPlan(args ...string) *cluster.Process {
	w.cloud.Configure(func(s *simcloud.Settings) { s.ChangeTime = 200 * time.Millisecond })
	w.Register(w.boot("a").Name, cluster.Ready)
	leader := w.start("", append(args, "--user-agent=paused")...)
	w.Expose("web")
	w.Service("web")
	w.Change("web", cluster.Ports("80", "81", "82", "83", "84", "85"))
	w.awaitListeners(2)
	require.NoError(w, syscall.Kill(leader.PID(), syscall.SIGSTOP))
	return leader
}

var shortLease = []string{"--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s"}

func TestAPausedLeaderWritesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	for name, doesSuccessorStay := range map[string]bool{"its successor leads": true, "its successor has come and gone": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			leader := w.startAndPauseMidPlan(shortLease...)
			// The Service stays as it is, since news of a change would stop the old plan too.
			successor := w.start("")
			w.awaitListeners(6)
			if !doesSuccessorStay {
				// The Lease is free, so the old leader's election takes it again.
				require.Zero(t, successor.Stop(syscall.SIGTERM))
			}
			before := w.writesOfPaused()

			assert.Equal(t, 1, leader.Stop(syscall.SIGCONT), "it exits by itself")
			assert.Equal(t, before, w.writesOfPaused())
		})
	}
}

func TestAPausedLeaderWithNoSuccessorCarriesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	leader := w.startAndPauseMidPlan(shortLease...)
	holder := w.leaseHolder()
	time.Sleep(7 * time.Second)
	require.NoError(t, syscall.Kill(leader.PID(), syscall.SIGCONT))
	w.awaitListeners(6)
	assert.Equal(t, holder, w.leaseHolder())
}

func TestAPausedControllerWithNoElectionCarriesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	controller := w.startAndPauseMidPlan("--leader-elect=false", "--leader-elect-renew-deadline=1s")
	time.Sleep(2 * time.Second)
	require.NoError(t, syscall.Kill(controller.PID(), syscall.SIGCONT))
	w.awaitListeners(6)
}

func TestAPausedLeaderThatHasLostOnlyTheMigrationLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The default RBAC has only the main Lease.
	w.Kubectl("", "create", "role", "migration", "--namespace=kube-system", "--verb=get,update", "--resource=leases")
	w.Kubectl("", "create", "rolebinding", "migration", "--namespace=kube-system", "--role=migration", "--serviceaccount=kube-system:cloud-controller-manager")
	leader := w.startAndPauseMidPlan(append(shortLease, "--enable-leader-migration")...)
	w.Kubectl("", "patch", "lease", "cloud-provider-extraction-migration", "--namespace=kube-system", "--type=merge",
		`--patch={"spec": {"holderIdentity": "kube-controller-manager", "leaseDurationSeconds": 3600}}`)
	time.Sleep(6 * time.Second)
	before := w.writesOfPaused()

	assert.Equal(t, 1, leader.Stop(syscall.SIGCONT), "it exits by itself")
	assert.Contains(t, leader.Log(), "migration leaderelection lost")
	assert.Equal(t, before, w.writesOfPaused())
}
