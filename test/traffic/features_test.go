//go:build lab && linux

package traffic

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
)

func testPodRoutes(t dataplane.T) {
	// No controller runs, so the Service only holds the pods.
	app := t.Deploy("routed", t.Nodes)
	defer t.Remove(app)
	for i, from := range app.Pods {
		to := app.Pods[(i+1)%len(app.Pods)]
		assert.Equal(t, dataplane.Answer{Pod: to.Name, Peer: from.Address}, awaitAnswer(t, from.ClientOf(to)))
	}
}

func testSourceRanges(t dataplane.T, web *target) {
	for _, client := range web.clients() {
		load := startSteadyLoad(t, client)
		client.Source = dataplane.Stranger
		strangers := t.StartLoad(client)
		assertNothingLost(t, load)
		assert.Equal(t, podsOf(web.App), whoAnswered(load.Finished()), client.Protocol)

		requests := strangers.Stop()
		require.NotEmpty(t, requests)
		for _, request := range requests {
			require.True(t, dataplane.IsDropped(request.Err), "%s: the stranger got %+v", client.Protocol, request)
		}
	}
}

func podsOf(app *dataplane.App) sets.Set[string] {
	names := sets.New[string]()
	for _, pod := range app.Pods {
		names.Insert(pod.Name)
	}
	return names
}

func whoAnswered(requests dataplane.Requests) sets.Set[string] {
	names := sets.New[string]()
	for _, request := range requests {
		names.Insert(request.Answer.Pod)
	}
	return names
}

// feature is a kind of Service, and the check that its traffic shows it.
type feature struct {
	name    string
	options []cluster.ServiceOption
	check   func(dataplane.T, *target)
}

func features(t dataplane.T, provider dataplane.Provider) []feature {
	if provider == dataplane.OVN {
		// It is no proxy, and its session persistence has no effect on the lab's release.
		return []feature{{"plain", nil, checkOwnPodsAnswer}}
	}
	return []feature{
		{"proxy-protocol-and-affinity", []cluster.ServiceOption{cluster.With("proxy-protocol", "v2"), cluster.Sticky}, func(t dataplane.T, s *target) {
			checkProxyProtocol(t, s)
			checkAffinity(t, s)
		}},
		{"tls-and-x-forwarded-for", []cluster.ServiceOption{
			cluster.With("default-tls-container-ref", t.Cloud.StoreCertificate()), cluster.With("x-forwarded-for", "true"),
		}, checkTLSAndForwardedFor},
	}
}

// testSharing puts a Service for each feature on the owner's load balancer, and takes them off again.
func testSharing(t dataplane.T, provider dataplane.Provider, owner *target) {
	load := startSteadyLoad(t, owner.client)
	all := features(t, provider)
	var sharers []*dataplane.App
	for i, f := range all {
		sharers = append(sharers, t.Deploy(f.name, t.Nodes[:2], slices.Concat(f.options, []cluster.ServiceOption{
			cluster.Ports(fmt.Sprint(81 + i)), cluster.With("load-balancer-id", cluster.LoadBalancerID(owner.Service)),
		})...))
	}
	var targets []*target
	for _, app := range sharers {
		targets = append(targets, &target{App: app, client: t.AwaitAddress(app)})
	}
	for i, f := range all {
		t.Run(f.name, func(t dataplane.T) {
			assert.Equal(t, owner.client.Target.Addr(), targets[i].client.Target.Addr())
			f.check(t, targets[i])
		})
	}
	t.Remove(sharers...)
	assertNothingLost(t, load)
	assert.Equal(t, podsOf(owner.App), whoAnswered(load.Finished()))
}

func checkOwnPodsAnswer(t dataplane.T, s *target) {
	load := startSteadyLoad(t, s.client)
	assertNothingLost(t, load)
	assert.Equal(t, podsOf(s.App), whoAnswered(load.Finished()))
}

func checkProxyProtocol(t dataplane.T, s *target) {
	client := s.client
	client.Source = dataplane.Stranger
	answer := awaitAnswer(t, client)
	assert.Contains(t, podsOf(s.App), answer.Pod)
	assert.Equal(t, client.Source.String(), answer.ProxyClient)
}

// checkAffinity needs both halves: the load balancer must keep to a Node, and that Node's kube-proxy to a pod.
// The address that the pod sees tells which Node a request came through.
func checkAffinity(t dataplane.T, s *target) {
	first := awaitAnswer(t, s.client)
	for range 20 {
		answer, err := s.client.Ask(t.Context())
		require.NoError(t, err)
		require.Equal(t, first, answer)
	}
}

func checkTLSAndForwardedFor(t dataplane.T, s *target) {
	client := s.client
	var subject string
	client.TLS = &tls.Config{
		// The certificate signs itself, so its subject is checked instead.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			subject = state.PeerCertificates[0].Subject.CommonName
			return nil
		},
	}
	answer := awaitAnswer(t, client)
	assert.Equal(t, "example.com", subject)
	assert.Contains(t, podsOf(s.App), answer.Pod)
	assert.Equal(t, client.Source.String(), answer.ForwardedFor)
}

// testSecurityGroup turns manage-security-groups off, which leaves no rule for the node ports.
func testSecurityGroup(t dataplane.T, controller dataplane.Controller, s *target) {
	awaitAnswer(t, s.client)
	controller.LeavesSecurityGroups = true
	t.StartController(controller)
	load := t.StartLoad(s.client)
	defer load.Stop()
	t.Await("the traffic to stop", func() error {
		const enough = 40
		requests := load.Finished()
		if len(requests) < enough || len(requests[len(requests)-enough:].Failed()) < enough {
			return errors.New(requests.String())
		}
		return nil
	})
}
