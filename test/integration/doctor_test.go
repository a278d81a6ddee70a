package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// givePods gives a Service its EndpointSlice, as cluster.NewEndpointSlice describes it.
func (w *world) givePods(service *v1.Service, pods ...string) {
	w.Helper()
	_, err := w.Client.DiscoveryV1().EndpointSlices(service.Namespace).Create(w.Context(), cluster.NewEndpointSlice(service, pods...), metav1.CreateOptions{})
	require.NoError(w, err)
}

// serveAndStop has a controller serve some Services from the Nodes a and b, and kills it. Its Lease is still held.
func (w *world) serveAndStop(lines string, names ...string) (servers []simcloud.Server) {
	w.Helper()
	controller := w.start(lines, swapCIDR)
	for i, name := range []string{"a", "b"} {
		servers = append(servers, w.boot(name))
		w.Register(name, cluster.Ready, cluster.SystemUUID(servers[i].ID), cluster.PodCIDRs(fmt.Sprintf("10.244.%d.0/24", i)))
	}
	for _, s := range servers {
		w.Node(s.Name, cluster.IsInitialized, func(n *v1.Node) bool {
			return len(n.Status.Addresses) > 1 && (cluster.IsRouted(n) || !strings.Contains(lines, "router-id"))
		})
	}
	for i, name := range names {
		w.Expose(name, cluster.Ports(fmt.Sprint(80+i)))
	}
	for _, name := range names {
		w.givePods(w.Service(name), "a")
	}
	controller.Stop(syscall.SIGKILL)
	return servers
}

// idOf returns the ID of the first object of a table.
func (w *world) idOf(table string) string { return simcloud.Text(w.cloud.List(table)[0], "id") }

const managedGroups = "[LoadBalancer]\nmanage-security-groups=true\n"

func TestDoctorFailsEachBrokenServiceAndNoSoundOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const lines = managedGroups + "create-monitor=true\n"
	listenerOf := func(name string) simcloud.Object {
		return simcloud.Where(w.cloud, "listeners", "loadbalancer_id", cluster.LoadBalancerID(w.Service(name)))[0]
	}
	cases := map[string]struct {
		spoil func(name string)
		want  string
	}{
		"sound": {func(string) {}, "^$"},
		"off": {func(name string) {
			w.cloud.Set("listeners", simcloud.Text(listenerOf(name), "id"), simcloud.Object{"admin_state_up": false})
		}, "^failed listener .* is switched off\n$"},
		"paused": {func(name string) {
			w.Change(name, cluster.With("paused", "true"))
			w.cloud.Remove("listeners", simcloud.Text(listenerOf(name), "id"))
		}, "^failed port .* has no listener\nwarning the annotation .*paused"},
		"down": {func(name string) {
			for _, m := range simcloud.Where(w.cloud, "members", "pool_id", listenerOf(name)["default_pool_id"]) {
				w.cloud.Set("members", simcloud.Text(m, "id"), simcloud.Object{"operating_status": "ERROR"})
			}
		}, "^failed the health monitor finds member .* down\n$"},
		"in-error": {func(name string) {
			w.cloud.Set("loadbalancers", cluster.LoadBalancerID(w.Service(name)), simcloud.Object{"provisioning_status": "ERROR"})
		}, "^failed load balancer .* is in ERROR[^\n]*\n$"},
		"deleted": {func(name string) { w.cloud.Remove("loadbalancers", cluster.LoadBalancerID(w.Service(name))) }, "^failed .*the cloud has no load balancer"},
		"detached": {func(name string) {
			ip := simcloud.Where(w.cloud, "floatingips", "floating_ip_address", cluster.Address(w.Service(name)))[0]
			w.cloud.Set("floatingips", simcloud.Text(ip, "id"), simcloud.Object{"port_id": nil})
		}, "^failed the address .*attached to nothing\n$"},
		"podless": {func(name string) {
			w.Kubectl("", "delete", "endpointslice", name)
			w.givePods(w.Service(name), "a:starting")
		}, "^failed port .* has no ready endpoint\n$"},
		"shut-out": {func(name string) {
			port := float64(w.Service(name).Spec.Ports[0].NodePort)
			w.cloud.Remove("security-group-rules", simcloud.Text(simcloud.Where(w.cloud, "security-group-rules", "port_range_min", port)[0], "id"))
		}, "^failed no security group on port .* of Node a lets .* reach the node port"},
		"drifted": {func(name string) {
			w.cloud.Set("listeners", simcloud.Text(listenerOf(name), "id"), simcloud.Object{"connection_limit": 5})
		}, "^warning the cloud differs .* would set the connection limit[^\n]*\n$"},
	}
	w.serveAndStop(lines, slices.Collect(maps.Keys(cases))...)
	found := func(wantCode int) map[string]string {
		byObject := map[string]string{}
		for _, c := range w.report(wantCode, "doctor", "--cloud-config", w.configure(lines)).Checks {
			if c.Name == "service" && c.Status != "ok" {
				byObject[c.Object] += fmt.Sprintln(c.Status, c.Message)
			}
		}
		return byObject
	}
	assert.Empty(t, found(0))

	for name, c := range cases {
		c.spoil(name)
	}
	after := found(2)
	for name, c := range cases {
		assert.Regexp(t, c.want, after["default/"+name], name)
	}
}

func TestDoctorDrawsThePathOfAService(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	servers := w.serveAndStop("", "web")
	args := []string{"doctor", "service", "default/web", "--cloud-config", w.configure("")}

	var hops []string
	for h := w.report(0, args...).Path; ; h = h.Next[0] {
		hops = append(hops, h.Kind+" "+h.ID+" "+h.Status)
		if len(h.Next) == 0 {
			break
		}
	}
	member := simcloud.Text(simcloud.Where(w.cloud, "members", "address", servers[0].IP())[0], "id")
	assert.Equal(t, []string{
		"Service default/web ok", "address " + cluster.Address(w.Service("web")) + " ok", "floating IP " + w.idOf("floatingips") + " ok",
		"load balancer " + w.idOf("loadbalancers") + " ok", "listener " + w.idOf("listeners") + " ok", "pool " + w.idOf("pools") + " ok",
		"member " + member + " ok", "Node a ok",
	}, hops)

	w.cloud.Set("listeners", w.idOf("listeners"), simcloud.Object{"admin_state_up": false})
	w.cloud.Set("pools", w.idOf("pools"), simcloud.Object{"admin_state_up": false})
	text := w.operate(2, args...)
	t.Log(text)
	assert.Regexp(t, `└─ listener \S+: TCP on port 80, open to everyone.*\n.*\^ FIRST BROKEN HOP: listener .* is switched off\n.*└─ pool .*\n.*\^ BROKEN: pool`, text)
	assert.Regexp(t, `└─ endpoints: 1 of 1 serving\n +└─ endpoint web-\S+: 10.244.0.1:80, ready, on Node a`, text)
	assert.Contains(t, text, "admin_state_up: false -> true")
	assert.Contains(t, text, "openstack loadbalancer listener set --enable "+w.idOf("listeners"))

	for argument, want := range map[string]string{"shop/web": `no Service "web" in the namespace "shop"`, "kubernetes": "its type is ClusterIP"} {
		assert.Contains(t, w.operate(1, "doctor", "service", argument, "--cloud-config", w.configure("")), want)
	}
	assert.Contains(t, w.operate(1, "doctor", "service"), "doctor service takes one argument, NAMESPACE/NAME")
}

func TestDoctorSetsANodeBesideItsServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const routed = "[Route]\nrouter-id=" + simcloud.RouterID + "\n"
	servers := w.serveAndStop(routed)
	doctor := func(wantCode int, name string) string {
		t.Helper()
		return w.operate(wantCode, "doctor", "node", name, "--cloud-config", w.configure(routed))
	}
	a := servers[0]
	sound := doctor(0, "a")
	t.Log(sound)
	assert.Regexp(t, `(?s)^ok +match +by its provider ID openstack:///`+a.ID+`, which its firmware UUID bears out\nok +server +`+a.ID+`: "a" is ACTIVE.*`+
		`ok +label +`+cluster.HostIDLabel+`: `+a.HostID()+`, as Nova has it.*ok +address +`+a.IP()+`: InternalIP.*`+
		`ok +route +10.244.0.0/24: via `+a.IP()+` on router .*ok +deletion +it is kept, since it is Ready.*0 failed, 0 warnings`, sound)

	moved := w.cloud.Migrate(a.ID, "elsewhere", a.Zone)
	w.cloud.Update(a.ID, func(s *simcloud.Server) { s.AccessIPv4 = "198.51.100.7" })
	w.cloud.Set("routers", simcloud.RouterID, simcloud.Object{"routes": []simcloud.Object{}})
	assert.Regexp(t, `(?s)warning +label +`+cluster.HostIDLabel+`: the Node has `+a.HostID()+`, and Nova has `+moved.HostID()+`.*`+
		`warning +address +198.51.100.7: the Node lacks this ExternalIP.*warning +route .*has no route to it.*failed +node +a: it is mislabelled`, doctor(2, "a"))

	w.LoseKubelet("b")
	assert.Contains(t, doctor(0, "b"), "it is kept, since its server exists")
	w.cloud.Stop(servers[1].ID)
	assert.Contains(t, doctor(0, "b"), "it is kept with the shutdown taint")
	w.cloud.Delete(servers[1].ID)
	assert.Contains(t, doctor(0, "b"), "it is deleted, since Nova has a record of deleting its server")

	w.Register(w.boot("named").Name)
	w.Register("renamed", cluster.SystemUUID(w.boot("other").ID))
	w.Register("lost")
	assert.Regexp(t, `ok +match +by its name`, doctor(0, "named"))
	assert.Regexp(t, `ok +match +by its firmware UUID`, doctor(0, "renamed"))
	assert.Regexp(t, `(?s)warning +match +no server is found by its name.*failed +node +lost`, doctor(2, "lost"))
	assert.Contains(t, doctor(1, "absent"), `no Node "absent"`)
}
