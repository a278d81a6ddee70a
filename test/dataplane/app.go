//go:build lab && linux

package dataplane

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

// App is a Service and its pods. Only one test at a time may change it.
type App struct {
	// Service is as it was created, or as AwaitAddress last saw it.
	Service *v1.Service
	Pods    []*Pod
}

// Pod is a network namespace behind a Node, with a server in it.
type Pod struct {
	Name    string
	Address string
	Node    *Node

	isTerminating bool
	stopServing   context.CancelFunc
}

// Local sets the traffic policy, with a health port that follows from the Service's first port.
func Local(s *v1.Service) {
	cluster.Local(s)
	s.Spec.HealthCheckNodePort += s.Spec.Ports[0].Port
}

// Deploy creates a Service, with a ready pod on each of some Nodes.
func (t T) Deploy(name string, nodes []*Node, options ...cluster.ServiceOption) *App {
	t.Helper()
	app := &App{Service: t.Expose(name, options...)}
	for _, node := range nodes {
		t.AddPod(app, node)
	}
	return app
}

// AwaitAddress returns a client of the App's first port, once the Service has an address.
func (t T) AwaitAddress(app *App) Client {
	t.Helper()
	t.Await("the address of "+app.Service.Name, func() error {
		service, err := t.Client.CoreV1().Services("default").Get(t.Context(), app.Service.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		app.Service = service
		if cluster.Address(service) == "" || cluster.LoadBalancerID(service) == "" {
			return errors.New("it has none")
		}
		return nil
	})
	address, err := netip.ParseAddr(cluster.Address(app.Service))
	require.NoError(t, err)
	port := app.Service.Spec.Ports[0]
	return NewClient(address, port.Port, port.Protocol)
}

// Remove deletes Apps, and waits until their Services are gone.
func (t T) Remove(apps ...*App) {
	t.Helper()
	api := t.Client.CoreV1().Services("default")
	for _, app := range apps {
		require.NoError(t, api.Delete(t.Context(), app.Service.Name, metav1.DeleteOptions{}))
	}
	for _, app := range apps {
		t.Await("the deletion of "+app.Service.Name, func() error {
			if _, err := api.Get(t.Context(), app.Service.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it stays"), err)
			}
			return nil
		})
		for len(app.Pods) > 0 {
			t.StopPod(app, app.Pods[0])
		}
	}
}

// AddPod starts a pod, and lists it as ready.
func (t T) AddPod(app *App, node *Node) *Pod {
	t.Helper()
	pod := t.startPod(node)
	app.Pods = append(app.Pods, pod)
	t.writeEndpoints(app)
	return pod
}

// Terminate lists a pod as terminating. It goes on serving until StopPod.
func (t T) Terminate(app *App, pod *Pod) {
	t.Helper()
	pod.isTerminating = true
	t.writeEndpoints(app)
}

// StopPod ends a pod and its connections, and then takes it off the list.
func (t T) StopPod(app *App, pod *Pod) {
	t.Helper()
	pod.stopServing()
	t.ip("", "netns", "delete", pod.Name)
	app.Pods = slices.DeleteFunc(app.Pods, func(p *Pod) bool { return p == pod })
	t.writeEndpoints(app)
}

// Replace starts a pod on a Node and terminates an old one, in one write of the EndpointSlice.
func (t T) Replace(app *App, old *Pod, node *Node) *Pod {
	t.Helper()
	old.isTerminating = true
	return t.AddPod(app, node)
}

func (t T) startPod(node *Node) *Pod {
	t.Helper()
	// No address is used twice in a row, so that no stale connection entry can reach a new pod.
	pod := &Pod{Name: lab.Name("pod"), Node: node, Address: fmt.Sprint(node.podPrefix, 2+t.podCount.Add(1)%250)}
	gateway := node.podPrefix + "1"
	t.ip("", "netns", "add", pod.Name)
	// The MTU is below that of the lab's Geneve network.
	t.ip(fmt.Sprintf(`link add %[1]s mtu 1400 up type veth peer eth0 netns %[1]s mtu 1400
		address add %[2]s/32 dev %[1]s
		route replace %[3]s dev %[1]s`, pod.Name, gateway, pod.Address), "-netns", string(node.namespace()), "-batch", "-")
	t.ip(fmt.Sprintf(`link set eth0 up
		address add %s/32 dev eth0
		route add default via %s dev eth0 onlink`, pod.Address, gateway), "-netns", pod.Name, "-batch", "-")

	// A pod outlives the subtest that starts it.
	var ctx context.Context
	ctx, pod.stopServing = context.WithCancel(context.WithoutCancel(t.Context()))
	require.NoError(t, serve(ctx, namespace(pod.Name), pod.Name))
	return pod
}

// writeEndpoints does what the EndpointSlice controller would.
func (t T) writeEndpoints(app *App) {
	t.Helper()
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: app.Service.Name, Labels: map[string]string{
			discoveryv1.LabelServiceName: app.Service.Name, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io",
		}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, port := range app.Service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: new(int32(podPort))})
	}
	for _, pod := range app.Pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{pod.Address}, NodeName: &pod.Node.Name,
			Conditions: discoveryv1.EndpointConditions{Ready: new(!pod.isTerminating), Serving: new(true), Terminating: new(pod.isTerminating)},
		})
	}
	api := t.Client.DiscoveryV1().EndpointSlices("default")
	_, err := api.Update(t.Context(), slice, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(t.Context(), slice, metav1.CreateOptions{})
	}
	require.NoError(t, err)
}
