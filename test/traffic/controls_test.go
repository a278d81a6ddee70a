//go:build lab && linux

package traffic

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// testControls takes one Service through the settings for single ports, and then from amphora to ovn.
func testControls(t dataplane.T) {
	before := simcloud.Leftovers(t.Cloud)
	t.StartController(dataplane.Controller{Provider: dataplane.Amphora})
	defer t.StopController()
	s := &target{App: t.Deploy("controls", t.Nodes[:2], cluster.Ports("443", "80", "22"),
		cluster.With("default-tls-container-ref.443", t.Cloud.StoreCertificate()),
		cluster.With("x-forwarded-for.443", "true"), cluster.With("x-forwarded-proto.443", "true"),
		cluster.With("x-forwarded-proto.p1", "true"), cluster.With("x-forwarded-port.p1", "true"),
		cluster.With("health-monitor-url-path.80", "/ready?deep=1"), cluster.With("health-monitor-expected-codes.80", "200-204"),
		cluster.With("load-balancer-tags", "team=shop"), cluster.With("listener-tags", "first"), cluster.With("pool-tags", "first"),
	)}
	s.client = t.AwaitAddress(s.App)

	t.Run("three kinds of port", func(t dataplane.T) { testThreeKindsOfPort(t, s) })
	t.Run("the monitor asks the application", func(t dataplane.T) { testApplicationMonitor(t, s) })
	t.Run("a replacement keeps the address", func(t dataplane.T) { testReplacement(t, s) })
	t.Remove(s.App)
	assert.Equal(t, before, simcloud.Leftovers(t.Cloud))
}

func testThreeKindsOfPort(t dataplane.T, s *target) {
	clients := s.clients()
	checkTLSAndForwardedFor(t, s)
	secure := clients[0]
	secure.TLS = anyCertificate()
	assert.Equal(t, "https", awaitAnswer(t, secure).ForwardedProto)

	plain := awaitAnswer(t, clients[1])
	assert.Equal(t, dataplane.Answer{Pod: plain.Pod, Peer: plain.Peer, ForwardedProto: "http", ForwardedPort: "80"}, plain)
	untouched := awaitAnswer(t, clients[2])
	assert.Equal(t, dataplane.Answer{Pod: untouched.Pod, Peer: untouched.Peer}, untouched)
}

// The pods answer 200, so a monitor that expects another status takes every member down.
func testApplicationMonitor(t dataplane.T, s *target) {
	clients := s.clients()
	t.Change(s.Service.Name, cluster.With("health-monitor-expected-codes.80", "418"), cluster.With("health-monitor-delay.80", "3"), cluster.With("health-monitor-max-retries-down.80", "1"))
	t.Await("port 80 to have no members", func() error {
		if _, err := clients[1].Ask(t.Context()); err == nil || !strings.Contains(err.Error(), "503") {
			return errors.Join(errors.New("it does not answer 503"), err)
		}
		return nil
	})
	awaitAnswer(t, clients[2])
}

func testReplacement(t dataplane.T, s *target) {
	name := s.Service.Name
	oldID := cluster.LoadBalancerID(s.Service)
	client := s.clients()[2]
	load := startSteadyLoad(t, client)
	t.Change(name, cluster.Ports("22"), func(service *v1.Service) {
		maps.DeleteFunc(service.Annotations, func(key, _ string) bool { return strings.Contains(path.Base(key), ".") })
	}, cluster.With("lb-provider", "ovn"), cluster.With("allow-replace", "true"))
	t.Await("the old load balancer to go", func() error {
		if len(simcloud.Where(t.Cloud, "loadbalancers", "id", oldID)) > 0 {
			time.Sleep(2 * time.Second) // Each look takes time from Octavia's one worker.
			return errors.New("it stays")
		}
		return nil
	})
	t.AwaitStreak("the end of the load", load, dataplane.FromAnyPod)
	requests := load.Stop()
	t.Log(requests)
	// A connection that is open as the floating IP moves is cut.
	assert.Less(t, requests.Outage(), 2*dataplane.Timeout, "%s", requests)

	after := t.Service(name)
	assert.Equal(t, s.Service.Status.LoadBalancer, after.Status.LoadBalancer)
	successor := simcloud.Where(t.Cloud, "loadbalancers", "id", cluster.LoadBalancerID(after))
	require.Len(t, successor, 1)
	assert.Equal(t, "ovn", successor[0]["provider"])
	assert.Contains(t, successor[0]["tags"], "team=shop")

	t.Change(name, cluster.With("listener-tags", "second"), cluster.With("pool-tags", "second"))
	for _, table := range []string{"listeners", "pools"} {
		t.Await("the tags of the "+table, func() error {
			part := simcloud.Where(t.Cloud, table, "loadbalancer_id", cluster.LoadBalancerID(after))[0]
			if tags := simcloud.Texts(part, "tags"); !slices.Contains(tags, "second") || slices.Contains(tags, "first") || part["provisioning_status"] != "ACTIVE" {
				return fmt.Errorf("it is %v, with %q", part["provisioning_status"], tags)
			}
			return nil
		})
	}
	awaitAnswer(t, client)
}

// anyCertificate is for the one that signs itself. checkTLSAndForwardedFor checks its subject.
func anyCertificate() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }
