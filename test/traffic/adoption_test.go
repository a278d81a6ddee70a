//go:build lab && linux

package traffic

import (
	"fmt"
	"sync"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/dataplane"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

// testAdoptionAndRestart starts the controller twice under load. It adopts one load balancer, and creates another.
func testAdoptionAndRestart(t dataplane.T, controller dataplane.Controller, adopted, created *target) {
	closePorts := sync.OnceFunc(t.OpenPorts())
	defer closePorts()
	id := leaveAsOCCM(t, controller.Provider, adopted.Service)
	before := t.AwaitAddress(adopted.App)
	load := startSteadyLoad(t, before)

	for range 2 {
		t.StartController(controller)
		for _, s := range []*target{adopted, created} {
			t.AwaitPass(s.App)
			s.client = t.AwaitAddress(s.App)
		}
		// From here on, the controller's security groups must let the traffic in.
		closePorts()
	}
	assertNothingLost(t, load)

	assert.Equal(t, before, adopted.client)
	lb, err := loadbalancers.Get(t.Context(), t.Cloud.Octavia, id).Extract()
	require.NoError(t, err)
	assert.Contains(t, lb.Tags, "openstack-ccm_owner_"+string(adopted.Service.UID))
}

// leaveAsOCCM gives a Service a load balancer and an address, with the names that test/occm has a recording of.
func leaveAsOCCM(t dataplane.T, provider dataplane.Provider, service *v1.Service) (id string) {
	name := "kube_service_kubernetes_default_" + service.Name
	description := "Kubernetes external service default/" + service.Name + " from cluster kubernetes"
	lb, err := loadbalancers.Create(t.Context(), t.Cloud.Octavia, loadbalancers.CreateOpts{
		Name: name, Tags: []string{name}, Description: description, Provider: string(provider), VipSubnetID: lab.Setting(t.T.T, "SUBNET_V4_ID"),
	}).Extract()
	require.NoError(t, err)
	t.AwaitActive(lb.ID)
	for i := range service.Spec.Ports {
		addPort(t, lb, service.Spec, i)
	}

	ip, err := floatingips.Create(t.Context(), t.Cloud.Neutron, floatingips.CreateOpts{
		FloatingNetworkID: lab.Setting(t.T.T, "PUBLIC_NETWORK_ID"), PortID: lb.VipPortID, Description: "Floating IP for " + description,
	}).Extract()
	require.NoError(t, err)
	service.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{IP: ip.FloatingIP}}
	_, err = t.Client.CoreV1().Services("default").UpdateStatus(t.Context(), service, metav1.UpdateOptions{})
	require.NoError(t, err)
	t.Change(service.Name, cluster.With("load-balancer-id", lb.ID))
	return lb.ID
}

// addPort makes the listener and the pool of one port, with every Node as an active member, and a monitor if it is Local.
func addPort(t dataplane.T, lb *loadbalancers.LoadBalancer, spec v1.ServiceSpec, index int) {
	ctx, octavia := t.Context(), t.Cloud.Octavia
	port := spec.Ports[index]
	suffix := fmt.Sprintf("_%d_%s", index, lb.Name)
	finish := func(err error) {
		t.Helper()
		require.NoError(t, err)
		t.AwaitActive(lb.ID)
	}

	listener, err := listeners.Create(ctx, octavia, listeners.CreateOpts{
		Name: "listener" + suffix, Tags: lb.Tags, LoadbalancerID: lb.ID, Protocol: listeners.Protocol(port.Protocol), ProtocolPort: int(port.Port),
	}).Extract()
	finish(err)

	method := pools.LBMethodRoundRobin
	if lb.Provider == string(dataplane.OVN) {
		method = pools.LBMethodSourceIpPort
	}
	pool, err := pools.Create(ctx, octavia, pools.CreateOpts{Name: "pool" + suffix, ListenerID: listener.ID, Protocol: pools.Protocol(port.Protocol), LBMethod: method}).Extract()
	finish(err)

	// The monitor comes first, since HAProxy gives up on a new member after one failed check, and on an older one after many.
	isLocal := spec.HealthCheckNodePort != 0
	if isLocal {
		finish(monitors.Create(ctx, octavia, monitors.CreateOpts{
			Name: "monitor" + suffix, PoolID: pool.ID, Type: monitors.TypeHTTP, URLPath: "/healthz",
			Delay: int(monitorDelay.Seconds()), Timeout: 3, MaxRetries: 1, MaxRetriesDown: monitorRetriesDown,
		}).Err)
	}

	var members []pools.BatchUpdateMemberOpts
	for _, node := range t.Nodes {
		member := pools.BatchUpdateMemberOpts{Name: &node.Name, Address: node.Address, ProtocolPort: int(port.NodePort), SubnetID: &lb.VipSubnetID}
		if isLocal {
			member.MonitorPort = new(int(spec.HealthCheckNodePort))
		}
		members = append(members, member)
	}
	finish(pools.BatchUpdateMembers(ctx, octavia, pool.ID, members).ExtractErr())
}
