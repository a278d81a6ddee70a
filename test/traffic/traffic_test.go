//go:build lab && linux

// Package traffic sends packets through what the controller builds on a lab with a data plane.
//
// The tests share one cluster and few load balancers, since each takes long to make. They wait
// for what they need and hold the controller to no speed, so a slow machine only makes them slow.
package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// target is a Service that has an address, and a client of it.
type target struct {
	*dataplane.App

	client dataplane.Client
}

func TestTraffic(t *testing.T) {
	dataplane.Run(t, func(t dataplane.T) {
		t.Run("pods reach each other across Nodes", testPodRoutes)
		t.Run("amphora", func(t dataplane.T) { testProvider(t, dataplane.Amphora) })
		t.Run("ovn", func(t dataplane.T) { testProvider(t, dataplane.OVN) })
		t.Run("controls", testControls)
	})
}

func testProvider(t dataplane.T, provider dataplane.Provider) {
	controller := dataplane.Controller{Provider: provider}
	before := simcloud.Leftovers(t.Cloud)
	defer t.StopController()

	// The last Node has no pods, so that it can be switched off.
	web := &target{App: t.Deploy("web", t.Nodes[:2], ports(provider, "80"), cluster.From(dataplane.Customer.String()+"/32"))}
	local := &target{App: t.Deploy("local", t.Nodes[:1], ports(provider, "90"), dataplane.Local, slowMonitor)}
	// On amphora, adoption makes backup members. On ovn, a Local Service would lose requests until it is adopted.
	adopted, created := local, web
	if provider == dataplane.OVN {
		adopted, created = web, local
	}
	if !t.Run("adoption and a restart lose nothing", func(t dataplane.T) { testAdoptionAndRestart(t, controller, adopted, created) }) {
		t.Remove(web.App, local.App)
		return
	}

	t.Run("source ranges let one client in and keep one out", func(t dataplane.T) { testSourceRanges(t, web) })
	t.Run("side by side", func(t dataplane.T) {
		t.Run("Services share a load balancer", func(t dataplane.T) {
			t.Parallel()
			testSharing(t, provider, web)
		})
		t.Run("Local loses nothing while the pod moves", func(t dataplane.T) {
			t.Parallel()
			testPodMoves(t, local)
		})
	})
	t.Run("a stopped server leaves and returns", func(t dataplane.T) { testStoppedServer(t, web) })
	t.Run("a drain cuts no connection", func(t dataplane.T) { testDrain(t, local) })
	t.Run("only the managed security group lets traffic in", func(t dataplane.T) {
		// On ovn, the source ranges would freeze it once the groups are no longer managed.
		t.Remove(web.App)
		testSecurityGroup(t, controller, local)
	})
	t.Remove(local.App)
	assert.Equal(t, before, simcloud.Leftovers(t.Cloud))
}

// A monitor with these settings takes longer to give up on a Node than the controller may.
const (
	monitorDelay       = 10 * time.Second
	monitorRetriesDown = 10
)

func slowMonitor(s *v1.Service) {
	cluster.With("enable-health-monitor", "true")(s)
	cluster.With("health-monitor-delay", fmt.Sprint(monitorDelay.Seconds()))(s)
	cluster.With("health-monitor-max-retries-down", fmt.Sprint(monitorRetriesDown))(s)
}

// ports returns a TCP port, and the same for UDP where the lab's provider carries that.
func ports(provider dataplane.Provider, number string) cluster.ServiceOption {
	if provider == dataplane.OVN {
		return cluster.Ports(number, number+"/UDP")
	}
	return cluster.Ports(number)
}

// clients returns one for each of the Service's ports.
func (s *target) clients() (clients []dataplane.Client) {
	for _, port := range s.Service.Spec.Ports {
		clients = append(clients, dataplane.NewClient(s.client.Target.Addr(), port.Port, port.Protocol))
	}
	return clients
}

// awaitAnswer returns the first. The switch can lag behind what Neutron and Octavia report.
func awaitAnswer(t dataplane.T, client dataplane.Client) (answer dataplane.Answer) {
	t.Helper()
	t.Await("an answer from "+client.Target.String(), func() (err error) {
		answer, err = client.Ask(t.Context())
		return err
	})
	return answer
}

// startSteadyLoad returns a new load once the client's requests have begun to succeed.
func startSteadyLoad(t dataplane.T, client dataplane.Client) *dataplane.Load {
	t.Helper()
	warmUp := t.StartLoad(client)
	t.AwaitStreak("steady "+string(client.Protocol)+" traffic", warmUp, dataplane.FromAnyPod)
	warmUp.Stop()
	return t.StartLoad(client)
}

// assertNothingLost lets a load run on for a while, so that it covers the effects of the last change, and stops it.
func assertNothingLost(t dataplane.T, load *dataplane.Load) {
	t.Helper()
	t.AwaitStreak("the end of the load", load, dataplane.FromAnyPod)
	requests := load.Stop()
	t.Log(requests)
	require.Zero(t, len(requests.Failed()), "%s", requests) //nolint:testifylint // Empty would print every request.
}
